//! Finds which version of zellij serves a session, and whether it is new enough.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use muxhive_os::{self as os, subprocess};
use muxhive_protocol::fail;

use crate::multiplexer::Result;

/// The major, minor and patch number of a release.
type Release = (u32, u32, u32);

/// The first release that can focus a pane by its id, and that tells a plugin which keys are taken.
const OLDEST_SUPPORTED: Release = (0, 44, 1);
/// The first release whose actions that open a pane have `no_focus`.
const WITH_NO_FOCUS: Release = (0, 45, 0);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns the version of a session from before 0.44, whose socket is in a folder named after the version.
pub fn of_old_socket(socket: &Path) -> Option<String> {
    let session = socket.file_name()?;
    let folders = os::folder::list(socket.parent()?.parent()?).filter(|folder| folder.join(session).exists());
    let mut names = folders.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()));
    names.find(|name| release(name).is_some())
}

/// Asks a server's binary for its version. Returns `None` if the binary has been replaced since it started.
pub fn of_server(pid: u32) -> Option<String> {
    let mut zellij = Command::new(os::executable(pid)?);
    let output = subprocess::output(zellij.arg("--version"), None, COMMAND_TIMEOUT).ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().strip_prefix("zellij ")?.to_owned())
}

/// Fails if a version is too old. A version that is no number passes.
pub fn require_supported(version: &str) -> Result<()> {
    let (major, minor, patch) = OLDEST_SUPPORTED;
    if release(version).is_some_and(|found| found < OLDEST_SUPPORTED) {
        let fix = "Upgrade it (`cargo install --locked zellij`), then start a new session";
        fail!(Refused, "zellij {version} is too old: muxhive needs {major}.{minor}.{patch} or later. {fix}");
    }
    Ok(())
}

/// Whether a server knows `no_focus`. One of unknown version is taken not to, since it would ignore that silently.
pub fn has_no_focus(version: &str) -> bool {
    release(version).is_some_and(|found| found >= WITH_NO_FOCUS)
}

/// Returns the note that `up` prints about what a server of this version cannot do, if there is anything.
pub fn limits(version: &str) -> Option<String> {
    let lacks = "`muxhive pane split` cannot choose the side, and notices do not reach your terminal's own notifications";
    (!has_no_focus(version))
        .then(|| format!("Before zellij 0.45, {lacks}. This session's version is {version}."))
}

/// Returns the numbers of a version such as `0.45.1` or `0.46.0-dev`.
fn release(version: &str) -> Option<Release> {
    let mut parts = version.split(['.', '-', '+']).map(|part| part.parse().ok());
    Some((parts.next()??, parts.next()??, parts.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_zellij_is_named_by_the_folder_of_its_socket() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("0.43.1")).unwrap();
        std::fs::write(dir.path().join("0.43.1/work"), "").unwrap();
        let socket = |session| dir.path().join("contract_version_1").join(session);
        assert_eq!(of_old_socket(&socket("work")).as_deref(), Some("0.43.1"));
        assert_eq!(of_old_socket(&socket("other")), None);
    }

    #[test]
    fn versions_compare_as_numbers() {
        let supported = |version| require_supported(version).is_ok();
        assert_eq!(
            ["0.9.0", "0.44.0", "0.44.1", "0.100.0", "1.0.0"].map(supported),
            [false, false, true, true, true]
        );
    }

    #[test]
    fn a_server_of_unknown_version_is_driven_like_the_oldest() {
        assert!(require_supported("unknown").is_ok());
        assert_eq!(
            ["unknown", "0.44.3", "0.45.0", "0.46.0-dev"].map(has_no_focus),
            [false, false, true, true]
        );
    }
}
