//! A part of a built-in harness's data that is parsed on first use, since a hook needs only its own event.

use std::ops::Deref;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

/// A value that is embedded as JSON. One in the person's files is parsed at once, so that a mistake shows.
pub struct Lazy<T> {
    json: &'static str,
    value: OnceLock<T>,
}

impl<T> Lazy<T> {
    pub fn embedded(json: &'static str) -> Self {
        Self { json, value: OnceLock::new() }
    }
}

impl<T: DeserializeOwned + Default> Deref for Lazy<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.get_or_init(|| serde_json::from_str(self.json).unwrap_or_default())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lazy<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Ok(Self { json: "", value: T::deserialize(source)?.into() })
    }
}
