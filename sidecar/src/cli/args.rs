//! The commands and their flags. The doc comments here are the text of `--help`.

use clap::{CommandFactory, Parser, Subcommand};
use muxhive_protocol::{Error, Shortcut, require, units};

use super::{
    approvals, config, explain, floor, harness, history, hive, leash, pane, record, schedule, send, setup,
    status, stop, wait, worktree,
};

/// The headings of `--help`, each with its first command. A group runs until the next group's first command.
const GROUPS: [(&str, &str); 8] = [
    ("Start", "up"),
    ("See", "status"),
    ("Talk", "send"),
    ("Leash", "pause"),
    ("Hive", "name"),
    ("Worktrees", "diff"),
    ("Panes", "pane"),
    ("Plumbing", "hook"),
];

/// The last lines of `--help`.
pub const NOTES: &str =
    "TARGET is an agent's name, or a pane id (%3, terminal_3); on another host, AGENT@HOST.
For status, wait, send, pause, halt, resume, sleep, wake and restart it may be api,web or @all or @ROLE.
A SPAN is 90, 90s, 30m, 1.5h or 1d. A count is 500000 or 500k. A TEXT argument of - reads stdin.
Exit codes: 0 done, 1 failed, 2 bad usage, 3 timed out.";

/// See which coding agent needs you, and talk to it safely, in tmux and zellij
#[derive(Parser)]
#[command(name = "muxhive", version)]
pub struct Cli {
    /// Print the result, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch this multiplexer, and add the bar, the floor and the keys to it
    Up,
    /// Remove the bar and the keys. Queues, pauses, gates and goals stay
    Down,
    /// Install the hooks of agent CLIs, or remove them
    Setup(setup::Args),
    /// Check the multiplexer, the socket and the hooks, and say how to fix each problem
    Doctor,
    /// Print the config's path and the values in force, or check it
    Config {
        #[command(subcommand)]
        command: Option<config::Command>,
    },
    /// List the agent CLIs that muxhive knows and what each can do, or check your own
    Harness {
        #[command(subcommand)]
        command: Option<harness::Command>,
    },
    /// Add, list or remove other machines, whose agents join this floor over ssh
    Host {
        #[command(subcommand)]
        command: Option<super::host::Command>,
    },
    /// Show a floor of simulated agents; nothing real is touched
    Demo(floor::DemoArgs),
    /// Remove everything that muxhive added, except its store
    Uninstall {
        /// Remove the store too: messages, the hive, the log and usage
        #[arg(long)]
        purge: bool,
    },
    /// List the agents, the most urgent first
    #[command(visible_alias = "ls")]
    Status {
        target: Option<String>,
        /// Measure the memory and the CPU of each agent's processes, which takes half a second
        #[arg(long)]
        resources: bool,
    },
    /// Show the floor in this terminal
    Floor(floor::Args),
    /// Keep the floor in a narrow pane that follows you across tmux's windows
    Sidebar(super::sidebar::Args),
    /// Jump to the agent that has needed you longest
    Next,
    /// Jump to an agent's pane
    Jump { target: String },
    /// Show an agent's pane in this terminal, also from another host
    Attach(super::attach::Args),
    /// Print each change as it happens
    Watch,
    /// Wait until an agent, or each of several, is in a state
    Wait(wait::Args),
    /// List or search the turns that agents have finished: prompts, answers and outcomes
    History(history::Args),
    /// Show every source of an agent's light, and why one won
    Explain(explain::Args),
    /// Save an agent's screen and light, for a bug report or the replay page
    Record(record::Args),
    /// Leave an agent out of `next`, the bar's names and notices for a while
    Snooze {
        target: String,
        /// How long the snooze lasts
        #[arg(long = "for", value_name = "SPAN", default_value = "30m", value_parser = units::seconds)]
        seconds: u64,
        /// End the snooze now
        #[arg(long, conflicts_with = "seconds")]
        clear: bool,
    },
    /// Mark an agent as unread, or as read
    Unread {
        target: String,
        /// Mark it as read instead, which turns done into idle; TARGET may then be several agents
        #[arg(long)]
        clear: bool,
    },
    /// Sum tokens and cost by agent and day
    Usage {
        target: Option<String>,
        /// How many days to go back, today included
        #[arg(long, value_name = "N", default_value_t = 7, value_parser = parse_positive)]
        days: u32,
    },
    /// Show each account's usage limits, when they reset, and who spends most
    Quota {
        #[command(subcommand)]
        command: Option<super::quota::Command>,
    },
    /// Show who did what: controls, mail and tasks
    Log {
        target: Option<String>,
        /// How many of the latest lines to show
        #[arg(long, short = 'n', value_name = "N", default_value_t = 100, value_parser = units::count::<u32>)]
        limit: u32,
    },
    /// Queue a message; it is typed once, when that is safe
    Send(send::SendArgs),
    /// Give one agent another's last answer, folder and branch, as quoted text
    Handoff(send::HandoffArgs),
    /// List, cancel, reorder, retry, force, hold or release messages
    Queue {
        #[command(subcommand)]
        command: Option<send::QueueCommand>,
    },
    #[command(flatten)]
    Leash(leash::Command),
    /// List the lanes in which calls take turns: who has a place, and who waits
    Lanes,
    #[command(flatten)]
    Approvals(approvals::Command),
    /// Name an agent
    Name { target: String, name: String },
    #[command(flatten)]
    Hive(hive::Command),
    /// End an agent cleanly, and cancel its queue; `restore NAME` brings it back
    Stop(stop::Args),
    #[command(flatten)]
    Sleep(super::sleep::Command),
    /// Let an agent run, once, the command that was refused for another agent's sake
    Allow { target: String },
    /// Add, list or remove scheduled messages
    Schedule {
        #[command(subcommand)]
        command: Option<schedule::Command>,
    },
    /// Write the hive, and the agents' messages, controls, schedules and usage, as readable files
    Export {
        /// A new or empty folder; by default, a dated one in this folder
        dir: Option<std::path::PathBuf>,
    },
    #[command(flatten)]
    Worktrees(worktree::Command),
    /// List, read, split, focus, close or type into panes
    #[command(subcommand)]
    Pane(pane::Command),
    /// Read a pane as a harness, such as an agent behind ssh or in a container
    Adopt {
        target: String,
        /// The harness whose screen rules apply, such as claude or generic
        #[arg(long, value_name = "HARNESS")]
        harness: String,
    },
    /// Report this pane's own status, log line or progress, from any script
    Report(status::ReportArgs),
    /// Send the person a notice, from any script
    Notify {
        /// The notice, which is cut at 500 characters; - reads stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The pane or agent that the notice is about
        #[arg(long, value_name = "TARGET")]
        target: Option<String>,
    },
    /// Pass on a hook's payload from stdin; `setup` installs this
    Hook { harness: String },
    /// Do what the key for next, pause or halt does in a pane; `up` binds this
    Shortcut { shortcut: Shortcut, pane: String },
    /// Run an agent under the wrapper, which keeps your keys apart from its messages
    Run {
        /// Read the agent's light and usage from its requests to the model, through a proxy on loopback
        #[arg(long)]
        proxy: bool,
        /// Where the proxy listens; by default, on any free port
        #[arg(long, value_name = "PORT", requires = "proxy")]
        proxy_port: Option<u16>,
        #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
        command: Vec<std::ffi::OsString>,
    },
    /// Serve the hive's commands as MCP tools, on stdio; `setup --mcp` registers this
    Mcp,
    /// Print shell functions that start each agent CLI under `run`
    ShellInit { shell: muxhive_pty::Shell },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// Start the sidecar if none runs, and print its pid and version
    Ping,
    /// Join stdin and stdout to the sidecar, as `host add` on another machine does over ssh
    Bridge,
    /// Run the sidecar in the foreground
    Sidecar {
        #[arg(long, hide = true)]
        detach: bool,
        /// Only check that this binary can open the running sidecar's store
        #[arg(long, hide = true)]
        check: bool,
    },
}

