//! Other machines over the real sshd: how soon a far change shows, what a link carries, and what a bad one costs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use muxhive_protocol::State;

use super::meters::{self, TerminalOutput, Times, print_row, sleep_randomly};
use super::stand_in::{Action, PROMPT, STOP};
use super::stand_ins::{self, StandIn};
use crate::hosts::{FLOODS, add_flooding_host, listed_hosts};
use crate::rig::{Host, MuxKind, REST, Rig, step, until};

const HOSTS: usize = 20;
const AGENTS_PER_HOST: usize = 25;
const MINUTE: Duration = Duration::from_secs(60);
/// The position of this part's rows in the table.
const POSITION: u8 = 13;

struct FarSide {
    host: Host,
    stand_ins: Vec<StandIn>,
}

pub fn measure_hosts() {
    let (rig, mut near) = (stand_ins::start_rig(MuxKind::Tmux), Vec::new());
    stand_ins::grow(&rig, &mut near, 1);
    rig.up();
    stand_ins::warm_up(&rig, &mut near);
    // The agent in the focused pane would be seen at once, and so never be done.
    rig.shell().visit();
    let mut terminal = TerminalOutput::record(&rig);
    measure_bad_hosts(&rig, &mut terminal, &mut near[0]);

    step("the hosts");
    let names: Vec<String> = (0..HOSTS).map(|number| format!("h{number}")).collect();
    let mut far: Vec<FarSide> = names.chunks(4).flat_map(start_far_sides).collect();
    far.iter().for_each(|side| drop(rig.muxhive.ok(&["host", "add", &side.host.name])));
    let rows_at_rest = || rig.muxhive.agents().iter().filter(|agent| REST.contains(&agent.state)).count();
    until("every row", || rows_at_rest() == HOSTS * AGENTS_PER_HOST + 1);
    measure_changes(&rig, &mut terminal, &mut far);
    measure_idle_links(&rig, &mut far);
    measure_silence(&rig, &far);
}

