//! The floor's view, which turns the agents' state and the person's keys into lines and actions.
//!
//! The crate has no I/O and no clock, so the same code draws in a terminal, in zellij's plugin and in the
//! replay page. The program that embeds it is the *host*: it gives a [`View`] floors, keys and the time,
//! prints the lines that the view draws, and carries out each [`Action`] that the view returns.

mod ansi;
mod approval;
mod bar;
mod border;
pub mod change;
mod detail;
mod drafts;
mod editor;
mod entries;
mod facts;
mod frame;
mod group;
mod hosts;
mod input;
mod keys;
mod lane;
pub mod link;
mod list;
mod office;
mod page;
mod panel;
mod plan;
mod poll;
mod remarks;
mod resources;
mod review;
pub mod rich;
mod row;
pub mod tab_name;
mod target;
mod text;
mod theme;
mod trampling;
mod view;
mod worktree;

pub use ansi::{ansi, asciify};
pub use approval::request_title;
pub use bar::{Segment, bar, bar_line, message_line};
pub use drafts::{Draft, DraftRequest};
pub use hosts::{Sequence, host_state, host_trouble};
pub use input::Input;
pub use panel::review_draft;
pub use plan::{limit_state, window_state};
pub use remarks::{excerpt, remarks};
pub use resources::resources;
pub use text::{
    context, dollars, mail_state, membership, printable, reveal, short_duration, task_state, width,
};
pub use theme::{glyph, word};
pub use view::{Action, LOST_AFTER_MS, View, is_poll, is_slow, runs_repository_command};
