//! Tells whether an agent's CLI or hooks have changed since it started.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

use muxhive_os as os;
use muxhive_protocol::Millis;
use muxhive_setup::Inspection;

use super::launch::Subject;

/// Whether a new process of the agent would run another program, or read other hooks. It blocks.
pub fn is_outdated(subject: &Subject) -> bool {
    let identity = &subject.identity;
    let Some(age) = os::age(identity.process) else { return false };
    let started_at = subject.launch.woken_at.unwrap_or(os::now().saturating_sub(age));
    let is_replaced = os::executable(identity.process.pid).is_some_and(|file| !file.exists());
    let hooks = Inspection::of_agent(&identity.harness, identity.process, /* adopted */ false);
    let has_new_hooks =
        hooks.installed && hooks.written > Some(UNIX_EPOCH + Duration::from_millis(started_at));
    is_replaced || has_new_hooks || program_changed_at(subject) > Some(started_at)
}

/// Returns when the agent's program, or the link to it, was last put in place.
fn program_changed_at(subject: &Subject) -> Option<Millis> {
    let program = subject.start().ok()?.program;
    // npm gives every file the same time of modification, so the time of the last change of status is used.
    let files = [program.symlink_metadata(), program.metadata()].into_iter().flatten();
    files.map(|file| file.ctime() * 1000 + file.ctime_nsec() / 1_000_000).max()?.try_into().ok()
}
