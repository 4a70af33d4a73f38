//! Carries out what the zellij plugin asks of the sidecar.

use std::sync::Mutex;

use muxhive_floor::Sequence;
use muxhive_floor::link::{FromPlugin, ToPlugin};
use muxhive_os::lock;
use muxhive_protocol::{HiveCall, Request, Response, error};
use serde_json::Value;

use super::connection::PluginMessage;
use super::session::Session;
use crate::multiplexer::{RequestHandler, Result};

/// Returns the sequence in which a message of the plugin is served, or `None` if it is served beside all others.
pub fn sequence((_, message): &PluginMessage) -> Option<Sequence> {
    if let FromPlugin::Request(_, request) = message { Sequence::of(request) } else { Some(Sequence::Local) }
}

/// Carries out one request of the plugin, and sends it the answer. `handler` runs with the session unlocked.
pub fn serve(session: &Mutex<Session>, handler: &RequestHandler, received: PluginMessage) -> Result<()> {
    let (from, message) = received;
    match message {
        FromPlugin::Request(id, request) => {
            // A slow or far request moves no client, and runs beside requests that do.
            let is_in_turn = Sequence::of(&request) == Some(Sequence::Local);
            if is_in_turn {
                lock(session).requester = Some(from.client);
            }
            let is_listing = matches!(request, Request::QueueList(_));
            let mut response = if is_floor_request(&request) {
                handler(request)
            } else {
                Response::Error(error!(Forbidden, "the plugin may not ask for that"))
            };
            shorten_messages(&mut response, is_listing);
            let mut session = lock(session);
            session.requester.take_if(|_| is_in_turn);
            session.reply(from, &ToPlugin::Response { to: from, id, response })
        }
        FromPlugin::Draft(request) => {
            let Some(draft) = crate::drafts::serve(request)? else { return Ok(()) };
            lock(session).reply(from, &ToPlugin::Draft { to: from, draft })
        }
        // The only other request is `NeedsFloor`.
        _ => {
            let mut session = lock(session);
            session.plugins.forget_sent_floors();
            session.relist()?;
            session.push_as_listed()
        }
    }
}

/// Whether the floor makes this kind of request. Any plugin can write to the pipe, so all others are refused.
fn is_floor_request(request: &Request) -> bool {
    use {HiveCall::*, Request::*};
    if let Hive(hive) = request {
        let is_mail = matches!(hive.call, MailList(_) | MailRead(_) | MailSend(_) | MailReply(_));
        // The floor's form starts a harness by its name, and never a command of its own.
        let is_spawn = matches!(&hive.call, Spawn(spawn) if spawn.command.is_empty());
        return is_mail || is_spawn || matches!(hive.call, TaskList(_) | TaskChange(_));
    }
    matches!(request, Status(_) | Jump(_) | Next(_) | PaneRead(_) | PaneColours(_) | Shortcut(_))
        || matches!(request, Name(_) | Snooze(_) | Unread(_) | Approvals(_) | Approve(_) | Deny(_))
        || matches!(request, Send(_) | QueueList(_) | QueueFirst(_) | QueueCancel(_) | QueueRetry(_))
        || matches!(request, QueueHold(_) | QueueRelease(_) | Pause(_) | Resume(_) | Halt(_) | Steer(_))
        || matches!(request, History(_) | Explain(_) | SendMany(_) | Handoff(_) | Stop(_) | MarkRead(_))
        || matches!(request, Diff(_) | Undo(_) | Check(_) | Merge(_) | SendFailure(_))
        || matches!(request, QuotaResume(_) | Allow(_))
}

/// Cuts a reply's messages to their starts, and drops the delivered ones of a listing, as plugins run slowly.
fn shorten_messages(response: &mut Response, is_listing: bool) {
    let Response::Ok(reply) = response else { return };
    let Some(Value::Array(messages)) = reply.get_mut("messages") else { return };
    messages.retain(|message| !is_listing || message["state"] != "delivered");
    for message in messages {
        let start = message["text"].as_str().map(|text| text.chars().take(300).collect::<String>());
        message["text"] = start.into();
    }
}
