//! The list of agents: its order, its groups, the selection and the marks.
//!
//! The order changes only in [`List::sort`]. Until then a new agent is added at the end, and one that has
//! left keeps its line, so that no row moves while the person chooses.

mod draw;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use muxhive_protocol::{Agent, AgentId, State};

use crate::group::Group;
use crate::hosts::own_name;
use crate::keys::Command;
use crate::page::Scroll;
use crate::target::Place;
use crate::text::width;
use crate::worktree;

/// The most columns that a row gives to its agent's changes, check and pull request.
const MAX_CHANGES_WIDTH: usize = 28;

/// The heading of the agents whose project is unknown.
const NO_PROJECT: &str = "no project";
/// The heading of the agents that have come since the list was sorted.
const NEWCOMERS: &str = "just arrived";

/// The agents under one heading: those of a project on this machine, or all those of another host.
struct Project {
    name: String,
    members: Vec<AgentId>,
}

/// A line of the list.
struct Item {
    place: Place,
    /// The indices in the floor of the line's agent, or of a heading's agents. An agent that has left has none.
    agents: Vec<usize>,
}

/// The list's state. Every `agents` that its methods take must be the one last given to [`List::refresh`].
#[derive(Default)]
pub(crate) struct List {
    /// The lower-case words that an agent must contain to be listed.
    pub filter: String,
    pub marked: BTreeSet<AgentId>,
    /// Whether every agent is listed without headings, as the office needs them.
    pub flat: bool,
    projects: Vec<Project>,
    /// Whether there were several projects when the list was sorted, so that it has headings.
    has_headings: bool,
    folded: BTreeSet<String>,
    items: Vec<Item>,
    cursor: Scroll,
    /// The index of the first visible line.
    top: usize,
    /// How many lines the list had when it was sorted, with every project unfolded.
    sorted_lines: usize,
    /// The agents that are listed under their host's heading.
    under_host: BTreeSet<AgentId>,
    longest_name: usize,
    longest_branch: usize,
    /// The width of the longest summary of an agent's changes, check and pull request.
    longest_changes: usize,
    /// Whether the memory of any agent has been measured, so that the rows have a column for that.
    has_resources: bool,
}

impl List {
    /// Takes a new order: the most urgent agent first, and with it its project.
    ///
    /// Returns true if the selected line is gone, and another is selected in its place.
    pub fn sort(&mut self, agents: &[Agent]) -> bool {
        let mut sorted: Vec<&Agent> = agents.iter().filter(|agent| matches(agent, &self.filter)).collect();
        sorted.sort_by_key(|agent| agent.rank());
        let mut positions = BTreeMap::new();
        self.projects.clear();
        for agent in sorted {
            let name = project_of(agent);
            let position = *positions.entry(name.clone()).or_insert(self.projects.len());
            if position == self.projects.len() {
                self.projects.push(Project { name: name.into_owned(), members: Vec::new() });
            }
            self.projects[position].members.push(agent.id);
        }
        self.has_headings = self.projects.len() > 1;
        self.sorted_lines = self.projects.iter().map(|project| 1 + project.members.len()).sum();
        self.refresh(agents)
    }

    /// Lists the agents that match a new filter, and selects the first.
    pub fn set_filter(&mut self, filter: String, agents: &[Agent]) {
        if !filter.is_empty() {
            self.folded.clear();
            self.items.clear();
        }
        self.filter = filter;
        self.sort(agents);
    }

