//! A stand-in for Claude Code, since 500 real ones fit no machine. It has Claude's process name, screen,
//! session file and hook payloads, and takes actions from a socket.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write, stdin};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use muxhive_hooks::{harness, install};
use muxhive_os as os;
use muxhive_os::paths;
use muxhive_os::place;
use muxhive_protocol::{Event, Frame, request};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rig::HOME;

// The names of Claude Code's hook events.
pub const PROMPT: &str = "UserPromptSubmit";
pub const BEFORE_TOOL: &str = "PreToolUse";
pub const AFTER_TOOL: &str = "PostToolUse";
pub const STOP: &str = "Stop";

/// How many hooks a turn with nine tools fires.
const HOOKS_PER_TURN: u32 = 20;

/// About as many threads as Claude Code has, since the sidecar looks for a process's children thread by
/// thread.
const THREADS: usize = 12;

/// An action for a stand-in, which answers with how long the action took.
#[derive(Serialize, Deserialize)]
pub enum Action {
    /// Shows work or rest, with no hook.
    Show { working: bool },
    /// Spawns the shim for the hook event of this name.
    Hook(String),
    /// Spawns `cat` as a hook is spawned, with this event's payload, for a baseline.
    Cat(String),
    /// Sends frames as the shim does, without its process.
    Flood { events: u32, gap: Duration },
    /// Waits until the pane gets a paste.
    AwaitPaste,
    /// Runs `muxhive` with these arguments, as a tool call would. It must succeed.
    Run(Vec<String>),
}

pub fn folder() -> PathBuf {
    Path::new(HOME).join("stand-ins")
}

/// Runs as a stand-in and exits if this binary was started as `claude`, and otherwise returns.
pub fn run_if_stand_in() {
    let mut words = std::env::args();
    if let (true, Some(name)) =
        (words.next().is_some_and(|program| program.ends_with("/claude")), words.next())
    {
        run_stand_in(&name);
        std::process::exit(0);
    }
}

fn run_stand_in(name: &str) {
    let mut modes = tcgetattr(stdin()).unwrap();
    cfmakeraw(&mut modes);
    tcsetattr(stdin(), SetArg::TCSANOW, &modes).unwrap();
    (0..THREADS).for_each(|_| drop(spawn(std::thread::park)));
    fs::write(transcript(), "").unwrap();
    draw_screen(false, "");
    let (pasted, pastes) = channel();
    let log = fs::File::create(folder().join(name).with_extension("prompts")).unwrap();
    spawn(move || read_prompts(&pasted, log));
    for client in UnixListener::bind(folder().join(name)).unwrap().incoming().flatten() {
        for line in BufReader::new(&client).lines().map_while(Result::ok) {
            let action = serde_json::from_str(&line).unwrap();
            let began = Instant::now();
            let took = match action {
                Action::Hook(event) => Some(time_hook(&payload(&event, "0"))),
                Action::Cat(event) => {
                    Some(time_command(&mut Command::new("/usr/bin/cat"), &payload(&event, "0")))
                }
                Action::Show { working } => (draw_screen(working, ""), None).1,
                Action::Flood { events, gap } => (flood(events, gap), None).1,
                Action::AwaitPaste => pastes.recv().ok().and(None),
                Action::Run(args) => (run_muxhive(&args), None).1,
            };
            (&client).write_all(format!("{}\n", json!(took.unwrap_or(began.elapsed()))).as_bytes()).unwrap();
        }
    }
}

fn session() -> String {
    format!("aa5eb6f0-561c-4df1-b085-{:012}", std::process::id())
}

fn transcript() -> PathBuf {
    folder().join(format!("{}.jsonl", session()))
}

/// Draws the agent at work or at rest with `draft` in its box, and writes its session file to match.
fn draw_screen(working: bool, draft: &str) {
    let size = rustix::termios::tcgetwinsize(stdin()).unwrap();
    let rule = "─".repeat(size.ws_col.clamp(20, 500).into());
    let past = "  \x1b[38;5;246mA line of an earlier answer, with a\x1b[39m \x1b[1mword\x1b[22m in bold.\r\n";
    let (status, last_line, hint) = if working {
        ("busy", "✻ Thinking…", "esc to interrupt")
    } else {
        ("idle", "✻ Worked for 3s", "? for shortcuts")
    };
    let process = os::process(std::process::id()).unwrap().key;
    let file = json!({"pid": process.pid, "procStart": process.started.to_string(), "sessionId": session(),
        "status": status, "statusUpdatedAt": os::now()});
    let new_file = folder().join(format!("{}.new", process.pid));
    fs::write(&new_file, file.to_string()).unwrap();
    fs::rename(new_file, Path::new(HOME).join(format!(".claude/sessions/{}.json", process.pid))).unwrap();
    let screen = format!(
        "\x1b[?2004h\x1b[H\x1b[J{}\r\n{last_line}\r\n\r\n{rule}\r\n❯\u{a0}{draft}\x1b7\r\n{rule}\r\n  {hint}\x1b8",
        past.repeat(size.ws_row.saturating_sub(8).into())
    );
    nix::unistd::write(std::io::stdout(), screen.as_bytes()).unwrap();
}

