//! What the person has selected and opened, and what their keys ask for.

use std::collections::BTreeMap;
use std::ops::Range;

use muxhive_protocol::{Agent, Control, Floor, HiveCall, Layout, Millis, Request, Response, Style};
use ratatui::text::Line;
use serde_json::Value;

use crate::change::Change;
use crate::editor::Editor;
use crate::frame::{self, Frame, Remark};
use crate::keys::Input;
use crate::office::Office;
use crate::row::Hit;
use crate::sheet::{Kind, Outcome, Page, Purpose, Sheet};
use crate::text;

/// The sidecar pushes at least every 5 s; after this much silence it counts as lost.
pub const LOST_AFTER: Millis = 8000;

const SNOOZE_SECS: u64 = 30 * 60;

/// How often the clocks, a live sheet and a walk are drawn.
const TICK_MS: Millis = 1000;
const POLL_MS: Millis = 500;
const STEP_MS: Millis = 70;

/// What the host should do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Send this to the sidecar, and pass what comes back to [`View::answer`].
    Ask(Request),
    /// The person has been taken to a pane, so a popup has done its work.
    Leave,
    Close,
}

enum Feed {
    Waiting { since: Millis },
    Live { floor: Floor, received: Millis },
    Lost,
}

/// Every `now` is read from one clock of the host's choice.
pub struct View {
    /// A line that stays above the floor.
    pub banner: Option<&'static str>,
    /// Nobody can see it, so nothing walks.
    pub hidden: bool,
    /// With none, the config's.
    pub layout: Option<Layout>,
    feed: Feed,
    selected: usize,
    top: usize,
    filter: String,
    sheet: Option<Sheet>,
    /// It was opened for one steer, and closes after that.
    errand: bool,
    /// What was written and not sent, for each agent.
    drafts: BTreeMap<(Purpose, String), Editor>,
    /// When the sheet last asked for its contents; None while the answer is out.
    polled: Option<Millis>,
    /// Whom the latest reply was for.
    replied_to: String,
    remark: Option<Remark>,
    office: Office,
    hits: Vec<Vec<(Range<usize>, Hit)>>,
}

impl View {
    pub fn new(now: Millis) -> Self {
        let (banner, hidden, layout, selected, top, filter, sheet, errand, drafts, remark, office, hits) =
            Default::default();
        let (feed, polled) = (Feed::Waiting { since: now }, Some(0));
        Self {
            banner,
            hidden,
            layout,
            feed,
            selected,
            top,
            filter,
            sheet,
            errand,
            drafts,
            polled,
            replied_to: String::new(),
            remark,
            office,
            hits,
        }
    }

    /// Starts again at the top of the floor. Only what the person has written is kept.
    pub fn reopen(&mut self, now: Millis) {
        self.close_sheet();
        *self = Self { drafts: std::mem::take(&mut self.drafts), layout: self.layout, ..Self::new(now) };
    }

    /// Opens on a steer for the agent in this pane.
    pub fn steer(&mut self, pane: String) -> Action {
        self.sheet = Some(Sheet::new(pane.clone(), Kind::Write(Purpose::Steer, Editor::default())));
        self.errand = true;
        Action::Ask(Request::Status { target: Some(pane) })
    }

    pub fn update(&mut self, floor: Floor, now: Millis) {
        self.keep_selection(|feed| *feed = Feed::Live { floor, received: now });
    }

    /// False if there is no floor to change.
    pub fn apply(&mut self, change: Change, now: Millis) -> bool {
        self.keep_selection(|feed| {
            if let Feed::Live { floor, received } = feed {
                change.apply(floor);
                *received = now;
            }
        });
        self.floor().is_some()
    }

    fn keep_selection(&mut self, change: impl FnOnce(&mut Feed)) {
        let selected = self.agent().map(|agent| agent.id);
        change(&mut self.feed);
        let agents = self.agents();
        let moved_to = agents.iter().position(|agent| Some(agent.id) == selected);
        self.selected = moved_to.unwrap_or(self.selected).min(agents.len().saturating_sub(1));
    }

    /// The host knows that the sidecar has gone.
    pub fn lose(&mut self) {
        (self.feed, self.polled) = (Feed::Lost, Some(0));
    }

