//! The scripts that pack, publish and install a release, and the first second of an install from source.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::home::{Home, finish};
use crate::support::{Machine, until};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each target that is released, and what `uname -sm` prints there.
const TARGETS: [(&str, &str); 4] = [
    ("x86_64-unknown-linux-musl", "Linux x86_64"),
    ("aarch64-unknown-linux-musl", "Linux aarch64"),
    ("x86_64-apple-darwin", "Darwin x86_64"),
    ("aarch64-apple-darwin", "Darwin arm64"),
];

/// Returns a script's command, whose PATH has the system's programs after those in `~/stubs`.
fn script(home: &Home, path: impl AsRef<Path>) -> Command {
    let mut command = home.command(Path::new(ROOT).join(path));
    command.env("PATH", format!("{}:/usr/bin:/bin", home.path("stubs").display()));
    command
}

fn installer(home: &Home, from: &Path) -> Command {
    let mut command = script(home, "scripts/installer.sh");
    command.arg("--from").arg(from);
    command
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = finish(command, b"");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn fails(command: &mut Command, why: &str) {
    let output = finish(command, b"");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && stderr.contains(why), "{command:?}: {stderr}");
}

/// Writes a program. Another process makes its file, since one that this process had open for writing may not run.
fn write_program(home: &Home, path: &str, body: &str) {
    home.write(path, "");
    home.write("source", format!("#!/bin/sh\n{body}\n"));
    succeeds(home.command("/usr/bin/install").args(["source", path]));
}

/// Packs `muxhive` and the hook binary beside it into `~/release`, and returns the archive's path.
fn pack(home: &Home, muxhive: &Path, target: &str) -> PathBuf {
    home.write("plugin.wasm", "\0asm");
    succeeds(script(home, "scripts/pack.sh").arg(muxhive).args(["plugin.wasm", target, "release"]))
        .trim_end()
        .into()
}

/// Packs two small scripts in place of the binaries. The hook binary prints `target`, and exits with `code`.
fn pack_stand_ins(home: &Home, target: &str, code: u8) -> PathBuf {
    home.write("built/muxhive", format!("#!/bin/sh\necho muxhive {VERSION}\n"));
    home.write("built/muxhive-hook", format!("#!/bin/sh\necho {target}; exit {code}\n"));
    pack(home, &home.path("built/muxhive"), target)
}

/// Makes a clone of the release's scripts in `~/clone`, whose Cargo.toml names `repository`.
fn clone_with(home: &Home, repository: &str) {
    let read = |file| fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
    let setting = regex::Regex::new(r"(?m)^repository = .*$").unwrap();
    home.write(
        "clone/Cargo.toml",
        &*setting.replace(&read("Cargo.toml"), format!("repository = \"{repository}\"")),
    );
    home.write("clone/sidecar/Cargo.toml", read("sidecar/Cargo.toml"));
    succeeds(home.command("/bin/cp").arg("-R").arg(Path::new(ROOT).join("scripts")).arg("clone"));
}

/// Serves the files of a folder on loopback as a repository's latest release, and returns the repository's URL.
fn serve_release(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repository = format!("http://{}/repository", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let name =
                head[0].split(' ').find_map(|url| url.strip_prefix("/repository/releases/latest/download/"));
            let body = name.and_then(|name| fs::read(folder.join(name)).ok());
            let status = if body.is_some() { "200 OK" } else { "404 Not Found" };
            write!(stream, "HTTP/1.0 {status}\r\n\r\n").unwrap();
            stream.write_all(&body.unwrap_or_default()).unwrap();
        }
    });
    repository
}

#[test]
fn an_archive_is_installed_and_a_running_sidecar_hands_over_to_the_next() {
    let machine = Machine::new();
    let home = &machine.home;
    // Compressing debug binaries would take ten seconds. The other tests use the real gzip.
    write_program(home, "stubs/gzip", "exec cat");
    let archive = pack(home, env!("CARGO_BIN_EXE_muxhive").as_ref(), "test");
    let muxhive = home.path(".local/bin/muxhive");
    let printed = succeeds(&mut installer(home, &archive));
    assert!(
        printed.contains(&format!("muxhive {VERSION} is installed")) && printed.contains("PATH"),
        "{printed}"
    );
    assert!(succeeds(home.command(home.path(".local/bin/muxhive-hook")).arg("--version")).contains(VERSION));
    for file in ["man/man1/muxhive.1", "zsh/site-functions/_muxhive", "muxhive/layouts/bar.kdl"] {
        assert!(!home.read(&format!(".local/share/{file}")).is_empty(), "{file}");
    }

    succeeds(home.command(&muxhive).arg("ping"));
    let pid = machine.json(&["ping"])["pid"].take();
    // The open file keeps its inode from being used again.
    let running = fs::File::open(&muxhive).unwrap();
    succeeds(&mut installer(home, &archive));
    assert_ne!(muxhive.metadata().unwrap().ino(), running.metadata().unwrap().ino());
    until("the handover", || home.read(".local/state/muxhive/sidecar.log").contains("handing over"));
    until("the new sidecar", || {
        home.read(".local/state/muxhive/sidecar.log").matches(" started ").count() == 2
    });
    assert_eq!(machine.json(&["ping"])["pid"], pid);
    assert_eq!(fs::read_dir(home.path(".local/bin")).unwrap().count(), 2);
}

