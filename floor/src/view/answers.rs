//! Asking the sidecar for a sheet's contents, and taking in its answers.

use muxhive_protocol::{HiveCall, Millis, Request, Response};
use serde_json::Value;

use super::{Action, POLL_MS, View};
use crate::editor::Editor;
use crate::frame::Remark;
use crate::sheet::{Kind, Purpose, Sheet};
use crate::text;

impl View {
    /// Keeps an open sheet live.
    pub fn tick(&mut self, now: Millis) -> Option<Action> {
        self.polled.filter(|polled| now.abs_diff(*polled) >= POLL_MS / 2 && !self.hidden)?;
        self.poll()
    }

    pub(super) fn poll(&mut self) -> Option<Action> {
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
