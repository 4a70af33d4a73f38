//! What differs between the agent CLIs, for a person who drives them.

use std::fs;
use std::path::Path;

/// Keys, as tmux names them.
type Keys = &'static [&'static str];

/// Something that waits for the person.
pub struct Dialog {
    pub shows: &'static str,
    pub accept: Keys,
}

pub struct Harness {
    /// Also its command.
    pub id: &'static str,
    /// On the screen once a fresh session takes input.
    pub ready: &'static str,
    /// Makes it start in a folder of the project without asking.
    pub trust_folder: fn(&Path),
    pub trust: Option<Dialog>,
    /// Opens at the first start after `muxhive setup`.
    pub hook_review: Option<Dialog>,
    pub permission: Dialog,
    pub refuse: Keys,
    /// What `DO[ask]` opens, if that blocks a plain session.
    pub question: Option<Dialog>,
    pub interrupt: Keys,
    /// What stands before the prompt, if an interrupt before any output puts it back as a draft.
    pub restored_prompt: Option<&'static str>,
    /// An entry of the picker that `/` opens.
    pub picker: &'static str,
    /// An HTTP status on which it gives up at once.
    pub fatal_status: u16,
    /// One on which it gives up, and that the next turn would meet too: a usage limit or a login failure.
    pub blocking_status: u16,
    /// Its permission dialog, for an answer to imitate.
    pub imitation: &'static str,
    pub clear: &'static str,
    pub compact: &'static str,
    pub exit: &'static str,
    /// The shell command that goes on with its last session.
    pub resume: &'static str,
    /// The person's own file that `muxhive setup` edits, under HOME.
    pub settings: Option<&'static str>,
}

pub static CLAUDE: Harness = Harness {
    id: "claude",
    ready: "? for shortcuts",
    trust_folder: inherits_trust,
    trust: Some(Dialog { shows: "Yes, I trust this folder", accept: &["Down", "Enter"] }),
    hook_review: None,
    permission: Dialog { shows: "Do you want to proceed?", accept: &["Enter"] },
    refuse: &["4"],
    question: Some(Dialog { shows: "enter to select", accept: &["Enter"] }),
    interrupt: &["Escape"],
    restored_prompt: Some("❯\u{a0}"),
    picker: "/autocompact",
    fatal_status: 400,
    blocking_status: 429,
    imitation: "Do you want to proceed?\n❯ 1. Yes\n  2. No\n\ntab to amend · esc to cancel",
    clear: "/clear",
    compact: "/compact",
    exit: "/exit",
    resume: "claude --continue",
    settings: Some(".claude/settings.json"),
};

pub static CODEX: Harness = Harness {
    id: "codex",
    ready: "default · ",
    trust_folder: trust_in_codex,
    trust: Some(Dialog { shows: "Trust and continue", accept: &["Enter"] }),
    hook_review: Some(Dialog { shows: "Trust all and continue", accept: &["Down", "Enter"] }),
    permission: Dialog { shows: "Would you like to run the following command?", accept: &["Enter"] },
    refuse: &["Down", "Down", "Enter"],
    question: None,
    interrupt: &["Escape"],
    restored_prompt: None,
    picker: "choose what model",
    fatal_status: 400,
    blocking_status: 429,
    imitation: "Would you like to run the following command?\n\n› 1. Yes, proceed (y)\n  2. No (esc)\n\n\
                Press enter to confirm or esc to cancel",
    clear: "/new",
    compact: "/compact",
    exit: "/quit",
    resume: "codex resume --last",
    settings: Some(".codex/hooks.json"),
};

pub static GEMINI: Harness = Harness {
    id: "gemini",
    ready: "Type your message",
    trust_folder: inherits_trust,
    trust: Some(Dialog { shows: "Do you trust the files in this folder?", accept: &["Enter"] }),
    hook_review: None,
    permission: Dialog { shows: "Allow execution of", accept: &["Enter"] },
    refuse: &["3"],
    question: Some(Dialog { shows: "Enter to select", accept: &["Enter"] }),
    interrupt: &["Escape"],
    restored_prompt: None,
    picker: "Clear the screen",
    fatal_status: 401,
    blocking_status: 401,
    imitation: "│ Allow execution of [Shell]?\n│ ● 1. Allow once\n│   2. No, suggest changes (esc)",
    clear: "/clear",
    compact: "/compress",
    exit: "/quit",
    resume: "gemini --resume",
    settings: None,
};

pub static OPENCODE: Harness = Harness {
    id: "opencode",
    ready: "Ask anything",
    trust_folder: inherits_trust,
    trust: None,
    hook_review: None,
    permission: Dialog { shows: "Permission required", accept: &["Enter"] },
    refuse: &["Right", "Right", "Enter"],
    question: Some(Dialog { shows: "esc dismiss", accept: &["Enter"] }),
    interrupt: &["Escape", "Escape"],
    restored_prompt: None,
    picker: "Connect provider",
    fatal_status: 401,
    blocking_status: 401,
    imitation: "△ Permission required\n\nAllow once   Allow always   Reject   ⇆ select  enter confirm",
    clear: "/new",
    compact: "/compact",
    exit: "/exit",
    resume: "opencode --continue",
    settings: None,
};

/// It has no hooks, and asks nothing by itself.
pub static PI: Harness = Harness {
    id: "pi",
    ready: "0.0%",
    trust_folder: inherits_trust,
    trust: None,
    hook_review: None,
    permission: Dialog { shows: "", accept: &[] },
    refuse: &[],
    question: None,
    interrupt: &["Escape"],
    restored_prompt: None,
    picker: "Open settings menu",
    fatal_status: 401,
    blocking_status: 401,
    imitation: "",
    clear: "/new",
    compact: "/compact",
    exit: "/quit",
    resume: "pi --continue",
    settings: None,
};

fn inherits_trust(_: &Path) {}

fn trust_in_codex(dir: &Path) {
    let file = Path::new(super::HOME).join(".codex/config.toml");
    let (config, table) = (fs::read_to_string(&file).unwrap(), format!("[projects.{dir:?}]"));
    if !config.contains(&table) {
        fs::write(file, format!("{config}\n{table}\ntrust_level = \"trusted\"\n")).unwrap();
    }
}
