//! Reads when a usage limit resets from the text of a refusal. A text that leaves any doubt gives no time.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use muxhive_protocol::Millis;

const MINUTE_MS: Millis = 60_000;

/// No plan's window is longer than this.
const MAX_WAIT_MS: Millis = 32 * 24 * 60 * MINUTE_MS;

/// A time of day that is at most this long before its text has just passed, and is not the next day's.
const JUST_PASSED_MS: Millis = 10 * MINUTE_MS;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Returns the reset time in a refusal that was written at `written_at`. A time that names no zone counts only if
/// the CLI `is_local`, and so shares this machine's.
pub fn read(text: &str, written_at: Millis, is_local: bool) -> Option<Millis> {
    read_in(text, written_at, is_local.then(TimeZone::system))
}

fn read_in(text: &str, written_at: Millis, local: Option<TimeZone>) -> Option<Millis> {
    let text = text.to_lowercase();
    let words =
        Vec::from_iter(text.split(|c: char| c.is_whitespace() || c == ',').filter(|it| !it.is_empty()));
    let leads =
        (0..words.len()).filter(|index| matches!(words[*index], "again" | "retry" | "reset" | "resets"));
    let mut times = leads.filter_map(|index| match &words[index + 1..] {
        ["in" | "after", rest @ ..] => written_at.checked_add(span(rest)?),
        ["at" | "on", rest @ ..] => end_of_minute(rest, written_at, local.clone()),
        rest => end_of_minute(rest, written_at, local.clone()),
    });
    times.find(|time| time.abs_diff(written_at) <= MAX_WAIT_MS)
}

/// Splits the number off the start of a text.
fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

/// Reads a span such as `2h3m4.5s` or `2 days 5 minutes`.
fn span(words: &[&str]) -> Option<Millis> {
    let text = words.join(" ");
    let mut rest = text.as_str();
    let mut total_ms = None;
    while rest.starts_with(|c: char| c.is_ascii_digit()) {
        let (number, after) = split_number(rest);
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let unit_ms = match unit {
            "ms" => 1.0,
            "s" | "sec" | "secs" | "second" | "seconds" => 1e3,
            "m" | "min" | "mins" | "minute" | "minutes" => 60e3,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600e3,
            "d" | "day" | "days" => 86_400e3,
            _ => return None,
        };
        total_ms = Some(total_ms.unwrap_or(0.0) + number.parse::<f64>().ok()? * unit_ms);
        rest = after.trim_start().trim_start_matches("and ");
    }
    total_ms.map(|total: f64| total.ceil() as Millis)
}

/// Reads a time such as `3pm (europe/berlin)` or `jan 2nd 2027 7:05 pm.`. The CLIs cut off the seconds, so the
/// result is the end of that minute.
fn end_of_minute(words: &[&str], written_at: Millis, local: Option<TimeZone>) -> Option<Millis> {
    let (day, words) = month_and_day(words).map_or((None, words), |day| (Some(day), &words[2..]));
    let year = words.first().filter(|word| day.is_some() && word.len() == 4).and_then(|it| it.parse().ok());
    let words = &words[usize::from(year.is_some())..];
    let (time, last_word, rest) = time_of_day(words.strip_prefix(&["at"]).unwrap_or(words))?;
    let zone = match rest.first().filter(|_| !last_word.ends_with('.')) {
        None | Some(&"·") => local?,
        // Any other word may be a zone's abbreviation, most of which have several meanings.
        Some(word) => TimeZone::get(word.strip_prefix('(')?.split_once(')')?.0).ok()?,
    };
    let today = zone.to_datetime(Timestamp::from_millisecond(written_at.try_into().ok()?).ok()?).date();
    let dates = match (day, year) {
        (Some((month, day)), Some(year)) => vec![Date::new(year, month, day).ok()?],
        (Some((month, day)), None) => {
            Vec::from_iter((0..2).filter_map(|more| Date::new(today.year() + more, month, day).ok()))
        }
        (None, _) => vec![today, today.tomorrow().ok()?],
    };
    for date in dates {
        let start = zone.to_ambiguous_timestamp(date.to_datetime(time)).unambiguous().ok()?;
        let end = Millis::try_from(start.as_millisecond()).ok()? + MINUTE_MS;
        if end + JUST_PASSED_MS > written_at {
            return Some(end);
        }
    }
    None
}

