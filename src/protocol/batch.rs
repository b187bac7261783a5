//! Splitting a batch into its members, without reading them.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// The most messages that one batch may hold.
const MAX_BATCH: usize = 1024;

/// The members of a batch, or `None` if `text` is not an array.
pub(crate) fn batch_members(text: &str) -> Option<serde_json::Result<Vec<&RawValue>>> {
    let is_array = text.trim_ascii_start().starts_with('[');
    is_array.then(|| serde_json::from_str(text).map(|Batch(members)| members))
}

/// The text of each message in a body that has been scanned.
pub(crate) fn member_texts(text: &str) -> Vec<&str> {
    match batch_members(text) {
        None => vec![text],
        Some(members) => members.into_iter().flatten().map(RawValue::get).collect(),
    }
}

struct Batch<'a>(Vec<&'a RawValue>);

impl<'de> Deserialize<'de> for Batch<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Batch<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a batch")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> Result<Self, A::Error> {
        while let Some(member) = seq.next_element()? {
            if self.0.len() == MAX_BATCH {
                let cause = format_args!("a batch may hold at most {MAX_BATCH} messages");
                return Err(de::Error::custom(cause));
            }
            self.0.push(member);
        }
        Ok(self)
    }
}
