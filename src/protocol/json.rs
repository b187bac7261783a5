//! Borrowed, lenient JSON fields: one of an unexpected type counts as absent.
//!
//! Structs derived from these fail only on bad syntax or on a repeated key.

use std::{borrow::Cow, fmt, marker::PhantomData};

use compact_str::CompactString;
use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::value::RawValue;

/// A value as it was written, decoded only if someone asks.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Raw<'a> {
    /// The JSON text, unless the value is absent or null.
    pub(crate) fn json(self) -> Option<&'a str> {
        self.0.map(RawValue::get)
    }

    /// The text of a string that is not empty.
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        decode_string(self.json()?).filter(|text| !text.is_empty())
    }

    pub(crate) fn owned(self) -> Option<CompactString> {
        self.text().map(CompactString::from)
    }
}

/// Decodes a JSON string that is known to be well formed.
pub(crate) fn decode_string(json: &str) -> Option<Cow<'_, str>> {
    let text = json.strip_prefix('"')?.strip_suffix('"')?;
    if !text.contains('\\') {
        return Some(Cow::Borrowed(text));
    }
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.deserialize_bytes(Lossy).ok().map(Cow::Owned)
}

/// JavaScript writes half a surrogate pair when it cuts a string, which a `String` cannot hold.
struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

/// The fields of an object; their defaults if the value is anything else.
#[derive(Default)]
pub(crate) struct Object<T> {
    pub(crate) fields: T,
    /// Whether there was a value other than null.
    pub(crate) present: bool,
}

impl<'de, T: Deserialize<'de> + Default> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ObjectVisitor(PhantomData))
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

fn present<T, E>(fields: T) -> Result<Object<T>, E> {
    let present = true;
    Ok(Object { fields, present })
}

macro_rules! skip_scalars {
    ($($visit:ident($scalar:ty)),*) => {$(
        fn $visit<E: de::Error>(self, _: $scalar) -> Result<Object<T>, E> {
            present(T::default())
        }
    )*};
}

impl<'de, T: Deserialize<'de> + Default> Visitor<'de> for ObjectVisitor<T> {
    type Value = Object<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Object<T>, A::Error> {
        present(T::deserialize(MapAccessDeserializer::new(map))?)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Object<T>, A::Error> {
        IgnoredAny.visit_seq(seq)?;
        present(T::default())
    }

    fn visit_unit<E>(self) -> Result<Object<T>, E> {
        Ok(Object::default())
    }

    skip_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}

/// The most messages that one batch may hold.
pub(crate) const MAX_BATCH: usize = 1024;

/// The members of a batch, or `None` if `text` is not an array.
pub(crate) fn batch_members(text: &str) -> Option<serde_json::Result<Vec<&RawValue>>> {
    let is_array = text.trim_ascii_start().starts_with('[');
    is_array.then(|| serde_json::from_str(text).map(|Batch(members)| members))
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
