//! Links the binaries so that they start quickly on Linux. Both keep address randomisation and read-only relocations.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// Packs the table of the pointers that are patched at each start, to a fiftieth of its size.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

/// The shared libraries that rustc names to the linker.
const SHARED_LIBRARIES: [&str; 7] = ["c", "dl", "gcc_s", "m", "pthread", "rt", "util"];

/// The archives that hold the same code.
const ARCHIVES: [&str; 4] = ["-l:libm.a", "-l:libc.a", "-l:libgcc_eh.a", "-l:libgcc.a"];

/// Gives the linker what this machine supports. Whoever sets flags of their own, as a packager does, gets only those.
pub fn configure(out: &Path) -> io::Result<()> {
    let variable = |name| env::var(name).unwrap_or_default();
    let target = variable("TARGET");
    let is_native = target == variable("HOST");
    if !variable("CARGO_ENCODED_RUSTFLAGS").is_empty() || !variable("RUSTC_LINKER").is_empty() {
        return Ok(());
    }
    let has_glibc = is_native && target.ends_with("linux-gnu");
    // A build for musl on another system has Rust's own copy of it, which is new enough.
    if (target.ends_with("linux-musl") && !is_native) || (has_glibc && works(out, 36, &[PACK_RELOCATIONS])?) {
        println!("cargo::rustc-link-arg-bins={PACK_RELOCATIONS}");
    }
    // Before 2.34, glibc's threads are a library of their own, which does not link well statically.
    if has_glibc && works(out, 34, &[&["-static-pie"], ARCHIVES.as_slice()].concat())? {
        link_hook_statically(out)?;
    }
    Ok(())
}

/// Spares each hook the dynamic loader. `crt-static` would apply to every crate and cannot be set from here, so the
/// linker is given a script that names the archives in place of each shared library.
fn link_hook_statically(out: &Path) -> io::Result<()> {
    let folder = out.join("static");
    fs::create_dir_all(&folder)?;
    for name in SHARED_LIBRARIES {
        fs::write(folder.join(format!("lib{name}.so")), format!("GROUP({})\n", ARCHIVES.join(" ")))?;
    }
    println!("cargo::rustc-link-arg-bin=muxhive-hook=-static-pie");
    println!("cargo::rustc-link-arg-bin=muxhive-hook=-L{}", folder.display());
    Ok(())
}

/// Whether glibc is at least 2.`minor`, and an empty C program links with these flags and runs.
fn works(out: &Path, minor: u32, flags: &[&str]) -> io::Result<bool> {
    let source = out.join("probe.c");
    let program = out.join("probe");
    let text = format!("#include <features.h>\nint main(void) {{ return !__GLIBC_PREREQ(2, {minor}); }}\n");
    fs::write(&source, text)?;
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    Ok(succeeds(Command::new("cc").arg(&source).arg("-o").arg(&program).args(flags))
        && succeeds(&mut Command::new(&program)))
}
