//! Text at any place, where what is drawn later covers what was there.

use muxhive_protocol::AgentId;
use ratatui::style::Style;

use crate::row::{Hit, Row};
use crate::text::{clip, width};

#[derive(Clone)]
struct Piece {
    x: usize,
    text: String,
    style: Style,
    agent: Option<AgentId>,
}

pub struct Canvas {
    cols: usize,
    lines: Vec<Vec<Piece>>,
}

impl Canvas {
    pub fn new(cols: usize, rows: usize) -> Self {
        Self { cols, lines: vec![Vec::new(); rows] }
    }

    /// A click on it means `agent`.
    pub fn put(&mut self, (x, y): (usize, usize), text: &str, style: Style, agent: Option<AgentId>) {
        let (Some(line), text) = (self.lines.get_mut(y), clip(text, self.cols.saturating_sub(x))) else {
            return;
        };
        let end = x + width(&text);
        let covered: Vec<Piece> =
            line.extract_if(.., |it| it.x < end && x < it.x + width(&it.text)).collect();
        // Furniture is cut around what passes. Another agent is hidden for that moment.
        for piece in covered.into_iter().filter(|piece| piece.agent.is_none()) {
            let left = piece.text.chars().take(x.saturating_sub(piece.x)).collect();
            let right = piece.text.chars().skip(end - piece.x).collect();
            line.extend([Piece { text: left, ..piece }, Piece { x: end, text: right, ..piece }]);
        }
        line.push(Piece { x, text, style, agent });
    }

    pub fn rows(self) -> Vec<Row> {
        let row = |mut pieces: Vec<Piece>| {
            pieces.retain(|piece| !piece.text.is_empty());
            pieces.sort_by_key(|piece| piece.x);
            pieces.into_iter().fold(Row::new(self.cols), |row, Piece { x, text, style, agent }| {
                let gap = x.saturating_sub(row.used());
                let row = row.gap(gap).put(&text, style);
                agent.into_iter().fold(row, |row, id| row.hit_since(x, Hit::Agent(id)))
            })
        };
        self.lines.into_iter().map(row).collect()
    }
}
