use std::{sync::Arc, time::Duration};

use http::request::Parts;
use tower_layer::Layer;

use super::{
    CloseReason, InvalidOrigin, Principal, Session, SessionRouting, Sessions,
    config::{Policy, Rules},
    fleet::Fleet,
    table::Table,
};
use crate::{hook::Hook, protocol::Scope, store::SessionStore};

/// Resumes, creates or refuses MCP sessions, and inserts a [`Session`] into the request.
///
/// One layer value, with its clones, is one endpoint's sessions. The settings about sessions
/// themselves (lifetimes, caps, the store, [`on_close`](Self::on_close)) therefore apply to every clone.
///
/// See the [module documentation](super) for an example.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SessionRoutingLayer {
    rules: Rules,
    table: Arc<Table>,
}

impl SessionRoutingLayer {
    /// A layer with no sessions yet. It needs no running runtime.
    pub fn new() -> Self {
        Self::default()
    }

    /// A handle that counts, lists and ends this layer's sessions, and shuts them down.
    pub fn sessions(&self) -> Sessions {
        Sessions::new(Arc::clone(&self.table))
    }

    /// Applies the layer only to `path` and all below it, by whole segments.
    ///
    /// This is the path as the layer sees it: axum's `nest_service` strips its prefix first.
    pub fn path(mut self, path: &str) -> Self {
        self.rules.scope = Scope::new(path);
        self
    }

    /// Lets pages from these origins call, besides those on loopback. `"*"` allows every origin.
    ///
    /// # Errors
    ///
    /// If an entry is not an origin, such as `https://app.example.com`.
    pub fn allow_origins(
        mut self,
        origins: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, InvalidOrigin> {
        for origin in origins {
            self.rules.origins.add(origin.as_ref())?;
        }
        Ok(self)
    }

    /// Refuses a POST body of more bytes than this with 413. The default is 4 MiB.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.rules.body.bytes = bytes;
        self
    }

    /// Refuses a POST body that takes longer than this to arrive with 408. The default is 60 s.
    pub fn body_timeout(mut self, timeout: Duration) -> Self {
        self.rules.body.time = timeout;
        self
    }

    /// Names the caller of a request that has no [`Principal`] extension.
    pub fn principal(
        mut self,
        find: impl Fn(&Parts) -> Option<Principal> + Send + Sync + 'static,
    ) -> Self {
        self.rules.principal = Some(Hook(Arc::new(find)));
        self
    }

    /// Binds a session that would have no owner to the SHA-256 of its `Authorization` header.
    ///
    /// This suits static keys. With tokens that are refreshed, each refresh loses the session.
    pub fn bind_to_authorization(mut self) -> Self {
        self.rules.bind_to_authorization = true;
        self
    }

    /// Refuses requests that would be served without a session, gRPC calls included.
    ///
    /// Clients that speak both eras then fall back to `initialize`.
    pub fn require_sessions(mut self) -> Self {
        self.rules.require_sessions = true;
        self
    }

    /// Answers DELETE with 405 and keeps the session, for hosts that reuse an id they deleted.
    pub fn ignore_delete(mut self) -> Self {
        self.rules.ignore_delete = true;
        self
    }

    /// Ends a session that has had no call and no stream for this long. The default is 24 hours.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.policy(|policy| policy.idle_timeout = timeout)
    }

    /// Ends a session this long after it opened, however busy. The default is 30 days.
    pub fn max_lifetime(self, lifetime: Duration) -> Self {
        self.policy(|policy| policy.max_lifetime = lifetime)
    }

    /// Evicts a session for each one opened past this many. The default is 100,000.
    pub fn max_sessions(self, sessions: usize) -> Self {
        self.policy(|policy| policy.max_sessions = sessions)
    }

    /// Caps the sessions for which the inner service keeps state. The default is 10,000.
    pub fn max_pinned_sessions(self, sessions: usize) -> Self {
        self.policy(|policy| policy.max_pinned = sessions)
    }

    /// Runs when a session ends, at most once, while its slots can still be read.
    ///
    /// It runs on the task that ends the session, so it must not block.
    pub fn on_close(self, hook: impl Fn(&Session, CloseReason) + Send + Sync + 'static) -> Self {
        self.policy(|policy| policy.on_close = Some(Hook(Arc::new(hook))))
    }

    /// Keeps sessions in `store`, so that they outlive the process and replicas share them.
    ///
    /// Give each endpoint its own namespace in the store, and each of its replicas the same
    /// settings.
    pub fn store(self, store: impl SessionStore) -> Self {
        self.policy(|policy| policy.fleet = Some(Arc::new(Fleet::new(store))))
    }

    /// Lets other replicas forward to this one the requests of the sessions that are pinned here.
    ///
    /// `url` is the full URL of this replica's own endpoint, not the balancer's.
    ///
    /// # Errors
    ///
    /// If that is not an `http` or `https` URL.
    #[cfg(feature = "forward")]
    pub fn advertise(self, url: &str) -> Result<Self, crate::InvalidUrl> {
        let url = crate::client::parse_url(url)?.to_string();
        Ok(self.policy(|policy| policy.advertise = Some(url)))
    }

    /// Opens a session again in an inner service that has forgotten it, under the same public id.
    ///
    /// The handshake, the log level and the resource subscriptions are replayed. Whatever else the
    /// inner service knew of the session starts afresh, which is why this is not the default.
    pub fn restore(self) -> Self {
        self.policy(|policy| policy.restore = true)
    }

    fn policy(self, change: impl FnOnce(&mut Policy)) -> Self {
        self.table.change_policy(change);
        self
    }
}

impl<S> Layer<S> for SessionRoutingLayer {
    type Service = SessionRouting<S>;

    fn layer(&self, inner: S) -> Self::Service {
        // The sooner a replica holds its lease, the sooner it can judge the others'.
        if self.table.policy().fleet.is_some() {
            self.table.keep_up();
        }
        SessionRouting::new(inner, self.rules.clone(), Arc::clone(&self.table))
    }
}
