//! The headers that a proxy removes and the one that this gateway adds.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header::CONNECTION;
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use mcp_sessions::SessionInfo;

const SESSION_INFO: &str = "x-mcp-session-info";

/// These describe one connection, not the message (RFC 9110, section 7.6.1).
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// Removes the standard hop-by-hop headers, and any that `Connection` names.
pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists: Vec<HeaderValue> = headers.get_all(CONNECTION).iter().cloned().collect();
    let named = lists
        .iter()
        .filter_map(|list| list.to_str().ok())
        .flat_map(|list| list.split(',').map(str::trim));
    for name in named.chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

/// The upstream trusts this header, so a client's own never gets through.
pub fn set_session_info(request: &mut Parts) {
    request.headers.remove(SESSION_INFO);
    if let Some(info) = request.extensions.get::<SessionInfo>()
        && let Ok(json) = serde_json::to_vec(info)
        && let Ok(value) = HeaderValue::try_from(URL_SAFE_NO_PAD.encode(json))
    {
        request.headers.insert(SESSION_INFO, value);
    }
}