    /// Finds the listed agents in a new floor, without moving a line. Returns the same as [`List::sort`].
    pub fn refresh(&mut self, agents: &[Agent]) -> bool {
        let indices: BTreeMap<AgentId, usize> = agents.iter().map(|agent| agent.id).zip(0..).collect();
        self.add_newcomers(agents);
        if !self.marked.is_empty() {
            // A mark that cannot be seen must not be acted on.
            let listed: BTreeSet<&AgentId> =
                self.projects.iter().flat_map(|project| &project.members).collect();
            self.marked.retain(|id| indices.contains_key(id) && listed.contains(id));
        }
        let is_host = |project: &&Project| self.has_headings && !self.flat && project.name.starts_with('@');
        self.under_host =
            self.projects.iter().filter(is_host).flat_map(|host| &host.members).copied().collect();
        self.longest_name = agents.iter().map(|agent| width(self.shown_name(agent))).max().unwrap_or(0);
        self.longest_branch =
            agents.iter().flat_map(|agent| &agent.branch).map(|b| width(b)).max().unwrap_or(0);
        let changes = agents.iter().map(|agent| worktree::summary(agent, MAX_CHANGES_WIDTH).used);
        self.longest_changes = changes.max().unwrap_or(0);
        self.has_resources = agents.iter().any(|agent| agent.memory_mb.is_some());
        let selected = self.selected().cloned();
        self.items.clear();
        // The heading of the folded project that holds the selected agent.
        let mut folded_into = None;
        for Project { name, members } in &self.projects {
            let item = |id: &AgentId| Item {
                place: Place::Agent(*id),
                agents: Vec::from_iter(indices.get(id).copied()),
            };
            if self.has_headings && !self.flat {
                let agents = members.iter().filter_map(|id| indices.get(id).copied()).collect();
                self.items.push(Item { place: Place::Project(name.clone()), agents });
                if self.folded.contains(name) {
                    if matches!(&selected, Some(Place::Agent(id)) if members.contains(id)) {
                        folded_into = Some(self.items.len() - 1);
                    }
                    continue;
                }
            }
            self.items.extend(members.iter().map(item).filter(|item| !self.flat || !item.agents.is_empty()));
        }
        let found = self.items.iter().position(|item| Some(&item.place) == selected.as_ref()).or(folded_into);
        let first_agent = self.items.iter().position(|item| matches!(item.place, Place::Agent(_)));
        let fallback = if selected.is_some() { self.cursor.at } else { first_agent.unwrap_or(0) };
        self.cursor.max = self.items.len().saturating_sub(1);
        self.cursor.at = found.unwrap_or(fallback).min(self.cursor.max);
        selected.is_some() && found.is_none() && !self.items.is_empty()
    }

