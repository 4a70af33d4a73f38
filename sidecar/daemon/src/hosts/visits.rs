//! The windows that show an agent of a host: the command that attaches one, and what is done in one.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use muxhive_engine::Caller;
use muxhive_engine::requests::{attach, attention};
use muxhive_os::lock;
use muxhive_protocol::{Attachment, Control, Request, Shortcut, request, split_host};
use muxhive_state::{Event, check_name};

use super::ask::{ask, for_host};
use super::feature::Hosts;
use super::transport::{Transport, ssh_flags};

/// The ssh setting with which a window ends when its network has gone.
const KEEP_ALIVE: &str = "ServerAliveInterval=5";

/// The programs whose `exec -i` passes a terminal on only with `-t`.
const CONTAINER_PROGRAMS: [&str; 5] = ["docker", "podman", "nerdctl", "kubectl", "oc"];

impl Hosts {
    /// Returns the command that runs `muxhive attach` on an agent's host. Of the host's words it has only a name.
    pub(super) fn attach(&self, caller: &Caller, target: &str) -> Result<Attachment> {
        caller.must_be_operator("attach to a pane")?;
        let agent = self.engine.query(|state, now| state.reachable_far_agent(target, now))?;
        let (name, host) = split_host(&agent.name).unwrap_or_default();
        // ssh hands its words to a shell, to which no character of a valid name means anything.
        check_name(name)?;
        let Transport { command, environment } = lock(&self.link(host)?.transport).clone();
        let mut command = with_terminal(command, host);
        command.extend(["muxhive", "attach", name].map(str::to_owned));
        Ok(Attachment { command, environment: environment.into_iter().collect() })
    }

    /// Has the host bring an agent's pane to the front whenever the person goes back to the agent's window.
    pub(super) fn follow_revisits(self: &Arc<Self>) {
        let hosts = Arc::downgrade(self);
        self.engine.subscribe(move |event| {
            if let (Event::Revisited(agent), Some(hosts)) = (event, hosts.upgrade()) {
                let agent = agent.clone();
                hosts.engine.clone().spawn("a return to a far agent's window", async move {
                    if let Err(error) = hosts.reveal(&agent).await {
                        let text = format!("its window may show something else: {error:#}");
                        hosts.engine.command(|change| change.notify_once(Some(agent), text));
                    }
                });
            }
        });
    }

    async fn reveal(&self, agent: &str) -> Result<()> {
        let is_shown = self.ask_about(request::Reveal { target: agent.to_owned() }.into()).await?;
        if is_shown == true { Ok(()) } else { attach::reconnect_windows(&self.engine, agent).await }
    }

    /// Returns the far agent that a key is about, if the key was pressed in a pane that is attached to one.
    ///
    /// The key for a steer opens the floor, which asks for the status of its pane.
    pub(super) fn agent_of_key(&self, caller: &Caller, request: &Request) -> Option<String> {
        match request {
            Request::Shortcut(request::Shortcut {
                shortcut: Shortcut::Pause | Shortcut::Halt,
                pane: Some(pane),
            })
            | Request::Status(request::Status { target: Some(pane) })
                if !self.links().is_empty() =>
            {
                attach::shown_in(caller, pane)
            }
            _ => None,
        }
    }

    /// Does to a far agent what the key for pause or halt does, which was pressed in the agent's window.
    pub(super) async fn press(
        &self,
        caller: &Caller,
        key: request::Shortcut,
        agent: String,
    ) -> Result<Option<String>> {
        let outcome = async {
            caller.must_be_operator("act on an agent of another host")?;
            let control = self.engine.query(|state, now| state.reachable_far_agent(&agent, now))?.control;
            let target = Some(agent);
            let request = match (key.shortcut, control) {
                (Shortcut::Halt, _) => request::Halt { target, reason: None, now: false }.into(),
                (_, Control::None) => request::Pause { target, deny: false, reason: None }.into(),
                _ => request::Resume { target }.into(),
            };
            Ok(attention::describe_control(&serde_json::from_value(self.ask_about(request).await?)?))
        };
        let outcome = outcome.await;
        attention::show_outcome(caller, key.pane, outcome).await
    }

    async fn ask_about(&self, request: Request) -> Result<serde_json::Value> {
        let link = self.link(request.host().unwrap_or_default())?;
        ask(&link, for_host(request, &link)?).await
    }
}

/// Returns the words that run a command on a host with a terminal, given those that run one without.
fn with_terminal(mut command: Vec<String>, host: &str) -> Vec<String> {
    if command.is_empty() {
        command = ["ssh", "--", host].map(str::to_owned).into();
    }
    let flags = ssh_flags(&command[0], "-t", &[KEEP_ALIVE]);
    command.splice(1..1, flags);
    let position_of = |programs: &[&str]| {
        command.iter().position(|word| programs.iter().any(|program| Path::new(word).ends_with(program)))
    };
    let takes_input = |word: &String| ["-i", "--interactive", "--stdin"].contains(&word.as_str());
    let in_container = position_of(&CONTAINER_PROGRAMS)
        .and_then(|program| Some(program + command[program..].iter().position(takes_input)?));
    let inner_ssh = position_of(&["ssh"]).filter(|position| *position > 0);
    if let Some(before) = in_container.or(inner_ssh) {
        command.insert(before + 1, "-t".into());
    }
    command
}

#[cfg(test)]
mod tests {
    use super::with_terminal;

    #[test]
    fn a_hosts_command_gets_the_flag_that_passes_a_terminal_on() {
        let changed = |command: &str| {
            with_terminal(command.split_whitespace().map(Into::into).collect(), "gpu").join(" ")
        };
        assert_eq!(changed("sudo -i /usr/bin/docker exec -i box"), "sudo -i /usr/bin/docker exec -i -t box");
        assert_eq!(changed("kubectl exec --stdin pod --"), "kubectl exec --stdin -t pod --");
        assert_eq!(changed("sudo ssh -i key me@gpu"), "sudo ssh -t -i key me@gpu");
        let nested = changed("ssh gpu docker exec -i box");
        assert!(nested.starts_with("ssh -t -a -x -o ") && nested.ends_with(" gpu docker exec -i -t box"));
        assert_eq!(changed("env -i HOME=/far"), "env -i HOME=/far");
        assert!(changed("").starts_with("ssh -t -a -x -o ") && changed("").ends_with(" -- gpu"));
    }
}
