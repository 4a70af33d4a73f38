//! The queue, the guard and receipts: a message arrives once, at the right moment, or says why it waits.

pub mod command;
mod errand;
pub mod guard;
mod keys;
mod letter;
mod queue;
mod release;
pub mod text;

pub use errand::{Act, Errand};
pub(crate) use keys::KeySettings;
pub use letter::Letter;
pub use queue::{MAX_QUEUED, Queue, QueueError, QueueNotice, RECEIPT_MS};
pub(crate) use release::EarlyRelease;
