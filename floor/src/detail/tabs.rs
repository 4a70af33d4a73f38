//! Draws what each tab holds.

use muxhive_protocol::{ANSWER_EXCERPT, Agent, Explanation, Message, MessageState, Millis, Outcome, State};
use ratatui::text::Line;

use super::{Detail, Loaded, ShownTurn};
use crate::border::Size;
use crate::entries::{self, Entry};
use crate::facts::{location, warnings, work};
use crate::keys::Command;
use crate::page::{Page, Rendered};
use crate::rich;
use crate::row::{Body, Row};
use crate::target::{ClickTarget, Tab};
use crate::text::{clip, message_state, short_duration, wrap};
use crate::theme::{self, ACCENT, BOLD, DIM, ERROR, PLAIN, WARNING};

/// The most lines of a prompt that are shown above its answer.
const MAX_PROMPT_LINES: usize = 3;

impl Detail {
    pub(super) fn draw_tab(
        &mut self,
        agent: &Agent,
        comments: &str,
        elapsed: Millis,
        now: Millis,
        size: Size,
    ) -> Body {
        let mut page = Page::new(size.cols);
        let error = self.polls(agent).iter().find_map(|poll| self.loaded.errors.get(&poll.topic).cloned());
        // The header of a stale agent says why already.
        if error.is_some() && crate::hosts::staleness(agent).is_some() {
            page.note("More can be read once its host answers.", DIM);
        } else if let Some(why) = &error {
            page.note(&format!("✗ {why}"), ERROR);
        }
        match (self.tab, &mut self.loaded) {
            (Tab::Answer, loaded) => write_answer(loaded, agent, now, &mut page),
            _ if error.is_some() => {}
            (Tab::Screen, Loaded { screen: Some(screen), .. }) => {
                // The end of a screen, where the latest output is, stays in sight until the person scrolls up.
                if self.scroll.at >= self.scroll.max {
                    self.scroll.at = usize::MAX;
                }
                page.text(screen);
            }
            (Tab::History, Loaded { history: Some(turns), .. }) => {
                if turns.is_empty() {
                    page.note("No turn of this agent is kept.", DIM);
                }
                for turn in turns {
                    page.blank();
                    page.rows([turn_heading(turn, "", now, size.cols)]);
                    write_turn(turn, &mut page);
                }
            }
            (Tab::Diff, Loaded { review: Some(review), .. }) => {
                return review.draw(self.diffs_turn, comments, &mut self.scroll, size);
            }
            (Tab::Queue, Loaded { queue: Some(all), .. }) => {
                return entries::draw(all, message_entry, "Nothing waits.", &mut self.scroll, size);
            }
            (Tab::Evidence, Loaded { explanation: Some(explanation), .. }) => {
                write_evidence(explanation, agent, elapsed, &mut page);
            }
            _ => page.note("Reading…", DIM),
        }
        page.window(&mut self.scroll, size)
    }
}

/// Writes what the agent asks for, if it needs the person, and then its last turn.
fn write_answer<'a>(loaded: &'a mut Loaded, agent: &Agent, now: Millis, page: &mut Page<'a>) {
    let Loaded { excerpt, last_turn, request, .. } = loaded;
    let request = request.as_mut().filter(|request| Some(request.approval.id) == agent.approval);
    let question = agent.hive.as_ref().and_then(|hive| hive.question.as_ref());
    let is_asking = request.is_some() || question.is_some() || agent.state == State::NeedsYou;
    match (request, question) {
        (Some(request), _) => {
            page.rows([call_to_answer(&request.title(), request.why_not().is_none(), page.cols)]);
            if let Some(why) = request.why_not() {
                page.note(&format!("Only its pane can take the answer: {why}"), WARNING);
            }
            request.write(page);
        }
        (None, _) if agent.approval.is_some() => {
            page.note(agent.tool.as_deref().unwrap_or("Reading…"), WARNING)
        }
        (None, Some(question)) => {
            page.rows([call_to_answer(&format!("{} asks", agent.name), true, page.cols)]);
            page.note(&question.text, PLAIN);
        }
        (None, None) if agent.state == State::NeedsYou => {
            page.rows([call_to_answer(&format!("{} shows a dialog", agent.name), false, page.cols)]);
            page.note("Only its pane can take the answer. The Screen tab shows the dialog.", PLAIN);
        }
        (None, None) => {}
    }
    if excerpt.as_ref().map(Rendered::text) != agent.answer.as_deref() {
        *excerpt = agent.answer.as_deref().map(|answer| Rendered::new(answer, rich::markdown));
    }
    // A turn that was loaded before the latest one ended is not the last answer any more.
    match (last_turn.as_mut().filter(|turn| Some(turn.ended_ms) >= agent.turn_ended_ms), excerpt) {
        (Some(turn), _) => {
            page.blank();
            // The floor carries no answer once a later turn has ended without one.
            if agent.answer.is_none() && turn.answer.is_some() {
                page.rows([turn_heading(turn, "An earlier turn: ", now, page.cols)]);
            } else if is_asking || !agent.state.at_rest() || turn.outcome != Outcome::Done {
                page.rows([turn_heading(turn, "Last turn: ", now, page.cols)]);
            }
            write_turn(turn, page);
        }
        (None, Some(excerpt)) => {
            page.blank();
            if is_asking || !agent.state.at_rest() {
                page.note("Last turn", BOLD);
            }
            let is_cut = excerpt.text().chars().nth(ANSWER_EXCERPT - 1).is_some();
            page.text(excerpt);
            if is_cut {
                page.note("…", DIM);
            }
        }
        (None, None) if is_asking => {}
        (None, None) => page.note("No answer is known yet. The Screen tab shows its pane.", DIM),
    }
}

