//! PostHog's session ids.

use std::time::SystemTime;

use uuid::{Uuid, Variant};

const PREFIX: &str = "ses_";

/// The analytics id for an `Mcp-Session-Id`.
///
/// The hash is PostHog's and is not cryptographic: it reveals 64 bits about its input.
///
/// ```
/// let id = mcp_sessions::derive_session_id_from_mcp_session("abc");
/// assert_eq!(id, "ses_0541574b91af2a6c126301d3a7dcb510");
/// ```
pub fn derive_session_id_from_mcp_session(mcp_session_id: &str) -> String {
    derive(&[mcp_session_id])
}

/// The analytics id for a conversation handle, which is hashed as it is given.
pub fn derive_session_id_from_conversation(conversation_id: &str) -> String {
    derive(&[conversation_id])
}

/// A fresh analytics id: `ses_` and a UUIDv7.
pub fn new_session_id() -> String {
    let mut text = Uuid::encode_buffer();
    [PREFIX, new_uuid().hyphenated().encode_lower(&mut text)].concat()
}

pub(super) fn new_uuid() -> Uuid {
    let millis = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis();
    uuid::Builder::from_unix_timestamp_millis(millis as u64, &rand::random()).into_uuid()
}

/// The id of `pieces` joined: their digest, then the digest of them and a salt.
pub(super) fn derive(pieces: &[&str]) -> String {
    let plain = pieces
        .iter()
        .fold(Lanes::SEED, |lanes, piece| lanes.feed(piece));
    let id = u128::from(plain.digest()) << 64 | u128::from(plain.feed("::salt").digest());
    let mut text = Uuid::encode_buffer();
    // A UUID's simple form is 32 hex digits.
    [PREFIX, Uuid::from_u128(id).simple().encode_lower(&mut text)].concat()
}

/// Two 32-bit hashes in the manner of FNV-1a, over UTF-16 units as in JavaScript.
#[derive(Clone, Copy)]
struct Lanes(u32, u32);

impl Lanes {
    const SEED: Self = Self(0x8422_2325, 0xcbf2_9ce4);

    fn feed(self, text: &str) -> Self {
        let units = text.encode_utf16().map(u32::from);
        units.fold(self, |Self(high, low), unit| {
            Self(
                (high ^ unit).wrapping_mul(0x1b3),
                (low ^ unit).wrapping_mul(0x193),
            )
        })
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
