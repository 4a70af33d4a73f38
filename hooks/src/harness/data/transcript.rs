//! Reads the lines of a transcript, by a harness's rules.

use muxhive_protocol::Millis;
use serde::Deserialize;
use serde_json::Value;

use super::Data;
use super::condition::Condition;
use super::rule::UsageFields;
use super::template::Template;
use crate::harness::{Entry, Record, common};
use crate::payload;

/// The `[hooks.transcript]` table: what each kind of JSON line in the transcript records.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transcript {
    at: Template,
    answer: Option<TextLine>,
    failure: Option<TextLine>,
    interrupt: Option<Condition>,
    usage: Option<UsageLine>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct TextLine {
    when: Condition,
    text: Template,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct UsageLine {
    when: Condition,
    tokens: UsageFields,
    /// Holds if the tokens are those of one request of the agent itself, and so show how full its context is.
    in_context: Option<Condition>,
}

impl Data {
    /// Parses one line of a transcript into the events that it records. A line with no time records none.
    pub(crate) fn entries(&self, line: &str) -> Vec<Entry> {
        let entries = |transcript: &Transcript| {
            let row = payload::parse(line.as_bytes())?;
            let at = transcript.time(&row)?;
            Some(transcript.records(&row).map(|record| Entry { at, record }).collect())
        };
        self.transcript.as_deref().and_then(entries).unwrap_or_default()
    }
}

impl Transcript {
    fn time(&self, row: &Value) -> Option<Millis> {
        let time = self.at.value(row);
        let written_out = || time.as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok();
        time.as_u64().or_else(written_out)
    }

    fn records(&self, row: &Value) -> impl Iterator<Item = Record> + use<> {
        let text = |line: &Option<TextLine>| line.as_ref().filter(|it| it.when.holds(row))?.text.text(row);
        let failed = |detail: String| Record::Failed { cause: common::classify_error(&detail), detail };
        [
            text(&self.answer).map(Record::Answer),
            text(&self.failure).map(failed),
            self.interrupt.as_ref().filter(|it| it.holds(row)).map(|_| Record::Interrupted),
            self.usage.as_ref().and_then(|line| line.record(row)),
        ]
        .into_iter()
        .flatten()
    }
}

impl UsageLine {
    fn record(&self, row: &Value) -> Option<Record> {
        let usage = self.tokens.of(row).filter(|_| self.when.holds(row))?;
        let in_context = self.in_context.as_ref().is_none_or(|it| it.holds(row));
        Some(if in_context { Record::Usage(usage) } else { Record::SubagentUsage(usage) })
    }
}
