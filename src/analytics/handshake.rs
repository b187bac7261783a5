//! Keeping track of sessions when no routing layer does.

use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};

use super::{SessionInfo, caller::Caller, token::Token};
use crate::{
    body::Reply,
    clock::Tick,
    expiring::Cache,
    protocol::{
        Era, Handshake, Message,
        headers::{SESSION_ID, SessionHeader},
    },
};

const TTL: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_SESSIONS: usize = 100_000;

/// The inner service's sessions and when they opened, under the SHA-256 of their ids.
#[derive(Debug)]
pub(super) struct Handshakes(Cache<[u8; 32], (Handshake, Tick)>);

impl Default for Handshakes {
    fn default() -> Self {
        Self(Cache::new(TTL, MAX_SESSIONS))
    }
}

impl Handshakes {
    pub(super) fn key(inner_id: &[u8]) -> [u8; 32] {
        Sha256::digest(inner_id).0
    }

    pub(super) fn recall(&self, inner_id: &[u8]) -> Option<Handshake> {
        // Before a stateless server there is none, and no id need be hashed.
        if self.0.len() == 0 {
            return None;
        }
        (self.0).get(&Self::key(inner_id), |(facts, _)| facts.clone())
    }

    /// Forgets a session, and gives its age.
    pub(super) fn end(&self, key: &[u8; 32]) -> Option<Duration> {
        self.0.remove(key).map(|(_, opened)| Tick::now() - opened)
    }

    /// Remembers a session under the inner service's id or, if that gave none, sends a token.
    /// Gives the session's info, unless the handshake made none.
    pub(super) fn open(
        &self,
        initialize: &Message,
        mut info: SessionInfo,
        reply: &Reply,
        response: &mut HeaderMap,
    ) -> Option<SessionInfo> {
        if !reply.settle(&mut info.facts) {
            return None;
        }
        info.era = Era::Legacy;
        match SessionHeader::of(response) {
            SessionHeader::One { id, .. } => {
                self.0
                    .insert(Self::key(id), (info.facts.clone(), Tick::now()));
                let mut caller = Caller::default();
                caller.carry(&String::from_utf8_lossy(id), || None);
                info.session_id = caller.session_id?;
            }
            SessionHeader::Conflicting => return None,
            SessionHeader::Absent => {
                // The token cuts the client's facts by a rule of its own.
                let client = &initialize.details().client;
                let (name, version) = (client.name.as_deref(), client.version.as_deref());
                let token =
                    Token::new(info.session_id(), [name, version, info.protocol_version()])?;
                response.insert(&SESSION_ID, HeaderValue::try_from(token.encode()?).ok()?);
            }
        }
        Some(info)
    }
}
