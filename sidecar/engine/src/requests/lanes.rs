//! `lanes`.

use anyhow::Result;
use muxhive_protocol::{Lanes, request};

use crate::caller::Caller;

/// Lists the config's lanes, each with the calls that are in it.
pub async fn list(caller: &Caller, _: request::Lanes) -> Result<Lanes> {
    let engine = &caller.engine;
    engine.refresh().await;
    let settings = engine.settings();
    let lanes = engine.query(|state, now| {
        let lanes = settings.lanes.0.iter();
        lanes
            .map(|(name, lane)| {
                state.view_lane(name, lane.calls.iter().map(ToString::to_string).collect(), now)
            })
            .collect()
    });
    Ok(Lanes { lanes })
}
