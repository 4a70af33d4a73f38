//! Answers the floor's requests as the sidecar would, or refuses them.

use muxhive_protocol::request::hive::Spawn;
use muxhive_protocol::{
    Agent, Control, Controlled, Error, Explanation, HiveCall, MailBatch, MemberInfo, Message,
};
use muxhive_protocol::{MessageId, MessageState, Millis, OPERATOR, Outcome, PaneScreen, PaneText, Request};
use muxhive_protocol::{SentToMany, SourceVerdict, State, Tasks, Turn, Turns, error, fail, request, require};
use serde_json::{Value, json};

use crate::agent::Simulated;
use crate::samples::Sample;
use crate::{Simulation, changes, pane};

type Result<T> = std::result::Result<T, Error>;

impl Simulation {
    /// Answers one of the view's requests. A request that makes no sense for simulated agents is refused.
    pub fn answer(&mut self, request: &Request, now: Millis) -> Result<Value> {
        Ok(match request {
            Request::History(history) => json!(self.history(history, now)?),
            Request::Explain(explain) => json!(explanation(self.named(&explain.target)?)),
            Request::PaneColours(read) => {
                json!(PaneScreen { ansi: pane::screen(self.named(&read.target)?, &self.samples.screen) })
            }
            Request::PaneRead(read) => {
                let simulated = self.named(&read.target)?;
                let text = pane::text(simulated, &self.samples.screen);
                json!(PaneText { pane: simulated.agent.pane.clone(), text })
            }
            Request::Diff(diff) => json!(changes::diff(&self.named(&diff.target)?.sample)),
            Request::Approvals(_) => {
                json!({"approvals": Vec::from_iter(self.agents.iter().filter_map(Simulated::approval))})
            }
            Request::Approve(request::Approve { id, .. }) => self.decide(*id, true, now)?,
            Request::Deny(request::Deny { id, .. }) => self.decide(*id, false, now)?,

            Request::Send(send) => json!(self.queue(self.index_of(&send.target)?, &send.text, now)?),
            Request::SendMany(send) => {
                let mut sent = SentToMany::default();
                for index in self.several(Some(&send.target))? {
                    match self.queue(index, &send.text, now) {
                        Ok(message) => sent.messages.push(message),
                        Err(error) => sent.refused.push(error.message),
                    }
                }
                json!(sent)
            }
            Request::Handoff(handoff) => {
                let text = self.handoff_text(handoff)?;
                json!(self.queue(self.index_of(&handoff.to)?, &text, now)?)
            }
            Request::QueueList(list) => {
                let is_listed = |message: &&Message| list.target.as_ref().is_none_or(|to| *to == message.to);
                json!({"messages": Vec::from_iter(self.messages.iter().filter(is_listed))})
            }
            Request::QueueFirst(first) => {
                self.messages.sort_by_key(|message| message.id != first.id);
                json!(self.message(first.id)?)
            }
            Request::QueueCancel(cancel) => self.set_state(cancel.id, MessageState::Cancelled)?,
            Request::QueueRetry(retry) => self.set_state(retry.id, MessageState::Queued)?,
            Request::QueueHold(hold) => self.change(hold.target.as_ref(), |one| one.held = true)?,
            Request::QueueRelease(release) => self.change(release.target.as_ref(), |one| one.held = false)?,

            Request::Pause(pause) => {
                self.change(pause.target.as_ref(), |one| one.agent.control = Control::Paused)?
            }
            Request::Resume(resume) => {
                self.change(resume.target.as_ref(), |one| one.agent.control = Control::None)?
            }
            Request::Halt(halt) => self.change(halt.target.as_ref(), |one| {
                one.interrupt(Outcome::Halted, now);
                one.agent.control = Control::Halted;
            })?,
            Request::Steer(steer) => self.change(Some(&steer.target), |one| {
                one.agent.log = Some(format!("steered: {}", steer.text))
            })?,
            Request::Stop(stop) => self.change_one(&stop.target, |one| {
                one.interrupt(Outcome::Interrupted, now);
                one.enter(State::Gone, now);
            })?,
            Request::Snooze(snooze) => {
                self.change_one(&snooze.target, |one| one.agent.snoozed = snooze.seconds > 0)?
            }
            Request::Unread(unread) => self.change_one(&unread.target, |one| one.agent.unread = 1)?,
            Request::MarkRead(read) => self.change(Some(&read.target), |one| {
                one.agent.unread = 0;
                if one.agent.state == State::Done {
                    one.enter(State::Idle, now);
                }
            })?,
            Request::Name(request::Name { target, name }) => {
                self.require_free(name)?;
                let sent = self.messages.iter_mut().filter(|message| message.to == *target);
                sent.for_each(|message| message.to.clone_from(name));
                self.change_one(target, |one| one.agent.name.clone_from(name))?
            }

            Request::Hive(hive) => match &hive.call {
                HiveCall::Spawn(spawn) => json!(self.spawn(spawn, now)?),
                HiveCall::MailList(_) => json!(MailBatch::default()),
                HiveCall::TaskList(_) => json!(Tasks::default()),
                _ => fail!(Refused, "that needs a real hive, and this is a demo"),
            },
            Request::Jump(_) | Request::Next(_) => fail!(Refused, "a simulated agent has no pane to go to"),
            _ => fail!(Refused, "that needs a real agent, and this is a demo"),
        })
    }

