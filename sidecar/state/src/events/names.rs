//! Agents' names: finding an agent by its name, choosing a name, and changing one.

use std::path::Path;

use muxhive_core::hive::address::EVERYONE;
use muxhive_core::stored::Identity;
use muxhive_protocol::{AgentId, MUXHIVE, OPERATOR, error, fail, require, split_host};

use crate::{AgentEntry, Change, Effect, Event, FloorState, Result};

/// The longest name, in characters.
const MAX_NAME_CHARS: usize = 48;

/// Whether a target is a pane id of tmux or zellij, and so cannot be a name.
pub fn is_pane_id(target: &str) -> bool {
    let number = target.strip_prefix('%').or_else(|| target.strip_prefix("terminal_"));
    number.is_some_and(|number| !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Checks that a text can be the name of an agent or of a role.
pub fn check_name(name: &str) -> Result<()> {
    require!(
        is_valid_name(name),
        Invalid,
        "{name:?} cannot be a name: use up to {MAX_NAME_CHARS} letters, digits, `-`, `_` or `.`, \
         with no `-` first; pane ids, \"operator\" and \"muxhive\" are taken"
    );
    Ok(())
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.chars().count())
        && name.chars().all(is_name_char)
        && !name.starts_with('-')
        && ![OPERATOR, MUXHIVE].contains(&name)
        && !is_pane_id(name)
}

fn name_from_folder(cwd: Option<&str>) -> Option<String> {
    let folder = Path::new(cwd?).file_name()?.to_str()?;
    // The 8 spare characters leave room for the number that makes a name unique.
    let name: String =
        folder.chars().map(|c| if is_name_char(c) { c } else { '-' }).take(MAX_NAME_CHARS - 8).collect();
    Some(name.trim_matches('-').to_owned()).filter(|name| !name.is_empty())
}

impl FloorState {
    /// Returns the agent on the floor that has this name, even if it has just ended.
    pub fn named(&self, name: &str) -> Option<&AgentEntry> {
        self.on_floor().find(|entry| entry.identity.name == name)
    }

    /// Returns the agent that has this name, if its process still runs.
    pub fn running_named(&self, name: &str) -> Option<&AgentEntry> {
        self.named(name).filter(|entry| !entry.has_ended())
    }

    /// Returns the name of the agent with this id.
    pub fn name_of(&self, id: AgentId) -> Option<String> {
        self.get(id).ok().map(|entry| entry.identity.name.clone())
    }

    /// Returns the id of the agent that has this name, or an error that suggests the nearest name.
    pub fn find(&self, name: &str) -> Result<AgentId> {
        if let Some(entry) = self.named(name) {
            return Ok(entry.id());
        }
        let mut far = self.hosts.values().flat_map(|host| host.rows.values()).map(|(row, _)| &row.name);
        if let Some(far) = far.find(|far| split_host(far).is_some_and(|(there, _)| there == name)) {
            return Err(error!(
                NotFound,
                "no agent named {name:?} is on this machine; did you mean {far:?}?"
            ));
        }
        let distance =
            |other: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
        Err(match self.on_floor().map(|entry| entry.identity.name.as_str()).min_by_key(distance) {
            Some(near) if distance(&near) <= 2 || near.starts_with(name) => {
                error!(NotFound, "no agent named {name:?}; did you mean {near:?}?")
            }
            None if self.hosts.is_empty() => {
                let advice = "run `muxhive up` where it runs";
                error!(NotFound, "no agent named {name:?}, and the floor is empty; {advice}")
            }
            _ => error!(NotFound, "no agent named {name:?}; `muxhive status` lists them"),
        })
    }

    /// Returns the running agents that `@all` or `@ROLE` means, given without its `@`. Shells and the agent that
    /// asks are left out. A group with nobody in it is an error.
    pub fn group(&self, group: &str, asker: Option<AgentId>) -> Result<Vec<AgentId>> {
        let has_role = |entry: &AgentEntry| {
            self.hive.get(&entry.identity.name).is_some_and(|status| status.role.as_deref() == Some(group))
        };
        let is_everyone = EVERYONE.contains(&group);
        let others = self.running().filter(|entry| !entry.is_shell() && Some(entry.id()) != asker);
        let agents: Vec<_> = others.filter(|it| is_everyone || has_role(it)).map(AgentEntry::id).collect();
        let nobody = if asker.is_some() { "no other agent" } else { "no agent" };
        match (agents.is_empty(), is_everyone) {
            (true, true) => fail!(NotFound, "{nobody} is running; `muxhive status` lists the floor"),
            (true, false) => {
                fail!(NotFound, "{nobody} that runs has the role {group:?}; `muxhive roster` lists the roles")
            }
            (false, _) => Ok(agents),
        }
    }

    /// Chooses a name for a new agent: its directory's name, with a number if that is taken.
    pub(crate) fn free_name(&self, identity: &Identity) -> String {
        let base = name_from_folder(identity.cwd.as_deref()).unwrap_or_else(|| identity.harness.clone());
        let is_free =
            |name: &String| is_valid_name(name) && self.named(name).is_none() && !self.is_member(name);
        let numbered =
            (2..).take(self.agents.len() + self.hive.len() + 1).map(|number| format!("{base}-{number}"));
        let free = std::iter::once(base.clone()).chain(numbered).find(is_free);
        free.unwrap_or_else(|| format!("agent-{}", identity.id.0))
    }
}

impl Change<'_> {
    /// Renames an agent. The name of an agent that has just ended brings that agent's queue and leash with it.
    pub fn rename(&mut self, id: AgentId, name: &str) -> Result<()> {
        check_name(name)?;
        self.put_on_floor(id)?;
        match self.named(name).filter(|owner| owner.id() != id) {
            Some(owner) if owner.has_ended() => self.inherit(id, owner.id())?,
            Some(AgentEntry { identity: Identity { pane, .. }, .. }) => {
                fail!(Refused, "the agent in {pane} is named {name:?}; rename that one first")
            }
            None => self.set_name(id, name.to_owned())?,
        }
        self.effects.push(Effect::Publish(Event::NameGiven(id, name.to_owned())));
        Ok(())
    }

    pub(crate) fn set_name(&mut self, id: AgentId, new: String) -> Result<()> {
        let entry = self.entry_mut(id)?;
        let old = std::mem::replace(&mut entry.identity.name, new.clone());
        if old != new {
            // The hive's instructions tell an agent its name, so it has to get them again.
            entry.agent.has_instructions = false;
            self.give_up_restoring(|row| row.identity.name == new);
            self.effects.push(Effect::Publish(Event::Renamed { old, new }));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_of_any_name_gives_a_name_that_can_be_typed() {
        assert_eq!(name_from_folder(Some("/w/my app (v2)")).as_deref(), Some("my-app--v2"));
        assert_eq!(name_from_folder(Some("/w/#(rm x)\x1b[2J")).as_deref(), Some("rm-x---2J"));
        assert_eq!(name_from_folder(Some("/w/日本語")).as_deref(), Some("日本語"));
        assert_eq!(name_from_folder(Some("/w/@shop,v2")).as_deref(), Some("shop-v2"));
        assert_eq!(name_from_folder(Some("/")), None);
    }

    #[test]
    fn a_name_cannot_pass_for_a_pane_an_option_a_list_or_the_operator() {
        for name in ["%3", "terminal_3", "--all", "operator", "", "a b", "a,b", "@all"] {
            assert!(!is_valid_name(name), "{name}");
        }
    }
}
