//! The leash: what the operator has asked of an agent, and what each hook is told.

use muxhive_protocol::Restraint;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Leash {
    pub restraint: Option<Restraint>,
}

impl Leash {
    pub fn is_slack(&self) -> bool {
        *self == Self::default()
    }

    pub fn restrains(&self) -> bool {
        self.restraint.is_some()
    }
}
