//! Resolves the address of a mail to the names of its recipients.

use muxhive_protocol::{Error, OPERATOR, ORCHESTRATOR, error, split_host};

/// What a sender needs to know about a member of the hive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    /// The member's name.
    pub name: String,
    /// The member's role, if it has one.
    pub role: Option<String>,
    /// Whether the member's process runs.
    pub presence: Presence,
}

/// Whether a member's process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The process is running.
    Here,
    /// The process has just exited, and the agent may be about to resume.
    JustExited,
    /// The process has exited, and the agent is not expected back.
    Away,
}

/// The words for everyone, as the address of a mail or as a group of targets such as `@all`.
pub const EVERYONE: [&str; 2] = ["all", "everyone"];

/// Returns the recipients of a mail to `to`, or `None` if that is no known name or role.
///
/// A name wins over a role of the same spelling, unless `to` starts with `@` or `role:`.
pub fn recipients(to: &str, from: &str, peers: &[Peer]) -> Option<Result<Vec<String>, Error>> {
    if to == OPERATOR {
        return Some(Ok(vec![to.to_owned()]));
    }
    if let Some(peer) = peers.iter().find(|peer| peer.name == to) {
        return Some(match peer.presence {
            Presence::Away => Err(error!(
                Refused,
                "{to} is gone, so nothing was sent; `muxhive roster` shows who is here, and the operator can \
                 run `muxhive restore {to}`"
            )),
            Presence::Here | Presence::JustExited => Ok(vec![to.to_owned()]),
        });
    }
    let prefixed_role = to.strip_prefix('@').or_else(|| to.strip_prefix("role:"));
    let word = prefixed_role.unwrap_or(to);
    let is_addressed = |peer: &&Peer| EVERYONE.contains(&word) || peer.role.as_deref() == Some(word);
    if prefixed_role.is_none() && !EVERYONE.contains(&word) && word != ORCHESTRATOR {
        // A bare word that is no member's role is an unknown address.
        peers.iter().find(is_addressed)?;
    }
    let others = peers.iter().filter(|peer| peer.presence == Presence::Here && peer.name != from);
    let names: Vec<String> = others.filter(is_addressed).map(|peer| peer.name.clone()).collect();
    let nobody =
        error!(NotFound, "no other member that is here answers to {to:?}; `muxhive roster` lists them");
    Some(if names.is_empty() { Err(nobody) } else { Ok(names) })
}

/// Returns a sender's or recipient's name without the `@HOST` that it has if it is on another machine.
pub fn without_host(address: &str) -> &str {
    split_host(address).map_or(address, |(name, _)| name)
}

/// Returns whom to notify of a problem with the member `about`: a running orchestrator, or else the operator.
pub fn overseer<'a>(about: &str, peers: &'a [Peer]) -> &'a str {
    let is_orchestrator = |peer: &&Peer| {
        peer.presence == Presence::Here && peer.role.as_deref() == Some(ORCHESTRATOR) && peer.name != about
    };
    peers.iter().find(is_orchestrator).map_or(OPERATOR, |peer| &peer.name)
}
