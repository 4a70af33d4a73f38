//! Making the leash bind: who can be put on it, its file, and halts that no hook can carry.

pub mod file;
pub mod fitness;
pub mod interrupt;
