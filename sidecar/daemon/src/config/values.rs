//! The values in force, as `muxhive config` prints them: the file's own, over the defaults of the config's schema.

use std::fmt;

use anyhow::Result;
use muxhive_core::secrets;
use serde::Serialize;
use serde_json::{Map, Value};

/// The config's JSON schema. Tests hold its keys and its defaults to those of the code.
pub(super) const SCHEMA: &str = include_str!("../../../../docs/config.schema.json");

/// Every key of the config with its value, and with secrets masked. A key that is not set, or a table whose feature is
/// off, is null.
#[derive(Serialize)]
pub struct Values(Map<String, Value>);

impl Values {
    /// Works out the values of a config's text, which must parse.
    /// `is_switch` says of a table's name whether the table's mere presence turns a feature on.
    pub(super) fn new(text: &str, is_switch: impl Fn(&str) -> bool) -> Result<Self> {
        let given: Map<String, Value> = toml::from_str(text)?;
        let is_off = |name: &String| !given.contains_key(name) && is_switch(name);
        let mut values = with_defaults(&serde_json::from_str(SCHEMA)?, &given);
        values.iter_mut().filter(|(name, _)| is_off(name)).for_each(|(_, table)| *table = Value::Null);
        Ok(Self(values))
    }
}

/// Returns each key of a table's schema with its given value, or else its default.
fn with_defaults(schema: &Value, given: &Map<String, Value>) -> Map<String, Value> {
    // The keys of such a table are the person's own names, as in `[lanes.tests]`.
    if let named @ Value::Object(_) = &schema["additionalProperties"] {
        let tables = given.iter().filter_map(|(name, table)| Some((name, table.as_object()?)));
        return tables.map(|(name, table)| (name.clone(), with_defaults(named, table).into())).collect();
    }
    let Some(keys) = schema["properties"].as_object() else { return Map::new() };
    // A key whose schema refers to another key's is a second spelling of that key, as `color` is.
    let main_spelling = |key: &str| keys.get(key)?["$ref"].as_str()?.rsplit('/').next();
    let value = |(key, schema): (&String, &Value)| {
        let given = given.iter().find(|(spelling, _)| main_spelling(spelling).unwrap_or(spelling) == key);
        let given = given.map(|(_, value)| value);
        let value = match schema["type"] == "object" {
            true => with_defaults(schema, given.and_then(Value::as_object).unwrap_or(&Map::new())).into(),
            false => masked(given.unwrap_or(&schema["default"])),
        };
        (key.clone(), value)
    };
    keys.iter().filter(|(key, _)| main_spelling(key).is_none()).map(value).collect()
}

fn masked(value: &Value) -> Value {
    match value {
        Value::String(text) => secrets::mask(text).into(),
        Value::Array(items) => items.iter().map(masked).collect(),
        other => other.clone(),
    }
}

impl fmt::Display for Values {
    /// Writes the values as TOML, with a comment for each that is not set.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_table(f, "", &self.0)
    }
}

/// Writes a table's own keys under its header, and then the tables in it. The top level's `path` is empty.
fn write_table(f: &mut fmt::Formatter<'_>, path: &str, table: &Map<String, Value>) -> fmt::Result {
    if !path.is_empty() && !table.values().all(Value::is_object) {
        writeln!(f, "\n[{path}]")?;
    }
    for (key, value) in table {
        match value {
            Value::Object(_) => {}
            Value::Null => writeln!(f, "# {key} is not set")?,
            // The JSON of a scalar or of a list is TOML too.
            value => writeln!(f, "{key} = {value}")?,
        }
    }
    for (name, inner) in table.iter().filter_map(|(name, value)| Some((name, value.as_object()?))) {
        write_table(f, format!("{path}.{name}").trim_start_matches('.'), inner)?;
    }
    Ok(())
}
