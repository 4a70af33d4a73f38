//! What each command does on the floor, while no panel is open.

use muxhive_protocol::{Agent, Control, Layout, State, request};

use super::unsent::Unsent;
use super::{Action, View};
use crate::editor::Editor;
use crate::hosts::own_name;
use crate::keys::Command;
use crate::list::List;
use crate::office::Office;
use crate::panel::{
    Answering, Content, Danger, Outcome, PANE_ONLY, Panel, Purpose, ReceiverPicker, SpawnForm, send,
};
use crate::plan;
use crate::poll::Topic;
use crate::review::Review;
use crate::target::{Place, Tab};

const SNOOZE_SECS: u64 = 30 * 60;

impl View {
    pub(super) fn run_command(&mut self, command: Command) -> Option<Action> {
        use Command::*;
        let is_on_heading = matches!(self.list.selected(), Some(Place::Project(_)));
        match command {
            Up | Down | First | Last if self.detail.focused && !is_on_heading => {
                _ = self.detail.scroll.apply(command)
            }
            ScrollUp | ScrollDown | PageUp | PageDown if self.drawn.shows_tab => {
                _ = self.detail.scroll.apply(command)
            }
            Up | Down | First | Last | PageUp | PageDown => {
                _ = self.change_list(|list, _| list.move_cursor(command))
            }
            ScrollUp | ScrollDown => {}
            // Where only the list is drawn, the first press shows the tab that is open.
            NextTab | PreviousTab if self.drawn.fits_list_or_tab && !self.detail.focused => {
                self.open_tab(self.detail.tab)
            }
            NextTab => self.open_tab(self.detail.tab.next()),
            PreviousTab => self.open_tab(self.detail.tab.previous()),
            ShowScreen if self.detail.tab == Tab::Screen && self.drawn.shows_tab => self.leave_tab(),
            ShowScreen => self.open_tab(Tab::Screen),
            ShowQueue => {
                self.open_tab(Tab::Queue);
                self.detail.focused = true;
            }
            ShowDiff => {
                self.open_tab(Tab::Diff);
                self.detail.focused = true;
            }
            BranchOrTurn if self.shows_diff() => {
                self.detail.diffs_turn = !self.detail.diffs_turn;
                return self.run_command(ShowDiff);
            }
            NextFile if self.shows_diff() => self.detail.move_in_diff(Review::next_file),
            PreviousFile if self.shows_diff() => self.detail.move_in_diff(Review::previous_file),
            Enter if self.shows_diff() && self.detail.focused => {
                self.detail.move_in_diff(Review::open_listed)
            }
            Zoom => {
                self.detail.zoomed = !self.detail.zoomed;
                self.detail.focused = self.detail.zoomed;
            }
            Fold => _ = self.change_list(List::toggle_fold),
            Enter if is_on_heading => _ = self.change_list(List::toggle_fold),
            Mark => _ = self.change_list(List::toggle_mark),
            MarkAll => _ = self.change_list(List::toggle_all_marks),
            Command::Office => self.switch_layout(),
            SelectNext => {
                match self.change_list(|list, agents| list.select_next(agents, Agent::needs_attention))? {
                    true => self.show_answer_tab(),
                    false => self.show_success("Nobody needs you.".into()),
                }
            }
            MarkRead => return self.mark_read(),
            // The sidecar chooses the agent, so this need not wait for the first floor.
            JumpToNext => return self.updated_at.map(|_| Action::Send(request::Next {}.into())),
            Enter => {
                return Some(Action::Send(
                    request::Jump { target: self.selected_agent()?.name.clone() }.into(),
                ));
            }
            Back if !self.unsent.is_empty() => self.unsent = Unsent::default(),
            Back if self.floor.is_none() => return Some(Action::Close),
            Back if self.detail.focused || self.detail.tab != Tab::Answer => self.leave_tab(),
            Back if !self.list.marked.is_empty() => self.list.marked.clear(),
            Back if !self.list.filter.is_empty() => self.set_filter(String::new()),
            Back | Close => return Some(Action::Close),
            Newline | Edit | NextHarness | Worktree => {}
            _ => return self.apply_outcome(self.outcome_of(command)),
        }
        None
    }

