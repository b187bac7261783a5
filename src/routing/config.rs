//! The layer's settings.

use std::{sync::Arc, time::Duration};

use http::request::Parts;

use super::{CloseReason, Owner, Principal, Session, fleet::Fleet};
use crate::{
    body::Limits,
    hook::Hook,
    protocol::{AllowedOrigins, Scope},
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

type FindPrincipal = dyn Fn(&Parts) -> Option<Principal> + Send + Sync;
type OnClose = dyn Fn(&Session, CloseReason) + Send + Sync;

/// Settings about requests. Each clone of a layer has its own.
#[derive(Clone, Debug, Default)]
pub(super) struct Rules {
    pub(super) scope: Scope,
    pub(super) origins: AllowedOrigins,
    pub(super) body: Limits,
    pub(super) principal: Option<Hook<FindPrincipal>>,
    pub(super) bind_to_authorization: bool,
    pub(super) require_sessions: bool,
    pub(super) ignore_delete: bool,
}

impl Rules {
    /// Also inserts the [`Principal`] that the user's callback names, for the services within.
    pub(super) fn principal(&self, parts: &mut Parts) -> Option<Principal> {
        parts.extensions.get().cloned().or_else(|| {
            let principal = self.principal.as_ref()?(parts)?;
            parts.extensions.insert(principal.clone());
            Some(principal)
        })
    }

    /// `Authorization` is looked for only if the request `may_authorize`.
    pub(super) fn owner(&self, parts: &mut Parts, may_authorize: bool) -> Option<Owner> {
        match self.principal(parts) {
            Some(principal) => Some(Owner::Principal(principal)),
            None if may_authorize => {
                Owner::of_authorization(&parts.headers, self.bind_to_authorization)
            }
            None => None,
        }
    }
}

/// Settings about sessions. They live with the sessions, which a layer's clones share.
#[derive(Clone, Debug)]
pub(super) struct Policy {
    pub(super) idle_timeout: Duration,
    pub(super) max_lifetime: Duration,
    pub(super) max_sessions: usize,
    pub(super) max_pinned: usize,
    pub(super) on_close: Option<Hook<OnClose>>,
    pub(super) fleet: Option<Arc<Fleet>>,
    pub(super) advertise: Option<String>,
    pub(super) restore: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            idle_timeout: DAY,
            max_lifetime: 30 * DAY,
            max_sessions: 100_000,
            max_pinned: 10_000,
            on_close: None,
            fleet: None,
            advertise: None,
            restore: false,
        }
    }
}
