//! Where muxhive keeps things.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| PathBuf::from("/"))
}

/// The 0700 directory of the socket, the lock and the leash file.
///
/// It depends on the uid and HOME alone, because Codex strips other variables, and it is short because a
/// socket's path is limited to about 100 bytes.
pub fn run_dir() -> PathBuf {
    let home: PathBuf = home().components().collect();
    let home = digest(home.as_os_str().as_bytes());
    PathBuf::from(format!("/tmp/muxhive-{}-{home}", nix::unistd::getuid()))
}

pub fn socket() -> PathBuf {
    run_dir().join("sock")
}

pub fn leash_file() -> PathBuf {
    run_dir().join("leash.json")
}

pub fn config_dir() -> PathBuf {
    xdg("XDG_CONFIG_HOME", ".config")
}

pub fn state_dir() -> PathBuf {
    xdg("XDG_STATE_HOME", ".local/state")
}

pub fn cache_dir() -> PathBuf {
    xdg("XDG_CACHE_HOME", ".cache")
}

/// Holds the plugin, and the link to the binary that hook lines name. It ignores XDG, so that those lines are
/// the same on every machine.
pub fn data_dir() -> PathBuf {
    home().join(".local/share/muxhive")
}

fn xdg(variable: &str, default: &str) -> PathBuf {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
    set.unwrap_or_else(|| home().join(default)).join("muxhive")
}

/// FNV-1a, which unlike the standard hasher stays the same from one release to the next.
pub fn digest(bytes: &[u8]) -> String {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, step))
}
