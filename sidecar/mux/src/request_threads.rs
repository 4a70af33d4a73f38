//! Makes the requests of a view of the floor on other threads, so that no slow one holds up the rest.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

use muxhive_floor::Sequence;

type Job = Box<dyn FnOnce() + Send>;

/// A thread for each [`Sequence`] that has been used. Each ends after its last job, once this is dropped.
#[derive(Default)]
pub struct RequestThreads(BTreeMap<Sequence, Sender<Job>>);

impl RequestThreads {
    /// Runs a job after the earlier ones of its sequence or, if it has none, at once.
    pub fn run(&mut self, sequence: Option<Sequence>, job: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut job: Job = Box::new(job);
        if let Some(queue) = sequence.as_ref().and_then(|sequence| self.0.get(sequence)) {
            // The queue is closed only if a job has panicked, and then a new thread takes over.
            let Err(unsent) = queue.send(job) else { return Ok(()) };
            job = unsent.0;
        }
        let (queue, queued) = mpsc::channel();
        let run_all = move || std::iter::once(job).chain(queued).for_each(|job| job());
        thread::Builder::new().name("floor-request".into()).spawn(run_all)?;
        self.0.extend(sequence.map(|sequence| (sequence, queue)));
        Ok(())
    }
}
