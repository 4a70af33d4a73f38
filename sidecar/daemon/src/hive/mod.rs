//! The hive: members, mail, tasks, the board and memory. Each change is one transaction of the store.

mod caller;
mod feature;
mod links;
mod members;
pub mod notes;
pub mod queries;
pub(crate) mod requests;
#[cfg(test)]
mod tests;
mod transaction;
mod watchdog;

pub(crate) use caller::HiveCaller;
pub(crate) use feature::Hive;
