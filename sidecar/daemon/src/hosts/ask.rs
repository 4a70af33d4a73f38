//! Making a request on one host or on several, and saying what is known when no answer comes.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::{OptionFuture, join, join_all};
use muxhive_protocol::{Error, ErrorCode, HiveCall, Request, ToFar, error, fail, split_far_id, split_host};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::forward::{self, Kind, MAX_PATCH_BYTES};
use super::link::Link;
use super::sends;
use super::session::Unanswered;

/// Returns a request with the names and ids that its host knows, in place of those that this machine does.
pub fn for_host(mut request: Request, link: &Link) -> Result<Request> {
    let name_there = |target: &str| match split_host(target) {
        Some((agent, host)) if host == link.name => Ok(agent.to_owned()),
        _ => Err(error!(Refused, "{target} is not on {}; the agents have to be on one machine", link.name)),
    };
    let id_there = |id| split_far_id(id).filter(|(host, _)| *host == link.number).map_or(0, |(_, id)| id);
    if let Some(target) = request.target().map(name_there).transpose()? {
        request.set_target(target);
    }
    if let Some(id) = request.id() {
        request.set_id(id_there(id));
    }
    match &mut request {
        Request::Handoff(handoff) => handoff.from = name_there(&handoff.from)?,
        Request::Allow(allow) => allow.id = allow.id.map(id_there),
        Request::Diff(diff) => diff.max_bytes = Some(diff.max_bytes.unwrap_or(u32::MAX).min(MAX_PATCH_BYTES)),
        Request::Hive(hive) => match &mut hive.call {
            HiveCall::Spawn(spawn) => spawn.host = None,
            HiveCall::Restore(restore) => {
                restore.names =
                    restore.names.iter().map(|name| name_there(name)).collect::<Result<_, _>>()?;
            }
            _ => {}
        },
        _ => {}
    }
    Ok(request)
}

/// Makes a request on a host, and returns the reply as this machine's own.
pub async fn ask(link: &Link, request: Request) -> Result<Value> {
    let name = &link.name;
    let Some((kind, accept)) = forward::plan(&request) else {
        fail!(Refused, "this cannot be done from another machine; run it on {name}")
    };
    let frame = |id| ToFar::Request { id, request: json!(request), key: None };
    let limit = match kind {
        Kind::Sends => return sends::send(link, request, accept).await,
        Kind::Waits => return forward::read(link.call_until_answered(frame).await?, accept).await,
        Kind::Reads(limit) | Kind::Changes(limit) => limit,
    };
    let session = link.session()?;
    let what_happened = match timeout(limit, session.call(frame)).await {
        Ok(Ok(answer)) => return forward::read(answer, accept).await,
        Ok(Err(Unanswered::NotSent)) => return Err(forward::not_sent(link).into()),
        Ok(Err(Unanswered::Lost)) => format!("the link to {name} was cut before it answered"),
        Err(_) => format!("{name} has not answered within {} s", limit.as_secs()),
    };
    match kind {
        Kind::Reads(_) => fail!(Unavailable, "{what_happened}; try again"),
        _ => fail!(
            InDoubt,
            "{what_happened}, so this may or may not have been done; look before you repeat it"
        ),
    }
}

/// Makes requests on this machine and on hosts side by side, and joins their replies. Where one fails, its error
/// becomes a line of `refused`. If all fail, so does this.
pub async fn spread(
    own: Option<impl Future<Output = Result<Value>>>,
    far: Vec<(Arc<Link>, Request)>,
) -> Result<Value> {
    let (own, far) = join(OptionFuture::from(own), ask_each(far)).await;
    let (mut replies, mut errors) = (Vec::new(), Vec::new());
    for result in own.into_iter().chain(far) {
        match result {
            Ok(reply) => replies.push(reply),
            Err(error) => errors.push(Error::from_chain(error.as_ref())),
        }
    }
    let refused: Vec<&str> = errors.iter().map(|error| error.message.as_str()).collect();
    match replies.into_iter().reduce(append_lists) {
        Some(reply) => Ok(append_lists(reply, json!({"refused": refused}))),
        None => Err(joined(&errors).into()),
    }
}

/// Does as [`spread`] for a reply that has no place for refusals, and so fails if any machine does.
pub async fn spread_or_fail(
    own: impl Future<Output = Result<Value>>,
    far: Vec<(Arc<Link>, Request)>,
) -> Result<Value> {
    let mut reply = own.await?;
    let mut failures = Vec::new();
    for result in ask_each(far).await {
        match result {
            Ok(more) => reply = append_lists(reply, more),
            Err(error) => failures.push(Error::from_chain(error.as_ref())),
        }
    }
    if failures.is_empty() {
        return Ok(reply);
    }
    let Error { code, message, .. } = joined(&failures);
    Err(code.error(format!("{message}\nIt is done on every other machine.")).into())
}

/// Makes requests on hosts side by side, and returns the replies in the same order.
async fn ask_each(far: Vec<(Arc<Link>, Request)>) -> Vec<Result<Value>> {
    join_all(far.into_iter().map(|(link, request)| async move { ask(&link, request).await })).await
}

/// Makes one error of those of several machines.
fn joined(errors: &[Error]) -> Error {
    // The whole request has changed nothing only if no part of it is in doubt.
    let in_doubt = errors.iter().find(|error| error.code == ErrorCode::InDoubt);
    let code = in_doubt.or(errors.first()).map_or(ErrorCode::Failed, |error| error.code);
    code.error(Vec::from_iter(errors.iter().map(|error| error.message.as_str())).join("\n"))
}

/// Appends each list of one reply to the list with that name in another.
pub fn append_lists(mut reply: Value, mut more: Value) -> Value {
    for (name, list) in reply.as_object_mut().into_iter().flatten() {
        if let (Value::Array(list), Some(Value::Array(more))) = (list, more.get_mut(name)) {
            list.append(more);
        }
    }
    reply
}
