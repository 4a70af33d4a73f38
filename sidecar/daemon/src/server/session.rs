//! Serving one connection: each request goes to the hook intake, to a stream, to a bridge, or to the router.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_engine::requests::evidence::Recorder;
use muxhive_engine::{Caller, Engine, Feed, count_targets, hooks};
use muxhive_protocol::{Frame, Request, request};

use super::admission::Admission;
use super::connection::Connection;
use crate::features::Features;
use crate::router::{self, respond};

/// How often new events are sent to `muxhive record`.
const RECORDING_INTERVAL: Duration = Duration::from_millis(250);

/// Answers a connection's requests until it ends. An error that ends it is the last line that the client gets.
pub async fn serve(features: Arc<Features>, admission: Arc<Admission>, mut connection: Connection) {
    if let Err(error) = answer_all(&features, &admission, &mut connection).await {
        tracing::debug!("a connection ended: {error:#}");
        connection.close_with(&respond(Err(error))).await;
    }
}

async fn answer_all(
    features: &Arc<Features>,
    admission: &Admission,
    connection: &mut Connection,
) -> Result<()> {
    let engine = &features.engine;
    let ticket = admission.connect(connection.peer);
    if ticket.is_err() {
        connection.skip_request().await;
    }
    // The connection counts against the limits on open connections until the ticket is dropped.
    let _ticket = ticket?;
    while let Some(Frame { request, places, .. }) = connection.receive().await? {
        // Anyone may send a hook or watch the floor, so the costly identifying of the caller is skipped.
        if let Request::Hook(request) = request {
            hooks::answer(engine, connection, *request.hook, places).await?;
            continue;
        }
        if let Request::Watch(_) = request {
            return stream_floor(engine, connection).await;
        }
        let mut caller = Caller::identify(engine, connection.peer, places).await?;
        if let Request::RecordEvents(recording) = &request {
            router::check_access(&caller, &request)?;
            return stream_recording(&caller, &recording.target, connection).await;
        }
        if let Request::Bridge(_) = request {
            router::check_access(&caller, &request)?;
            connection.send(&respond(Ok(serde_json::to_value(features.hosts.hello().await)?))).await?;
            Box::pin(router::serve_bridge(features, caller, connection.halves())).await;
            return Ok(());
        }
        if let Request::Hive(hive) = &request {
            // A hive request may say which session it comes from, and that a model made it.
            caller = caller.with_claims(hive.session.as_deref(), hive.from_agent);
        }
        let is_counted = !caller.is_operator() && !matches!(request, Request::Ping(_));
        let admitted = if is_counted {
            admission.count_requests(caller.name(), weight(&caller, &request))
        } else {
            Ok(())
        };
        // Only a request that changes nothing may be dropped half way.
        let only_waits = matches!(request, Request::Wait(_) | Request::WaitMany(_) | Request::Await(_));
        let response = match admitted {
            Err(refusal) => respond(Err(refusal)),
            Ok(()) => tokio::select! {
                // The future is boxed, so that the task of a hook's connection need not have room for every handler.
                response = Box::pin(router::answer(features, &caller, request)) => response,
                () = connection.closed(), if only_waits => return Ok(()),
            },
        };
        connection.send(&response).await?;
    }
    Ok(())
}

/// Returns how many requests this one counts as: one for each agent that it changes, and one if it only reads.
fn weight(caller: &Caller, request: &Request) -> usize {
    match request {
        Request::SendMany(request::SendMany { target, .. })
        | Request::Pause(request::Pause { target: Some(target), .. })
        | Request::Halt(request::Halt { target: Some(target), .. }) => count_targets(caller, target),
        _ => 1,
    }
}

/// Streams the floor as it changes, until the client hangs up.
async fn stream_floor(engine: &Arc<Engine>, connection: &mut Connection) -> Result<()> {
    let mut feed = Feed::new(engine);
    loop {
        connection.send(&respond(Ok(serde_json::to_value(feed.next(engine).await)?))).await?;
    }
}

/// Streams the events that move an agent's light, until the client hangs up.
async fn stream_recording(caller: &Caller, target: &str, connection: &mut Connection) -> Result<()> {
    let (recorder, mut events) = Recorder::start(caller, target).await?;
    loop {
        connection.send(&respond(Ok(events.into()))).await?;
        tokio::select! {
            () = tokio::time::sleep(RECORDING_INTERVAL) => events = recorder.take()?,
            () = connection.closed() => return Ok(()),
        }
    }
}
