//! What a session keeps by key.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::SessionError;

pub(super) const MAX_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shelf {
    /// The user's JSON values.
    User,
    /// What a restore replays.
    Journal,
}

#[derive(Clone, Default)]
pub(super) struct Values {
    user: BTreeMap<Box<str>, Box<str>>,
    journal: BTreeMap<Box<str>, Box<str>>,
    user_bytes: usize,
}

impl Values {
    pub(super) fn shelf(&self, shelf: Shelf) -> &BTreeMap<Box<str>, Box<str>> {
        match shelf {
            Shelf::User => &self.user,
            Shelf::Journal => &self.journal,
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Shelf, &str, &str)> {
        [Shelf::User, Shelf::Journal].into_iter().flat_map(|shelf| {
            (self.shelf(shelf).iter()).map(move |(key, text)| (shelf, &**key, &**text))
        })
    }

    fn user_bytes_after(&self, key: &str, text: Option<&str>) -> usize {
        let size = |text: Option<&str>| text.map_or(0, |text| key.len() + text.len());
        self.user_bytes - size(self.user.get(key).map(AsRef::as_ref)) + size(text)
    }

    /// Replicas that write at once can pass the limit together, so shrinking is always allowed.
    pub(super) fn check(
        &self,
        shelf: Shelf,
        key: &str,
        text: Option<&str>,
    ) -> Result<(), SessionError> {
        match self.user_bytes_after(key, text) {
            bytes if shelf == Shelf::User && bytes > MAX_BYTES.max(self.user_bytes) => {
                Err(SessionError::TooLarge { bytes })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn put(&mut self, shelf: Shelf, key: &str, text: Option<&str>) {
        let entries = match shelf {
            Shelf::User => {
                self.user_bytes = self.user_bytes_after(key, text);
                &mut self.user
            }
            Shelf::Journal => &mut self.journal,
        };
        match text {
            Some(text) => entries.insert(key.into(), text.into()),
            None => entries.remove(key),
        };
    }
}