fn parse_positive(text: &str) -> Result<u32, Error> {
    let count = units::count(text)?;
    require!(count > 0, Invalid, "give a number above 0");
    Ok(count)
}

/// Returns the heading of the group of commands that starts with this command, if one does.
pub fn heading_before(command: &clap::Command) -> Option<&'static str> {
    GROUPS.into_iter().find(|(_, first)| *first == command.get_name()).map(|(heading, _)| heading)
}

/// Returns the command line with its help in groups, which clap cannot do by itself.
pub fn command() -> clap::Command {
    let command = Cli::command();
    let mut groups = String::new();
    for child in command.get_subcommands() {
        groups.extend(heading_before(child).map(|heading| format!("\n{heading}:\n")));
        groups += &format!("  {:<11} {}\n", child.get_name(), child.get_about().unwrap_or_default());
    }
    let template = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{groups}\nOptions:\n{{options}}");
    command.help_template(template + "\n\n" + NOTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_under_a_heading_and_every_heading_is_shown() {
        command().debug_assert();
        let declared = Cli::command();
        assert!(declared.get_subcommands().next().and_then(heading_before).is_some());
        let shown = Vec::from_iter(declared.get_subcommands().filter_map(heading_before));
        assert_eq!(shown, GROUPS.map(|(heading, _)| heading));
    }
}