    pub fn style(&self) -> Style {
        self.floor().map(|floor| floor.style).unwrap_or_default()
    }

    pub fn shows_office(&self) -> bool {
        self.layout.unwrap_or(self.style().view) == Layout::Office
    }

    /// How soon to call [`View::tick`] and draw again.
    pub fn pace(&self, now: Millis) -> Millis {
        match self.sheet.as_ref().and_then(Sheet::wants) {
            _ if self.shows_office() && self.office.is_astir(now) => STEP_MS,
            Some(_) => POLL_MS,
            None => TICK_MS,
        }
    }

    /// Keeps an open sheet live.
    pub fn tick(&mut self, now: Millis) -> Option<Action> {
        self.polled.filter(|polled| now.abs_diff(*polled) >= POLL_MS / 2 && !self.hidden)?;
        self.poll()
    }

    fn poll(&mut self) -> Option<Action> {
        let wanted = self.sheet.as_ref().filter(|_| self.floor().is_some())?.wants()?;
        self.polled = None;
        Some(Action::Ask(wanted))
    }

    pub fn answer(&mut self, request: &Request, response: Response, now: Millis) -> Option<Action> {
        let wanted = self.sheet.as_ref().and_then(Sheet::wants).as_ref() == Some(request);
        if is_poll(request) {
            self.polled = Some(now);
        }
        match response {
            Response::Error(why) => {
                self.remark = Some(Remark::Failure(why));
                self.sheet.take_if(|_| wanted);
                self.give_back(request);
                None
            }
            Response::Ok(answer) if wanted => {
                let outcome = self.sheet.as_mut()?.fill(answer);
                self.follow(outcome)
            }
            Response::Ok(answer) => self.succeeded(request, answer),
        }
    }

    /// What was written for a request that failed is opened again.
    fn give_back(&mut self, request: &Request) {
        let (purpose, target, text) = match request {
            Request::Send { target, text } => (Purpose::Message, target, text),
            Request::Steer { target, text } => (Purpose::Steer, target, text),
            Request::Name { target, name } => (Purpose::Rename, target, name),
            Request::Hive(request) => match &request.call {
                HiveCall::MailSend { to, body, .. } => (Purpose::Mail, to, body),
                HiveCall::MailReply { id, body, .. } => (Purpose::Reply(*id), &self.replied_to.clone(), body),
                _ => return,
            },
            _ => return,
        };
        match self.sheet {
            None => {
                self.sheet = Some(Sheet::new(target.clone(), Kind::Write(purpose, Editor::holding(text))))
            }
            Some(_) => drop(self.drafts.insert((purpose, target.clone()), Editor::holding(text))),
        }
    }

    fn succeeded(&mut self, request: &Request, answer: Value) -> Option<Action> {
        let said = match request {
            Request::Next if answer.is_null() => "Nobody needs you.".to_owned(),
            Request::Jump { .. } | Request::Next => return Some(Action::Leave),
            Request::Steer { .. } if self.errand => return Some(Action::Close),
            Request::Status { target } => {
                let sheet = self.sheet.as_mut().filter(|sheet| Some(&sheet.target) == target.as_ref())?;
                let agent = &answer["agents"][0];
                sheet.target = agent["name"].as_str()?.to_owned();
                return None;
            }
            Request::Send { target, .. } => {
                format!(
                    "The message to {target} is {}.",
                    text::message(&serde_json::from_value(answer).ok()?)
                )
            }
            Request::Steer { target, .. } => format!("{target} has your steer."),
            Request::Approve { .. } => "Approved.".to_owned(),
            Request::Deny { .. } => "Denied.".to_owned(),
            request if is_poll(request) => return None,
            Request::Hive(_) if answer["copies"].is_array() => {
                let copy = serde_json::from_value::<muxhive_protocol::Sent>(answer).ok()?.copies.pop()?;
                format!("Mail {} to {}: {}.", copy.id, copy.to, copy.outlook)
            }
            _ => return self.poll(),
        };
        self.remark = Some(Remark::Success(said));
        None
    }

