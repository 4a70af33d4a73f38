//! What commands say of the hosts whose agents their results lack.

use anyhow::Result;
use muxhive_protocol::{Host, HostState, Operation, request};
use serde::Deserialize;
use serde_json::Value;

use crate::client::{Client, call_once};

/// Makes a request for a list that may be about everyone, and says on stderr which hosts it lacks.
pub fn call_for_list<Op: Operation>(request: Op) -> Result<Op::Reply> {
    let reply: Value = Client::start()?.call_any(request.into())?;
    Vec::<Host>::deserialize(&reply["left_out"]).unwrap_or_default().iter().for_each(warn_of);
    Ok(serde_json::from_value(reply)?)
}

/// Says on stderr which hosts are cut off.
pub fn warn_of_cut_off() {
    cut_off().for_each(|host| warn_of(&host));
}

/// Says on stderr which hosts a wait for a group passes over, since they are cut off and have no rows here.
pub fn warn_of_rowless() {
    for host in cut_off() {
        let agents = call_once(request::Status { target: None }).unwrap_or_default().agents;
        if agents.iter().all(|agent| agent.host.as_ref() != Some(&host.name)) {
            warn_of(&host);
        }
    }
}

fn cut_off() -> impl Iterator<Item = Host> {
    listed().into_iter().filter(|host| host.state != HostState::Connected)
}

fn warn_of(Host { name, state, .. }: &Host) {
    match state {
        HostState::Connected => {
            eprintln!("muxhive: {name} has not answered, so its agents are left out; try again")
        }
        _ => {
            eprintln!("muxhive: {name} is {state}, so its agents are left out; `muxhive host list` says why")
        }
    }
}

/// Returns the hosts for a remark beside another command's result, which must not fail for want of them.
pub fn listed() -> Vec<Host> {
    call_once(request::HostList {}).unwrap_or_default().hosts
}
