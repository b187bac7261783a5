//! The id that a client holds. It is a credential, so it has no `Debug` or `Display`.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::HeaderValue;

const RANDOM_BYTES: usize = 24;
const LENGTH: usize = RANDOM_BYTES / 3 * 4;

/// 192 random bits, as base64url.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SessionId([u8; LENGTH]);

/// Half of an id: unique enough to index by, and it keeps the table small.
pub(super) type TableKey = [u8; LENGTH / 2];

impl SessionId {
    pub(super) fn random() -> Self {
        let mut text = [0; LENGTH];
        let random: [u8; RANDOM_BYTES] = rand::random();
        let written = BASE64_URL_SAFE_NO_PAD.encode_slice(random, &mut text);
        debug_assert_eq!(written, Ok(LENGTH));
        Self(text)
    }

    /// `None` for what we cannot have minted.
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        text.try_into().ok().map(Self)
    }

    pub(super) fn table_key(&self) -> TableKey {
        std::array::from_fn(|index| self.0[index])
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }

    pub(super) fn header(&self) -> HeaderValue {
        secret_header(&self.0)
    }
}

/// A copy of an id that came from a header, or from base64, and so is a valid value.
pub(super) fn secret_header(id: &[u8]) -> HeaderValue {
    let mut value = HeaderValue::from_bytes(id).unwrap_or(HeaderValue::from_static(""));
    value.set_sensitive(true);
    value
}
