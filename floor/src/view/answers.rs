//! Handles the sidecar's answers to what the person has asked for.

use muxhive_protocol::{HiveCall, Millis, Request, Response, Sent, SentToMany, TaskChange, request};
use serde_json::Value;

use super::{Action, View};
use crate::entries::take_list;
use crate::frame::Feedback;
use crate::poll::Topic;

impl View {
    /// Takes in the sidecar's response to a request of an [`Action::Send`], and returns what to do next.
    pub fn answer(&mut self, request: &Request, response: Response, now: Millis) -> Option<Action> {
        if is_poll(request) {
            let has_failed = matches!(response, Response::Error(_));
            let topic = self.poller.receive(request, &self.needed_polls(), has_failed, now)?;
            self.receive_poll(topic, response, now);
            return None;
        }
        let asker = match request {
            Request::Approve(request::Approve { id, .. }) | Request::Deny(request::Deny { id, .. }) => self
                .answers_under_way
                .extract_if(.., |(answered, _)| answered == id)
                .next()
                .map(|(_, name)| name),
            _ => None,
        };
        match response {
            Response::Error(error) => {
                let about =
                    asker.as_ref().map(|name| format!("{name} is not answered: ")).unwrap_or_default();
                self.keep_unsent(request, asker.as_deref(), about + &error.message);
                None
            }
            Response::Ok(answer) => {
                // What the request has changed is shown at once, without waiting for the next poll.
                self.poller.forget(|topic| matches!(topic, Topic::Queue | Topic::Panel));
                self.on_success(request, answer, asker.as_deref().unwrap_or("the agent"), now)
            }
        }
    }

    /// Shows each refusal of a pause, a resume or a halt, and if agents are marked, which ones it has reached.
    fn show_restrained(&mut self, verb: &str, answer: Value) {
        self.clear_feedback();
        let agents = answer["agents"].as_array().into_iter().flatten();
        let names = Vec::from_iter(agents.filter_map(|agent| agent["name"].as_str())).join(", ");
        self.feedback.extend(take_list(answer, "refused").into_iter().map(Feedback::Failure));
        if !names.is_empty() && !self.list.marked.is_empty() {
            self.feedback.push(Feedback::Success(format!("{verb} {names}.")));
        }
    }

    /// Handles the answer to a request that succeeded. `asker` is the agent whose request it has answered.
    fn on_success(&mut self, request: &Request, answer: Value, asker: &str, now: Millis) -> Option<Action> {
        match request {
            Request::Next(_) if answer.is_null() => self.show_success("Nobody needs you.".into()),
            Request::Jump(_) | Request::Next(_) => return Some(Action::Jumped),
            Request::Steer(_) if self.steer_only => return Some(Action::Close),
            Request::Steer(steer) => self.show_success(format!("{} has your steer.", steer.target)),
            Request::Status(request::Status { target }) => {
                self.retarget_steer(target.as_deref()?, answer["agents"][0]["name"].as_str()?);
            }
            Request::Send(_) | Request::Handoff(_) | Request::SendFailure(_) => {
                let messages = vec![serde_json::from_value(answer).ok()?];
                self.track_messages(SentToMany { messages, refused: Vec::new() });
            }
            Request::SendMany(_) => self.track_messages(serde_json::from_value(answer).ok()?),
            Request::Approve(_) | Request::Deny(_) if answer["unconfirmed"] == true => self.show_success(
                format!("The answer was sent, but {asker} has not confirmed it. Look at its pane."),
            ),
            Request::Approve(approve) if !approve.answers.is_empty() => {
                self.show_success(format!("Answered {asker}."))
            }
            Request::Approve(_) => self.show_success(format!("Approved {asker}'s request.")),
            Request::Deny(_) => self.show_success(format!("Denied {asker}'s request.")),
            Request::Allow(allow) => {
                self.show_success(format!("{} may run it once, and is told so.", allow.target))
            }
            Request::Check(_) => self.show_checked(serde_json::from_value(answer).ok()?),
            Request::Undo(_) => self.show_undone(serde_json::from_value(answer).ok()?),
            Request::Merge(_) => self.show_merged(serde_json::from_value(answer).ok()?),
            Request::Pause(_) => self.show_restrained("Pausing", answer),
            Request::Resume(_) => self.show_restrained("Resumed", answer),
            Request::Halt(_) => self.show_restrained("Halting", answer),
            Request::QuotaResume(request::QuotaResume { target, on }) => {
                let outcome = if *on { "goes on" } else { "waits for you" };
                self.show_success(format!("When its limit has reset, {target} {outcome}."));
            }
            Request::Stop(stop) => {
                self.show_success(format!(
                    "{0} has stopped. `muxhive restore {0}` starts it again.",
                    stop.target
                ));
            }
            Request::Hive(hive) => match &hive.call {
                HiveCall::MailSend(_) | HiveCall::MailReply(_) => {
                    self.track_mail(serde_json::from_value::<Sent>(answer).ok()?.copies.pop()?, now);
                }
                HiveCall::Spawn(spawn) => {
                    let host = spawn.host.as_ref().map_or(String::new(), |host| format!("@{host}"));
                    self.show_success(format!("{}{host} has started.", spawn.name));
                    self.feedback.extend(take_list(answer, "notes").into_iter().map(Feedback::Success));
                }
                HiveCall::TaskChange(task) if task.change == TaskChange::Cancel => {
                    self.show_success(format!("Task {} is cancelled.", task.id));
                }
                _ => {}
            },
            _ => {}
        }
        None
    }
}

/// Whether a request is of a kind that only loads something for the screen.
pub fn is_poll(request: &Request) -> bool {
    use Request::*;
    if let Hive(hive) = request {
        return matches!(hive.call, HiveCall::MailList(_) | HiveCall::MailRead(_) | HiveCall::TaskList(_));
    }
    matches!(request, QueueList(_) | PaneColours(_) | Approvals(_) | History(_) | Explain(_))
        || matches!(request, Diff(_) | Undo(request::Undo { plan: None, .. }))
}
