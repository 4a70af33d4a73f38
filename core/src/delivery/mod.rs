//! The queue, the guard and receipts: a message arrives once, at the right moment, or says why it waits.

pub mod guard;
mod queue;
pub mod text;

pub use queue::{Letter, MAX_QUEUED, Queue, QueueError, RECEIPT_MS};
