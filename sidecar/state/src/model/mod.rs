//! The data that the state is made of, and the view of it that the floor is given.

pub mod accounts;
pub mod answer;
pub(crate) mod approvals;
pub mod entry;
pub mod floor;
pub mod harnesses;
pub mod hive;
pub mod hosts;
pub mod notice;
pub mod quota;
pub(crate) mod refusals;
pub mod sleep;
pub mod trampling;
pub mod unmatched;
pub mod view;
pub mod worktree;
