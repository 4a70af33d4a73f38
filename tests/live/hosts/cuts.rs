//! Cuts of the links during sends and mail. What the senders are told is checked against the far panes and
//! both inboxes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::thread::{scope, sleep};
use std::time::Duration;

use fastrand::Rng;
use muxhive_protocol::{ErrorCode, Message, MessageState};
use nix::sys::signal::Signal;
use serde_json::Value;

use super::{NEAR, await_connected, inbox};
use crate::benchmark::stand_in::Action;
use crate::benchmark::stand_ins::{self, StandIn};
use crate::rig::{
    Cut, Direction, Fate, HOME, Host, MuxKind, Operator, Rig, signal, step, until, until_some, write_file,
};

const SEED: u64 = 19;
/// The links are cut side by side, since most of a cut's time is a wait for the next connection.
const HOSTS: usize = 4;
const CUTS_PER_HOST: usize = 50;

/// What the sender of a message was told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Told {
    Queued,
    /// The link was down already.
    Refused,
    /// The link was cut under the message, and the host has since said that it does not have it.
    NotQueued,
    /// A notice is to say what became of the message.
    InDoubt,
}

/// One host, and all that has been sent to and from it.
struct Link<'a> {
    rig: &'a Rig,
    host: Host,
    /// The far agent `a0`, which gets the messages.
    reader: StandIn,
    /// The far agent `a1`, which sends and gets the mail.
    mailer: StandIn,
    rng: Rng,
    /// Each text that has been sent as a message and as mail both ways.
    sent: Vec<(String, Told)>,
}

pub fn lose_and_double_nothing() {
    let (rig, mut near) = (stand_ins::start_rig(MuxKind::Tmux), Vec::new());
    write_file(
        ".config/muxhive/config.toml",
        "[notices]\non = []\nvia = []\ncommand = 'echo \"$MUXHIVE_TEXT\" >>~/notices'",
    );
    stand_ins::grow(&rig, &mut near, 1);
    rig.up();
    stand_ins::warm_up(&rig, &mut near);
    join_with_held_nudges(&rig.muxhive, "a0");
    let mut links: Vec<Link> = (0..HOSTS).map(|number| Link::open(&rig, number)).collect();

    step("the cuts");
    scope(|scope| {
        for link in &mut links {
            scope.spawn(|| (0..CUTS_PER_HOST).for_each(|_| link.cut_once()));
        }
    });

    links.iter().for_each(Link::audit_mail);

    step("cuts that last, while the near sidecar dies, and half of the far ones");
    let cuts = [(Direction::ToNear, Fate::Lost), (Direction::ToFar, Fate::Late)].into_iter().cycle();
    scope(|scope| {
        for (link, (direction, fate)) in links.iter_mut().zip(cuts) {
            scope.spawn(move || link.send_into_a_lasting_cut(direction, fate));
        }
    });
    links[HOSTS / 2..].iter().for_each(|link| signal(link.host.muxhive.sidecar_pid(), Signal::SIGKILL));
    rig.kill_sidecar();
    links.iter().for_each(|link| link.host.relay.set_silent(false));
    for link in &links {
        // The late message comes only once the person has been told its fate.
        link.promised();
        link.host.relay.deliver_late();
        link.audit_mail();
    }

    step("the audit");
    let mut counts = BTreeMap::new();
    for outcome in links.iter().flat_map(Link::audit_messages) {
        *counts.entry(outcome).or_insert(0) += 1;
    }
    eprintln!("what the senders were told, and how many copies were typed: {counts:?}");
    links.iter().for_each(Link::audit_mail);
    let outcomes = [(Told::Queued, 1), (Told::NotQueued, 0), (Told::InDoubt, 0), (Told::InDoubt, 1)];
    assert!(outcomes.iter().all(|outcome| counts.contains_key(outcome)), "the cuts missed an outcome");
}

/// Gives a stand-in an inbox. It reads no mail, so its queue is held, which keeps the nudges away.
fn join_with_held_nudges(muxhive: &Operator, name: &str) {
    muxhive.ok(&["join", name]);
    muxhive.ok(&["queue", "hold", name]);
}

impl<'a> Link<'a> {
    fn open(rig: &'a Rig, number: usize) -> Self {
        let host = Host::start(&format!("h{number}")).with_tmux();
        let [reader, mailer] = <[StandIn; 2]>::try_from(stand_ins::start_on(&host, 2)).ok().unwrap();
        join_with_held_nudges(&host.muxhive, "a1");
        rig.muxhive.ok(&["host", "add", &host.name]);
        until("the host to know the near side", || host.muxhive.ok(&["roster", "--json"]).contains(NEAR));
        Self { rig, host, reader, mailer, rng: Rng::with_seed(SEED + number as u64), sent: Vec::new() }
    }

    fn cut_once(&mut self) {
        let direction = self.rng.choice([Direction::ToFar, Direction::ToNear]).unwrap();
        // A cut that only the far side sees is a silence to the near side, and takes ten seconds.
        let fates = [Fate::Lost, Fate::Torn, Fate::Arrives, Fate::Late];
        let fate = fates[self.rng.usize(..if direction == Direction::ToFar { 4 } else { 3 })];
        let logins = self.host.logins();
        self.host.relay.plan(Cut { direction, after: self.rng.u32(..3), fate, then_silent: false });
        until("the cut", || {
            self.send_and_mail(true);
            self.host.relay.has_cut()
        });
        until("a new login", || self.host.logins() > logins);
        await_connected(self.rig, &self.host.name);
        self.host.relay.deliver_late();
    }

