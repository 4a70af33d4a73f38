//! The office: each agent has a desk, and walks to the station that it works at, or to the mailbox.

mod canvas;
mod plan;

use std::collections::BTreeMap;

use muxhive_protocol::{Agent, AgentId, Control, Millis, State, Station};

use crate::card::{Card, Columns};
use crate::group::Group;
use crate::list::{Body, Scene};
use crate::look::{self, MARKED, PLAIN, QUIET, STRONG, WARNING};
use crate::row::Row;
use crate::text::clip;
use canvas::Canvas;
use plan::{Plan, Point, STATIONS};

const WALK_MS: Millis = 700;

#[derive(Default)]
pub(crate) struct Office {
    plan: Option<Plan>,
    /// The first row of desks in sight.
    first: usize,
    walks: BTreeMap<AgentId, Walk>,
}

#[derive(Clone, Copy)]
struct Walk {
    from: Point,
    to: Point,
    began: Millis,
}

impl Walk {
    fn is_over(self, now: Millis) -> bool {
        self.from == self.to || now.abs_diff(self.began) >= WALK_MS
    }

    fn at(self, now: Millis) -> Point {
        let gone = now.abs_diff(self.began).min(WALK_MS) as usize;
        let between = |from: usize, to: usize| {
            (from * (WALK_MS as usize - gone) + to * gone + WALK_MS as usize / 2) / WALK_MS as usize
        };
        (between(self.from.0, self.to.0), between(self.from.1, self.to.1))
    }
}

impl Office {
    pub fn is_astir(&self, now: Millis) -> bool {
        self.walks.values().any(|walk| !walk.is_over(now))
    }

    /// With `still`, avatars jump.
    pub fn draw(&mut self, scene: &Scene, now: Millis, still: bool) -> Body {
        let (agents, chosen) = (scene.agents, scene.agents[scene.selected]);
        let rows = scene.rows.saturating_sub(2);
        let plan = Plan::new(agents.len(), scene.cols, rows);
        let mut desks: Vec<AgentId> = agents.iter().map(|agent| agent.id).collect();
        desks.sort();
        let desk_of = |agent: &Agent| desks.binary_search(&agent.id).unwrap_or_default();
        let (row, before) = (desk_of(chosen) / plan.desks_across, self.first);
        let last = desks.len().div_ceil(plan.desks_across).saturating_sub(plan.desk_rows);
        self.first = self.first.min(last).clamp(row.saturating_sub(plan.desk_rows.saturating_sub(1)), row);
        let still = still || self.plan.replace(plan) != Some(plan) || self.first != before;

        let (mut canvas, mut crowds, mut placed) =
            (Canvas::new(scene.cols, rows), [0; STATIONS.len()], Vec::new());
        for agent in agents {
            let desk = plan.at_desk(desk_of(agent), self.first);
            let station = STATIONS.iter().position(|station| *station == agent.station).and_then(|station| {
                crowds[station] += 1;
                (crowds[station] <= plan.capacity()).then(|| plan.at_station(station, crowds[station] - 1))
            });
            desk.inspect(|desk| draw_desk(&mut canvas, plan, *desk, agent, station.is_some()));
            placed.extend(station.or(desk).map(|to| (*agent, to)));
        }
        draw_stations(&mut canvas, plan, crowds);
        let walk = |(agent, to): &(&Agent, Point)| match self.walks.get(&agent.id).filter(|_| !still) {
            Some(walk) if walk.to == *to => (agent.id, *walk),
            walk => (agent.id, Walk { from: walk.map_or(*to, |walk| walk.at(now)), to: *to, began: now }),
        };
        self.walks = placed.iter().map(walk).collect();
        // Those who walk pass in front.
        placed.sort_by_key(|(agent, _)| !self.walks[&agent.id].is_over(now));
        for (agent, _) in placed {
            draw_avatar(&mut canvas, plan, self.walks[&agent.id].at(now), agent, agent.id == chosen.id);
        }
        let columns = Columns::new(&[chosen], scene.cols);
        let card = Card { agent: chosen, columns, selected: true, elapsed: scene.elapsed };
        let mut lines = canvas.rows();
        lines.extend([Row::default(), card.head()].into_iter().skip(2 - scene.rows.min(2)));
        let in_sight = (self.first + plan.desk_rows) * plan.desks_across;
        (lines, [self.first * plan.desks_across, desks.len().saturating_sub(in_sight)])
    }
}

fn draw_stations(canvas: &mut Canvas, plan: Plan, crowds: [usize; STATIONS.len()]) {
    for (index, (station, crowd)) in STATIONS.into_iter().zip(crowds).enumerate() {
        let (wall, sign) = match (station, crowd) {
            (_, 0) => (QUIET, QUIET),
            (Station::Mailbox, _) => (WARNING, WARNING.bold()),
            _ => (QUIET, PLAIN),
        };
        // Those for whom there is no room stay at their desks.
        let more = crowd.checked_sub(plan.capacity() + 1).map(|more| format!("+{}", more + 1));
        if !plan.rooms {
            canvas.put(
                (1, index),
                &more.map_or(station.to_string(), |more| format!("{station:.4} {more}")),
                sign,
                None,
            );
            continue;
        }
        let (x, rule, floor) = (index * plan.room, "─".repeat(plan.room - 2), plan.room_height() + 1);
        canvas.put((x, 0), &format!("╭{rule}╮"), wall, None);
        canvas.put((x + 1, 0), &format!(" {station} "), sign, None);
        for at in (1..floor).flat_map(|y| [(x, y), (x + plan.room - 1, y)]) {
            canvas.put(at, "│", wall, None);
        }
        canvas.put((x, floor), &format!("╰{rule}╯"), wall, None);
        more.inspect(|more| canvas.put((x + 1, floor), &format!(" {more} "), sign, None));
    }
}

fn draw_desk(canvas: &mut Canvas, plan: Plan, (x, y): Point, agent: &Agent, away: bool) {
    if away {
        let name = clip(&format!("  {}", agent.name), plan.place);
        canvas.put((x, y + usize::from(plan.faces)), &name, QUIET, Some(agent.id));
    }
    if plan.faces {
        let word = match agent.control {
            Control::None if agent.snoozed => "snoozed",
            Control::None => Group::of(agent).word(),
            control => control.word(),
        };
        canvas.put((x - 1, y + 2), &format!("╭{}╮", "─".repeat(plan.place - 1)), QUIET, None);
        canvas.put((x, y + 2), &clip(&format!(" {word} "), plan.place - 1), QUIET, None);
    }
}

fn draw_avatar(canvas: &mut Canvas, plan: Plan, (x, y): Point, agent: &Agent, selected: bool) {
    let (style, id) = (look::style_of(agent), Some(agent.id));
    let face = match agent.state {
        State::Gone => "{o o}",
        _ if matches!(agent.control, Control::Paused | Control::Halted) => "(=_=)",
        State::NeedsYou => "(O_O)/",
        State::Error => "(x_x)",
        State::Done => "(^_^)",
        State::Working => "(o_o)",
        State::Unknown => "(?_?)",
        State::Idle => "(-_-)",
    };
    if plan.faces {
        canvas.put((x + 2, y), face, style, id);
    }
    let (y, name) = (y + usize::from(plan.faces), clip(&agent.name, plan.place.saturating_sub(2)));
    let quiet = agent.snoozed || agent.state == State::Gone;
    canvas.put((x, y), &format!("{} ", look::glyph(agent.state)), style, id);
    canvas.put(
        (x + 2, y),
        &name,
        if selected {
            MARKED
        } else if quiet {
            QUIET
        } else {
            STRONG
        },
        id,
    );
}
