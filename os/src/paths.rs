//! The paths of muxhive's files and folders.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;

/// Returns the user's home folder, or `/` if there is none.
pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| PathBuf::from("/"))
}

/// Returns the 0700 folder of the socket, the lock and the leash file.
///
/// It depends on the uid and HOME alone, because Codex strips other variables. It is short because a socket's
/// path is limited to about 100 bytes.
pub fn run_dir() -> PathBuf {
    let home: PathBuf = home().components().collect();
    let home = digest(home.as_os_str().as_bytes());
    PathBuf::from(format!("/tmp/muxhive-{}-{home}", nix::unistd::getuid()))
}

/// Whether [`run_dir`] is this user's alone. Whoever owns it could see every prompt and grant any permission.
pub fn run_dir_is_private() -> bool {
    std::fs::symlink_metadata(run_dir()).is_ok_and(|dir| {
        dir.is_dir() && dir.uid() == nix::unistd::getuid().as_raw() && dir.mode() & 0o777 == 0o700
    })
}

/// Returns the path of the sidecar's socket.
pub fn socket() -> PathBuf {
    run_dir().join("sock")
}

/// Returns the path of the file by which the shim holds and refuses tools when no sidecar answers.
pub fn leash_file() -> PathBuf {
    run_dir().join("leash.json")
}

/// Returns the folder of the leash file's copies, which outlive a reboot. Each machine has its own copy.
pub fn leash_dir() -> PathBuf {
    data_dir().join("leash")
}

/// Returns the folder that keeps the last working version of the hooks in the person's harness files.
pub fn harness_copies_dir() -> PathBuf {
    data_dir().join("harnesses")
}

/// Returns the path of one machine's copy of the leash file.
pub fn leash_copy(machine: &str) -> PathBuf {
    leash_dir().join(format!("{machine}.json"))
}

/// Returns this machine's host name as a file name. It stays the same for as long as the process runs.
pub fn machine() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let host = nix::sys::utsname::uname().map(|system| system.nodename().to_owned());
        let name = host.unwrap_or_default().to_string_lossy().replace('/', "-");
        if name.trim_matches('.').is_empty() { "localhost".to_owned() } else { name }
    });
    &NAME
}

/// Returns the path of the person's `config.toml`, which need not exist.
pub fn config_file() -> PathBuf {
    config_dir().join("config.toml")
}

/// Returns the folder of the config and of the person's harness profiles.
pub fn config_dir() -> PathBuf {
    xdg_dir("XDG_CONFIG_HOME", ".config")
}

/// Returns the folder of this machine's store and log: [`guest_state_dir`] if that exists.
pub fn state_dir() -> PathBuf {
    Some(guest_state_dir()).filter(|dir| dir.is_dir()).unwrap_or_else(usual_state_dir)
}

/// Returns the state folder of the first machine that used this HOME.
pub fn usual_state_dir() -> PathBuf {
    xdg_dir("XDG_STATE_HOME", ".local/state")
}

/// Returns this machine's state folder for when [`usual_state_dir`] belongs to another machine.
pub fn guest_state_dir() -> PathBuf {
    usual_state_dir().join("machines").join(machine())
}

/// Returns the folder for files that can be built again.
pub fn cache_dir() -> PathBuf {
    xdg_dir("XDG_CACHE_HOME", ".cache")
}

/// Returns the folder of the zellij plugin and of the link that hooks run. It ignores XDG, so that the hooks'
/// commands are the same everywhere.
pub fn data_dir() -> PathBuf {
    home().join(".local/share/muxhive")
}

fn xdg_dir(variable: &str, default: &str) -> PathBuf {
    let configured = std::env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
    configured.unwrap_or_else(|| home().join(default)).join("muxhive")
}

/// Returns the FNV-1a hash in hex, which unlike the standard hasher's is the same in every release.
pub fn digest(bytes: &[u8]) -> String {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_sockets_path_fits_the_104_bytes_of_macos() {
        let longest = format!("/private{}/run-{}", run_dir().display(), u32::MAX);
        assert!(longest.len() + u32::MAX.to_string().len() < 104, "{longest}, with the longest uid");
    }
}
