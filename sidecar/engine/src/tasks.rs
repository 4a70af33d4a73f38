//! Supervised tasks. A panic is logged and shown, and then the task restarts or the sidecar exits.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::engine::Engine;

/// How long after a panic a task is started again.
const RESTART_AFTER: Duration = Duration::from_secs(1);

/// The sidecar exits when one task has panicked this many times in a row.
const MAX_PANICS: u32 = 5;

/// A task that has run for this long has recovered from its earlier panics.
const RECOVERED_AFTER: Duration = Duration::from_secs(60);

/// Work that runs by itself and returns nothing.
pub trait Task: Future<Output = ()> + Send + 'static {}

impl<F: Future<Output = ()> + Send + 'static> Task for F {}

/// Runs a task to its end, and returns whether it panicked. The task is boxed, or each future around it would have
/// room for a copy.
async fn ends_in_panic(task: Pin<Box<dyn Task>>) -> bool {
    tokio::spawn(task).await.is_err_and(|error| error.is_panic())
}

impl Engine {
    /// Runs the task `start(input)`, and starts it again whenever it panics. `job` names it in the notice of a panic.
    pub fn supervise<I: Clone + Send + 'static, T: Task>(
        self: &Arc<Self>,
        job: &'static str,
        input: I,
        start: fn(I) -> T,
    ) {
        let engine = self.clone();
        tokio::spawn(async move {
            let mut panics = 0;
            loop {
                let began = Instant::now();
                let task = Box::pin(start(input.clone()));
                if !ends_in_panic(task).await {
                    return;
                }
                panics = if began.elapsed() >= RECOVERED_AFTER { 1 } else { panics + 1 };
                if panics == MAX_PANICS {
                    return engine.exit_after_panic(job);
                }
                engine.report_panic(job, "it is started again");
                sleep(RESTART_AFTER).await;
            }
        });
    }

    /// Runs a task once. If it panics, the person is told and the sidecar goes on.
    pub fn spawn(self: &Arc<Self>, job: &'static str, task: impl Task) {
        self.spawn_with(task, move |engine| engine.report_panic(job, "the rest goes on"));
    }

    /// Runs a task once. If it panics, the sidecar exits, since only a new one can recover what the task had begun.
    pub(crate) fn spawn_vital(self: &Arc<Self>, job: &'static str, task: impl Task) {
        self.spawn_with(task, move |engine| engine.exit_after_panic(job));
    }

    fn spawn_with(self: &Arc<Self>, task: impl Task, on_panic: impl FnOnce(&Self) + Send + 'static) {
        let engine = self.clone();
        let task = Box::pin(task);
        tokio::spawn(async move {
            if ends_in_panic(task).await {
                on_panic(&engine);
            }
        });
    }

    fn report_panic(&self, job: &str, outcome: &str) {
        let text = format!("a bug stopped {job}, and {outcome}; sidecar.log has the details for a report");
        self.command(|change| change.notify_once(None, text));
    }

    /// Tells the sidecar to exit, by publishing the reason in `failure`.
    fn exit_after_panic(&self, job: &str) {
        self.failure.send_replace(Some(format!("a bug stopped {job}")));
    }
}
