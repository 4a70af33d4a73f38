//! The figures of a plan's usage limits, as Claude Code and Codex write them.

use muxhive_protocol::{Millis, UsageWindow};
use serde_json::Value;

use super::Record;

/// Returns a time that is given in seconds since the Unix epoch.
fn time(seconds: &Value) -> Option<Millis> {
    seconds.as_u64().filter(|seconds| *seconds > 0)?.checked_mul(1000)
}

fn window(minutes: u32, used_percent: &Value, resets_at: &Value) -> Option<UsageWindow> {
    let used_percent = used_percent.as_f64()?.clamp(0.0, 100.0) as u8;
    Some(UsageWindow { minutes, used_percent, resets_at_ms: time(resets_at) })
}

/// Returns the windows in the `rate_limits` of Claude Code's status line.
pub fn in_claude_status_line(limits: &Value) -> Vec<UsageWindow> {
    let read = |(name, minutes): (&str, u32)| {
        window(minutes, &limits[name]["used_percentage"], &limits[name]["resets_at"])
    };
    [("five_hour", 5 * 60), ("seven_day", 7 * 24 * 60)].into_iter().filter_map(read).collect()
}

/// Returns the reset time in the `quotaLimits` of a refusal in Claude Code's transcript.
pub fn in_claude_refusal(limits: &Value) -> Option<Record> {
    (limits["status"] == "rejected").then(|| Record::LimitReset(time(&limits["resetsAt"])))
}

/// Returns what the `rate_limits` of a `token_count` in Codex's transcript record.
pub fn in_codex_transcript(limits: &Value) -> Vec<Record> {
    let read = |name: &str| {
        let given = &limits[name];
        window(
            given["window_minutes"].as_u64()?.try_into().ok()?,
            &given["used_percent"],
            &given["resets_at"],
        )
    };
    let windows = Vec::from_iter(["primary", "secondary"].into_iter().filter_map(read));
    if windows.is_empty() {
        return Vec::new();
    }
    let full = windows.iter().filter(|window| window.used_percent >= 100);
    let resets: Option<Vec<Millis>> = full.map(|window| window.resets_at_ms).collect();
    let mut records = vec![Record::LimitReset(resets.and_then(|resets| resets.into_iter().max()))];
    // Any other id is of the limit of one model, which the account's other agents may not share.
    if limits["limit_id"].as_str().is_none_or(|id| id == "codex") {
        records.push(Record::Windows(windows));
    }
    records
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn codex_is_limited_until_the_last_of_its_full_windows_resets() {
        let limits = |id: &str, week_used: f64| {
            json!({
                "limit_id": id,
                "primary": {"used_percent": 100.0, "window_minutes": 300, "resets_at": 10},
                "secondary": {"used_percent": week_used, "window_minutes": 10080, "resets_at": 20},
            })
        };
        assert_eq!(in_codex_transcript(&limits("codex", 99.9))[0], Record::LimitReset(Some(10_000)));
        assert_eq!(in_codex_transcript(&limits("one_model", 100.0)), [Record::LimitReset(Some(20_000))]);
        assert_eq!(in_codex_transcript(&json!({"primary": null, "secondary": 7})), []);
    }
}
