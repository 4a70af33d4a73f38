//! An agent whose process cannot be read, as when the sidecar has run out of descriptors.

use muxhive_protocol::{Hold, Source, State};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::rig::{self, paste};

#[test]
fn an_agent_that_cannot_be_read_is_not_gone_and_its_message_waits() {
    rig::run(async |rig| {
        let usual = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();
        rig.until(|| rig.agent().evidence.source == Source::Process).await;
        assert_eq!(rig.agent().evidence.detail, "the process cannot be read");
        let message = rig.send("hello").await;
        rig.pass_time(5000);
        rig.engine.refresh().await;
        assert_ne!(rig.agent().state, State::Gone);
        assert_eq!((rig.message(message).hold, rig.writes()), (Some(Hold::Gone), Vec::new()));

        setrlimit(Resource::Nofile, usual).unwrap();
        while rig.writes().is_empty() {
            rig.advance(1000).await;
        }
        assert_eq!(rig.writes()[0], paste("hello"));
    });
}
