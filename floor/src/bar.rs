//! The bar: the whole floor summarised on one line.

use muxhive_protocol::{Agent, Floor, State};
use ratatui::text::Line;

use crate::group::Group;
use crate::hosts::cut_off;
use crate::row::Row;
use crate::text::{clip, short_duration, width};
use crate::theme::{DIM, PLAIN, REVERSED, glyph, style, word};

/// A piece of the bar. Segments carry their own spacing, and are drawn end to end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The text to draw, which holds no control characters.
    pub text: String,
    /// The state whose colour the segment takes, if it has a colour.
    pub state: Option<State>,
}

/// How much of the bar is spelled out in words.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    /// Only glyphs and numbers are shown.
    Glyphs,
    /// Words are shown for the agents that need the person or have failed.
    Urgent,
    /// Words are shown for every group.
    Words,
}

const MAX_NAME_WIDTH: usize = 16;
/// The most agents that the bar names as needing the person.
const MAX_NAMED: usize = 3;

/// Returns the most detailed bar that fits in `columns`.
///
/// The bar names the agents that need the person, have an overdue hold or were stopped by the breaker at one
/// of their limits, and counts the others.
pub fn bar(floor: &Floor, columns: usize) -> Vec<Segment> {
    use Detail::{Glyphs, Urgent, Words};
    let layouts = [(MAX_NAMED, Words), (MAX_NAMED, Urgent), (1, Urgent), (1, Glyphs), (0, Glyphs)];
    let mut segments = Vec::new();
    for (max_named, detail) in layouts {
        segments = build_bar(floor, max_named, detail);
        if total_width(&segments) <= columns {
            return segments;
        }
    }
    truncate(segments, columns)
}

/// Returns the bar as a styled line, which says so if there are no agents.
pub fn bar_line(floor: &Floor, columns: usize) -> Line<'static> {
    bar_row(floor, columns).line
}

/// Returns the line of [`bar_line`] as a row, so that it can be made clickable.
pub(crate) fn bar_row(floor: &Floor, columns: usize) -> Row {
    let row = Row::new(columns).gap(1);
    let segments = bar(floor, row.remaining);
    if segments.is_empty() {
        return row.put("muxhive: no agents", DIM);
    }
    put_segments(row, &segments)
}

/// Appends segments to a row, each in the colour of its state.
fn put_segments(row: Row, segments: &[Segment]) -> Row {
    segments.iter().fold(row, |row, segment| row.put(&segment.text, segment.state.map_or(PLAIN, style)))
}

/// Returns a highlighted line of text, which takes the bar's place briefly.
pub fn message_line(text: &str, columns: usize) -> Line<'static> {
    Row::new(columns).put(&format!(" {text} "), REVERSED).line
}

/// Appends to a row the number of agents in each group, and of unread mail, in as much detail as fits.
pub(crate) fn put_summary(row: Row, floor: &Floor) -> Row {
    let columns = row.remaining;
    let counts = |detail| group_counts(floor.agents.iter(), detail);
    let others = |detail| hosts_cut_off(floor, detail).into_iter().chain(unread_mail(floor));
    let summary = |detail| spaced(counts(detail).into_iter().chain(others(detail)), detail);
    let mut with_words = [Detail::Words, Detail::Urgent].into_iter().map(summary);
    let fitting = with_words.find(|bar| total_width(bar) <= columns);
    put_segments(row, &fitting.unwrap_or_else(|| truncate(summary(Detail::Glyphs), columns)))
}

/// Appends to a row the number of these agents in each group, as glyphs and numbers.
pub(crate) fn put_counts(row: Row, agents: &[&Agent]) -> Row {
    let counts = spaced(group_counts(agents.iter().copied(), Detail::Glyphs), Detail::Glyphs);
    let fitting = truncate(counts, row.remaining);
    put_segments(row, &fitting)
}

/// Builds a bar of any width, which names at most `max_named` of the agents that need the person.
fn build_bar(floor: &Floor, max_named: usize, detail: Detail) -> Vec<Segment> {
    let mut waiting: Vec<&Agent> = floor.agents.iter().filter(|agent| needs_you(agent)).collect();
    let unnamed = waiting.split_off(max_named.min(waiting.len()));
    let mut segments: Vec<Segment> = waiting.iter().map(|agent| named_agent(agent, detail)).collect();
    match (waiting.len(), unnamed.len()) {
        (_, 0) => {}
        (0, _) => segments.extend(group_counts(unnamed.into_iter(), detail)),
        (_, more) => segments.push(Segment { text: format!("+{more}"), state: Some(State::NeedsYou) }),
    }
    segments.extend(overdue_hold(floor, max_named, detail));
    let others = floor.agents.iter().filter(|agent| !needs_you(agent));
    let (tripped, rest): (Vec<_>, Vec<_>) = others.partition(|agent| agent.is_tripped() && !agent.snoozed);
    segments.extend(stopped_by_breaker(&tripped, max_named));
    segments.extend(hosts_cut_off(floor, detail));
    segments.extend(group_counts(rest.into_iter(), detail));
    segments.extend(unread_mail(floor));
    spaced(segments, detail)
}

