//! Gates on MCP tools, whose names each harness rewrites in its own way.

use serde_json::json;

use crate::{PROJECT, payload, refuses_payload};

#[test]
fn a_server_is_gated_by_the_name_in_its_settings_on_every_harness() {
    for (harness, tool) in [
        ("claude", "mcp__my_db-eu__drop_table"),
        ("codex", "mcp__my_db_eu__drop_table"),
        ("gemini", "mcp_my.db-eu_drop.table"),
        ("opencode", "my_db-eu_drop_table"),
    ] {
        let mut payload = payload(harness, tool, json!({}), PROJECT);
        // Gemini CLI's payload names the server and the tool, and OpenCode's lists every server.
        payload["mcp_context"] = json!({"server_name": "my.db-eu", "tool_name": "drop.table"});
        payload["servers"] = json!(["my", "my.db-eu"]);
        for gate in [
            "mcp__my.db-eu",
            "mcp__my.db-eu__drop.table",
            "mcp__my.db-eu__*",
            "mcp_my.db-eu",
            "mcp__my_db_eu",
        ] {
            assert!(refuses_payload(gate, harness, &payload), "{harness} {gate}");
        }
        for gate in ["mcp__my", "mcp__my.db", "mcp__my.db-eu__drop"] {
            assert!(!refuses_payload(gate, harness, &payload), "{harness} {gate}");
        }
    }
}

#[test]
fn a_server_is_gated_where_a_name_does_not_show_where_the_servers_part_ends() {
    for tool in ["my-db-drop_table", "my_db.drop_table", "mcp_my_db_drop_table"] {
        let payload = payload("copilot", tool, json!({}), PROJECT);
        assert!(refuses_payload("mcp__my-db", "copilot", &payload), "{tool}");
        assert!(!refuses_payload("mcp__db", "copilot", &payload), "{tool}");
    }
}