    pub fn input(&mut self, input: Input) -> Option<Action> {
        self.remark = None;
        if let Input::Click(row, column) = input {
            let (_, hit) = self.hits.get(row)?.iter().find(|(columns, _)| columns.contains(&column))?;
            return self.click(hit.clone());
        }
        let Some(sheet) = &mut self.sheet else { return self.command(input) };
        let is_esc = input == Input::Esc;
        let outcome = sheet.input(input);
        if let Kind::Write(Purpose::Filter, editor) = &sheet.kind {
            (self.filter, self.selected) =
                (if is_esc { String::new() } else { editor.text().to_lowercase() }, 0);
        }
        self.follow(outcome)
    }

    fn click(&mut self, hit: Hit) -> Option<Action> {
        match (hit, &mut self.sheet) {
            (Hit::Key(key), _) => return self.input(key),
            (Hit::Entry(index), Some(sheet)) => sheet.at = index,
            (Hit::Agent(id), None) => {
                let index = self.agents().iter().position(|agent| agent.id == id)?;
                if std::mem::replace(&mut self.selected, index) == index {
                    return self.command(Input::Enter);
                }
            }
            (Hit::Entry(_), None) | (Hit::Agent(_), Some(_)) => {}
        }
        None
    }

    fn follow(&mut self, outcome: Outcome) -> Option<Action> {
        match outcome {
            Outcome::Stay => None,
            Outcome::Fail(why) => {
                self.remark = Some(Remark::Failure(why.into()));
                None
            }
            Outcome::Ask(request) => Some(Action::Ask(request)),
            Outcome::Finish(request) => {
                self.sheet = None;
                Some(Action::Ask(request))
            }
            Outcome::Pass(input) => {
                self.sheet = None;
                self.command(input)
            }
            Outcome::Open(target, mut kind) => {
                if let Kind::Write(purpose, editor) = &mut kind {
                    *editor = self.drafts.remove(&(*purpose, target.clone())).unwrap_or_default();
                    self.replied_to.clone_from(&target);
                }
                self.sheet = Some(Sheet::new(target, kind));
                self.poll()
            }
            Outcome::Close => {
                self.close_sheet();
                self.errand.then_some(Action::Close)
            }
        }
    }

    fn close_sheet(&mut self) {
        if let Some(Sheet { target, kind: Kind::Write(purpose, editor), .. }) = self.sheet.take()
            && purpose.is_letter()
        {
            self.drafts.insert((purpose, target), editor);
        }
    }

    /// A key on the floor itself.
    fn command(&mut self, input: Input) -> Option<Action> {
        if let Some(to) = input.moves(self.selected, self.agents().len(), (self.hits.len() / 2).max(1)) {
            self.selected = to;
            return None;
        }
        match input {
            Input::Esc if !self.filter.is_empty() => self.filter.clear(),
            Input::Esc | Input::Char('q') => return Some(Action::Close),
            Input::Char('o') | Input::Tab => {
                self.layout = Some(if self.shows_office() { Layout::List } else { Layout::Office });
                self.office = Office::default();
            }
            Input::Char('?') => self.sheet = Some(Sheet::new(String::new(), Kind::Help)),
            Input::Char('/') => {
                self.sheet = Some(Sheet::new(
                    String::new(),
                    Kind::Write(Purpose::Filter, Editor::holding(&self.filter)),
                ));
            }
            Input::Char('n') => return self.floor().map(|_| Action::Ask(Request::Next)),
            Input::Char('M') => {
                return self.follow(Outcome::Open(String::new(), Kind::Hive(Page::Mailbag(None))));
            }
            Input::Char('T') => {
                return self.follow(Outcome::Open(String::new(), Kind::Hive(Page::Tasks(None))));
            }
            input => return self.act(input),
        }
        None
    }

