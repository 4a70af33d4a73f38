//! Builds the zellij plugin, or takes the one that `MUXHIVE_PLUGIN_WASM` names, for the binary to embed.

#[path = "build/linking.rs"]
mod linking;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

const TARGET: &str = "wasm32-wasip1";
const SOURCES: [&str; 5] = ["plugin-wasm", "floor/src", "protocol/src", "Cargo.toml", "Cargo.lock"];

type BuildResult<T> = Result<T, String>;

fn main() -> ExitCode {
    let Err(why) = configure_linking().and_then(|()| embed_plugin()) else { return ExitCode::SUCCESS };
    eprintln!("{why}");
    ExitCode::FAILURE
}

fn configure_linking() -> BuildResult<()> {
    let out = env_path("OUT_DIR")?;
    linking::configure(&out).map_err(|error| format!("{}: {error}", out.display()))
}

fn embed_plugin() -> BuildResult<()> {
    println!("cargo::rerun-if-env-changed=MUXHIVE_PLUGIN_WASM");
    let out = env_path("OUT_DIR")?;
    let root = env_path("CARGO_MANIFEST_DIR")?.join("..");
    let prebuilt = env_path("MUXHIVE_PLUGIN_WASM").ok().map(|path| root.join(path));
    prebuilt.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
    let plugin = prebuilt.map_or_else(|| build_plugin(&root, &out), Ok)?;
    let unusable =
        |why: &str| format!("{}: {why}; unset MUXHIVE_PLUGIN_WASM to have it built", plugin.display());
    let wasm = fs::read(&plugin).map_err(|error| unusable(&error.to_string()))?;
    if !wasm.starts_with(b"\0asm") {
        return Err(unusable("not a WebAssembly module"));
    }
    fs::write(out.join("plugin.wasm"), wasm).map_err(|error| format!("{}: {error}", out.display()))
}

fn build_plugin(root: &Path, out: &Path) -> BuildResult<PathBuf> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    // The plugin is built in TARGET/plugin-wasm, which all profiles share, and the outer cargo does not lock.
    let dir = out.ancestors().nth(4).unwrap_or(out).join("plugin-wasm");
    let mut cargo = Command::new(env_path("CARGO")?);
    cargo.args(["build", "--package", "muxhive-plugin", "--profile", "plugin", "--target", TARGET]);
    for host_only in ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(host_only);
    }
    let flags = sysroot()?.map(|dir| format!("--sysroot={}", dir.display())).unwrap_or_default();
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags);
    cargo.env("CARGO_TARGET_DIR", &dir).env("CARGO_BUILD_BUILD_DIR", &dir);
    match cargo.current_dir(root).status() {
        Ok(status) if status.success() => Ok(dir.join(TARGET).join("plugin/muxhive-plugin.wasm")),
        Ok(_) => Err("the zellij plugin did not build; see above".into()),
        Err(error) => Err(format!("cannot run cargo to build the zellij plugin: {error}")),
    }
}

/// Returns the sysroot that scripts/wasm-target.sh made, or `None` if the toolchain has the target itself.
fn sysroot() -> BuildResult<Option<PathBuf>> {
    if has_target(Path::new(&rustc(&["--print", "sysroot"])?)) {
        return Ok(None);
    }
    let version = rustc(&["-V"])?.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "");
    let cache = env_path("XDG_CACHE_HOME").or_else(|_| env_path("HOME").map(|home| home.join(".cache")))?;
    let built = cache.join("muxhive/wasm-sysroot").join(version);
    if has_target(&built) {
        return Ok(Some(built));
    }
    Err(format!(
        "muxhive's zellij plugin needs Rust's {TARGET} target, which is not installed.\n\
         Run `rustup target add {TARGET}` or, without rustup, `scripts/wasm-target.sh`; then build again.\n\
         Or set MUXHIVE_PLUGIN_WASM to a plugin that was built elsewhere."
    ))
}

fn has_target(sysroot: &Path) -> bool {
    let Ok(files) = fs::read_dir(sysroot.join("lib/rustlib").join(TARGET).join("lib")) else { return false };
    files.flatten().any(|file| file.file_name().to_string_lossy().starts_with("libstd-"))
}

fn rustc(arguments: &[&str]) -> BuildResult<String> {
    let output = Command::new(env_path("RUSTC")?).args(arguments).output();
    let output = output.map_err(|error| format!("cannot run rustc: {error}"))?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Returns the path that an environment variable holds, and fails if that is unset or empty.
fn env_path(variable: &str) -> BuildResult<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty());
    value.map(PathBuf::from).ok_or(format!("{variable} is not set"))
}