/// Draws the title of a request, and the key that answers it.
fn call_to_answer(title: &str, is_answerable: bool, cols: usize) -> Row {
    let (command, label) =
        if is_answerable { (Command::Answer, "to answer") } else { (Command::Enter, "to go there") };
    let row = Row::new(cols).gap(1).put(title, WARNING.bold()).gap(3);
    let start = row.used;
    let row = row.put(&command.key_name(), BOLD).gap(1).put(label, DIM);
    row.on_click_from(start, ClickTarget::Command(command))
}

/// Draws how a turn ended, and when.
fn turn_heading(turn: &ShownTurn, label: &str, now: Millis, cols: usize) -> Row {
    let style = match turn.outcome {
        Outcome::Done => theme::style(State::Done),
        Outcome::Error => ERROR,
        Outcome::Interrupted | Outcome::Halted | Outcome::Unknown => WARNING,
    };
    let age = short_duration(turn.age_ms.saturating_add(now.saturating_sub(turn.received_at)));
    let row = Row::new(cols.saturating_sub(1)).gap(1).put(label, BOLD).put(turn.outcome.word(), style);
    let row = row.put(&format!(" {age} ago "), DIM);
    let rule = "╌".repeat(row.remaining);
    row.put(&rule, DIM)
}

fn write_turn<'a>(turn: &'a mut ShownTurn, page: &mut Page<'a>) {
    if let Some(prompt) = &mut turn.prompt {
        page.quoted("> ", ACCENT, prompt);
        page.blank();
    }
    match &mut turn.answer {
        Some(answer) => page.text(answer),
        None => page.note("No answer is known for this turn.", DIM),
    }
    if turn.cut {
        page.note("… This turn is cut here; `muxhive history` prints all that is kept.", DIM);
    }
}

/// Lays out the start of a prompt.
pub(super) fn prompt_lines(prompt: &str, cols: usize) -> Vec<Line<'static>> {
    let mut lines = wrap(&clip(prompt, (MAX_PROMPT_LINES + 1) * cols), cols);
    if lines.len() > MAX_PROMPT_LINES {
        let rest = lines.split_off(MAX_PROMPT_LINES - 1).join(" ");
        lines.push(clip(&rest, cols));
    }
    lines.into_iter().map(|line| Line::styled(line, DIM)).collect()
}

fn message_entry(message: &Message) -> Entry<'_> {
    let caption = format!("{} from {} · {}", message.id, message.from, message_state(message));
    (&message.text, caption, message.state == MessageState::Unconfirmed)
}

/// Writes what each source says about the light, and then every fact that the header may have had to cut.
fn write_evidence(explanation: &Explanation, agent: &Agent, elapsed: Millis, page: &mut Page) {
    for verdict in &explanation.sources {
        let style = theme::style(verdict.state);
        let row = Row::new(page.cols)
            .field(if verdict.won { " →" } else { "" }, 3, BOLD)
            .field(verdict.source.word(), 8, if verdict.won { BOLD } else { PLAIN })
            .field(theme::glyph(verdict.state), 2, style)
            .field(theme::word(verdict.state), 10, style)
            .put(&format!("{:>3}  ", short_duration(verdict.age_ms)), DIM)
            .put(&verdict.detail, PLAIN);
        let why = wrap(&clip(&verdict.why, 500), page.cols.saturating_sub(12));
        let cols = page.cols;
        page.rows([row].into_iter().chain(why.iter().map(|line| Row::new(cols).gap(11).put(line, DIM))));
    }
    page.blank();
    let rule = explanation.rule.as_ref().map(|rule| format!(", by the rule {rule}")).unwrap_or_default();
    page.note(&format!("Input: {}{rule}.", explanation.input), PLAIN);
    let may = if explanation.safe_to_type { "would let" } else { "would not let" };
    page.note(&format!("The light and the screen {may} a message be typed now."), PLAIN);
    for mark in &agent.degraded {
        page.note(&format!("{} → {}", mark.label(), mark.fix()), WARNING);
    }
    page.blank();
    for (text, style) in
        warnings(agent).into_iter().chain(work(agent, elapsed)).chain([(location(agent), DIM)])
    {
        page.note(&text, style);
    }
}
