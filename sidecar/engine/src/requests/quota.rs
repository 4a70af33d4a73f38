//! `quota` and `quota resume`.

use anyhow::Result;
use muxhive_protocol::{Accounts, Agent, request};

use crate::caller::Caller;

/// Lists each account's windows and agents.
pub async fn list(caller: &Caller, _: request::Quota) -> Result<Accounts> {
    caller.engine.refresh().await;
    Ok(caller.engine.query(|state, now| state.accounts(now)))
}

/// Sets whether one agent is told to go on when a usage limit has reset.
pub async fn resume(
    caller: &Caller,
    request::QuotaResume { target, on }: request::QuotaResume,
) -> Result<Agent> {
    let id = caller.target(&target).await?;
    let engine = &caller.engine;
    engine
        .commit(|change| {
            change.get(id)?.check_not_shell()?;
            change.put_on_floor(id)?.set_resumes(on)?;
            change.log(id, caller.name(), "quota resume", if on { "on" } else { "off" });
            Ok(())
        })
        .await?;
    engine.view(id)
}
