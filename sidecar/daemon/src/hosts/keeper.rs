//! The task that keeps one host connected, and tries again with backoff when it is not.

use std::sync::Arc;
use std::time::Duration;

use muxhive_os::lock;
use muxhive_protocol::{HostState, MailFrame, MailPeer, ToFar};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::connect::{Opened, connect};
use super::inert;
use super::link::Link;
use super::receiver::Receiver;
use super::sends;
use super::session::Session;
use super::wire::{self, Broken};

/// The first wait before an attempt, which doubles with each that fails.
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// The longest wait after a failure that may pass by itself.
const MAX_WAIT: Duration = Duration::from_secs(30);

/// The first wait after a failure that only the person can fix, since a server may ban whoever fails often.
const FIRST_LONG_WAIT: Duration = Duration::from_secs(5);

/// The longest wait after a failure that only the person can fix.
const MAX_LONG_WAIT: Duration = Duration::from_secs(300);

/// A connection that ends sooner than this, with no request made on it, counts as a failed attempt.
const MIN_USEFUL: Duration = Duration::from_secs(1);

/// How many such connections in a row are made without backoff.
const MAX_USELESS: u32 = 10;

/// Starts an exchange of mail with a peer, and returns the channels to it and from it.
pub type OpenMail =
    Arc<dyn Fn(MailPeer) -> (mpsc::Sender<MailFrame>, mpsc::Receiver<MailFrame>) + Send + Sync>;

/// What the task of one host needs.
#[derive(Clone)]
pub struct Keeper {
    pub link: Arc<Link>,
    pub open_mail: OpenMail,
    /// The number that identifies this run of this sidecar.
    pub instance: u64,
}

impl Keeper {
    /// Keeps the host connected, and settles the sends that are in doubt, until the host is removed.
    pub async fn run(self) {
        let link = &self.link;
        let keep_connected = async {
            loop {
                tokio::select! {
                    biased;
                    () = link.restart.notified() => {}
                    () = self.connect_again_and_again() => {}
                }
            }
        };
        tokio::select! {
            biased;
            () = link.removed() => {}
            () = keep_connected => {}
            () = super::attention::keep_announcing(link) => {}
            () = sends::settle_doubts(link) => {}
        }
    }

    async fn connect_again_and_again(&self) {
        let link = &self.link;
        let mut wait = Duration::ZERO;
        let mut useless = 0;
        loop {
            let transport = lock(&link.transport).clone();
            let given = lock(&link.opened).take();
            let opened = match given {
                Some(opened) => Ok(opened),
                None => connect(&link.name, &transport, self.instance).await,
            };
            let needs_person = match opened {
                Ok(opened) => {
                    let began = Instant::now();
                    let (broken, was_used) = self.serve(opened).await;
                    useless = if was_used || began.elapsed() >= MIN_USEFUL { 0 } else { useless + 1 };
                    let is_ordinary = matches!(broken, Broken::Closed | Broken::Silent | Broken::Unread);
                    if is_ordinary && useless <= MAX_USELESS || began.elapsed() >= MAX_WAIT {
                        wait = Duration::ZERO;
                    }
                    let state = if is_ordinary { HostState::Connecting } else { HostState::Unreachable };
                    link.show(state, Some(format!("{broken}; muxhive connects again by itself")));
                    !is_ordinary
                }
                Err(failure) => {
                    let retry = format!("; then `muxhive host add {}` tries again at once", link.name);
                    let reason = failure.reason + if failure.needs_person { &retry } else { "" };
                    link.show(HostState::Unreachable, Some(reason));
                    failure.needs_person
                }
            };
            wait = next_wait(wait, needs_person);
            sleep(wait).await;
        }
    }

    /// Carries one connection until it ends. Returns why it did, and whether a request was made on it.
    async fn serve(&self, opened: Opened) -> (Broken, bool) {
        let Opened { process: _process, mut reader, mut writer, hello, first_rows } = opened;
        lock(&self.link.memory).origin.store = inert::word(&hello.store);
        let (session, requests) = Session::new(hello.instance);
        let session = Arc::new(session);
        let _connected = Connected(&self.link);
        let mut receiver = match Receiver::start(self.link.clone(), session.clone(), first_rows).await {
            Ok(receiver) => receiver,
            Err(broken) => return (broken, false),
        };
        let (to_hive, from_hive) = (self.open_mail)(MailPeer::Host(self.link.name.clone()));
        let broken = tokio::select! {
            broken = receiver.run(&mut reader, to_hive) => broken,
            broken = write_frames(&mut writer, requests, from_hive) => broken,
        };
        (broken, session.was_used())
    }
}

/// Marks a link as down when it is dropped, however its connection ends, so that no row stays current.
struct Connected<'a>(&'a Link);

impl Drop for Connected<'_> {
    fn drop(&mut self) {
        self.0.set_session(None);
        self.0.show(HostState::Connecting, None);
    }
}

async fn write_frames(
    writer: &mut pipe::Sender,
    mut requests: mpsc::Receiver<ToFar>,
    mut mail: mpsc::Receiver<MailFrame>,
) -> Broken {
    loop {
        let frame = tokio::select! {
            Some(request) = requests.recv() => request,
            mail = mail.recv() => match mail {
                Some(mail) => ToFar::Mail { mail },
                None => return Broken::Mail,
            },
        };
        if let Err(broken) = wire::write(writer, &wire::encode(&frame)).await {
            return broken;
        }
    }
}

/// Returns how long to wait before the next attempt, given the last wait.
fn next_wait(last: Duration, needs_person: bool) -> Duration {
    let (first, max) = if needs_person { (FIRST_LONG_WAIT, MAX_LONG_WAIT) } else { (FIRST_WAIT, MAX_WAIT) };
    (last * 2).clamp(first, max)
}
