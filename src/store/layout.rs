//! How format 1 spells names and numbers, in every backend. Stored data depends on all of it.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

use super::{Expiry, StoreError, Tag};

/// A digest, so that text of any length and content is safe in a key.
pub(super) fn namespace(name: &str) -> String {
    encode(&Sha256::digest(name)[..16])
}

pub(super) fn encode(bytes: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(super) fn decode(text: impl AsRef<[u8]>) -> Result<Vec<u8>, StoreError> {
    URL_SAFE_NO_PAD.decode(text).map_err(|_| malformed())
}

pub(super) fn decode_tag(text: impl AsRef<[u8]>) -> Result<Tag, StoreError> {
    decode(text)?.try_into().map_err(|_| malformed())
}

pub(super) fn malformed() -> StoreError {
    StoreError::new("a stored record is malformed")
}

/// Clamped, so that sums with the time of day are exact in Lua's doubles.
pub(super) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.min(Expiry::MAX).as_millis()).unwrap_or(i64::MAX)
}

/// Zero if the server's clock has stepped back.
pub(super) fn age(millis: i64) -> Duration {
    Duration::from_millis(u64::try_from(millis).unwrap_or(0))
}
