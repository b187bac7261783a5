//! Which generation of the protocol a request speaks.

use serde::Serialize;

use super::{Message, Scan};

/// The first revision of MCP that has no handshake and no session header.
pub const MODERN_PROTOCOL_REVISION: &str = "2026-07-28";

/// A generation of the protocol. It belongs to the request, not to the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Era {
    /// Up to 2025-11-25, or unknown: opens with `initialize` and carries `Mcp-Session-Id`.
    Legacy,
    /// [`MODERN_PROTOCOL_REVISION`] and later, and `draft`.
    Modern,
}

impl Era {
    #[inline]
    pub(crate) fn of_version(version: Option<&str>) -> Self {
        Self::of_bytes(version.unwrap_or_default().as_bytes())
    }

    #[inline]
    pub(super) fn of_bytes(version: &[u8]) -> Self {
        let is_modern_date = |date: &[u8; 10]| {
            date[..] >= *MODERN_PROTOCOL_REVISION.as_bytes()
                && date.iter().enumerate().all(|(index, byte)| match index {
                    4 | 7 => *byte == b'-',
                    _ => byte.is_ascii_digit(),
                })
        };
        match version == b"draft" || version.try_into().is_ok_and(is_modern_date) {
            true => Self::Modern,
            false => Self::Legacy,
        }
    }
}

/// The body's word counts before the `MCP-Protocol-Version` header's.
pub(crate) fn declared_version<'a>(
    message: Option<&'a Message>,
    header: Option<&'a str>,
) -> Option<&'a str> {
    let header = || header.map(str::trim_ascii).filter(|text| !text.is_empty());
    message.and_then(Message::version).or_else(header)
}

/// Whether a request declares [`MODERN_PROTOCOL_REVISION`], a later one, or `draft`.
///
/// The version is the first that is given of `params.protocolVersion`, the one in `params._meta`,
/// and the `MCP-Protocol-Version` header.
///
/// ```
/// use mcp_sessions::is_modern_era_request;
///
/// let list = br#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
/// assert!(is_modern_era_request(list, Some("2026-07-28")));
/// assert!(!is_modern_era_request(list, None));
/// ```
pub fn is_modern_era_request(body: &[u8], version_header: Option<&str>) -> bool {
    Era::of_version(declared_version(Scan::of(body).leader(), version_header)) == Era::Modern
}
