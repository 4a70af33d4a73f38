//! The far end's side of a send: once it has been asked about a key, it queues nothing more with that key.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use muxhive_os::lock;
use tokio::sync::watch;

/// How many settled keys are remembered. A late request can only come on a link that is still open to this process.
const MAX_BARRED: usize = 4096;

/// The keys of the sends that are being carried out, and of those that must not be any more.
#[derive(Default)]
pub struct SendKeys {
    running: watch::Sender<BTreeSet<String>>,
    barred: Mutex<VecDeque<String>>,
}

/// Marks a send as being carried out, until it is dropped.
pub struct Running(Arc<SendKeys>, String);

impl SendKeys {
    /// Lets the send with this key begin, unless it has been settled.
    pub fn begin(self: &Arc<Self>, key: &str) -> Option<Running> {
        if lock(&self.barred).iter().any(|barred| barred == key) {
            return None;
        }
        self.running.send_modify(|running| _ = running.insert(key.to_owned()));
        Some(Running(self.clone(), key.to_owned()))
    }

    /// Keeps the send with this key from beginning, and if it has begun, waits until it has ended.
    pub async fn settle(&self, key: &str) {
        {
            let mut barred = lock(&self.barred);
            barred.truncate(MAX_BARRED - 1);
            barred.push_front(key.to_owned());
        }
        _ = self.running.subscribe().wait_for(|running| !running.contains(key)).await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.send_modify(|running| _ = running.remove(&self.1));
    }
}