#[test]
fn an_archive_that_is_refused_changes_nothing() {
    let home = Home::new();
    let archive = pack_stand_ins(&home, "good", 0);
    let sum = archive.with_added_extension("sha256");
    succeeds(&mut installer(&home, &archive));
    let installed = || home.snapshot().into_iter().filter(|(path, _)| path.starts_with(".local"));
    let before = Vec::from_iter(installed());

    let foreign = pack_stand_ins(&home, "foreign", 126);
    fails(&mut installer(&home, &foreign), "does not run on this machine");
    fs::copy(pack_stand_ins(&home, "other", 0), &archive).unwrap();
    fails(&mut installer(&home, &archive), "does not have its published checksum");
    fs::write(&sum, "").unwrap();
    fails(&mut installer(&home, &archive), "does not have its published checksum");
    fs::remove_file(&sum).unwrap();
    fails(&mut installer(&home, &archive), ".sha256, so nothing was installed");
    assert_eq!(Vec::from_iter(installed()), before);

    let archive = pack_stand_ins(&home, "good", 0);
    home.write("taken/bin", "a file where a folder should be");
    fails(installer(&home, &archive).args(["--root", "taken"]), "Choose another folder with --root");
    let files = home
        .snapshot()
        .into_keys()
        .filter(|path| path.starts_with("taken") && home.path("").join(path).is_file());
    assert_eq!(files.count(), 1);
    assert_eq!(finish(script(&home, "scripts/installer.sh").arg("--root"), b"").status.code(), Some(2));

    home.write("folders/bin/muxhive/file", "");
    fails(installer(&home, &archive).args(["--root", "folders"]), "bin/muxhive is a folder");
    assert!(!home.path("folders/bin/muxhive-hook").exists());
    fails(&mut installer(&home, &sum), "whose name ends in .tar.gz");
}

#[test]
fn a_tilde_that_no_shell_has_expanded_is_the_home_folder() {
    let home = Home::new();
    let archive = pack_stand_ins(&home, "good", 0);
    let from = Path::new("~/release").join(archive.file_name().unwrap());
    succeeds(installer(&home, &from).arg("--root=~/tools"));
    assert!(home.path("tools/bin/muxhive").is_file() && !home.path("~").exists());
    fails(installer(&home, &archive).env_remove("HOME"), "HOME is not set");
}

#[test]
fn the_repository_in_cargo_toml_leads_each_machine_to_its_archive() {
    let home = Home::new();
    let release = || script(&home, home.path("clone/scripts/release.sh"));
    clone_with(&home, "");
    fails(release().arg("release"), "set 'repository' in Cargo.toml");
    fails(&mut script(&home, home.path("clone/scripts/installer.sh")), "names no repository");

    let repository = serve_release(home.path("release"));
    clone_with(&home, &repository);
    let archives = TARGETS.map(|(target, _)| pack_stand_ins(&home, target, 0));
    succeeds(release().arg("release"));
    let formula = home.read("release/muxhive.rb");
    let set_machine = |machine: &str| {
        let (system, processor) = machine.split_once(' ').unwrap();
        write_program(&home, "stubs/uname", &format!("[ $1 = -s ] && echo {system} || echo {processor}"));
    };
    let installers = ["release/installer.sh", "clone/scripts/installer.sh"].into_iter().cycle();
    for (((target, machine), archive), path) in TARGETS.into_iter().zip(archives).zip(installers) {
        set_machine(machine);
        succeeds(&mut script(&home, home.path(path)));
        assert!(home.read(".local/bin/muxhive-hook").contains(target), "{machine}");

        let sum = fs::read_to_string(archive.with_added_extension("sha256")).unwrap();
        let (sum, name) = sum.trim_end().split_once("  ").unwrap();
        let url = format!("{repository}/releases/download/v{VERSION}/{name}");
        let processor = if target.starts_with("x86_64") { "intel" } else { "arm" };
        let download = format!("on_{processor} do\n      url \"{url}\"\n      sha256 \"{sum}\"");
        let (for_macos, for_linux) = formula.split_once("on_linux").unwrap();
        assert!(
            if machine.starts_with("Linux") { for_linux } else { for_macos }.contains(&download),
            "{formula}"
        );

        assert_eq!(binstall("pkg-url", &repository, target), url);
        succeeds(
            home.command("/usr/bin/tar")
                .env("PATH", "/usr/bin:/bin")
                .arg("-tzf")
                .arg(archive)
                .arg(binstall("bin-dir", "", target)),
        );
    }
    set_machine("FreeBSD amd64");
    fails(&mut script(&home, home.path("release/installer.sh")), "there is no archive for FreeBSD amd64");
}

/// Fills in one of the templates by which `cargo binstall` finds the binaries.
fn binstall(key: &str, repository: &str, target: &str) -> String {
    let manifest: toml::Table = include_str!("../../sidecar/Cargo.toml").parse().unwrap();
    let template = manifest["package"]["metadata"]["binstall"][key].as_str().unwrap().to_owned();
    let values = [
        ("repo", repository),
        ("name", "muxhive"),
        ("bin", "muxhive"),
        ("version", VERSION),
        ("target", target),
    ];
    values.iter().fold(template, |text, (name, value)| text.replace(&format!("{{ {name} }}"), value))
}

#[test]
fn an_install_from_source_names_a_missing_wasm_target_before_it_compiles_anything() {
    let home = Home::new();
    // This rustc has no target, and its rustup cannot add one. Nothing else may be fetched in its place.
    write_program(&home, "stubs/rustc", "echo /nowhere");
    for program in ["rustup", "micromamba", "apt-get", "cc"] {
        write_program(&home, &format!("stubs/{program}"), "exit 1");
    }
    write_program(&home, "stubs/cargo", "touch ~/compiled");
    let output = finish(&mut script(&home, "install.sh"), b"");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        stderr.lines().next().is_some_and(|line| line.contains("'rustup target add wasm32-wasip1'")),
        "{stderr}"
    );
    assert!(output.status.code() == Some(1) && !home.path("compiled").exists(), "{stderr}");
}
