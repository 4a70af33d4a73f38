//! Mail is neither lost nor doubled, wherever a link is cut. A restart is a cut too, since only the store outlives it.

use std::collections::BTreeMap;

use muxhive_protocol::{MAX_MAIL, MUXHIVE, Mail, OPERATOR};

use super::{Link, Machine, connect, pair};
use crate::hive::queries::{departures, hosts};
use crate::hive::transaction::outbox::REMOVED_WAIT_MS;

const SEEDS: u64 = 24;

/// The member on each side.
const MEMBERS: [&str; 2] = ["lead", "api"];

/// What each side calls the other.
const HOSTS: [&str; 2] = ["gpu", "laptop"];

fn bodies(machine: &Machine, name: &str, from: &str) -> Vec<String> {
    machine.inbox(name).into_iter().filter(|mail| mail.from == from).map(|mail| mail.body).collect()
}

#[test]
fn a_cut_after_any_step_loses_doubles_and_reorders_nothing() {
    // The long mail needs a parcel of its own, so that each side sends three.
    let texts = ["first".to_owned(), "x".repeat(MAX_MAIL), "last".to_owned()];
    for steps in 0.. {
        let (laptop, gpu) = pair();
        for text in &texts {
            laptop.send("lead", "api@gpu", text);
            gpu.send("api", "lead@laptop", text);
        }
        laptop.send("lead", "nobody@gpu", "astray");
        gpu.transact("api", |tx| tx.ask("which port?")).unwrap();
        let mut link = Link::new("laptop", "gpu");
        let active: Vec<bool> =
            (0..steps).map(|step| link.step(step % 2, [&laptop, &gpu][step % 2])).collect();
        connect(&laptop, &gpu);
        assert!(bodies(&gpu, "api", "lead@laptop") == texts, "cut after {steps} steps");
        assert!(bodies(&laptop, "lead", "api@gpu") == texts, "cut after {steps} steps");
        assert_eq!(bodies(&laptop, "lead", MUXHIVE).len(), 1, "cut after {steps} steps");
        assert_eq!(bodies(&laptop, OPERATOR, "api@gpu"), ["which port?"], "cut after {steps} steps");
        if active.ends_with(&[false, false]) {
            assert!(steps > 12, "the whole exchange took only {steps} steps");
            return;
        }
    }
}

/// Two machines whose link, stores and list of hosts a seed disturbs.
struct World {
    machines: [Machine; 2],
    /// The current link, and before it one that has been cut, whose far end has yet to notice.
    links: [Link; 2],
    /// The mail that each side's present store has sent.
    sent: [Vec<Mail>; 2],
    /// The texts that have arrived in stores which were then reset.
    lost_with_store: Vec<String>,
    /// Whether anything has happened that can leave a mail's fate unknown.
    may_be_in_doubt: bool,
}

impl World {
    fn cut(&mut self) {
        self.links[0] = std::mem::replace(&mut self.links[1], Link::new("laptop", "gpu"));
    }

    fn arrived(&self, side: usize) -> Vec<String> {
        let inbox = self.machines[side].inbox(MEMBERS[side]).into_iter();
        let sender = format!("{}@{}", MEMBERS[1 - side], HOSTS[side]);
        inbox.filter(|mail| mail.from.starts_with(&sender)).map(|mail| mail.body).collect()
    }

    /// Returns what a side calls the other now. A laptop whose store was reset has a number once it has connected.
    fn address(&self, side: usize) -> String {
        let store = muxhive_store::identity(&self.machines[1 - side].db).unwrap();
        hosts::guest_with_store(&self.machines[side].db, &store).unwrap().unwrap_or(HOSTS[side].into())
    }

    fn act(&mut self, random: &mut fastrand::Rng, number: u32, is_harsh: bool) {
        let side = random.usize(0..2);
        match random.u32(0..100) {
            0..25 => {
                let name = if random.u32(0..8) == 0 { "nobody" } else { MEMBERS[1 - side] };
                let to = format!("{name}@{}", self.address(side));
                // A store that was reset knows no guest until that has connected.
                self.sent[side].extend(self.machines[side].try_send(MEMBERS[side], &to, &number.to_string()));
            }
            25..33 => self.cut(),
            33..40 if !self.links[0].frames[1].is_empty() => _ = self.links[0].step(1, &self.machines[1]),
            40 | 41 if is_harsh => {
                self.lost_with_store.extend(self.arrived(side));
                self.machines[side] = Machine::new(MEMBERS[side], &HOSTS[..1 - side]);
                self.sent[side].clear();
                self.links = [(); 2].map(|()| Link::new("laptop", "gpu"));
                self.may_be_in_doubt = true;
            }
            42 | 43 => {
                self.cut();
                let is_for_long = is_harsh && random.bool();
                let laptop = &mut self.machines[0];
                let added = std::mem::take(&mut laptop.hosts.added);
                laptop.pass_time(0);
                laptop.pass_time(if is_for_long { REMOVED_WAIT_MS } else { 0 });
                laptop.hosts.added = added;
                self.may_be_in_doubt |= is_for_long;
            }
            _ => _ = self.links[1].step(side, &self.machines[side]),
        }
    }

