//! PostHog's session ids.

use std::{fmt, time::SystemTime};

use serde::{Serialize, Serializer};
use smallvec::SmallVec;
use uuid::{Uuid, Variant};

use crate::Session;

const PREFIX: &str = "ses_";

/// An analytics id. Those that we make fit inline, which saves each request an allocation.
#[derive(PartialEq)]
pub(super) struct Id(SmallVec<[u8; 40]>);

/// A copy, where the derived one would go byte by byte.
impl Clone for Id {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Id {
    pub(super) fn new() -> Self {
        Self::prefixed(|text| new_uuid().hyphenated().encode_lower(text).len())
    }

    /// The id of `pieces` joined.
    pub(super) fn derive(pieces: &[&str]) -> Self {
        let units = pieces.iter().flat_map(|piece| piece.encode_utf16());
        Lanes::SEED.feed(units).id()
    }

    /// The same for a session's id. That is ASCII, whose bytes are its UTF-16 units.
    #[inline]
    pub(super) fn of_session(session: &Session) -> Self {
        let digest = session.digest(|id| Lanes::SEED.feed(id.iter().copied()).digest());
        Lanes((digest >> 32) as u32, digest as u32).id()
    }

    pub(super) fn verbatim(text: &str) -> Self {
        Self(text.as_bytes().into())
    }

    /// `write` says how much it wrote.
    fn prefixed(write: impl FnOnce(&mut [u8]) -> usize) -> Self {
        let mut text = [0; 40];
        let (prefix, rest) = text.split_at_mut(PREFIX.len());
        prefix.copy_from_slice(PREFIX.as_bytes());
        let len = PREFIX.len() + write(rest);
        Self(SmallVec::from_buf_and_len(text, len))
    }

    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// The analytics id for an `Mcp-Session-Id`.
///
/// The hash is PostHog's and is not cryptographic: it reveals 64 bits about its input.
///
/// ```
/// let id = mcp_sessions::derive_session_id_from_mcp_session("abc");
/// assert_eq!(id, "ses_0541574b91af2a6c126301d3a7dcb510");
/// ```
pub fn derive_session_id_from_mcp_session(mcp_session_id: &str) -> String {
    Id::derive(&[mcp_session_id]).as_str().to_owned()
}

/// The analytics id for a conversation handle, which is hashed as it is given.
pub fn derive_session_id_from_conversation(conversation_id: &str) -> String {
    Id::derive(&[conversation_id]).as_str().to_owned()
}

/// A fresh analytics id: `ses_` and a UUIDv7.
pub fn new_session_id() -> String {
    Id::new().as_str().to_owned()
}

pub(super) fn new_uuid() -> Uuid {
    let millis = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis();
    uuid::Builder::from_unix_timestamp_millis(millis as u64, &rand::random()).into_uuid()
}

/// Two 32-bit hashes in the manner of FNV-1a, over UTF-16 units as in JavaScript.
#[derive(Clone, Copy)]
struct Lanes(u32, u32);

impl Lanes {
    const SEED: Self = Self(0x8422_2325, 0xcbf2_9ce4);

    fn feed(self, units: impl Iterator<Item: Into<u32>>) -> Self {
        units.map(Into::into).fold(self, |Self(high, low), unit| {
            Self(
                (high ^ unit).wrapping_mul(0x1b3),
                (low ^ unit).wrapping_mul(0x193),
            )
        })
    }

    /// The digest of what was fed, then that of it and a salt.
    fn id(self) -> Id {
        let salted = self.feed(b"::salt".iter().copied());
        let id = Uuid::from_u64_pair(self.digest(), salted.digest());
        // A UUID's simple form is 32 hex digits.
        Id::prefixed(|text| id.simple().encode_lower(text).len())
    }

    fn digest(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.1)
    }
}

/// A hyphenated UUID, in either case.
pub(super) fn parse_uuid(text: &str) -> Option<Uuid> {
    Uuid::try_parse(text).ok().filter(|_| text.len() == 36)
}

/// The handle in a `conversation_id` argument, if it is a UUIDv7.
pub(super) fn parse_handle(argument: &str) -> Option<Uuid> {
    // What JavaScript's `trim` removes.
    let is_space = |c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}');
    parse_uuid(argument.trim_matches(is_space))
        .filter(|uuid| uuid.get_version_num() == 7 && uuid.get_variant() == Variant::RFC4122)
}
