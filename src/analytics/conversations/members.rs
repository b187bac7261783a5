//! Editing JSON one level at a time, so that all else keeps its order and its numbers.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use crate::protocol::json::{Key, decode_string};

const USUAL_MEMBERS: usize = 8;

/// An object's members, with each value as it was written. A key is borrowed only if it needs no
/// escapes.
#[derive(Default)]
pub(crate) struct Members<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Members<'a> {
    /// `None` for anything but an object.
    pub(crate) fn parse(json: &'a str) -> Option<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let members = deserializer
            .deserialize_map(Self(Vec::with_capacity(USUAL_MEMBERS)))
            .ok()?;
        deserializer.end().ok().map(|()| members)
    }

    /// Of a repeated key, the last counts, as it does for most parsers.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        let found = self.0.iter().rfind(|(own, _)| own == key);
        found.map(|(_, json)| json.as_ref())
    }

    pub(crate) fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        decode_string(self.get(key)?)
    }

    pub(crate) fn object(&self, key: &str) -> Option<Members<'_>> {
        Members::parse(self.get(key)?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, json)| (&**key, &**json))
    }

    pub(super) fn set(&mut self, key: &'static str, json: impl Into<Cow<'a, str>>) {
        let json = json.into();
        match self.0.iter_mut().rfind(|(own, _)| own == key) {
            Some((_, old)) => *old = json,
            None => self.0.push((key.into(), json)),
        }
    }

    pub(crate) fn to_json(&self) -> String {
        let size = |(key, json): (&str, &str)| key.len() + json.len() + r#""":,"#.len();
        let mut text = String::with_capacity(self.iter().map(size).sum::<usize>() + 2);
        text.push('{');
        for (index, (key, json)) in self.0.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { "," });
            match key {
                Cow::Borrowed(key) => text.extend(["\"", key, "\""]),
                Cow::Owned(key) => text.push_str(&Value::from(key.as_str()).to_string()),
            }
            text.extend([":", json]);
        }
        text + "}"
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|(key, _)| keep(key));
    }

    /// Edits the object under `key`, and returns what `edit` does. `None` leaves it as it was.
    pub(super) fn edit<T>(
        &mut self,
        key: &'static str,
        edit: impl FnOnce(&mut Members<'_>) -> Option<T>,
    ) -> Option<T> {
        let mut inner = self.object(key)?;
        let done = edit(&mut inner)?;
        let json = inner.to_json();
        self.set(key, json);
        Some(done)
    }

    /// Adds to the end of the array under `key`.
    pub(super) fn append(&mut self, key: &'static str, json: &str) -> Option<()> {
        let items = items(self.get(key)?)?;
        let array = array(items.into_iter().chain([json]));
        self.set(key, array);
        Some(())
    }
}

/// An array's items as they were written.
pub(crate) fn items(json: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

pub(super) fn array<T: std::borrow::Borrow<str>>(items: impl Iterator<Item = T>) -> String {
    ["[", &items.collect::<Vec<_>>().join(","), "]"].concat()
}

/// Edits a message, or each member of a batch. `None` if `edit` changed none.
pub(super) fn edit_messages(
    text: &str,
    mut edit: impl FnMut(usize, &mut Members<'_>) -> Option<()>,
) -> Option<String> {
    let mut one = |index, text: &str| {
        let mut message = Members::parse(text)?;
        edit(index, &mut message).map(|()| message.to_json())
    };
    if !text.trim_ascii_start().starts_with('[') {
        return one(0, text);
    }
    let members = items(text)?.into_iter().enumerate();
    let members: Vec<_> = members
        .map(|(i, m)| one(i, m).map_or(Cow::Borrowed(m), Cow::Owned))
        .collect();
    let is_changed = members.iter().any(|member| matches!(member, Cow::Owned(_)));
    is_changed.then(|| array(members.into_iter()))
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get().into()));
        }
        Ok(self)
    }
}
