//! Keeping a handshake's facts when no routing layer does.

use http::{HeaderMap, HeaderValue};

use super::{config::Config, token::Token};
use crate::{
    body::Reply,
    protocol::{
        Handshake, Message,
        headers::{SESSION_ID, SessionHeader},
    },
};

/// Remembers the facts under the inner service's id or, if it gave none, sends them in a token.
pub(super) fn keep(
    config: &Config,
    initialize: &Message,
    session_id: &str,
    reply: &Reply,
    headers: &mut HeaderMap,
) {
    let mut facts = Handshake::asked(initialize);
    if !reply.settle(&mut facts) {
        return;
    }
    match SessionHeader::of(headers) {
        SessionHeader::One { id, .. } => config.remember(id, facts),
        SessionHeader::Conflicting => {}
        SessionHeader::Absent => {
            // The token cuts the client's facts by a rule of its own.
            let client = &initialize.details().client;
            let (name, version) = (client.name.as_deref(), client.version.as_deref());
            let token = Token::new(session_id, [name, version, facts.protocol_version()]);
            if let Some(value) = token.and_then(|t| HeaderValue::try_from(t.encode()?).ok()) {
                headers.insert(&SESSION_ID, value);
            }
        }
    }
}