/// Returns the segment that names or counts the hosts whose link is down, since their agents may need the person.
fn hosts_cut_off(floor: &Floor, detail: Detail) -> Option<Segment> {
    let text = match (&Vec::from_iter(cut_off(floor))[..], detail) {
        ([], _) => return None,
        (hosts, Detail::Glyphs) => format!("@?{}", hosts.len()),
        ([only], _) => format!("@{} {}", clip(&only.name, MAX_NAME_WIDTH), only.state),
        (hosts, _) => format!("{} hosts cut off", hosts.len()),
    };
    Some(Segment { text, state: Some(State::Unknown) })
}

fn unread_mail(floor: &Floor) -> Option<Segment> {
    (floor.mail > 0).then(|| Segment { text: format!("{} mail", floor.mail), state: None })
}

fn needs_you(agent: &Agent) -> bool {
    agent.state == State::NeedsYou && !agent.snoozed
}

/// Returns the segment that gives an agent's light, its name and its time in that state.
fn named_agent(agent: &Agent, detail: Detail) -> Segment {
    let label = format!("{} {}", glyph(agent.state), clip(&agent.name, MAX_NAME_WIDTH));
    let label = if detail == Detail::Glyphs { label } else { format!("{label} {}", word(agent.state)) };
    Segment { text: format!("{label} {}", short_duration(agent.state_ms)), state: Some(agent.state) }
}

/// Returns the segment that names or counts the agents which the breaker has stopped at a limit.
fn stopped_by_breaker(tripped: &[&Agent], max_named: usize) -> Option<Segment> {
    let text = match (tripped, max_named) {
        ([], _) => return None,
        (_, 0) => format!("!{}", tripped.len()),
        ([only], _) => format!("! {} at its limit", clip(&only.name, MAX_NAME_WIDTH)),
        _ => format!("! {} at their limits", tripped.len()),
    };
    Some(Segment { text, state: Some(State::NeedsYou) })
}

/// Returns the segment that names the first agent with an overdue hold, and counts the others that have one.
fn overdue_hold(floor: &Floor, max_named: usize, detail: Detail) -> Option<Segment> {
    let overdue = floor.agents.iter().filter(|agent| agent.hold_overdue && !agent.snoozed);
    let mut held = overdue.filter_map(|agent| Some((agent, agent.hold?)));
    let (agent, hold) = held.next()?;
    let name = clip(&agent.name, MAX_NAME_WIDTH);
    let others = held.count();
    let more = if others > 0 { format!(" +{others}") } else { String::new() };
    let text = match (max_named, detail, hold.fix()) {
        (0, ..) => format!("»{}", others + 1),
        (_, Detail::Glyphs, _) | (.., None) => format!("» {name} {hold}{more}"),
        (.., Some(fix)) => format!("» {name} held: {fix}{more}"),
    };
    Some(Segment { text, state: Some(State::NeedsYou) })
}

/// Returns a segment with the size of each group, and one for the snoozed agents. Exited agents are left out.
fn group_counts<'a>(agents: impl Iterator<Item = &'a Agent>, detail: Detail) -> Vec<Segment> {
    let (snoozed, awake): (Vec<_>, Vec<_>) =
        agents.filter(|agent| agent.state != State::Gone).partition(|agent| agent.snoozed);
    let mut groups: Vec<Group> = awake.into_iter().map(Group::of).collect();
    groups.sort();
    let count = |members: &[Group]| {
        let group = members[0];
        let n = members.len();
        let glyph = group.glyph();
        let text = match (group, detail) {
            (Group::Urgent(_), Detail::Glyphs) => format!("{glyph}{n}"),
            (Group::Urgent(State::NeedsYou), _) if n > 1 => format!("{glyph} {n} need you"),
            (Group::Urgent(_), _) | (_, Detail::Words) => format!("{glyph} {n} {}", group.word()),
            _ => format!("{glyph}{n}"),
        };
        Segment { text, state: group.state() }
    };
    let n = snoozed.len();
    let text = if detail == Detail::Words { format!("z {n} snoozed") } else { format!("z{n}") };
    let snoozed = (n > 0).then_some(Segment { text, state: Some(State::Idle) });
    groups.chunk_by(PartialEq::eq).map(count).chain(snoozed).collect()
}

/// Puts a segment of spaces between each two segments.
fn spaced(segments: impl IntoIterator<Item = Segment>, detail: Detail) -> Vec<Segment> {
    let space = Segment { text: if detail == Detail::Glyphs { " " } else { "  " }.into(), state: None };
    segments.into_iter().flat_map(|segment| [space.clone(), segment]).skip(1).collect()
}

/// Drops segments from the end, where the least urgent are, until the rest fit in `columns`.
fn truncate(mut segments: Vec<Segment>, columns: usize) -> Vec<Segment> {
    while total_width(&segments) > columns {
        match segments.as_mut_slice() {
            // The only segment left is cut to its glyph, since half a number would mislead.
            [only] if columns > 0 => only.text = only.text.chars().take(1).collect(),
            // The last segment goes together with the segment of spaces before it.
            _ => segments.truncate(segments.len().saturating_sub(2)),
        }
    }
    segments
}

fn total_width(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| width(&segment.text)).sum()
}
