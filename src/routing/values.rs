//! A session's JSON values.

use std::collections::BTreeMap;

use super::SessionError;

pub(super) const MAX_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Values {
    entries: BTreeMap<Box<str>, Box<str>>,
    bytes: usize,
}

impl Values {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(AsRef::as_ref)
    }

    /// Sets or removes a value, unless that would pass the limit.
    pub(super) fn put(&mut self, key: &str, json: Option<&str>) -> Result<(), SessionError> {
        let size = |json: Option<&str>| json.map_or(0, |json| key.len() + json.len());
        let bytes = self.bytes - size(self.get(key)) + size(json);
        if bytes > MAX_BYTES {
            return Err(SessionError::TooLarge { bytes });
        }
        self.bytes = bytes;
        match json {
            Some(json) => self.entries.insert(key.into(), json.into()),
            None => self.entries.remove(key),
        };
        Ok(())
    }
}
