//! Translates a harness's tool call: its name, and the names of its arguments.

use std::borrow::Cow;

use muxhive_protocol::Call;
use serde_json::{Map, Value};

use super::Data;
use super::rule::Fields;
use crate::payload::{self, Lenient};
use crate::tool;

impl Data {
    /// Returns muxhive's name for the tool that the harness calls `name`, if `[hooks.tools]` lists it.
    fn our_name(&self, name: &str) -> Option<&str> {
        let has_name = |theirs: &[String]| theirs.iter().any(|theirs| theirs == name);
        self.tools.iter().find(|(_, theirs)| has_name(theirs)).map(|(ours, _)| ours.as_str())
    }

    /// Returns each of the harness's own names for a tool, paired with muxhive's.
    pub fn tool_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tools.iter().flat_map(|(ours, theirs)| theirs.iter().map(move |it| (it.as_str(), ours.as_str())))
    }

    /// Translates a call of the tool that the harness calls `name`, whose arguments have muxhive's names.
    pub(crate) fn call(&self, name: &str, input: &Value, id: Option<String>) -> Call {
        tool::call(self.our_name(name).unwrap_or(name), input, id)
    }

    /// Returns a payload's call, and its arguments under muxhive's names.
    pub(super) fn call_and_input<'a>(&self, fields: &Fields<'a>) -> (Call, Cow<'a, Value>) {
        let (name, input) = self.tool_and_input(fields);
        let name = self.mcp_name(&name, fields).unwrap_or(name);
        let mut call = self.call(&name, &input, fields.text(|it| &it.id));
        if input.is_null() {
            call.summary = fields.text(|it| &it.summary).unwrap_or_default();
        }
        (call, input)
    }

    /// Returns the harness's name for a payload's tool, and its arguments under muxhive's names.
    pub(super) fn tool_and_input<'a>(&self, fields: &Fields<'a>) -> (String, Cow<'a, Value>) {
        let name = fields.text(|it| &it.tool).unwrap_or_default();
        let mut input = fields.value(|it| &it.input);
        if input.text().trim_start().starts_with('{')
            && let Some(parsed) = payload::parse(input.text().as_bytes())
        {
            input = Cow::Owned(parsed);
        }
        let Some(arguments) = self.arguments.get(&name) else { return (name, input) };
        let mut renamed: Map<String, Value> = input.as_object().cloned().unwrap_or_default();
        let mut found = Map::new();
        for (ours, template) in arguments {
            let value = template.value(&input);
            if value.is_null() {
                continue;
            }
            // Gates read these as text, with one command or file to a line.
            let value = match ours.as_str() {
                "command" => joined(&value, "\n", " ").into(),
                "file_path" | "url" => joined(&value, "\n", "\n").into(),
                _ => value.into_owned(),
            };
            found.insert(ours.clone(), value);
            // An argument that was only dug into may hold more that a person has to judge.
            for path in template.paths() {
                renamed.shift_remove(path);
            }
        }
        if found.is_empty() {
            return (name, input);
        }
        renamed.extend(found);
        (name, Cow::Owned(renamed.into()))
    }

    /// Returns muxhive's name for the tool `name`, if that is a tool of an MCP server.
    fn mcp_name(&self, name: &str, fields: &Fields) -> Option<String> {
        let format = |(server, tool): (&str, &str)| format!("mcp__{server}__{tool}");
        if let (Some(server), Some(tool)) = (fields.text(|it| &it.mcp_server), fields.text(|it| &it.mcp_tool))
        {
            return Some(format((&server, &tool)));
        }
        // In SERVER_TOOL, `_` stands for each character that a model's API rejects.
        let is_replaced = |character: char| !character.is_ascii_alphanumeric() && character != '-';
        let tool_of = |server: &str| name.strip_prefix(&server.replace(is_replaced, "_"))?.strip_prefix('_');
        let servers = fields.value(|it| &it.mcp_servers);
        let listed =
            servers.items().iter().filter_map(|server| Some((server.text(), tool_of(server.text())?)));
        let split = || {
            let is_named = self.our_name(name).is_some() || name.starts_with("mcp__");
            name.split_once(self.mcp_separator.as_deref().filter(|_| !is_named)?)
        };
        listed.min_by_key(|(_, tool)| tool.len()).or_else(split).map(format)
    }
}

/// Returns all the texts in a value, with `between` between its items and `within` between the parts of an item,
/// such as a program and its arguments.
fn joined(value: &Value, between: &str, within: &str) -> String {
    let (parts, separator) = match value {
        Value::Array(items) => (Vec::from_iter(items), between),
        Value::Object(fields) => (Vec::from_iter(fields.values()), within),
        other => return other.text().to_owned(),
    };
    let texts = parts.into_iter().map(|part| joined(part, within, within));
    Vec::from_iter(texts.filter(|text| !text.is_empty())).join(separator)
}
