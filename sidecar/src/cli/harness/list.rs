//! `harness list`: the table of abilities. It reads the profiles itself, and never starts a sidecar.

use anyhow::Result;
use muxhive_core::profile::{Ability, Profile};
use muxhive_hooks::profiles::Profiles;
use serde::Serialize;

use crate::cli::out::{Out, sanitize, table};

const HEADING: [&str; 14] = [
    "ID",
    "VERIFIED",
    "LIGHT",
    "SEND",
    "RECEIPT",
    "ANSWER",
    "PAUSE",
    "GATE",
    "STEER",
    "HALT",
    "APPROVE",
    "USAGE",
    "RESTORE",
    "BACKGROUND",
];

/// The result of `harness list`.
#[derive(Serialize)]
struct Listing {
    harnesses: Vec<Summary>,
    /// Why each of the person's files that has a mistake is not in force.
    problems: Vec<String>,
}

/// What muxhive can do with one harness.
#[derive(Serialize)]
struct Summary {
    id: String,
    name: String,
    /// The CLI's version against which the abilities were tested, if they were.
    verified: Option<String>,
    /// The best source of the light: `hooks`, `screen` or `unknown`.
    light: &'static str,
    /// Whether a rule recognises an empty input box, without which every message is held.
    send: bool,
    can: Vec<Ability>,
    partly: Vec<Ability>,
}

impl Summary {
    fn new(id: &str, profile: &Profile) -> Self {
        let light = match (profile.can(Ability::Hook), profile.screen.tells_state()) {
            (true, _) => "hooks",
            (false, true) => "screen",
            (false, false) => "unknown",
        };
        Self {
            id: id.to_owned(),
            name: profile.name.clone(),
            verified: profile.verified.clone(),
            light,
            send: profile.screen.tells_empty_input(),
            can: profile.can.clone(),
            partly: profile.partly.clone(),
        }
    }

    /// Returns the cells under [`HEADING`].
    fn row(&self) -> [String; HEADING.len()] {
        let yes_if = |holds| if holds { "yes" } else { "-" };
        let can = |ability| match self.partly.contains(&ability) {
            true => "partly",
            false => yes_if(self.can.contains(&ability)),
        };
        [
            self.id.as_str(),
            self.verified.as_deref().unwrap_or("not verified live"),
            self.light,
            yes_if(self.send),
            can(Ability::Receipt),
            can(Ability::Answer),
            can(Ability::Hold),
            can(Ability::Deny),
            can(Ability::Steer),
            can(Ability::Halt),
            can(Ability::Approve),
            can(Ability::Usage),
            can(Ability::Restore),
            can(Ability::Background),
        ]
        .map(str::to_owned)
    }
}

pub fn run(out: Out) -> Result<()> {
    let profiles = Profiles::load(None);
    let mut harnesses = Vec::new();
    for id in profiles.agent_clis() {
        harnesses.push(Summary::new(id, &*profiles.get(id)?));
    }
    profiles.errors.iter().for_each(|error| eprintln!("muxhive: {}", sanitize(error)));
    let listing = Listing { harnesses, problems: profiles.errors };
    out.print(&listing, |listing| table(HEADING, listing.harnesses.iter().map(Summary::row)))
}
