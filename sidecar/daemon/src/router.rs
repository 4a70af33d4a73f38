//! The check of who may make a request, and the table from each request to its handler.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use muxhive_engine::Caller;
use muxhive_engine::requests::{
    allow, approvals, attention, controls, evidence, focus, handoff, identity, panes, queue, quota, records,
    restore, session, status, stop,
};
use muxhive_engine::requests::{attach, resources, sleep};
use muxhive_protocol::request::hive::{HiveCall, HiveRequest};
use muxhive_protocol::{Access, Error, Operation, Pong, Request, Response, fail};
use muxhive_state::QueueEdit;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncWrite};

use crate::features::Features;
use crate::hive::{self, HiveCaller, notes};
use crate::workflows;

/// Answers a request that has a single reply, on this machine or on the hosts that it is for.
pub async fn answer(features: &Features, caller: &Caller, request: Request) -> Response {
    if let Err(refusal) = check_access(caller, &request) {
        return respond(Err(refusal));
    }
    respond(features.hosts.route(caller, request, |request| route_here(features, caller, request)).await)
}

/// Is the far end of a link, for a caller that may open one. Its requests never go on to this machine's own hosts.
pub async fn serve_bridge(
    features: &Arc<Features>,
    caller: Caller,
    stream: (impl AsyncBufRead + Unpin, impl AsyncWrite + Unpin),
) {
    let answer = |caller, request| {
        let features = features.clone();
        async move { respond(route_here(&features, &caller, request).await) }
    };
    features.hosts.serve_guest(caller, stream, answer).await;
}

/// Answers a request on this machine. The future is boxed, since it has room for every handler.
fn route_here<'a>(
    features: &'a Features,
    caller: &'a Caller,
    request: Request,
) -> BoxFuture<'a, Result<Value>> {
    Box::pin(route(features, caller, request))
}

/// Turns a handler's result into a line for the socket.
pub fn respond(result: Result<Value>) -> Response {
    result.map_err(|error| Error::from_chain(error.as_ref())).into()
}

/// Fails unless the caller may make this request.
pub fn check_access(caller: &Caller, request: &Request) -> Result<()> {
    match request.access() {
        Access::Operator(action) => caller.must_be_operator(action),
        Access::Anyone | Access::Handler => Ok(()),
    }
}

/// Runs a handler. This compiles only if the handler returns the reply that the request declares.
async fn run<'a, Context, Op: Operation, Reply: Future<Output = Result<Op::Reply>>>(
    context: &'a Context,
    operation: Op,
    handler: impl FnOnce(&'a Context, Op) -> Reply,
) -> Result<Value> {
    Ok(serde_json::to_value(handler(context, operation).await?)?)
}