    /// Returns an agent's name as its row has it, which leaves out a host that the heading names.
    fn shown_name<'a>(&self, agent: &'a Agent) -> &'a str {
        if self.under_host.contains(&agent.id) { own_name(agent) } else { &agent.name }
    }

    fn add_newcomers(&mut self, agents: &[Agent]) {
        let listed: BTreeSet<AgentId> =
            self.projects.iter().flat_map(|project| &project.members).copied().collect();
        for agent in agents.iter().filter(|agent| !listed.contains(&agent.id) && matches(agent, &self.filter))
        {
            match self.projects.last_mut() {
                Some(last)
                    if last.name == NEWCOMERS || !self.has_headings && last.name == project_of(agent) =>
                {
                    last.members.push(agent.id)
                }
                _ => self.projects.push(Project { name: NEWCOMERS.to_owned(), members: vec![agent.id] }),
            }
        }
    }

    /// Returns the number of lines in the list.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Returns the name of the project, if it is known and the list has no other.
    pub fn only_project(&self) -> Option<&str> {
        let [only] = &self.projects[..] else { return None };
        Some(&*only.name).filter(|name| ![NO_PROJECT, NEWCOMERS].contains(name))
    }

    pub fn selected(&self) -> Option<&Place> {
        self.items.get(self.cursor.at).map(|item| &item.place)
    }

    /// Returns the selected agent, unless a heading is selected or the agent has left.
    pub fn selected_agent<'a>(&self, agents: &'a [Agent]) -> Option<&'a Agent> {
        self.selected_agents(agents).next().filter(|_| matches!(self.selected(), Some(Place::Agent(_))))
    }

    /// Returns the selected agent, or the agents under the selected heading.
    pub fn selected_agents<'a>(&self, agents: &'a [Agent]) -> impl Iterator<Item = &'a Agent> {
        self.items
            .get(self.cursor.at)
            .into_iter()
            .flat_map(|item| &item.agents)
            .filter_map(|at| agents.get(*at))
    }

    /// Returns the agents that have a line, from top to bottom.
    pub fn listed<'a>(&self, agents: &'a [Agent]) -> Vec<&'a Agent> {
        let lines = self.items.iter().filter(|item| matches!(item.place, Place::Agent(_)));
        lines.flat_map(|item| &item.agents).filter_map(|at| agents.get(*at)).collect()
    }

    /// Moves the selection as a command says. Returns false if the command is no movement.
    pub fn move_cursor(&mut self, command: Command) -> bool {
        self.cursor.apply(command)
    }

    pub fn select(&mut self, place: &Place) {
        self.cursor.at = self.items.iter().position(|item| item.place == *place).unwrap_or(self.cursor.at);
    }

    /// Selects the next wanted agent below the selection, or else from the top, and unfolds its project.
    ///
    /// Returns false if no agent is wanted.
    pub fn select_next(&mut self, agents: &[Agent], is_wanted: impl Fn(&Agent) -> bool) -> bool {
        let wanted: BTreeSet<AgentId> =
            agents.iter().filter(|agent| is_wanted(agent)).map(|a| a.id).collect();
        let members =
            self.projects.iter().flat_map(|project| project.members.iter().map(move |id| (project, *id)));
        let order: Vec<(&Project, AgentId)> = members.collect();
        let start = match self.selected() {
            Some(Place::Agent(selected)) => order.iter().position(|(_, id)| id == selected).map(|at| at + 1),
            Some(Place::Project(name)) => order.iter().position(|(project, _)| project.name == *name),
            None => None,
        };
        let (above, below) = order.split_at(start.unwrap_or(0));
        let Some(&(project, id)) = below.iter().chain(above).find(|(_, id)| wanted.contains(id)) else {
            return false;
        };
        if self.folded.remove(&project.name) {
            self.refresh(agents);
        }
        self.select(&Place::Agent(id));
        true
    }

    /// Folds the project of the selected line, or unfolds it.
    pub fn toggle_fold(&mut self, agents: &[Agent]) {
        let mut above = self.items.iter().take(self.cursor.at + 1).rev();
        let heading = above.find(|item| matches!(item.place, Place::Project(_)));
        let Some(Item { place: Place::Project(name), .. }) = heading else { return };
        if !self.folded.remove(name) {
            self.folded.insert(name.clone());
        }
        self.refresh(agents);
    }

    /// Marks the selected agent, or the agents under the selected heading. If all are marked, unmarks them.
    pub fn toggle_mark(&mut self, agents: &[Agent]) {
        self.toggle_marks(&Vec::from_iter(self.selected_agents(agents)));
    }

    /// Marks every agent that matches the filter. If all are marked, unmarks them.
    pub fn toggle_all_marks(&mut self, agents: &[Agent]) {
        self.toggle_marks(&Vec::from_iter(agents.iter().filter(|agent| matches(agent, &self.filter))));
    }

    /// Marks those of the agents that still run. If they are marked already, unmarks all.
    fn toggle_marks(&mut self, agents: &[&Agent]) {
        let running = markable(agents.iter().copied());
        self.marked = match running.is_subset(&self.marked) {
            true => &self.marked - &agents.iter().map(|agent| agent.id).collect(),
            false => &self.marked | &running,
        };
    }
}

/// Returns the heading that an agent is listed under.
fn project_of(agent: &Agent) -> Cow<'_, str> {
    match &agent.host {
        Some(host) => format!("@{host}").into(),
        None => agent.project.as_deref().unwrap_or(NO_PROJECT).into(),
    }
}

/// Returns the ids of the agents that still run.
fn markable<'a>(agents: impl Iterator<Item = &'a Agent>) -> BTreeSet<AgentId> {
    agents.filter(|agent| agent.state != State::Gone).map(|agent| agent.id).collect()
}

/// Whether an agent contains every word of a filter.
fn matches(agent: &Agent, filter: &str) -> bool {
    filter.split_whitespace().all(|word| {
        let optional = [&agent.project, &agent.topic, &agent.branch, &agent.cwd].into_iter().flatten();
        let always = [&*agent.name, &agent.harness, agent.state.word(), Group::of(agent).word()];
        always
            .into_iter()
            .chain(optional.map(String::as_str))
            .any(|field| field.to_lowercase().contains(word))
    })
}
