//! `uninstall`: removes everything that muxhive added. The config and the binary stay.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_os::{folder, paths, place};
use muxhive_protocol::{DownReport, ErrorCode, Frame, Place, request, require};
use muxhive_store::file as store;
use serde::Serialize;

use super::out::{Out, outcome};
use crate::client::Client;

/// The prefixes of the names of muxhive's files in the state folder, apart from the store.
const STATE_FILE_PREFIXES: [&str; 3] = ["sidecar.log", "lock", "config.good.toml"];

/// What `uninstall` has removed, kept and failed to do.
#[derive(Default, Serialize)]
struct Report {
    /// The sockets of the multiplexers in which muxhive was taken down.
    down: Vec<String>,
    /// The files that are gone, or have nothing of muxhive's in them any more.
    cleared: Vec<PathBuf>,
    kept: Vec<PathBuf>,
    binary: PathBuf,
    /// The hosts that were joined, on which nothing has been changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<String>,
    errors: Vec<String>,
}

pub fn run(purge: bool, out: Out) -> Result<()> {
    let mut report = Report { binary: muxhive_os::binary()?, ..Report::default() };
    report.stop_sidecar()?;
    // `grants` is zellij's file from which the plugin's permissions were removed, if it had them.
    let (grants, plugin_caches) = report.ok_or_record(muxhive_mux::revoke_zellij_grant()).unwrap_or_default();
    report.cleared.extend(grants);
    plugin_caches.iter().for_each(|folder| report.remove(folder));
    report.remove(&paths::data_dir().join("muxhive.wasm"));
    report.remove(&paths::leash_dir());
    let hooks = report.ok_or_record(super::setup::run_silently(muxhive_setup::Direction::Remove));
    report.cleared.extend(hooks.into_iter().flatten());
    report.remove(&paths::harness_copies_dir());
    report.clear_state(purge);
    // Building the zellij plugin from source may have left this.
    report.remove(&paths::cache_dir().join("wasm-sysroot"));
    report.remove(&paths::run_dir());
    for folder in [paths::data_dir(), paths::state_dir()] {
        remove_empty_folders(&folder);
        report.kept.extend(files_in(&folder));
    }
    report.kept.extend(Some(paths::config_dir()).filter(|config| config.exists()));
    let mut errors = report.errors.clone();
    if !errors.is_empty() {
        errors.push("Then run `muxhive uninstall` again".into());
    }
    out.print_with_outcome(&report, describe, outcome(ErrorCode::Failed, &errors))
}

impl Report {
    /// Records a failed step as an error of the report, so that the other steps still run.
    fn ok_or_record<T>(&mut self, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        result.map_err(|error| self.errors.push(format!("{:#}", error.into()))).ok()
    }

    /// Takes muxhive down everywhere and stops the sidecar. A sidecar is started first if need be, to unbind old keys.
    fn stop_sidecar(&mut self) -> Result<()> {
        let has_run = store::path().exists() && store::check_version(&store::path()).is_ok();
        let client = if has_run { self.ok_or_record(Client::start()) } else { Client::connect().ok() };
        let Some(mut client) = client else { return Ok(()) };
        client.set_timeout(Duration::from_secs(60));
        let health = client.call(request::Health {})?;
        require!(!health.from_agent, Forbidden, "only the operator can uninstall muxhive; ask the person");
        let watched =
            health.muxes.into_iter().map(|mux| Place { mux: mux.mux, socket: mux.socket, pane: None });
        let mut places = Vec::from_iter(watched.chain(health.unreached));
        if places.is_empty() {
            places = place::from_environment();
            places.retain(|place| Path::new(&place.socket).exists());
        }
        for place in places {
            let socket = place.socket.clone();
            let down = client.call_frame::<DownReport>(&Frame::new(request::Down {}, vec![place]));
            if self.ok_or_record(down.with_context(|| format!("muxhive is still up in {socket}"))).is_some() {
                self.down.push(socket);
            }
        }
        // A sidecar of an earlier version knows no hosts.
        let hosts = client.call(request::HostList {}).map(|listed| listed.hosts).unwrap_or_default();
        self.hosts = hosts.into_iter().map(|host| host.name).collect();
        self.ok_or_record(client.call(request::Uninstall {}));
        client.stop()
    }

    /// Removes muxhive's own files from the state folder, where anything else may be someone's work.
    fn clear_state(&mut self, purge: bool) {
        for file in files_in(&paths::state_dir()) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let is_disposable = name == "hive.db-shm"
                || name == muxhive_daemon::OWNER_FILE
                || name == "hive.db-wal" && file.metadata().is_ok_and(|wal| wal.len() == 0);
            if is_disposable
                || STATE_FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || purge && name.starts_with("hive.db")
            {
                self.remove(&file);
            }
        }
    }

    fn remove(&mut self, path: &Path) {
        let removed = match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            Ok(found) if found.is_dir() => folder::check_owner(path).and_then(|()| fs::remove_dir_all(path)),
            _ => fs::remove_file(path),
        };
        if self.ok_or_record(removed.with_context(|| format!("cannot remove {}", path.display()))).is_some() {
            self.cleared.push(path.to_owned());
            path.parent().into_iter().for_each(remove_empty_folders);
        }
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(folder::list(folder));
    files.sort();
    files
}

/// Removes a folder if it is empty, and then each parent that has become empty, stopping below HOME.
fn remove_empty_folders(folder: &Path) {
    let home = paths::home();
    let is_ours = |folder: &Path| folder.ends_with("muxhive") || folder.starts_with(&home) && folder != home;
    _ = folder.ancestors().take_while(|folder| is_ours(folder)).try_for_each(fs::remove_dir);
}

fn describe(report: &Report) -> String {
    let list = |verb: &str, paths: &[PathBuf]| -> String {
        paths.iter().map(|path| format!("{verb} {}\n", path.display())).collect()
    };
    // A file that is still there is the person's own, and has only lost muxhive's lines.
    let (edited, removed): (Vec<_>, Vec<_>) = report.cleared.iter().cloned().partition(|path| path.exists());
    let down: String = report.down.iter().map(|socket| format!("down in {socket}\n")).collect();
    let as_it_was =
        |host| format!("Host {host} keeps its own muxhive and leashes; run `muxhive uninstall` there too.\n");
    let hosts: String = report.hosts.iter().map(as_it_was).collect();
    let has_store = report.kept.contains(&store::path());
    format!(
        "{down}{}{}{}{hosts}{}The binary is yours to remove: `cargo uninstall muxhive`, or delete {}{}",
        list("removed", &removed),
        list("edited ", &edited),
        list("kept   ", &report.kept),
        if has_store { "`muxhive uninstall --purge` removes the store too.\n" } else { "" },
        report.binary.display(),
        muxhive_hooks::install::hook_binary(&report.binary).map_or("", |_| " and the muxhive-hook beside it")
    )
}