    fn index_of(&self, name: &str) -> Result<usize> {
        let index = self.agents.iter().position(|simulated| simulated.agent.name == name);
        index.ok_or_else(|| error!(NotFound, "no agent is named {name}"))
    }

    fn named(&self, name: &str) -> Result<&Simulated> {
        Ok(&self.agents[self.index_of(name)?])
    }

    /// Returns the indexes of the agents that a list of names, `@ROLE` or `@all` stands for. No target means all.
    fn several(&self, target: Option<&String>) -> Result<Vec<usize>> {
        let mut indexes = Vec::new();
        for part in target.map_or("@all", String::as_str).split(',') {
            let Some(role) = part.strip_prefix('@') else {
                indexes.push(self.index_of(part)?);
                continue;
            };
            let has_role =
                |index: &usize| role == "all" || self.agents[*index].sample.role.as_deref() == Some(role);
            indexes.extend((0..self.agents.len()).filter(has_role));
        }
        indexes.sort_unstable();
        indexes.dedup();
        Ok(indexes)
    }

    /// Changes several agents, and returns the reply that lists them.
    fn change(&mut self, target: Option<&String>, change: impl Fn(&mut Simulated)) -> Result<Value> {
        let mut controlled = Controlled::default();
        for index in self.several(target)? {
            change(&mut self.agents[index]);
            controlled.agents.push(self.agents[index].agent.clone());
        }
        Ok(json!(controlled))
    }

    /// Changes one agent, and returns it as the reply.
    fn change_one(&mut self, name: &str, change: impl Fn(&mut Simulated)) -> Result<Value> {
        let index = self.index_of(name)?;
        change(&mut self.agents[index]);
        Ok(json!(self.agents[index].agent))
    }

    fn decide(&mut self, id: i64, is_granted: bool, now: Millis) -> Result<Value> {
        let asker = self.agents.iter_mut().find(|simulated| simulated.agent.approval == Some(id));
        let Some(asker) = asker else { fail!(NotFound, "that request is no longer open") };
        let approval = asker.approval();
        if is_granted {
            asker.start_step(asker.step, now);
        } else {
            asker.end_turn(Outcome::Interrupted, now);
        }
        Ok(json!(approval))
    }

    fn history(&self, history: &request::History, now: Millis) -> Result<Turns> {
        let words = history.grep.as_deref().unwrap_or_default().to_lowercase();
        let mut turns = Vec::new();
        for index in self.several(history.target.as_ref())? {
            let Simulated { agent, history, .. } = &self.agents[index];
            turns.extend(history.iter().map(|turn| Turn {
                agent: agent.name.clone(),
                age_ms: now.saturating_sub(turn.ended_ms),
                ..turn.clone()
            }));
        }
        turns.retain(|turn| {
            let texts =
                [&turn.prompt, &turn.answer].map(|text| text.as_deref().unwrap_or_default().to_lowercase());
            words.split_whitespace().all(|word| texts.iter().any(|text| text.contains(word)))
        });
        turns.sort_by_key(|turn| turn.ended_ms);
        turns.drain(..turns.len().saturating_sub(history.limit as usize));
        Ok(Turns { turns })
    }

