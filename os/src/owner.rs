//! The users and groups that processes run as.

use nix::unistd::{Group, User, getuid};

pub use crate::system::owner as of;

/// Whom a process runs as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The id of the user who started the process.
    pub user: u32,
    /// The id of the user whose rights the process has.
    pub effective_user: u32,
    /// The id of the group of the user who started the process.
    pub group: u32,
}

/// Returns the id of a user, given by name or by number.
pub fn user_id(word: &str) -> Option<u32> {
    // A static binary does not find the users of a directory service, of whom the present one may be one.
    let own = || std::env::var("USER").is_ok_and(|name| name == word).then(getuid);
    word.parse().ok().or_else(|| Some(own().or_else(|| Some(User::from_name(word).ok()??.uid))?.as_raw()))
}

/// Returns the id of a group, given by name or by number.
pub fn group_id(word: &str) -> Option<u32> {
    word.parse().ok().or_else(|| Some(Group::from_name(word).ok()??.gid.as_raw()))
}
