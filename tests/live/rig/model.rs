//! The scripted model (tests/lab/model), and its request log: the ground truth of what an agent was told.

use std::fs::{self, File};
use std::io::Read;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use serde::Deserialize;

use super::{process, seal, stdout, until, until_some};

pub(super) const PORT: u16 = 8900;
const LOG: &str = "/home/dev/model.jsonl";

/// One request that the model got.
#[derive(Clone, Deserialize)]
pub struct Request {
    /// When the request came, in seconds since the Unix epoch.
    pub t: f64,
    /// The newest text from a person.
    #[serde(default)]
    pub prompt: String,
    /// How many tool results have come since the prompt.
    #[serde(default)]
    pub tool_results: u32,
    /// The whole request, as JSON.
    #[serde(skip)]
    pub raw: String,
    /// Whether the request is outside a turn, as for a title or a summary.
    side: Option<bool>,
}

struct Log {
    file: File,
    unfinished_line: Vec<u8>,
    requests: Vec<Request>,
}

/// The running scripted model, with the part of its log that has been read.
pub struct Model(Mutex<Log>);

impl Model {
    pub(super) fn start() -> Self {
        fs::write(LOG, "").unwrap();
        // The seal is the journey's sandbox (tests/lab/sealed), whose processes all end with it.
        #[expect(clippy::zombie_processes, reason = "it ends with the seal")]
        Command::new("/usr/bin/python3")
            .args(["-B", "/opt/lab/model/serve.py", &PORT.to_string(), LOG])
            .spawn()
            .unwrap();
        until("the scripted model", || TcpStream::connect(("127.0.0.1", PORT)).is_ok());
        Self(Mutex::new(Log {
            file: File::open(LOG).unwrap(),
            unfinished_line: Vec::new(),
            requests: Vec::new(),
        }))
    }

    /// Points each CLI of the journey at this model. Returns the shell lines that they also need.
    pub(super) fn write_profiles(&self) -> String {
        let clis = std::env::var(seal::CLIS_VARIABLE).unwrap();
        let point = |id| stdout(Command::new(format!("/opt/lab/profiles/{id}.sh")).arg(PORT.to_string()));
        let lines = clis.split(',').map(point);
        // By default Claude takes minutes to give up on a usage limit.
        lines.collect::<String>() + "export CLAUDE_CODE_MAX_RETRIES=1\n"
    }

    /// Returns the requests of turns that `keep` accepts. Those for a title or a summary are left out.
    pub fn requests(&self, keep: impl Fn(&Request) -> bool) -> Vec<Request> {
        let Log { file, unfinished_line, requests } = &mut *self.0.lock().unwrap();
        file.read_to_end(unfinished_line).unwrap();
        let finished = unfinished_line.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        for line in String::from_utf8(unfinished_line.drain(..finished).collect()).unwrap().lines() {
            let request = Request { raw: line.to_owned(), ..serde_json::from_str(line).unwrap() };
            if request.side == Some(false) {
                requests.push(request);
            }
        }
        requests.iter().filter(|request| keep(request)).cloned().collect()
    }

    /// Returns how many requests the model has had, including those outside a turn.
    pub fn request_count(&self) -> usize {
        fs::read(LOG).unwrap().iter().filter(|byte| **byte == b'\n').count()
    }

    /// Returns the prompt of every turn that began with one containing `text`.
    pub fn prompts_with(&self, text: &str) -> Vec<String> {
        let requests = self.requests(|request| request.tool_results == 0 && request.prompt.contains(text));
        requests.into_iter().map(|request| request.prompt).collect()
    }

    /// Whether `word` is anywhere in any request.
    pub fn has_seen(&self, word: &str) -> bool {
        !self.requests(|request| request.raw.contains(word)).is_empty()
    }

    /// Waits for the request that follows `tool_results` tool calls in the turn whose prompt holds `text`.
    #[track_caller]
    pub fn receives(&self, text: &str, tool_results: u32) -> Request {
        let start: String = text.chars().take(80).collect();
        until_some(&format!("the model to get {start:?} and {tool_results} tool results"), || {
            self.requests(|request| request.tool_results == tool_results && request.prompt.contains(text))
                .pop()
        })
    }

    /// Returns the file in which a harness has most recently told the model to write its plan.
    pub fn plan_file(&self) -> PathBuf {
        let requests = self.requests(|request| request.raw.contains("/plans"));
        let is_separator = |character: char| character.is_whitespace() || "`\\\"".contains(character);
        let mut words = requests.iter().rev().flat_map(|request| request.raw.split(is_separator));
        let path = words.find(|word| word.starts_with(super::HOME) && word.contains("/plans")).unwrap();
        let path = path.trim_end_matches('.');
        // Gemini CLI names only a folder.
        if path.ends_with(".md") { path.into() } else { Path::new(path).join("plan.md") }
    }

    pub(super) fn print_requests(&self) {
        eprintln!("--- the model's last requests (tool results, prompt)");
        let requests = self.requests(|_| true);
        for request in &requests[requests.len().saturating_sub(8)..] {
            eprintln!("{} {:?}", request.tool_results, request.prompt.chars().take(200).collect::<String>());
        }
        if let Some(last) = requests.last() {
            let body = &serde_json::from_str::<serde_json::Value>(&last.raw).unwrap()["body"];
            let conversation =
                ["messages", "contents", "input"].into_iter().find_map(|key| body[key].as_array());
            let conversation = conversation.map_or(&[][..], Vec::as_slice);
            eprintln!("--- the end of the last request's conversation ({LOG} has all)");
            for entry in &conversation[conversation.len().saturating_sub(3)..] {
                eprintln!("{}", entry.to_string().chars().take(600).collect::<String>());
            }
        }
    }
}

/// Returns how often an agent has run `mark NAME`, a test command that adds a line to `~/marks/NAME`.
pub fn run_count(name: &str) -> usize {
    let file = Path::new(super::HOME).join("marks").join(name);
    fs::read_to_string(file).map_or(0, |text| text.lines().count())
}

/// Keeps the model thinking, or a tool running, until the journey opens the latch. It replaces sleeps.
pub struct Latch(PathBuf);

impl Latch {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self(Path::new(super::HOME).join(format!("l{}", COUNT.fetch_add(1, Ordering::Relaxed))))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns the script step that keeps the model thinking until the latch opens.
    pub fn thinking(&self) -> String {
        format!("DO[await {}]", self.0.display())
    }

    /// Returns a shell command that needs no permission, and runs until the latch opens.
    pub fn command(&self) -> String {
        format!("await-file {}", self.0.display())
    }

    /// Waits until [`Self::command`] is running.
    #[track_caller]
    pub fn await_running(&self) -> Instant {
        until("the tool to start", || self.is_running())
    }

    /// Whether [`Self::command`] is running.
    pub fn is_running(&self) -> bool {
        process::pid_by_last_args(&["await-file", self.0.to_str().unwrap()]).is_some()
    }

    pub fn open(&self) -> Instant {
        fs::write(&self.0, "").unwrap();
        Instant::now()
    }
}
