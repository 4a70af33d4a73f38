//! `allow`, which lets an agent run the command that it was refused for another's sake.

use anyhow::Result;
use muxhive_protocol::{Agent, request};

use crate::caller::Caller;

/// Lets an agent run its refused command once, and tells it so.
pub async fn allow(caller: &Caller, request: request::Allow) -> Result<Agent> {
    let id = caller.running_target(&request.target).await?;
    caller.engine.commit(|change| Ok(change.allow_once(id, request.id)?)).await?;
    caller.engine.request_poll();
    caller.engine.view(id)
}