    /// Marks the selected agent, or the marked ones, as read, and selects the next that has something to read.
    fn mark_read(&mut self) -> Option<Action> {
        let mut unread = self.chosen_agents();
        unread.retain(|agent| is_unread(agent));
        if unread.is_empty() {
            return self.apply_outcome(Outcome::IgnoreWords("It has nothing unread"));
        }
        let target = joined_names(&unread);
        let ids = Vec::from_iter(unread.iter().map(|agent| agent.id));
        let is_next = |agent: &Agent| agent.needs_attention() && !ids.contains(&agent.id);
        if self.change_list(|list, agents| list.select_next(agents, is_next))? {
            self.show_answer_tab();
        }
        Some(Action::Send(request::MarkRead { target }.into()))
    }

    /// Opens a tab. Where it would not be drawn beside the agents, it takes their place.
    pub(super) fn open_tab(&mut self, tab: Tab) {
        self.detail.open(tab);
        self.poller.forget(|topic| {
            matches!(topic, Topic::Screen | Topic::History | Topic::Diff | Topic::Queue | Topic::Evidence)
        });
        self.load_comments();
        self.detail.focused = self.detail.zoomed || self.drawn.fits_list_or_tab;
    }

    /// Goes back to the list, and to the first tab.
    fn leave_tab(&mut self) {
        self.show_answer_tab();
        self.detail.zoomed = false;
        self.detail.focused = false;
    }

    pub(super) fn show_answer_tab(&mut self) {
        if self.detail.tab != Tab::Answer {
            let focused = self.detail.focused;
            self.open_tab(Tab::Answer);
            self.detail.focused &= focused;
        }
    }

    fn switch_layout(&mut self) {
        self.layout = Some(if self.shows_office() { Layout::List } else { Layout::Office });
        self.office = Office::default();
        self.list.flat = self.shows_office();
        self.leave_tab();
        self.change_list(List::refresh);
    }

    /// Returns the outcome of a command that opens a panel or acts on agents.
    fn outcome_of(&self, command: Command) -> Outcome<Panel> {
        let open = |content| Panel::new(String::new(), content).open();
        match (command, self.selected_agent()) {
            (Command::Help, _) => open(Content::Help),
            (Command::Filter, _) => {
                open(Content::TextBox(Purpose::Filter, Editor::with_text(&self.list.filter)))
            }
            (Command::ShowMail, _) => open(Content::MailList(None)),
            (Command::ShowTasks, _) => open(Content::TaskList(None)),
            (Command::Spawn, _) => open(Content::Spawn(Box::new(self.spawn_form()))),
            (Command::Message | Command::Pause | Command::Halt | Command::HaltNow, _) => {
                outcome_for_several(command, &self.chosen_agents())
            }
            (_, None) => Outcome::IgnoreWords("No agent is selected"),
            (_, Some(agent)) => self.outcome_for_agent(command, agent),
        }
    }

    /// Returns the form of the agent that has failed to start, or else one for an agent like the selected one.
    fn spawn_form(&self) -> SpawnForm {
        let harnesses = self.floor.as_ref().map_or(&[][..], |floor| &floor.harnesses);
        let hosts = self.floor.as_ref().map_or(&[][..], |floor| &floor.hosts);
        if let Some(spawn) = &self.unsent.spawn {
            return SpawnForm::new(
                harnesses,
                &spawn.name,
                spawn.harness.as_deref(),
                &spawn.cwd,
                spawn.worktree,
            )
            .with_hosts(hosts, spawn.host.as_deref());
        }
        let like = self.list.selected_agents(self.agents()).next();
        let folder = like.and_then(|agent| agent.cwd.as_deref()).unwrap_or_default();
        let worktree = false;
        SpawnForm::new(harnesses, "", like.map(|agent| &*agent.harness), folder, worktree)
            .with_hosts(hosts, like.and_then(|agent| agent.host.as_deref()))
    }

