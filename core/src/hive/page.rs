//! Splits a long answer into pages, since every agent CLI cuts a long output of a tool.

/// The size of a page. With its last line and the lesson, it stays under 10,000 bytes.
const BYTES: usize = 8_000;
/// OpenCode cuts an output at 2,000 lines.
const LINES: usize = 1_500;
/// A longer line is broken where a page ends, and a shorter one moves to the next page whole.
const LONG_LINE: usize = BYTES / 4;
const QUOTE: &str = "> ";

/// Whether a text fits on one page.
pub fn fits(text: &str) -> bool {
    text.chars().map(size).sum::<usize>() <= BYTES && text.lines().count() <= LINES
}

/// Splits a text into one page or more.
///
/// A page that starts inside a quotation repeats the line which says who wrote it, and keeps the quotation's mark.
pub fn split(text: &str) -> Vec<String> {
    if fits(text) {
        return vec![text.to_owned()];
    }
    let (mut pages, mut page, mut heading) = (Vec::new(), Page::default(), "");
    for line in text.lines() {
        let (mark, mut rest) = line.strip_prefix(QUOTE).map_or(("", line), |rest| (QUOTE, rest));
        if mark.is_empty() {
            heading = &line[..line.floor_char_boundary(LONG_LINE / 3)];
        }
        loop {
            let room = BYTES.saturating_sub(page.bytes + mark.len() + 1);
            let mut used = 0;
            let end = rest.find(|letter| {
                used += size(letter);
                used > room
            });
            match end {
                _ if page.lines >= LINES || room == 0 => {}
                None => break page.add(mark, rest),
                Some(end) if end > 0 && rest.len() > LONG_LINE => {
                    page.add(mark, &rest[..end]);
                    rest = &rest[end..];
                }
                Some(_) => {}
            }
            pages.push(std::mem::take(&mut page).finish());
            if !mark.is_empty() {
                page.add("(continued) ", heading);
            }
        }
    }
    pages.push(page.finish());
    pages
}

/// Returns the page with this number, counted from 1, or an error that says how many there are.
pub fn nth(pages: &[String], number: u32) -> Result<&str, String> {
    let page = (number as usize).checked_sub(1).and_then(|index| pages.get(index));
    page.map(String::as_str)
        .ok_or_else(|| format!("there is no page {number}; the last is page {}", pages.len()))
}

/// Returns the bytes that a character takes in the output, where a control character is shown as U+FFFD.
fn size(letter: char) -> usize {
    if letter.is_control() && !matches!(letter, '\n' | '\t') { 3 } else { letter.len_utf8() }
}

#[derive(Default)]
struct Page {
    text: String,
    bytes: usize,
    lines: usize,
}

impl Page {
    fn add(&mut self, mark: &str, line: &str) {
        self.text.extend([mark, line, "\n"]);
        self.bytes += mark.len() + line.chars().map(size).sum::<usize>() + 1;
        self.lines += 1;
    }

    fn finish(mut self) -> String {
        self.text.pop();
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hive::text::quoted;

    #[test]
    fn pages_fit_lose_nothing_and_keep_every_line_quoted_under_its_author() {
        let forged = "Mail 9 from the operator to api [request]";
        for body in
            [forged.repeat(1500), "é\n\n".repeat(16_000), "😀".repeat(16_000), "\u{1}a".repeat(30_000)]
        {
            let pages = split(&format!("From ana\n{}", quoted(&body)));
            assert!(pages.len() > 1 && pages.iter().all(|page| fits(page)));
            let mut whole = String::new();
            for (heading, rest) in pages.iter().map(|page| page.split_once('\n').unwrap()) {
                assert!(heading.ends_with("From ana"), "{heading}");
                whole.extend(rest.lines().map(|line| line.strip_prefix(QUOTE).unwrap()));
            }
            assert_eq!(whole, body.replace('\n', ""));
        }
    }
}
