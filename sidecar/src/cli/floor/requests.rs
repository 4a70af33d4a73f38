//! Makes the floor's requests on other threads, so that a stuck sidecar cannot trap the person in the popup.

use std::sync::Arc;

use muxhive_floor::Sequence;
use muxhive_mux::RequestThreads;
use muxhive_protocol::Request;

/// Makes each machine's requests in the order that they are given, except that a slow one holds up none after it.
pub struct Requests {
    make: Arc<dyn Fn(Request) + Send + Sync>,
    threads: RequestThreads,
    /// The requests that have no answer yet, oldest first.
    pub unanswered: Vec<Request>,
}

impl Requests {
    /// Has other threads call `make` for each request.
    pub fn start(make: impl Fn(Request) + Send + Sync + 'static) -> Self {
        Self { make: Arc::new(make), threads: RequestThreads::default(), unanswered: Vec::new() }
    }

    pub fn send(&mut self, request: Request) -> anyhow::Result<()> {
        self.unanswered.push(request.clone());
        let make = self.make.clone();
        Ok(self.threads.run(Sequence::of(&request), move || make(request))?)
    }

    /// Notes that a request has its answer.
    pub fn answered(&mut self, request: &Request) {
        if let Some(index) = self.unanswered.iter().position(|other| other == request) {
            self.unanswered.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};
    use std::time::Duration;

    use muxhive_protocol::request;

    use super::*;

    #[test]
    fn a_message_does_not_wait_for_a_stop() {
        let (made, all_made) = mpsc::channel();
        let stopped = Arc::new(Barrier::new(2));
        let stopping = stopped.clone();
        let mut requests = Requests::start(move |request| {
            if matches!(request, Request::Stop(_)) {
                stopping.wait();
            }
            _ = made.send(request);
        });
        let stop: Request = request::Stop { target: "api".into() }.into();
        let message: Request = request::Send { target: "web".into(), text: "go".into() }.into();
        requests.send(stop.clone()).unwrap();
        requests.send(message.clone()).unwrap();
        assert_eq!(all_made.recv_timeout(Duration::from_secs(60)).unwrap(), message);
        requests.answered(&message);
        assert_eq!(requests.unanswered, [stop]);
        stopped.wait();
    }

    #[test]
    fn a_silent_host_holds_up_only_its_own_requests_which_keep_their_order() {
        let (made, all_made) = mpsc::channel();
        let answered = Arc::new(Barrier::new(2));
        let silent = answered.clone();
        let mut requests = Requests::start(move |request| {
            if request.target() == Some("first@gpu") {
                silent.wait();
            }
            _ = made.send(request.target().unwrap().to_owned());
        });
        let mut send = |to: &str| requests.send(request::Resume { target: Some(to.into()) }.into()).unwrap();
        let next_made = || all_made.recv_timeout(Duration::from_secs(60)).unwrap();
        send("first@gpu");
        send("second@gpu");
        for target in ["web", "api@box", "api@gpu,web"] {
            send(target);
            assert_eq!(next_made(), target);
        }
        answered.wait();
        assert_eq!([next_made(), next_made()], ["first@gpu", "second@gpu"]);
    }
}