    /// Returns the outcome of a command that acts on the selected agent, whatever is marked.
    fn outcome_for_agent(&self, command: Command, agent: &Agent) -> Outcome<Panel> {
        let target = agent.name.clone();
        let shows_queue = self.detail.tab == Tab::Queue && self.drawn.shows_tab;
        let message = self.detail.selected_message().filter(|_| shows_queue).map(|message| message.id);
        match (command, message) {
            (Command::Answer, _) => self.open_request(agent),
            (Command::Allow, _) => match crate::trampling::to_allow(agent) {
                Some(refused) => Panel::new(target, Content::Allow(refused.clone())).open(),
                None => Outcome::IgnoreWords("It has no refused command"),
            },
            (Command::Snooze, _) => {
                send(request::Snooze { target, seconds: if agent.snoozed { 0 } else { SNOOZE_SECS } })
            }
            (Command::Unread, _) => send(request::Unread { target }),
            (Command::GoOn, _) => send(request::QuotaResume { target, on: !plan::will_be_told(agent) }),
            (Command::WriteMail, _) => Panel::text_box(target, Purpose::Mail).open(),
            (Command::Steer, _) => Panel::text_box(target, Purpose::Steer).open(),
            (Command::Rename, _) => {
                Panel::new(target, Content::TextBox(Purpose::Rename, Editor::with_text(own_name(agent))))
                    .open()
            }
            (Command::Handoff, _) => {
                Panel::new(target, Content::Receiver(ReceiverPicker::new(agent, self.agents()))).open()
            }
            (Command::Stop, _) => Panel::new(target, Content::Confirm(Danger::Stop)).open(),
            (Command::Hold, _) if shows_queue => send(request::QueueHold { target: Some(target) }),
            (Command::Release, _) if shows_queue => send(request::QueueRelease { target: Some(target) }),
            (Command::MoveFirst, Some(id)) => send(request::QueueFirst { id }),
            (Command::Cancel, Some(id)) => send(request::QueueCancel { id }),
            (Command::Retry, Some(id)) => send(request::QueueRetry { id }),
            _ => self.outcome_for_work(command, agent),
        }
    }

    /// Opens what an agent asks for. An open request is answered before a question by mail.
    fn open_request(&self, agent: &Agent) -> Outcome<Panel> {
        let target = agent.name.clone();
        let loaded = self.detail.request(agent);
        match (agent.approval, agent.hive.as_ref().and_then(|hive| hive.question.as_ref())) {
            (Some(id), _) if self.answers_under_way.iter().any(|(answered, _)| *answered == id) => {
                Outcome::IgnoreWords("Your answer is on its way")
            }
            (Some(_), _) if loaded.is_some_and(|request| request.why_not().is_some()) => {
                Outcome::Withdraw(PANE_ONLY)
            }
            (Some(id), _) => {
                Panel::new(target, Content::Answering(Box::new(Answering::new(id, loaded.cloned())))).open()
            }
            (None, Some(question)) => Panel::text_box(target, Purpose::Reply(question.id)).open(),
            (None, None) if agent.state == State::NeedsYou => Outcome::Withdraw(PANE_ONLY),
            (None, None) => Outcome::IgnoreWords("It has not asked for anything"),
        }
    }
}

/// Whether the key that pauses would resume these agents, because all of them are paused or halted.
pub(super) fn would_resume(agents: &[&Agent]) -> bool {
    agents.iter().all(|agent| agent.control != Control::None)
}

/// Whether an agent has finished a turn, or left a notice, that the person has not seen.
pub(super) fn is_unread(agent: &Agent) -> bool {
    agent.state == State::Done || agent.unseen() > 0
}

/// Returns the target that names all of these agents.
fn joined_names(agents: &[&Agent]) -> String {
    Vec::from_iter(agents.iter().map(|agent| &*agent.name)).join(",")
}

/// Returns the outcome of a message, a pause or a halt for any number of agents.
fn outcome_for_several(command: Command, agents: &[&Agent]) -> Outcome<Panel> {
    let target = joined_names(agents);
    match command {
        _ if agents.is_empty() => Outcome::IgnoreWords("No agent is selected"),
        Command::Message if agents.len() == 1 => Panel::text_box(target, Purpose::Message).open(),
        Command::Message => Panel::text_box(target, Purpose::MessageToMany).open(),
        Command::Pause if would_resume(agents) => send(request::Resume { target: Some(target) }),
        Command::Pause => send(request::Pause { target: Some(target), deny: false, reason: None }),
        Command::HaltNow => Panel::new(target, Content::Confirm(Danger::HaltNow)).open(),
        _ => Panel::new(target, Content::Confirm(Danger::Halt)).open(),
    }
}
