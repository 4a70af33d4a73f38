//! A tool call that could not be checked, because its payload is unreadable or the shim panicked.
//! An agent on a leash does not get to make it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use muxhive_protocol::{Event, Hook, HookReply};
use serde_json::{Value, json};

use crate::harness::Harness;
use crate::tool;

/// How much of an unreadable payload is searched for the event's name and the session, in bytes.
const SEARCHED: usize = 8192;

/// Returns what `answer` makes of the payload or, failing that, a refusal if one is due.
/// `is_leashed` is given a text that holds the payload's session id, if it has one.
pub fn or_refusal(
    id: &str,
    harness: &dyn Harness,
    payload: Result<Value, Vec<u8>>,
    is_leashed: impl Fn(&str) -> bool,
    answer: impl FnOnce(&Value) -> Option<Value>,
) -> Option<Value> {
    let text = match payload {
        Ok(payload) => match catch_unwind(AssertUnwindSafe(|| answer(&payload))) {
            Ok(answer) => return answer,
            Err(_) => {
                payload.as_object()?.values().filter(|it| it.is_string()).map(Value::to_string).collect()
            }
        },
        Err(bytes) => String::from_utf8_lossy(&bytes[..bytes.len().min(SEARCHED)]).into_owned(),
    };
    let name = harness.before_tool();
    let is_tool_call = text.contains(&json!(name).to_string());
    if !is_tool_call || !catch_unwind(AssertUnwindSafe(|| is_leashed(&text))).unwrap_or(true) {
        return None;
    }
    let hook = Hook::new(id, name, 0, Event::ToolStart { call: tool::call(harness, "", &Value::Null, None) });
    let reason = "muxhive could not read this call to check it against the operator's limits.".to_owned();
    harness.reply(&hook, &HookReply::Deny { reason })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_refuses_the_tool_of_an_agent_on_a_leash_and_nothing_else() {
        for (id, harness) in crate::harness::ALL {
            let after_panic = |event: &str, session: &str| {
                let payload = json!({"args": {"command": "git push"}, "event": event, "session": session});
                or_refusal(id, *harness, Ok(payload), |text| text.contains("gated-id"), |_| panic!("a bug"))
            };
            let refusal = after_panic(harness.before_tool(), "gated-id").unwrap().to_string();
            assert!(refusal.contains(r#""deny""#), "{id}: {refusal}");
            assert_eq!(after_panic(harness.before_tool(), "free-id"), None);
            assert_eq!(after_panic("Stop", "gated-id"), None);
        }
    }
}