    /// Sends a message that meets a cut, and then mail while the link stays down.
    fn send_into_a_lasting_cut(&mut self, direction: Direction, fate: Fate) {
        self.await_empty_queue();
        self.host.relay.plan(Cut { direction, after: 0, fate, then_silent: true });
        self.send_and_mail(false);
        assert!(self.host.relay.has_cut());
    }

    /// Sends a new text as a message, and as mail each way: all at about the same time, or the message first.
    fn send_and_mail(&mut self, at_once: bool) {
        let (muxhive, name) = (&self.rig.muxhive, &self.host.name);
        let text = format!("text-{name}-{}.", self.sent.len());
        let send = || muxhive.run(&["send", &format!("a0@{name}"), &text, "--json"], b"");
        let first = (!at_once).then(send);
        // The sleeps vary which packet meets the cut.
        let [before_send, before_outward, before_homeward] =
            [30, 120, 120].map(|most| Duration::from_millis(self.rng.u64(..most)));
        let output = scope(|scope| {
            scope.spawn(|| {
                sleep(before_outward);
                muxhive.ok(&["mail", "send", &format!("a1@{name}"), &text]);
            });
            scope.spawn(|| {
                sleep(before_homeward);
                let words = ["mail", "send", &format!("a0@{NEAR}"), &text];
                self.mailer.act(Action::Run(words.map(str::to_owned).into()));
            });
            sleep(before_send);
            first.unwrap_or_else(send)
        });
        let code = serde_json::from_str::<Value>(&output.stdout).unwrap()["error"]["code"].take();
        let told = match serde_json::from_value(code).unwrap() {
            None => Told::Queued,
            Some(ErrorCode::Unavailable) if output.stderr.contains("was cut") => Told::NotQueued,
            Some(ErrorCode::Unavailable) => Told::Refused,
            Some(ErrorCode::InDoubt) => Told::InDoubt,
            Some(_) => panic!("sending {text} failed for another reason than the cut: {output}"),
        };
        self.sent.push((text, told));
    }

    /// Returns the texts that the person was told are queued, once every doubt has been settled.
    fn promised(&self) -> Vec<&String> {
        await_connected(self.rig, &self.host.name);
        let is_queued = |(text, told): &&(String, Told)| {
            *told == Told::Queued || *told == Told::InDoubt && notice_says_queued(text)
        };
        self.sent.iter().filter(is_queued).map(|(text, _)| text).collect()
    }

    fn await_empty_queue(&self) {
        let is_delivered = |message: &Message| message.to != "a0" || message.state == MessageState::Delivered;
        until("the far queue to empty", || self.host.muxhive.messages().iter().all(is_delivered));
    }

    /// Checks that just what was promised has been typed, in order. Returns for each text what its sender was
    /// told, and how often it was typed.
    fn audit_messages(&self) -> Vec<(Told, usize)> {
        // A late message is dealt with when the bridge of its old connection ends.
        until("the old bridges to end", || self.host.count_processes(&["muxhive", "bridge"]) == 1);
        self.await_empty_queue();
        let typed = self.reader.prompts();
        assert_eq!(
            typed.iter().collect::<Vec<_>>(),
            self.promised(),
            "what was typed, and what was promised"
        );
        self.sent
            .iter()
            .map(|(text, told)| (*told, typed.iter().filter(|line| *line == text).count()))
            .collect()
    }

    /// Checks that each text has come as mail once, and in order, on both sides.
    fn audit_mail(&self) {
        let name = &self.host.name;
        let texts: Vec<&String> = self.sent.iter().map(|(text, _)| text).collect();
        for (muxhive, to, from) in
            [(&self.host.muxhive, "a1", "operator"), (&self.rig.muxhive, "a0", &format!("a1@{name}"))]
        {
            let bodies = until_some(&format!("the last mail from {from}"), || {
                let mut mail = inbox(muxhive, to);
                mail.retain(|mail| mail.from == from);
                mail.sort_by_key(|mail| mail.id);
                let bodies: Vec<String> = mail.into_iter().map(|mail| mail.body).collect();
                bodies.contains(texts[texts.len() - 1]).then_some(bodies)
            });
            assert_eq!(
                bodies.iter().collect::<Vec<_>>(),
                texts,
                "the mail from {from} on the link to {name}"
            );
        }
        for muxhive in [&self.host.muxhive, &self.rig.muxhive] {
            assert!(inbox(muxhive, "operator").is_empty(), "a mail has bounced");
        }
    }
}

/// Waits for the notice that settles a message that was in doubt, and returns whether it calls it queued.
fn notice_says_queued(text: &str) -> bool {
    let notices = until_some(&format!("a notice about {text}"), || {
        let all = fs::read_to_string(Path::new(HOME).join("notices")).ok()?;
        let about: Vec<String> = all.lines().filter(|line| line.contains(text)).map(str::to_owned).collect();
        Some(about).filter(|about| !about.is_empty())
    });
    assert_eq!(notices.len(), 1, "{notices:?}");
    assert_ne!(notices[0].contains("is queued"), notices[0].contains("was not queued"), "{notices:?}");
    notices[0].contains("is queued")
}