async fn route(features: &Features, caller: &Caller, request: Request) -> Result<Value> {
    check_access(caller, &request)?;
    let scheduler = &features.scheduler;
    let worktrees = &features.worktrees;
    match request {
        Request::Ping(op) => {
            let pong = Pong { pid: std::process::id(), version: env!("CARGO_PKG_VERSION").into() };
            run(caller, op, |_, _| async { Ok(pong) }).await
        }
        Request::Up(op) => {
            features.reload_config().await?;
            features.hosts.try_again(caller).await;
            run(caller, op, session::up).await
        }
        Request::Down(op) => run(caller, op, session::down).await,
        Request::Sidebar(op) => run(caller, op, session::sidebar).await,
        Request::Uninstall(op) => run(caller, op, session::uninstall).await,
        Request::Health(op) => {
            features.reload_config().await?;
            let mut health = session::health(caller).await?;
            features.add_to_health(&mut health);
            run(caller, op, |_, _| async { Ok(health) }).await
        }
        Request::Status(op) => run(caller, op, status::status).await,
        Request::Wait(op) => run(caller, op, status::wait).await,
        Request::WaitMany(op) => run(caller, op, status::wait_many).await,
        Request::Next(op) => run(caller, op, focus::next).await,
        Request::Jump(op) => run(caller, op, focus::jump).await,
        Request::Attach(op) => run(caller, op, attach::attach).await,
        Request::Reveal(op) => run(caller, op, attach::reveal).await,
        Request::Explain(op) => run(caller, op, evidence::explain).await,
        Request::Record(op) => run(caller, op, evidence::record).await,
        Request::Name(op) => {
            // Mail and tasks follow a name, so no change to the hive may be in progress.
            let _hive_lock = features.hive.lock_transactions().await;
            run(caller, op, identity::name).await
        }
        Request::Adopt(op) => run(caller, op, identity::adopt).await,
        Request::Report(op) => run(caller, op, identity::report).await,
        Request::Send(op) => run(caller, op, queue::send).await,
        Request::SendMany(op) => run(caller, op, queue::send_many).await,
        Request::Handoff(op) => run(caller, op, handoff::handoff).await,
        Request::SendCommand(op) => run(caller, op, queue::send_command).await,
        Request::Await(op) => run(caller, op, queue::await_end).await,
        Request::QueueList(op) => run(caller, op, queue::list).await,
        Request::QueueCancel(op) => run(caller, op, |by, op| queue::edit(by, op.id, QueueEdit::Cancel)).await,
        Request::QueueFirst(op) => run(caller, op, |by, op| queue::edit(by, op.id, QueueEdit::First)).await,
        Request::QueueRetry(op) => run(caller, op, |by, op| queue::edit(by, op.id, QueueEdit::Retry)).await,
        Request::QueueForce(op) => run(caller, op, |by, op| queue::edit(by, op.id, QueueEdit::Force)).await,
        Request::QueueHold(op) => run(caller, op, |by, op| queue::set_held(by, op.target, true)).await,
        Request::QueueRelease(op) => run(caller, op, |by, op| queue::set_held(by, op.target, false)).await,
        Request::ScheduleAdd(op) => run(caller, op, |by, op| scheduler.add(by, op)).await,
        Request::ScheduleList(op) => run(caller, op, |by, op| scheduler.list(by, op)).await,
        Request::ScheduleRemove(op) => run(caller, op, |by, op| scheduler.remove(by, op)).await,
        Request::Pause(op) => run(caller, op, controls::pause).await,
        Request::Resume(op) => run(caller, op, controls::resume).await,
        Request::Halt(op) => run(caller, op, controls::halt).await,
        Request::Stop(op) => run(caller, op, stop::stop).await,
        Request::Sleep(op) => run(caller, op, sleep::sleep).await,
        Request::Wake(op) => run(caller, op, sleep::wake).await,
        Request::Restart(op) => run(caller, op, sleep::restart).await,
        Request::Resources(op) => run(caller, op, resources::status).await,
        Request::Gate(op) => run(caller, op, controls::gate).await,
        Request::Ungate(op) => run(caller, op, controls::ungate).await,
        Request::Allow(op) => run(caller, op, allow::allow).await,
        Request::Steer(op) => run(caller, op, controls::steer).await,
        Request::Goal(op) => run(caller, op, controls::goal).await,
        Request::Budget(op) => run(caller, op, controls::budget).await,
        Request::Lanes(op) => run(caller, op, muxhive_engine::requests::lanes::list).await,
        Request::Approvals(op) => run(caller, op, approvals::list).await,
        Request::Approve(op) => run(caller, op, approvals::approve).await,
        Request::Deny(op) => run(caller, op, approvals::deny).await,
        Request::Usage(op) => run(caller, op, records::usage).await,
        Request::Quota(op) => run(caller, op, quota::list).await,
        Request::QuotaResume(op) => run(caller, op, quota::resume).await,
        Request::Log(op) => run(caller, op, records::log).await,
        Request::Snooze(op) => run(caller, op, attention::snooze).await,
        Request::Unread(op) => run(caller, op, attention::unread).await,
        Request::MarkRead(op) => run(caller, op, attention::mark_read).await,
        Request::Notify(op) => run(caller, op, attention::notify).await,
        Request::Shortcut(op) => run(caller, op, attention::shortcut).await,
        Request::PaneTree(op) => run(caller, op, panes::tree).await,
        Request::PaneRead(op) => run(caller, op, panes::read).await,
        Request::PaneColours(op) => run(caller, op, panes::colours).await,
        Request::PaneSplit(op) => run(caller, op, panes::split).await,
        Request::PaneFocus(op) => run(caller, op, panes::focus).await,
        Request::PaneClose(op) => run(caller, op, panes::close).await,
        Request::PaneType(op) => run(caller, op, panes::type_keys).await,
        Request::Diff(op) => run(caller, op, |by, op| worktrees.diff(by, op)).await,
        Request::Undo(op) => run(caller, op, |by, op| worktrees.undo(by, op)).await,
        Request::Check(op) => run(caller, op, |by, op| worktrees.check(by, op)).await,
        Request::Merge(op) => run(caller, op, |by, op| workflows::merge(features, by, op)).await,
        Request::SendFailure(op) => run(caller, op, |by, op| worktrees.send_failure(by, op)).await,
        Request::WorktreeList(op) => run(caller, op, |_, op| worktrees.list(op)).await,
        Request::WorktreeRemove(op) => run(caller, op, |by, op| workflows::remove(features, by, op)).await,
        Request::WorktreePrune(op) => run(caller, op, |by, op| workflows::prune(features, by, op)).await,
        Request::WorktreeAllow(op) => run(caller, op, |_, op| worktrees.allow(op)).await,
        Request::Hive(request) => {
            let HiveRequest { key, call, .. } = *request;
            route_hive(features, &HiveCaller::new(&features.hive, caller, key), call).await
        }
        Request::History(op) => run(caller, op, crate::history::list).await,
        Request::HostAdd(op) => run(caller, op, |by, op| features.hosts.add(by, op)).await,
        Request::HostList(op) => run(caller, op, |_, op| features.hosts.list(op)).await,
        Request::HostRemove(op) => run(caller, op, |_, op| features.hosts.remove(op)).await,
        Request::Hook(_) | Request::Watch(_) | Request::RecordEvents(_) | Request::Bridge(_) => {
            fail!(Invalid, "that request needs a connection of its own")
        }
    }
}

