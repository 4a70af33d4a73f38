//! Other machines whose agents are on this floor, and how their agents and ids are addressed.

use serde::{Deserialize, Serialize};

use crate::{Error, require, words};

/// The longest name of a host, in characters.
const MAX_NAME_CHARS: usize = 64;

/// How many ids each host has. The ids of this machine are those below it.
const IDS_PER_HOST: i64 = 1_000_000_000;

words! {
    /// Whether the link to a host is up.
    #[derive(Default)]
    HostState {
        /// The host answers, and its rows are current.
        Connected,
        /// The first attempt since the sidecar started, or since the link was lost, is under way.
        #[default]
        Connecting,
        /// The last attempt failed, and another is made later.
        Unreachable,
        /// A newer peer names a state that this version lacks.
        Unknown,
    } else Unknown
}

/// A host, as `host list` prints it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// The name that follows the `@` in a target.
    pub name: String,
    /// Whether the link to the host is up.
    pub state: HostState,
    /// Why the link is down, as "cause; fix". For a connected host, it says what is left out because of a limit.
    pub reason: Option<String>,
}

/// The reply to `host list`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hosts {
    /// Every host, in the order in which they were added.
    pub hosts: Vec<Host>,
}

/// Checks that a text can be the name of a host. Such a name is also safe as an argument of ssh.
pub fn check_host_name(name: &str) -> Result<(), Error> {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    require!(
        name.len() <= MAX_NAME_CHARS
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(is_name_char),
        Invalid,
        "{name:?} cannot be a host's name: use up to {MAX_NAME_CHARS} letters, digits, `-`, `_` or `.`; \
         a user or a port goes under a `Host` line in ~/.ssh/config"
    );
    Ok(())
}

/// Splits a target such as `api@gpu` into the far target and the host's name. `@all` and `@ROLE` have no host.
pub fn split_host(target: &str) -> Option<(&str, &str)> {
    target.rsplit_once('@').filter(|(agent, _)| !agent.is_empty())
}

/// Returns the id by which this machine knows an agent, message or request of the host with this number.
///
/// Numbers start at 1. An id that is out of range becomes the host's id 0, which means nothing there.
pub fn far_id(host: u32, id: i64) -> i64 {
    i64::from(host) * IDS_PER_HOST + if (0..IDS_PER_HOST).contains(&id) { id } else { 0 }
}

/// Splits an id that [`far_id`] made into the host's number and its own id. An id of this machine gives `None`.
pub fn split_far_id(id: i64) -> Option<(u32, i64)> {
    let host = u32::try_from(id / IDS_PER_HOST).ok().filter(|host| *host > 0)?;
    Some((host, id % IDS_PER_HOST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_id_of_a_host_falls_among_those_of_this_machine_or_another_host() {
        for id in [i64::MIN, -1, 0, 7, IDS_PER_HOST - 1, IDS_PER_HOST, i64::MAX] {
            assert_eq!(split_far_id(far_id(2, id)).map(|(host, _)| host), Some(2), "{id}");
        }
        assert_eq!(split_far_id(far_id(3, 7)), Some((3, 7)));
        assert_eq!([7, -7, -3 * IDS_PER_HOST].map(split_far_id), [None; 3]);
    }

    #[test]
    fn a_hosts_name_cannot_pass_for_an_option_or_a_list() {
        for name in ["", "-oProxyCommand=x", "a b", "a,b", "me@gpu", "$(x)", "..", &"x".repeat(65)] {
            assert!(check_host_name(name).is_err(), "{name}");
        }
        assert!(check_host_name("gpu-2.lab_x").is_ok());
    }
}
