//! The list: a card for each agent, the most urgent first.

use muxhive_protocol::{Agent, Millis};

use crate::card::{Card, Columns};
use crate::row::Row;

/// What the list and the office both draw.
pub(crate) struct Scene<'a> {
    pub agents: &'a [&'a Agent],
    pub selected: usize,
    /// How long ago the floor was received.
    pub elapsed: Millis,
    pub cols: usize,
    pub rows: usize,
}

/// Lines, and how many agents are out of sight above and below them.
pub(crate) type Body = (Vec<Row>, [usize; 2]);

/// The selected card in full, and as much of the others as fits. `top` is the first agent shown; it moves
/// only as far as it must.
pub(crate) fn draw(&Scene { agents, selected, elapsed, cols, rows }: &Scene, top: &mut usize) -> Body {
    let columns = Columns::new(agents, cols);
    let lines = |index: usize, most_details: usize| {
        let card = Card { agent: agents[index], columns, selected: index == selected, elapsed };
        let details = if most_details > 0 { card.details() } else { Vec::new() };
        std::iter::once(card.head()).chain(details.into_iter().take(most_details)).collect::<Vec<Row>>()
    };
    if agents.len() * 2 <= rows {
        let mut cards: Vec<_> = (0..agents.len()).map(|index| lines(index, rows)).collect();
        for most in (2..=cards.iter().map(Vec::len).max().unwrap_or(0)).rev() {
            cards
                .iter_mut()
                .enumerate()
                .filter(|(index, _)| *index != selected)
                .for_each(|(_, card)| card.truncate(most));
            let height: usize = cards.iter().map(Vec::len).sum();
            if height <= rows {
                *top = 0;
                let spaced = height + cards.len() <= rows + 1;
                return (if spaced { cards.join(&Row::default()) } else { cards.concat() }, [0, 0]);
            }
        }
    }
    let open = lines(selected, (rows / 2).max(rows.saturating_sub(agents.len())));
    let others = rows.saturating_sub(open.len());
    *top = (*top).min(agents.len().saturating_sub(others + 1));
    *top = (*top).clamp(selected.saturating_sub(others), selected);
    let end = agents.len().min(*top + others + 1);
    let card = |index| if index == selected { open.clone() } else { lines(index, 0) };
    ((*top..end).flat_map(card).collect(), [*top, agents.len() - end])
}
