//! The layer's settings and memory, and what they make of a request's head.

use std::{sync::Arc, time::Duration};

use http::{header::USER_AGENT, request::Parts};
use sha2::{Digest, Sha256};

use super::{
    Connection, Identity, SessionInfo, caller::Caller, derive_session_id_from_mcp_session,
    new_session_id,
};
use crate::{
    Principal, Session,
    body::Limits,
    expiring::Cache,
    hook::{Hook, contain},
    protocol::{
        Handshake, Message, Scope,
        headers::{self, PROTOCOL_VERSION, SessionHeader},
    },
};

const HANDSHAKE_TTL: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_HANDSHAKES: usize = 100_000;

type Identify = dyn Fn(&Parts) -> Option<Identity> + Send + Sync;

#[derive(Clone, Debug)]
pub(super) struct Config {
    pub(super) scope: Scope,
    pub(super) body: Limits,
    pub(super) identify: Option<Hook<Identify>>,
    pub(super) single_client: Option<Arc<Connection>>,
    /// Of the inner service's sessions, under the SHA-256 of their ids.
    handshakes: Arc<Cache<[u8; 32], Handshake>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            scope: Scope::default(),
            body: Limits::default(),
            identify: None,
            single_client: None,
            handshakes: Arc::new(Cache::new(HANDSHAKE_TTL, MAX_HANDSHAKES)),
        }
    }
}

impl Config {
    pub(super) fn remember(&self, inner_id: &[u8], handshake: Handshake) {
        self.handshakes
            .insert(Sha256::digest(inner_id).0, handshake);
    }

    pub(super) fn describe(&self, parts: &Parts, message: Option<&Message>) -> SessionInfo {
        let session = parts.extensions.get::<Session>();
        let mut caller = Caller {
            session_id: session.map(|session| derive_session_id_from_mcp_session(session.id())),
            facts: session.map(Session::handshake).unwrap_or_default(),
            version_header: headers::text(&parts.headers, &PROTOCOL_VERSION),
            user_agent: parts.headers.get(USER_AGENT).map(|agent| agent.as_bytes()),
            user: self.user(parts),
        };
        if session.is_some() {
            // The header may hold the inner service's id by now.
        } else if message.is_some_and(|message| message.is("initialize")) {
            // This becomes the token's `sid`.
            caller.session_id = Some(new_session_id());
        } else if let Some(id) = SessionHeader::of(&parts.headers).id() {
            let recall = || (self.handshakes).get(&Sha256::digest(id).0, |h| Some(h.clone()));
            caller.carry(&String::from_utf8_lossy(id), recall);
        }
        let own = self.single_client.as_deref();
        caller.describe(message, || {
            own.map_or_else(new_session_id, Connection::own_id)
        })
    }

    fn user(&self, parts: &Parts) -> Option<Identity> {
        match &self.identify {
            Some(identify) => contain("identify", || identify(parts))?,
            None => parts.extensions.get::<Principal>().cloned().map(Into::into),
        }
    }
}