    /// Checks that no mail has arrived twice, and that each sender knows the truth about its mail.
    fn check(&self, seed: u64) {
        let mut arrivals: BTreeMap<String, u32> = BTreeMap::new();
        for text in [self.arrived(0), self.arrived(1), self.lost_with_store.clone()].concat() {
            *arrivals.entry(text).or_default() += 1;
        }
        assert!(arrivals.values().all(|count| *count == 1), "seed {seed}: {arrivals:?}");
        for (side, machine) in self.machines.iter().enumerate() {
            assert_eq!(departures::awaited_hosts(&machine.db).unwrap(), [""; 0], "seed {seed}");
            assert!(self.arrived(side).is_sorted_by_key(|text| text.parse::<u32>().unwrap()), "seed {seed}");
            let notices = bodies(machine, MEMBERS[side], MUXHIVE).join("\n");
            for mail in self.sent[side].iter().map(|sent| machine.mail(sent.id)) {
                let told = |fate: &str| notices.matches(&format!("Mail {} {fate}", mail.id)).count();
                let has_arrived = arrivals.contains_key(&mail.body);
                let is_true = match (mail.forwarded, told("was not delivered"), told("may have arrived")) {
                    (true, 0, 0) => has_arrived,
                    (false, 1, 0) => !has_arrived && (self.may_be_in_doubt || mail.to.starts_with("nobody")),
                    (false, 0, 1) => self.may_be_in_doubt,
                    _ => false,
                };
                assert!(is_true, "seed {seed}: arrived: {has_arrived}, {mail:?}\n{notices}");
            }
        }
    }
}

#[test]
fn under_random_cuts_resets_and_removals_each_mail_arrives_once_or_its_sender_is_told() {
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World {
            machines: pair().into(),
            links: [(); 2].map(|()| Link::new("laptop", "gpu")),
            sent: Default::default(),
            lost_with_store: Vec::new(),
            may_be_in_doubt: false,
        };
        (0..120).for_each(|number| world.act(&mut random, number, seed % 2 == 1));
        connect(&world.machines[0], &world.machines[1]);
        // Mail for a store that is no more waits for its week.
        world.machines[1].pass_time(if world.may_be_in_doubt { 7 * 86_400_000 } else { 0 });
        world.check(seed);
    }
}

#[test]
fn mail_that_a_lost_store_may_have_had_bounces_and_later_mail_arrives() {
    let (laptop, gpu) = pair();
    let doubtful = laptop.send("lead", "api@gpu", "deploy");
    let mut link = Link::new("laptop", "gpu");
    while gpu.inbox("api").is_empty() {
        link.step(0, &laptop);
        link.step(1, &gpu);
    }
    laptop.send("lead", "api@gpu", "later");
    let gpu = Machine::new("api", &[]);
    connect(&laptop, &gpu);
    assert_eq!(bodies(&gpu, "api", "lead@laptop"), ["later"]);
    let notice = laptop.last_mail("lead");
    assert_eq!(notice.reply_to, Some(doubtful.id));
    assert!(
        notice.body.contains("gpu lost its store") && notice.body.contains("may have arrived"),
        "{notice:?}"
    );
}

#[test]
fn mail_bounces_after_a_week_of_waiting_or_soon_after_its_host_is_removed() {
    let (mut laptop, mut gpu) = pair();
    let waiting = gpu.send("api", "lead@laptop", "hello");
    gpu.pass_time(6 * 86_400_000);
    assert_eq!(gpu.mail(waiting.id).bounced, None);
    gpu.pass_time(86_400_000);
    let expected = "lead@laptop cannot be reached: laptop has not been connected for too long.\n\
                    Mail 1 was not delivered: \"hello\"";
    assert_eq!(gpu.last_mail("api").body, expected);
    gpu.pass_time(24 * 86_400_000);
    assert!(gpu.try_send("api", "lead@laptop", "hello").is_err());

    let waiting = laptop.send("lead", "api@gpu", "hello");
    laptop.hosts.added.clear();
    laptop.pass_time(0);
    assert_eq!(laptop.mail(waiting.id).bounced, None);
    laptop.pass_time(REMOVED_WAIT_MS);
    assert_eq!(laptop.mail(waiting.id).bounced.as_deref(), Some("gpu is no longer a host"));
}
