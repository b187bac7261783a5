//! The layer's settings and memory, and what they make of a request's head.

use std::sync::{Arc, OnceLock};

use http::{header::USER_AGENT, request::Parts};

use super::{
    Connection, Identity, SessionInfo,
    caller::Caller,
    conversations::{Catalogs, Injection},
    events::{Outlets, Reporter},
    handshake::Handshakes,
    ids::Id,
};
use crate::{
    Principal, Session,
    body::Limits,
    hook::{Hook, contain},
    protocol::{
        Message, Scope,
        headers::{self, PROTOCOL_VERSION, SessionHeader},
    },
};

type Identify = dyn Fn(&Parts) -> Option<Identity> + Send + Sync;

/// Aligned away from its reference count, which every call changes.
#[derive(Clone, Debug, Default)]
#[repr(align(64))]
pub(super) struct Config {
    pub(super) scope: Scope,
    pub(super) body: Limits,
    pub(super) identify: Option<Hook<Identify>>,
    pub(super) single_client: Option<Arc<Connection>>,
    pub(super) injection: Injection,
    pub(super) outlets: Outlets,
    /// Started on first use, and shared by the clones that have the same `outlets`.
    pub(super) reporter: Arc<OnceLock<Option<Arc<Reporter>>>>,
    pub(super) handshakes: Arc<Handshakes>,
    pub(super) catalogs: Arc<Catalogs>,
}

impl Config {
    /// `None` if there is no sink.
    #[inline]
    pub(super) fn reporter(&self) -> Option<&Arc<Reporter>> {
        let start = || Reporter::start(&self.outlets, self.identify.is_none());
        self.reporter.get_or_init(start).as_ref()
    }

    pub(super) fn describe(&self, parts: &Parts, message: Option<&Message>) -> SessionInfo {
        let mut caller = match parts.extensions.get::<Session>() {
            // The header may hold the inner service's id by now.
            Some(session) => Caller::of_session(session),
            None => self.unrouted_caller(parts, message),
        };
        caller.version_header = headers::text(&parts.headers, &PROTOCOL_VERSION);
        if message.is_some_and(|message| !message.details().host_ids.is_empty()) {
            caller.user_agent = parts.headers.get(USER_AGENT).map(|agent| agent.as_bytes());
        }
        caller.user = self.user(parts);
        let own = self.single_client.as_deref();
        caller.describe(message, || own.map_or_else(Id::new, Connection::own_id))
    }

    fn unrouted_caller(&self, parts: &Parts, message: Option<&Message>) -> Caller<'static> {
        let mut caller = Caller::default();
        if message.is_some_and(|message| message.is("initialize")) {
            // This becomes the token's `sid`.
            caller.session_id = Some(Id::new());
        } else if let Some(id) = SessionHeader::of(&parts.headers).id() {
            caller.carry(&String::from_utf8_lossy(id), || self.handshakes.recall(id));
        }
        caller
    }

    fn user(&self, parts: &Parts) -> Option<Identity> {
        match &self.identify {
            Some(identify) => contain("identify", || identify(parts))?,
            None => parts.extensions.get::<Principal>().cloned().map(Into::into),
        }
    }
}
