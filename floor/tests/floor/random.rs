//! Gives the floor random keys, clicks, sizes, floors and answers, from fixed seeds.

use muxhive_floor::{Action, Input, width};
use muxhive_protocol::*;
use serde_json::{Value, json};

use crate::fixtures::*;

/// A xorshift generator.
struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % end.max(1)
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    fn input(&mut self, cols: usize, rows: usize) -> Input {
        use Input::*;
        let (row, column) = (self.below(rows), self.below(cols));
        match self.below(10) {
            0..4 => {
                Char(self.pick(&Vec::from_iter("a0123ms>w *pH!SXyrQMTfxtjkgGNvJK+-/o?DDcCb[]VZLé日".chars())))
            }
            4..6 => Click(row, column),
            6 => self.pick(&[Esc, Enter]),
            7 => self.pick(&[WheelUp(row, column), WheelDown(row, column), Paste("日本\n\x1b[2J".into())]),
            8 => Control(self.pick(&['r', 'x', 'w', 'u', 'k', 'y', 'f'])),
            _ => self.pick(&[
                Up, Down, Left, Right, PageUp, PageDown, Home, End, Newline, Backspace, Tab, BackTab,
            ]),
        }
    }

    fn floor(&mut self) -> Floor {
        let mut floor = if self.below(4) == 0 { idle_floor(self.below(40) as i64) } else { morning_floor() };
        floor.agents.retain(|_| self.below(5) > 0);
        for agent in &mut floor.agents {
            agent.state = self.pick(&[agent.state, agent.state, State::NeedsYou, State::Gone]);
            agent.changes =
                Some(Changes { files: 1, added: self.pick(&[1, u32::MAX]), ..Changes::default() });
            agent.check = self.pick(&[None, Some(CheckState::Failed)]);
        }
        floor
    }

    /// Returns one answer that has the fields of every kind of answer.
    fn answer(&mut self) -> Value {
        let messages =
            (1..self.below(12) as i64).map(|id| message(id, self.pick(&["queued", "unconfirmed"])));
        json!({
            "messages": Vec::from_iter(messages),
            "approvals": [permission()],
            "mail": mail("Which?")["mail"],
            "turns": turns(ANSWER, 50)["turns"],
            "files": diff().files[self.below(5)..],
            "cut": false,
            "agent": "api",
            "plan": "p1",
            "redo": false,
            "done": false,
            "notes": [],
            "ansi": "日本語".repeat(self.below(40)),
        })
    }
}

#[test]
fn nothing_that_a_person_or_the_sidecar_does_makes_the_floor_panic_or_overflow() {
    for seed in 1..=12_u64 {
        // The seed is printed only if the test fails.
        println!("seed {seed}");
        let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut view = view_of(morning_floor());
        let (mut cols, mut rows, mut now) = (120, 35, 0);
        let mut unanswered = Vec::new();
        for _ in 0..500 {
            now += random.pick(&[10, 600, 2100]);
            match random.below(40) {
                0 | 1 => (cols, rows) = (random.below(160), random.below(45)),
                2 => (cols, rows) = (random.below(12), random.below(8)),
                3 => view.mark_lost(),
                4..16 => view.update(random.floor(), now),
                _ => {}
            }
            for action in [view.input(random.input(cols, rows)), view.tick(now)] {
                if let Some(Action::Send(request)) = action {
                    unanswered.push(request);
                }
            }
            while let Some(request) = unanswered.pop_if(|_| random.below(4) > 0) {
                let failure = Response::Error(error!(Failed, "it failed"));
                let response = if random.below(5) == 0 { failure } else { Response::Ok(random.answer()) };
                view.answer(&request, response, now);
            }
            // A host may handle several events before it draws.
            if random.below(5) > 0 {
                let lines = view.draw(cols, rows, now);
                assert_eq!(lines.len(), rows);
                assert!(
                    lines.iter().all(|line| width(&line.to_string()) <= cols),
                    "{cols} columns: {lines:?}"
                );
            }
        }
    }
}
