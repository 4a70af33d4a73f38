//! `host`, which joins other machines to this floor.

use anyhow::Result;
use muxhive_floor::host_state;
use muxhive_protocol::{Agent, Host, Hosts, check_host_name, request};

use super::out::{Out, table_or};
use super::status::agents_table;
use crate::client::{call_once, call_slow};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Join a machine that `ssh NAME` reaches and that has muxhive, or try one again now
    Add {
        /// A host as ssh knows it; its agents become AGENT@NAME
        name: String,
        /// What runs a command there in place of ssh, such as `docker exec -i box`
        #[arg(value_name = "CMD", last = true)]
        command: Vec<String>,
    },
    /// List the hosts, and say why each that is cut off is so
    List,
    /// Take a host off this floor; its agents go on, and stay restrained
    Remove { name: String },
}

pub fn run(command: Option<Command>, out: Out) -> Result<()> {
    match command.unwrap_or(Command::List) {
        Command::Add { name, command } => {
            check_host_name(&name)?;
            let host = call_slow(request::HostAdd { name, command })?;
            let mut agents = call_once(request::Status { target: None })?.agents;
            agents.retain(|agent| agent.host.as_ref() == Some(&host.name));
            out.print(&host, |host| describe_added(host, &agents))
        }
        Command::List => out.print(&call_once(request::HostList {})?, |Hosts { hosts }| {
            let row = |host: &Host| {
                [host.name.clone(), host.state.to_string(), host.reason.clone().unwrap_or_default()]
            };
            let if_empty = "No hosts. `muxhive host add NAME` joins one that `ssh NAME` reaches.";
            table_or(if_empty, ["NAME", "STATE", "REASON"], hosts.iter().map(row))
        }),
        Command::Remove { name } => out.print(&call_once(request::HostRemove { name })?, |host| {
            format!("{} is off this floor. Its agents go on, with their queues and leashes.", host.name)
        }),
    }
}

fn describe_added(host: &Host, agents: &[Agent]) -> String {
    let Host { name, .. } = host;
    let if_empty = format!(
        "It has no agents yet. Run `muxhive up` in its tmux or zellij, and `muxhive setup` for hooks. \
         Its agents then appear here as AGENT@{name}."
    );
    format!("{}.\n\n{}", host_state(host), agents_table(agents, &if_empty))
}
