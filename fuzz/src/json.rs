//! `serde_json::Value` as the judge, and the inputs on which we mean to differ from it.

use std::{collections::HashSet, fmt};

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

pub const MAX_BATCH: usize = 1024;

pub enum Parsed {
    Plain(Value),
    /// JSON that `Value` refuses or flattens: a repeated key, a lone surrogate, depth past 128, or
    /// a number out of range. Only what holds for any input is checked on it.
    Odd,
    NotJson,
}

impl Parsed {
    pub fn of(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) if serde_json::from_str::<IgnoredAny>(text).is_ok() => {
                match (serde_json::from_str(text), serde_json::from_str(text)) {
                    (Ok(value), Ok(DistinctKeys)) => Self::Plain(value),
                    _ => Self::Odd,
                }
            }
            _ => Self::NotJson,
        }
    }
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// An empty string counts as absent, as any other type does.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// What is kept of a name or a version.
pub fn fact(text: &str) -> &str {
    &text[..text.floor_char_boundary(256)]
}

/// The messages of a batch, or the one message.
pub fn members(body: &Value) -> &[Value] {
    body.as_array()
        .map_or(std::slice::from_ref(body), |all| all)
}

/// A server may answer `1` as `1.0`.
pub fn is_same_id(one: &Value, other: &Value) -> bool {
    one == other || one.as_f64().is_some_and(|n| Some(n) == other.as_f64())
}

struct DistinctKeys;

impl<'de> Deserialize<'de> for DistinctKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for DistinctKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = map.next_entry::<String, _>()? {
            // `Value` gives its own private keys a meaning.
            if key.starts_with("$serde_json") || !keys.insert(key) {
                return Err(A::Error::custom("an odd key"));
            }
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self, A::Error> {
        while let Some(Self) = seq.next_element()? {}
        Ok(self)
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
