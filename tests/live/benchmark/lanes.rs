//! What lanes add to the hook of a call that fits none of them.

use std::thread::sleep;
use std::time::Duration;

use muxhive_protocol::Lanes;

use super::meters::{Times, print_row};
use super::stand_in::{AFTER_TOOL, BEFORE_TOOL};
use super::stand_ins;
use crate::rig::{MuxKind, until, write_file};

const NO_LANES: &str = "notices.via = []\n";
const TWO_LANES: &str = r#"notices.via = []
lanes.tests = { calls = ["Bash(cargo test*)", "Bash(npm test*)", "Bash(pytest*)"], max = 2 }
lanes.builds = { calls = ["Bash(cargo build*)", "Bash(docker build*)"], max = 1 }
"#;

/// How often the two configs take turns, so that a change of the machine's load falls on both.
const ROUNDS: usize = 6;
const CALLS_PER_ROUND: usize = 100;

pub fn measure_hooks() {
    let (rig, mut stand_ins) = (stand_ins::start_rig(MuxKind::Tmux), Vec::new());
    rig.up();
    stand_ins::grow(&rig, &mut stand_ins, 10);
    stand_ins::warm_up(&rig, &mut stand_ins);
    let stand_in = &mut stand_ins[0];
    stand_in.set_working(true);
    let (mut without, mut with) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        for (config, count, times) in [(NO_LANES, 0, &mut without), (TWO_LANES, 2, &mut with)] {
            write_file(".config/muxhive/config.toml", config);
            until("the config to be in force", || rig.muxhive.json::<Lanes>(&["lanes"]).lanes.len() == count);
            for event in [BEFORE_TOOL, AFTER_TOOL].repeat(CALLS_PER_ROUND) {
                // The sleep lets the sidecar and the cores go idle between samples.
                sleep(Duration::from_millis(2));
                times.push(stand_in.hook(event));
            }
        }
    }
    let (without, with) = (Times::from_iter(without), Times::from_iter(with));
    let ratio = with.median() / without.median();
    print_row(
        2,
        "A hook that fits no lane, with two lanes in the config",
        format!("{with}: {ratio:.2}× at the median"),
        format!("With no lanes: {without}"),
        "Within 1.1×",
        ratio <= 1.1,
    );
}