/// Starts hosts side by side, since much of a start is waiting.
fn start_far_sides(names: &[String]) -> Vec<FarSide> {
    let start = |name: &str| {
        let host = Host::start(name).with_tmux();
        FarSide { stand_ins: stand_ins::start_on(&host, AGENTS_PER_HOST), host }
    };
    scope(|scope| {
        let threads: Vec<_> = names.iter().map(|name| scope.spawn(move || start(name))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Has a stand-in take a turn, and returns how long its first hook took, and how long until the bar had it.
fn time_turn(rig: &Rig, terminal: &mut TerminalOutput, stand_in: &mut StandIn) -> (Duration, Duration) {
    // The bar shows ● while any agent works.
    rig.person.no_longer_sees("●");
    sleep_randomly(100, 200);
    let to_bar = terminal.time_until("●", || stand_in.begin(Action::Hook(PROMPT.into())));
    let hook = stand_in.finish();
    sleep_randomly(20, 60);
    stand_in.hook(STOP);
    (hook, to_bar)
}

fn measure_bad_hosts(rig: &Rig, terminal: &mut TerminalOutput, near: &mut StandIn) {
    step("a host that hangs, and hosts that flood");
    let mut time_turns = || -> (Times, Times) {
        let (hooks, bars): (Vec<_>, Vec<_>) = (0..15).map(|_| time_turn(rig, terminal, near)).unzip();
        (hooks.into_iter().collect(), bars.into_iter().collect())
    };
    let (quiet_hook, quiet_bar) = time_turns();
    let host = Host::start("bad");
    rig.muxhive.ok(&["host", "add", "bad"]);
    host.relay.set_silent(true);
    let mut all = vec![time_turns()];
    host.relay.set_silent(false);
    rig.muxhive.ok(&["host", "remove", "bad"]);
    for flood in FLOODS {
        add_flooding_host(rig, &host, flood);
        all.push(time_turns());
        rig.muxhive.ok(&["host", "remove", "bad"]);
    }
    let (hooks, bars): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let [hook, bar] =
        [hooks, bars].map(|all| all.into_iter().max_by(|a, b| a.median().total_cmp(&b.median())).unwrap());
    print_row(
        POSITION,
        &format!(
            "A local hook and light, with a host that hangs or floods: the worst of {} ways",
            FLOODS.len() + 1
        ),
        format!("The hook: {hook}. To the bar: {bar}"),
        format!("With no host: {quiet_hook}; {quiet_bar}"),
        "Within 2× at the median",
        hook.median() <= 2.0 * quiet_hook.median() && bar.median() <= 2.0 * quiet_bar.median(),
    );
}

/// Returns how long a line takes to a far `cat` and back, over the same ssh and relay.
fn time_round_trips(host: &Host) -> Times {
    let mut ssh = Command::new("ssh");
    ssh.args([&host.name, "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = ssh.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).split(b'\n');
    let round_trip = || {
        sleep_randomly(10, 30);
        let began = Instant::now();
        input.write_all(b"echo\n").unwrap();
        assert!(lines.any(|line| line.unwrap().ends_with(b"echo")));
        began.elapsed()
    };
    // The first waits for the login.
    let times = std::iter::repeat_with(round_trip).skip(1).take(20).collect();
    drop(input);
    child.wait().unwrap();
    times
}

fn bytes_of(far: &[FarSide]) -> Vec<u64> {
    far.iter().map(|side| side.host.relay.bytes()).collect()
}

fn measure_changes(rig: &Rig, terminal: &mut TerminalOutput, far: &mut [FarSide]) {
    const TURNS_PER_HOST: usize = 5;
    step("far changes");
    let before = bytes_of(far);
    let turn = |number: usize| time_turn(rig, terminal, &mut far[number % HOSTS].stand_ins[number / HOSTS]).1;
    let to_bar: Times = (0..HOSTS * TURNS_PER_HOST).map(turn).collect();
    let on_connecting = before.iter().sum::<u64>() / HOSTS as u64;
    let per_change = (bytes_of(far).iter().sum::<u64>() - before.iter().sum::<u64>())
        / (2 * HOSTS * TURNS_PER_HOST) as u64;
    let rows: Vec<_> = far[0]
        .host
        .muxhive
        .agents()
        .iter()
        .map(|row| serde_json::to_vec(row).unwrap().len() as u64)
        .collect();
    let all_rows: u64 = rows.iter().sum();
    let round_trip = time_round_trips(&far[0].host);
    print_row(
        POSITION,
        &format!("From a far hook to the bar, with {HOSTS} hosts of {AGENTS_PER_HOST} agents"),
        &to_bar,
        format!("The link's round trip: {round_trip}"),
        "Within the round trip and 100 ms, at p99",
        to_bar.p99() <= round_trip.median() + 100.0,
    );
    print_row(
        POSITION,
        "What crosses a link when one agent starts or ends a turn",
        format!("{per_change} bytes, heartbeats included"),
        format!("The host's {} rows: {all_rows} bytes. Connecting: {on_connecting}", rows.len()),
        "Only the change: less than two rows",
        per_change < 2 * all_rows / rows.len() as u64,
    );
}

fn measure_idle_links(rig: &Rig, far: &mut [FarSide]) {
    step("idle links");
    // One agent on each host is in a long turn, so that its times tick too.
    far.iter_mut().for_each(|side| side.stand_ins[0].set_working(true));
    let working = || rig.muxhive.agents().iter().filter(|agent| agent.state == State::Working).count();
    until("the long turns to show", || working() == HOSTS);
    let sidecar = rig.muxhive.sidecar_pid() as u32;
    // The changes that follow from the last hooks must have crossed, and nothing says when they have.
    sleep(Duration::from_secs(5));
    let before = bytes_of(far);
    let [cpu] = meters::percent_of_a_core([sidecar], MINUTE);
    let mut bytes: Vec<u64> =
        bytes_of(far).iter().zip(before).map(|(after, before)| after - before).collect();
    bytes.sort();
    assert_eq!(working(), HOSTS, "a link was lost while it was idle");
    print_row(
        POSITION,
        "An idle link, for a minute, with ssh's own packets",
        format!("median {} bytes, worst of {HOSTS} {} bytes", bytes[HOSTS / 2], bytes[HOSTS - 1]),
        format!("The near sidecar: {cpu:.2}% of a core, {:.0} MB", meters::resident_megabytes(sidecar)),
        "Under 1,000 bytes",
        bytes[HOSTS - 1] < 1000,
    );
}

fn measure_silence(rig: &Rig, far: &[FarSide]) {
    step("silent links");
    far.iter().for_each(|side| side.host.relay.set_silent(true));
    let began = Instant::now();
    // The hosts are polled and not the rows, since reading every version of 500 rows would delay the meter.
    until("every link to be lost", || listed_hosts(rig).iter().all(|host| host["state"] != "connected"));
    let to_stale = began.elapsed().as_secs_f64();
    assert!(rig.muxhive.agents().iter().all(|row| row.host.is_none() || row.state == State::Unknown));
    print_row(
        POSITION,
        &format!("From silence on {HOSTS} links until the last row is stale"),
        format!("{to_stale:.1} s"),
        "None",
        "Within 10 s",
        to_stale <= 10.0,
    );
}