async fn route_hive(features: &Features, by: &HiveCaller<'_>, call: HiveCall) -> Result<Value> {
    use hive::requests::{mail, members, tasks};
    match call {
        HiveCall::Join(op) => run(by, op, members::join).await,
        HiveCall::Leave(op) => run(by, op, |by, op| workflows::leave(features, by, op)).await,
        HiveCall::Roster(op) => run(by, op, members::roster).await,
        HiveCall::Spawn(op) => run(by, op, |by, op| workflows::spawn(features, by, op)).await,
        HiveCall::Restore(op) => run(by.caller, op, restore::restore).await,
        HiveCall::MailSend(op) => run(by, op, mail::send).await,
        HiveCall::MailReply(op) => run(by, op, mail::reply).await,
        HiveCall::Ask(op) => run(by, op, mail::ask).await,
        HiveCall::MailList(op) => run(by, op, mail::list).await,
        HiveCall::MailRead(op) => run(by, op, mail::read).await,
        HiveCall::MailPage(op) => run(by, op, mail::read_page).await,
        HiveCall::TaskAdd(op) => run(by, op, tasks::add).await,
        HiveCall::TaskList(op) => run(by, op, tasks::list).await,
        HiveCall::TaskShow(op) => run(by, op, tasks::show).await,
        HiveCall::TaskClaim(op) => run(by, op, tasks::claim).await,
        HiveCall::TaskChange(op) => run(by, op, |by, op| workflows::change_task(features, by, op)).await,
        HiveCall::Board(op) => run(by, op, notes::board).await,
        HiveCall::BoardSet(op) => run(by, op, notes::set_board).await,
        HiveCall::MemoryAdd(op) => run(by, op, notes::remember).await,
        HiveCall::MemoryForget(op) => run(by, op, notes::forget).await,
        HiveCall::MemoryList(op) => run(by, op, notes::memories).await,
        HiveCall::MemorySearch(op) => run(by, op, notes::search).await,
    }
}