/// Reads the pane's input: a paste shows in the box, and Enter makes it a turn that ends at once.
/// Each prompt is a line of `log`.
fn read_prompts(pasted: &Sender<()>, mut log: fs::File) {
    let (mut draft, mut keys) = (String::new(), [0; 4096]);
    while let Ok(length @ 1..) = stdin().read(&mut keys) {
        if keys[..length] == *b"\r" {
            draw_screen(false, "");
            writeln!(log, "{draft}").unwrap();
            let mut prompt = payload(PROMPT, "0");
            prompt["prompt"] = std::mem::take(&mut draft).into();
            time_hook(&prompt);
            time_hook(&payload(STOP, "0"));
        } else {
            pasted.send(()).unwrap();
            draft +=
                &String::from_utf8_lossy(&keys[..length]).replace("\x1b[200~", "").replace("\x1b[201~", "");
            draw_screen(false, &draft);
        }
    }
}

/// Returns a recorded payload of the real CLI, with this stand-in's session. `call` makes a tool call unique.
fn payload(event: &str, call: &str) -> Value {
    let recorded = include_str!("../../recordings/hooks/claude/tool_ok.jsonl").lines();
    let line = recorded.into_iter().find(|line| line.contains(&format!("\"{event}\""))).unwrap();
    let line = line.replace("echo hi", &format!("echo {call}")).replace("toolu_", &format!("toolu_{call}"));
    let mut payload = serde_json::from_str::<Value>(&line).unwrap()["payload"].take();
    payload["session_id"] = session().into();
    payload["cwd"] = json!(std::env::current_dir().unwrap());
    payload["transcript_path"] = json!(transcript());
    payload
}

fn run_muxhive(args: &[String]) {
    let output = Command::new("muxhive").args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn time_hook(payload: &Value) -> Duration {
    time_command(Command::new(install::link()).args(["hook", "claude"]), payload)
}

/// Runs a command with `payload` as its input, and returns the time from its spawn until its output is read.
fn time_command(command: &mut Command, payload: &Value) -> Duration {
    let payload = payload.to_string();
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let began = Instant::now();
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(payload.as_bytes()).unwrap();
    assert!(child.wait_with_output().unwrap().status.success());
    began.elapsed()
}

/// Sends the hooks of whole turns, with a connection for each event, and no two calls alike.
fn flood(events: u32, gap: Duration) {
    const PLACEHOLDER_TIME: u64 = 1_111_111_111_111;
    let frame = |event| {
        let mut hook =
            Box::new(harness::translate("claude", &payload(event, "CALL"), PLACEHOLDER_TIME).unwrap());
        if let Event::ToolStart { call } | Event::ToolEnd { call, .. } = &mut hook.event {
            call.digest = Some("CALL".into());
        }
        json!(Frame::new(request::Hook { hook }, place::from_environment())).to_string() + "\n"
    };
    let [prompt, before, after, stop] = [PROMPT, BEFORE_TOOL, AFTER_TOOL, STOP].map(frame);
    let (socket, began, first_call) = (paths::socket(), Instant::now(), os::now() * 1000);
    for number in 0..events {
        // The sleep sets the rate of the load.
        sleep((gap * number).saturating_sub(began.elapsed()));
        let frame = match number % HOOKS_PER_TURN {
            0 => &prompt,
            step if step == HOOKS_PER_TURN - 1 => &stop,
            step if step % 2 == 1 => &before,
            _ => &after,
        };
        let call = first_call + u64::from(number.div_ceil(2));
        let frame = frame
            .replace(&PLACEHOLDER_TIME.to_string(), &os::now().to_string())
            .replace("CALL", &call.to_string());
        let mut stream = UnixStream::connect(&socket).unwrap();
        stream.write_all(frame.as_bytes()).unwrap();
        let mut reply = String::new();
        BufReader::new(stream).read_line(&mut reply).unwrap();
        assert!(reply.ends_with('\n') && !reply.starts_with("{\"error"), "{reply}");
    }
}
