//! Lanes as the config gives them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use muxhive_hooks::gate::Gate;
use muxhive_protocol::units::deserialize_count;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The longest name of a lane, which has to fit on an agent's row.
const MAX_NAME_CHARS: usize = 40;

/// One `[lanes.NAME]` table of the config.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [lanes.tests], with calls and max")]
pub struct Lane {
    /// The patterns of the calls that take turns.
    #[serde(default, deserialize_with = "deserialize_calls")]
    pub calls: Vec<Gate>,
    /// How many of those calls run at once.
    #[serde(default = "one_place", deserialize_with = "deserialize_max")]
    pub max: NonZeroU32,
}

/// The config's lanes, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lanes(pub BTreeMap<String, Lane>);

impl Lanes {
    /// Fails on the first lane that no call can be in.
    pub fn check(&self) -> anyhow::Result<()> {
        let Some((name, _)) = self.0.iter().find(|(_, lane)| lane.calls.is_empty()) else { return Ok(()) };
        anyhow::bail!("[lanes.{name}] has no calls; add some, such as calls = [\"Bash(cargo test*)\"]")
    }

    /// Returns how many places each lane has.
    pub fn sizes(&self) -> BTreeMap<String, u32> {
        self.0.iter().map(|(name, lane)| (name.clone(), lane.max.get())).collect()
    }
}

impl<'de> Deserialize<'de> for Lanes {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let lanes = BTreeMap::<String, Lane>::deserialize(source)?;
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        let is_name = |name: &str| (1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(is_allowed);
        if let Some(name) = lanes.keys().find(|name| !is_name(name)) {
            let fix = format!("use up to {MAX_NAME_CHARS} ASCII letters, digits, - and _");
            return Err(D::Error::custom(format!("{name:?} is no name for a lane; {fix}")));
        }
        Ok(Self(lanes))
    }
}

fn one_place() -> NonZeroU32 {
    NonZeroU32::MIN
}

fn deserialize_max<'de, D: Deserializer<'de>>(source: D) -> Result<NonZeroU32, D::Error> {
    let max: u32 = deserialize_count(source)?;
    NonZeroU32::new(max)
        .ok_or_else(|| D::Error::custom("max must be 1 or more (to refuse calls, use a gate)"))
}

fn deserialize_calls<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Gate>, D::Error> {
    let parse = |text: &String| {
        let fix = "write a tool such as WebFetch, or a command as 'Bash(cargo test*)'";
        text.parse().map_err(|_| D::Error::custom(format!("{text:?} is no pattern of calls; {fix}")))
    };
    let calls: Vec<Gate> = Vec::<String>::deserialize(source)?.iter().map(parse).collect::<Result<_, _>>()?;
    calls.iter().try_for_each(Gate::check).map_err(D::Error::custom)?;
    Ok(calls)
}
