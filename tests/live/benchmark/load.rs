//! What a hook costs, quiet and under load, and what many agents and many events do to memory and the store.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use muxhive_os::{self as os, paths};

use super::meters::{Times, print_row, resident_megabytes, unshared_megabytes};
use super::stand_in::{AFTER_TOOL, Action, BEFORE_TOOL};
use super::stand_ins::{self, StandIn};
use crate::rig::{MuxKind, step};

/// Times the shim and `cat` alternately for `span`, and returns the shim's times and `cat`'s.
/// `cat` is the baseline: the cost of starting any process at all.
fn time_hooks_and_cat(stand_in: &mut StandIn, span: Duration) -> (Times, Times) {
    stand_in.set_working(true);
    let (began, mut hooks, mut cats) = (Instant::now(), Vec::new(), Vec::new());
    for event in [BEFORE_TOOL, AFTER_TOOL].into_iter().cycle().take_while(|_| began.elapsed() < span) {
        // The sleeps let the sidecar and the cores go idle between samples.
        sleep(Duration::from_millis(2));
        hooks.push(stand_in.hook(event));
        sleep(Duration::from_millis(2));
        cats.push(stand_in.act(Action::Cat(event.into())));
    }
    stand_in.set_working(false);
    (hooks.into_iter().collect(), cats.into_iter().collect())
}

/// Returns a process's PSS, in which a page that several processes map is divided among them.
fn proportional_megabytes(pid: u32) -> f64 {
    os::memory(pid).unwrap() as f64 / 1e6
}

pub fn measure_load() {
    let (rig, mut stand_ins) = (stand_ins::start_rig(MuxKind::Tmux), Vec::new());
    rig.up();
    let sidecar = rig.muxhive.sidecar_pid() as u32;
    let grow_and_measure_memory = |stand_ins: &mut Vec<StandIn>, count| {
        step(&format!("{count} agents"));
        stand_ins::grow(&rig, stand_ins, count);
        stand_ins::warm_up(&rig, stand_ins);
        // Memory is read after a few seconds of ordinary running, since no event says that it has levelled off.
        sleep(Duration::from_secs(3));
        proportional_megabytes(sidecar)
    };
    // `none`, `fifty` and so on are the sidecar's megabytes with that many agents.
    let none = proportional_megabytes(sidecar);
    let fifty = grow_and_measure_memory(&mut stand_ins, 50);
    let unshared = unshared_megabytes(sidecar);
    let resident = resident_megabytes(sidecar);
    let randomisation = fs::read_to_string("/proc/sys/kernel/randomize_va_space").unwrap();
    assert_eq!(randomisation.trim(), "2", "hooks are timed with address randomisation on");
    let (quiet, cat) = time_hooks_and_cat(&mut stand_ins[0], Duration::from_secs(8));
    let ratios = (quiet.median() / cat.median(), quiet.p99() / cat.p99());
    print_row(
        1,
        "A hook, from spawn to exit",
        format!("{quiet}: {:.2}× and {:.1}×", ratios.0, ratios.1),
        format!("`cat`: {cat}"),
        "At most 1.3× at the median",
        ratios.0 <= 1.3,
    );

    let two_hundred = grow_and_measure_memory(&mut stand_ins, 200);
    let (timed, others) = stand_ins.split_first_mut().unwrap();
    for stand_in in others.iter_mut() {
        stand_in.begin(Action::Flood { events: 80, gap: Duration::from_millis(200) });
        // The sleep staggers the stand-ins' turns and events.
        sleep(Duration::from_millis(21));
    }
    let (loaded, cat) = time_hooks_and_cat(timed, Duration::from_secs(10));
    // For the rate below: each of the 199 other stand-ins sends 80 events, with 79 gaps between them.
    let slowest = others.iter_mut().map(StandIn::finish).max().unwrap();
    let ratios = (loaded.median() / quiet.median(), loaded.p99() / quiet.p99());
    print_row(
        2,
        &format!("The same, with 200 agents and {:.0} events a second", 199.0 * 79.0 / slowest.as_secs_f64()),
        format!("{loaded}: {:.1}× and {:.1}× the quiet figures", ratios.0, ratios.1),
        format!("`cat`: {cat}"),
        "Within 2×",
        ratios.0 <= 2.0 && ratios.1 <= 2.0,
    );

    let five_hundred = grow_and_measure_memory(&mut stand_ins, 500);
    print_row(
        7,
        "The sidecar's memory as PSS, with 50, 200 and 500 agents",
        format!(
            "{fifty:.1}, {two_hundred:.1} and {five_hundred:.1} MB; with 50, all but {unshared:.1} MB is mapped from files"
        ),
        format!("With none: {none:.1} MB. Resident with 50: {resident:.1} MB"),
        "Under 15 MB with 50, and no worse than linear",
        fifty < 15.0 && five_hundred - none <= 10.0 * (fifty - none),
    );
}

pub fn measure_million_events() {
    let (rig, mut stand_ins) = (stand_ins::start_rig(MuxKind::Tmux), Vec::new());
    stand_ins::grow(&rig, &mut stand_ins, 50);
    rig.up();
    stand_ins::warm_up(&rig, &mut stand_ins);
    // Six stand-ins get a gate, since each call that a gate refuses adds a line to `muxhive log`.
    stand_ins[..6]
        .iter()
        .for_each(|stand_in| drop(rig.muxhive.ok(&["gate", &stand_in.name, "Bash(echo *)"])));
    let sidecar = rig.muxhive.sidecar_pid() as u32;
    let on_disk = |prefix: &str| {
        let files = fs::read_dir(paths::state_dir()).unwrap().flatten();
        let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(prefix));
        files.map(|file| file.metadata().unwrap().len() as f64 / 1e6).sum::<f64>()
    };
    let began = Instant::now();
    // Each is the megabytes of memory, of the store and of the log file, after that many more events.
    let [early, late] = [200_000, 800_000].map(|events| {
        step(&format!("{events} events"));
        stand_ins
            .iter_mut()
            .for_each(|stand_in| stand_in.begin(Action::Flood { events: events / 50, gap: Duration::ZERO }));
        stand_ins.iter_mut().for_each(|stand_in| _ = stand_in.finish());
        [resident_megabytes(sidecar), on_disk("hive.db"), on_disk("sidecar.log")]
    });
    let sizes = |[memory, store, log]: [f64; 3]| {
        format!("{memory:.1} MB resident, store {store:.1} MB, log {log:.1} MB")
    };
    let store = rusqlite::Connection::open(paths::state_dir().join("hive.db")).unwrap();
    let lines: u32 = store.query_row("SELECT count(*) FROM log", [], |row| row.get(0)).unwrap();
    print_row(
        8,
        &format!("A million events, at {:.0} a second", 1e6 / began.elapsed().as_secs_f64()),
        format!("{}; {lines} lines of `muxhive log`", sizes(late)),
        format!("After 200,000: {}", sizes(early)),
        "Memory grows under 10%; the log and the lines stay within their limits",
        late[0] < 1.1 * early[0] && lines <= 5000 && late[2] < 4.3,
    );
}