    fn queue(&mut self, index: usize, text: &str, now: Millis) -> Result<Message> {
        let to = &self.agents[index];
        require!(to.agent.state != State::Gone, Refused, "{} has exited", to.agent.name);
        let message = Message {
            id: MessageId(self.messages.len() as i64 + 1),
            hold: to.hold(),
            to: to.agent.name.clone(),
            from: OPERATOR.into(),
            text: text.to_owned(),
            queued_at: now,
            ..Message::default()
        };
        self.messages.push(message.clone());
        Ok(message)
    }

    fn handoff_text(&self, request::Handoff { from, text, .. }: &request::Handoff) -> Result<String> {
        let Some(answer) = &self.named(from)?.agent.answer else {
            fail!(Refused, "{from} has given no answer")
        };
        Ok(format!(
            "{from} said:\n> {}\n\n{}",
            answer.replace('\n', "\n> "),
            text.as_deref().unwrap_or_default()
        ))
    }

    fn message(&mut self, id: MessageId) -> Result<&mut Message> {
        let message = self.messages.iter_mut().find(|message| message.id == id);
        message.ok_or_else(|| error!(NotFound, "there is no such message"))
    }

    fn set_state(&mut self, id: MessageId, state: MessageState) -> Result<Value> {
        let message = self.message(id)?;
        message.state = state;
        message.hold = None;
        Ok(json!(message))
    }

    fn require_free(&self, name: &str) -> Result<()> {
        let is_plain = !name.is_empty() && !name.contains([',', '@', ' ']);
        require!(is_plain, Invalid, "a name is one word, with no comma or @");
        require!(self.index_of(name).is_err(), Refused, "an agent is named {name} already");
        Ok(())
    }

    fn spawn(&mut self, spawn: &Spawn, now: Millis) -> Result<MemberInfo> {
        let index = self.agents.len();
        let name = if spawn.name.is_empty() { format!("agent-{}", index + 1) } else { spawn.name.clone() };
        self.require_free(&name)?;
        let sample = Sample {
            harness: spawn.harness.clone().unwrap_or("claude".into()),
            project: spawn.cwd.rsplit('/').find(|part| !part.is_empty()).unwrap_or("demo").into(),
            branch: if spawn.worktree { name.clone() } else { "main".into() },
            topic: "A new agent".into(),
            role: spawn.role.clone(),
            state: State::Idle,
            name,
            ..Sample::default()
        };
        let mut simulated = Simulated::new(index, sample, now);
        // The agent has only just started, so its time in a state counts from now.
        simulated.enter(State::Unknown, now);
        simulated.enter(State::Idle, now);
        let Agent { name, harness, pane, state, hive, .. } = simulated.agent.clone();
        self.agents.push(simulated);
        if let Some(prompt) = &spawn.prompt {
            self.queue(index, prompt, now)?;
        }
        let membership = hive.unwrap_or_default();
        let (harness, pane) = (Some(harness), Some(pane));
        Ok(MemberInfo { name, harness, pane, state, room: None, cursor: 0, worktree: None, membership })
    }
}

fn explanation(simulated: &Simulated) -> Explanation {
    let agent = simulated.agent.clone();
    let verdict = SourceVerdict {
        source: agent.evidence.source,
        state: agent.state,
        detail: agent.evidence.detail.clone(),
        age_ms: agent.state_ms,
        won: true,
        why: "a simulated agent has no other source".into(),
    };
    let safe_to_type = simulated.hold().is_none();
    Explanation {
        agent,
        sources: vec![verdict],
        input: "empty".into(),
        draft: false,
        rule: None,
        safe_to_type,
    }
}