fn month_and_day(words: &[&str]) -> Option<(i8, i8)> {
    let [month, day, ..] = words else { return None };
    let month = MONTHS.iter().position(|name| month.starts_with(name))?;
    let (day, suffix) = split_number(day);
    Some((month as i8 + 1, day.parse().ok().filter(|_| matches!(suffix, "" | "st" | "nd" | "rd" | "th"))?))
}

/// Reads `3pm`, `3:05pm` or `3:05 pm`, and returns it with its last word and the words after it.
fn time_of_day<'a>(words: &'a [&'a str]) -> Option<(Time, &'a str, &'a [&'a str])> {
    let (first, rest) = words.split_first()?;
    let (digits, half, rest) = match first.find(['a', 'p']) {
        Some(at) => (&first[..at], &first[at..], rest),
        None => (*first, *rest.first()?, &rest[1..]),
    };
    let (hour, minute) = digits.split_once(':').unwrap_or((digits, "0"));
    let hour = hour.parse::<i8>().ok().filter(|hour| (1..=12).contains(hour))? % 12;
    let hour = match half.trim_end_matches('.') {
        "am" => hour,
        "pm" => hour + 12,
        _ => return None,
    };
    Some((Time::new(hour, minute.parse().ok()?, 0, 0).ok()?, half, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(time: &str) -> Millis {
        time.parse::<Timestamp>().unwrap().as_millisecond() as Millis
    }

    fn read_at_noon(text: &str, local: Option<TimeZone>) -> Option<Millis> {
        read_in(text, millis("2026-12-31T12:00:30Z"), local)
    }

    #[test]
    fn a_reset_time_is_read_in_each_harnesss_words() {
        let two_hours_east = TimeZone::fixed(jiff::tz::offset(2));
        for (text, expected) in [
            ("You've hit your 5-hour limit · resets 3:05pm (UTC)", "2026-12-31T15:06:00Z"),
            ("You've hit your 5-hour limit · resets 12pm (UTC)", "2026-12-31T12:01:00Z"),
            ("You've hit your 5-hour limit · resets 12am (UTC)", "2027-01-01T00:01:00Z"),
            ("You've hit your 5-hour limit · resets Jan 2, 2027, 7:08pm (UTC)", "2027-01-02T19:09:00Z"),
            ("You've hit your weekly limit · resets Jan 2 at 7pm (UTC)", "2027-01-02T19:01:00Z"),
            ("purchase more credits or try again at 3:32 PM.", "2026-12-31T13:33:00Z"),
            ("purchase more credits or\ntry again at Jan 2nd, 2027 7:05 PM.", "2027-01-02T17:06:00Z"),
            ("Your quota will reset after 2h3m4s.", "2026-12-31T14:03:34Z"),
            ("try again in 1 day 2 hours and 5 minutes.", "2027-01-01T14:05:30Z"),
            ("Please retry in 1.5s", "2026-12-31T12:00:31.5Z"),
        ] {
            assert_eq!(read_at_noon(text, Some(two_hours_east.clone())), Some(millis(expected)), "{text}");
        }
    }

    #[test]
    fn a_time_that_is_in_doubt_is_not_guessed() {
        for text in [
            "purchase more credits or try again later.",
            "Request rejected (429) · scripted failure",
            "Access resets at 3:00 PM PST.",
            "resets 3pm (Nowhere/Else)",
            "resets at 11:32",
            "resets 13pm",
            "resets Feb 30, 3pm",
            "resets Jun 2, 3pm",
            "resets Dec 1, 2026, 3pm",
            "try again in 5 tokens",
            "try again in 99999999999999999999999 days",
            "try again in",
            "resets é a ü",
        ] {
            assert_eq!(read_at_noon(text, Some(TimeZone::UTC)), None, "{text}");
        }
        assert_eq!(read_at_noon("try again at 3:32 PM.", None), None);
    }
}
