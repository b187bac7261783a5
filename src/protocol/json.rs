//! Borrowed, lenient JSON fields: one of an unexpected type counts as absent.
//!
//! Reading a struct of them fails only on bad syntax, or if one of its keys is repeated.

use std::{borrow::Cow, fmt};

use compact_str::CompactString;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

/// A value as it was written, decoded only if someone asks.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Raw<'a> {
    /// The JSON text, unless the value is absent or null.
    #[inline]
    pub(crate) fn json(self) -> Option<&'a str> {
        self.0.map(RawValue::get)
    }

    /// The text of a string that is not empty.
    #[inline]
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        decode_string(self.json()?).filter(|text| !text.is_empty())
    }

    #[inline]
    pub(crate) fn owned(self) -> Option<CompactString> {
        self.text().map(CompactString::new)
    }
}

/// Decodes a JSON string that is known to be well formed.
#[inline]
pub(crate) fn decode_string(json: &str) -> Option<Cow<'_, str>> {
    let text = json.strip_prefix('"')?.strip_suffix('"')?;
    match text.as_bytes().contains(&b'\\') {
        true => unescape(json),
        false => Some(Cow::Borrowed(text)),
    }
}

#[cold]
fn unescape(json: &str) -> Option<Cow<'_, str>> {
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

/// A string that is always wanted, so that it is decoded as it is parsed. Absent if it is empty.
#[derive(Default)]
pub(crate) struct Text(pub(crate) Option<CompactString>);

/// The fields of an object; their defaults if the value is anything else.
#[derive(Default)]
pub(crate) struct Object<T> {
    pub(crate) fields: T,
    /// Whether there was a value other than null.
    pub(crate) present: bool,
}

/// A struct that [`fields!`] declared.
pub(crate) trait Fields<'de>: Default {
    fn fill<A: MapAccess<'de>>(&mut self, map: A) -> Result<(), A::Error>;
}

/// An object's key, borrowed unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Key<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

/// Declares a struct of [`Raw`], [`Text`] and [`Object`] fields, each under its key.
///
/// Unlike a derived one it is filled in place. Moving such wide structs up through the parser took
/// a quarter of a small call's scan.
macro_rules! fields {
    ($vis:vis struct $name:ident<$a:lifetime> { $($key:literal => $field:ident: $type:ty,)* }) => {
        #[derive(Default)]
        $vis struct $name<$a> {
            $($field: $type,)*
        }

        impl<$a> $crate::protocol::json::Fields<$a> for $name<$a> {
            fn fill<A: serde::de::MapAccess<$a>>(&mut self, mut map: A) -> Result<(), A::Error> {
                $(let mut $field = false;)*
                while let Some($crate::protocol::json::Key(key)) = map.next_key()? {
                    match &*key {
                        $($key if std::mem::replace(&mut $field, true) => {
                            return Err(serde::de::Error::duplicate_field($key));
                        }
                        $key => map.next_value_seed(&mut self.$field)?,)*
                        _ => _ = map.next_value::<serde::de::IgnoredAny>()?,
                    }
                }
                Ok(())
            }
        }
    };
}

pub(crate) use fields;

impl<'de, T: Fields<'de>> Object<T> {
    pub(crate) fn read(&mut self, text: &'de str) -> serde_json::Result<&mut T> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        DeserializeSeed::deserialize(&mut *self, &mut deserializer)?;
        deserializer.end().map(|()| &mut self.fields)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Raw<'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        Deserialize::deserialize(deserializer).map(|raw| *self = raw)
    }
}

impl<'de, T: Fields<'de>> DeserializeSeed<'de> for &mut Object<T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.present = true;
        deserializer.deserialize_any(self)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Text {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// The part of a visitor that passes over what no field is read from.
macro_rules! skip_the_rest {
    () => {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("any value")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<(), A::Error> {
            IgnoredAny.visit_seq(seq).map(drop)
        }

        skip_the_rest!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));
    };
    ($($visit:ident($scalar:ty)),*) => {$(
        fn $visit<E>(self, _: $scalar) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for &mut Text {
    skip_the_rest!();

    #[inline]
    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0 = (!text.is_empty()).then(|| text.into());
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        IgnoredAny.visit_map(map).map(drop)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

impl<'de, T: Fields<'de>> Visitor<'de> for &mut Object<T> {
    skip_the_rest!();
    skip_the_rest!(visit_str(&str));

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.fields.fill(map)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.present = false;
        Ok(())
    }
}