    /// A key that is about the selected agent.
    fn act(&mut self, input: Input) -> Option<Action> {
        let agent = self.agent()?;
        let (target, free, snoozed) = (agent.name.clone(), agent.control == Control::None, agent.snoozed);
        let ask = |request| Some(Action::Ask(request));
        let asks = agent.state == muxhive_protocol::State::NeedsYou;
        let question =
            agent.hive.as_ref().and_then(|hive| hive.question.as_ref()).map(|question| question.id);
        let question = question.filter(|_| agent.approval.is_none());
        let mut write = |purpose| {
            Kind::Write(purpose, self.drafts.remove(&(purpose, target.clone())).unwrap_or_default())
        };
        let kind = match input {
            Input::Enter => return ask(Request::Jump { target }),
            Input::Char('p') if free => {
                return ask(Request::Pause { target: Some(target), deny: false, reason: None });
            }
            Input::Char('p') => return ask(Request::Resume { target: Some(target) }),
            Input::Char('z') => {
                return ask(Request::Snooze { target, seconds: if snoozed { 0 } else { SNOOZE_SECS } });
            }
            Input::Char('u') => return ask(Request::Unread { target }),
            Input::Char('m') => write(Purpose::Message),
            Input::Char('w') => write(Purpose::Mail),
            Input::Char('s') => write(Purpose::Steer),
            Input::Char('r') => Kind::Write(Purpose::Rename, Editor::holding(&target)),
            Input::Char('Q') => Kind::Queue(None),
            Input::Char('v') => Kind::Preview(None),
            Input::Char('H') => Kind::Halt,
            Input::Char('a') if asks => {
                question.map_or(Kind::Approval(None), |id| Kind::Hive(Page::Mail(id, None)))
            }
            Input::Char('a') => return self.follow(Outcome::Fail("it has not asked for anything")),
            _ => return None,
        };
        self.sheet = Some(Sheet::new(target, kind));
        self.poll()
    }

    /// Exactly `rows` lines, none wider than `cols`.
    pub fn draw(&mut self, cols: usize, rows: usize, now: Millis) -> Vec<Line<'static>> {
        if let Feed::Waiting { since } | Feed::Live { received: since, .. } = self.feed
            && now.saturating_sub(since) > LOST_AFTER
        {
            self.lose();
        }
        let (office, still) = (self.shows_office(), self.hidden || self.style().reduced_motion);
        let mut drawn = match &self.feed {
            Feed::Waiting { .. } => frame::waiting(self.sheet.as_mut(), cols, rows),
            Feed::Lost => frame::lost(self.sheet.as_mut(), cols, rows),
            Feed::Live { floor, received } => {
                let frame = Frame {
                    floor,
                    agents: &shown(floor, &self.filter),
                    selected: self.selected,
                    elapsed: now.saturating_sub(*received),
                    banner: self.banner,
                    filter: &self.filter,
                    remark: self.remark.as_ref(),
                    office,
                    cols,
                    rows,
                };
                frame.draw(self.sheet.as_mut(), |scene| match office {
                    true => self.office.draw(scene, now, still),
                    false => crate::list::draw(scene, &mut self.top),
                })
            }
        };
        drawn.resize(rows, Default::default());
        let lines;
        (lines, self.hits) = drawn.into_iter().map(|row| row.finish()).unzip();
        lines
    }

    fn floor(&self) -> Option<&Floor> {
        match &self.feed {
            Feed::Live { floor, .. } => Some(floor),
            Feed::Waiting { .. } | Feed::Lost => None,
        }
    }

    fn agents(&self) -> Vec<&Agent> {
        self.floor().map(|floor| shown(floor, &self.filter)).unwrap_or_default()
    }

    fn agent(&self) -> Option<&Agent> {
        self.agents().get(self.selected).copied()
    }
}

/// Whether it is one that a sheet makes for its contents.
fn is_poll(request: &Request) -> bool {
    match request {
        Request::Hive(it) => matches!(
            it.call,
            HiveCall::MailList { .. } | HiveCall::MailRead { .. } | HiveCall::TaskList { .. }
        ),
        _ => matches!(request, Request::QueueList { .. } | Request::PaneRead { .. } | Request::Approvals),
    }
}

/// The agents in which each word of the filter is found, the most urgent first.
fn shown<'a>(floor: &'a Floor, filter: &str) -> Vec<&'a Agent> {
    let has = |agent: &Agent, word: &str| {
        let given = [&agent.topic, &agent.branch, &agent.cwd].into_iter().flatten().map(String::as_str);
        let mut fields = [&*agent.name, &agent.harness, agent.state.word()].into_iter().chain(given);
        fields.any(|field| field.to_lowercase().contains(word))
    };
    let fits = |agent: &&Agent| filter.split_whitespace().all(|word| has(agent, word));
    let mut agents: Vec<&Agent> = floor.agents.iter().filter(fits).collect();
    agents.sort_by_key(|agent| agent.rank());
    agents
}
