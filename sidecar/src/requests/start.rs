//! `up` and `down`.

use anyhow::Result;
use serde_json::{Value, json};

use super::caller::{Caller, FIRST_LOOK};
use crate::sidecar::blocking;
use crate::store::muxes::Mode;
use crate::{server, watch};

pub async fn up(caller: &Caller) -> Result<Value> {
    let sidecar = &caller.sidecar;
    let watched = watch::introduce(sidecar, caller.place()?, true).await?;
    server::reload(sidecar, true).await?;
    // The first look finds the agents, and the second reads them.
    watched.look(FIRST_LOOK).await;
    watched.look(FIRST_LOOK).await;
    let _turn = sidecar.muxes.turn(&watched.socket).await;
    let (floor, keys) =
        sidecar.read(|roster, now| (watched.styled(roster.floor(now)), roster.config.config.keys.clone()));
    let (mux, agents) = (watched.mux.clone(), floor.agents.clone());
    let notes = blocking(move || {
        let notes = mux.bind(&keys).and_then(|()| mux.up())?;
        mux.show(&floor).map(|()| notes)
    })
    .await?;
    watch::set_mode(sidecar, &watched, Mode::Up);
    sidecar.store.sync().await?;
    Ok(json!({"mux": watched.kind, "socket": watched.socket, "notes": notes, "agents": agents}))
}

pub async fn down(caller: &Caller) -> Result<Value> {
    // It would take the leash off every agent here.
    caller.must_be_operator("take muxhive down")?;
    let sidecar = &caller.sidecar;
    let watched = watch::introduce(sidecar, caller.place()?, true).await?;
    let _turn = sidecar.muxes.turn(&watched.socket).await;
    let mux = watched.mux.clone();
    blocking(move || mux.down()).await?;
    watch::set_mode(sidecar, &watched, Mode::Down);
    let (cancelled, unleashed) = sidecar
        .commit(|roster, now| {
            let here = |seat: &crate::roster::Seat| seat.who.server == watched.server;
            let queued: usize =
                roster.listed().filter(|seat| here(seat)).map(|seat| seat.agent.queue.open()).sum();
            let unleashed = roster.listed().filter(|seat| here(seat) && !seat.agent.leash.is_slack()).count();
            for seat in roster.seats.values_mut().filter(|seat| here(seat)) {
                seat.agent.leash = Default::default();
            }
            roster.dismiss_where(here, "muxhive was taken down", now);
            Ok((queued, unleashed))
        })
        .await?;
    Ok(json!({"mux": watched.kind, "socket": watched.socket, "cancelled": cancelled, "unleashed": unleashed}))
}
