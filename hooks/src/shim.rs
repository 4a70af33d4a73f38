//! `muxhive hook HARNESS`.

pub fn run(_harness: &str) -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
