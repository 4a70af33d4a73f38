//! Where the stations and the desks stand, at a given size.

use muxhive_protocol::Station;

pub type Point = (usize, usize);

/// An agent that is at none of these works at its desk.
pub const STATIONS: [Station; 5] =
    [Station::Mailbox, Station::Files, Station::Terminal, Station::Web, Station::Tasks];

/// From this width the stations stand side by side, as rooms. Below it each is a line.
const ROOMS: usize = 70;
const LABEL: usize = " terminal ".len();

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Plan {
    pub cols: usize,
    /// Whether avatars have faces, and desks a top.
    pub faces: bool,
    pub rooms: bool,
    /// The width of a place to stand, and of a room.
    pub place: usize,
    pub room: usize,
    /// How many rows of avatars a room holds.
    depth: usize,
    pub desks_across: usize,
    pub desk_rows: usize,
}

impl Plan {
    /// The most generous that has a desk in sight for each, or else the tightest.
    pub fn new(agents: usize, cols: usize, rows: usize) -> Self {
        let (rooms, room) = (cols >= ROOMS && rows >= 8, (cols / STATIONS.len()).min(40));
        let place = if rooms {
            (room - 3) / ((room - 3) / 13).max(1)
        } else {
            cols.saturating_sub(LABEL) / (cols / 20).max(1)
        };
        let plan = |(faces, depth): (bool, usize)| {
            let desks_across =
                (if faces && rooms { cols / (place + 3) } else { cols.saturating_sub(1) / (place + 1) })
                    .max(1);
            let plan =
                Self { cols, faces: faces && rooms, rooms, place, room, depth, desks_across, desk_rows: 0 };
            Self {
                desk_rows: (rows + usize::from(plan.faces)).saturating_sub(plan.desks_top())
                    / plan.desk_height(),
                ..plan
            }
        };
        let choices = [(true, 3), (true, 2), (true, 1), (false, 6), (false, 4), (false, 3)].map(plan);
        let fits =
            |plan: &&Self| plan.desk_rows * plan.desks_across >= agents && (plan.depth <= 2 || agents > 8);
        choices.iter().find(fits).copied().unwrap_or(plan((false, 2)))
    }

    fn avatar_height(self) -> usize {
        1 + usize::from(self.faces)
    }

    /// The rows inside a room.
    pub fn room_height(self) -> usize {
        self.depth * self.avatar_height()
    }

    fn desks_top(self) -> usize {
        if self.rooms { self.room_height() + 3 } else { STATIONS.len() + 1 }
    }

    fn desk_height(self) -> usize {
        if self.faces { 4 } else { 1 }
    }

    fn across(self) -> usize {
        (if self.rooms { self.room - 3 } else { self.cols.saturating_sub(LABEL) } / self.place.max(1)).max(1)
    }

    /// How many can stand at one station.
    pub fn capacity(self) -> usize {
        self.across() * if self.rooms { self.depth } else { 1 }
    }

    pub fn at_station(self, station: usize, slot: usize) -> Point {
        let (column, row) = (slot % self.across(), slot / self.across());
        match self.rooms {
            true => (station * self.room + 2 + column * self.place, 1 + row * self.avatar_height()),
            false => (LABEL + column * self.place, station),
        }
    }

    /// `first` is the first row of desks in sight.
    pub fn at_desk(self, desk: usize, first: usize) -> Option<Point> {
        let row = (desk / self.desks_across).checked_sub(first).filter(|row| *row < self.desk_rows)?;
        Some((
            1 + usize::from(self.rooms)
                + desk % self.desks_across * (self.place + if self.faces { 3 } else { 1 }),
            self.desks_top() + row * self.desk_height(),
        ))
    }
}
