//! Lists, as messages write them.

/// Joins the first `shown` items with commas, and ends with "and N more" if there are others.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>, shown: usize) -> String {
    let mut items = items.into_iter();
    let named = Vec::from_iter(items.by_ref().take(shown).map(|item| item.to_string())).join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Returns each note on a new line, to follow a sentence.
pub fn lines(notes: &[String]) -> String {
    notes.iter().map(|note| format!("\n{note}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_items_beyond_those_shown_are_counted() {
        assert_eq!([0, 2, 5].map(|count| some_of(0..count, 2)), ["", "0, 1", "0, 1 and 3 more"]);
    }
}
