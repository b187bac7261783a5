//! What it takes to tell the inner service, later, that one of its sessions is over.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{
    HeaderValue, Method, Request, Uri,
    header::{AUTHORIZATION, HOST},
    request::Parts,
};
use http_body::Body;
use tokio::sync::Mutex;
use tower::ServiceExt;

use super::{Principal, Session};
use crate::{
    body::ReplayBody,
    inner::{InnerService, Internal},
    protocol::headers::{PROTOCOL_VERSION, SESSION_ID},
};

/// Where a request went, and as whom. rmcp refuses a request without `Host`.
pub(super) struct Address {
    uri: Uri,
    host: Option<HeaderValue>,
    authorization: Option<HeaderValue>,
    principal: Option<Principal>,
}

impl Address {
    pub(super) fn of(parts: &Parts) -> Self {
        Self {
            uri: parts.uri.clone(),
            host: parts.headers.get(HOST).cloned(),
            authorization: parts.headers.get(AUTHORIZATION).cloned(),
            principal: parts.extensions.get().cloned(),
        }
    }

    /// Drops the credential, and copies the rest out of the connection's read buffer, which it
    /// would otherwise keep alive.
    fn detach(&mut self) {
        if let Ok(uri) = Uri::try_from(self.uri.to_string()) {
            self.uri = uri;
        }
        self.host = (self.host.take()).and_then(|host| host.as_bytes().try_into().ok());
        self.authorization = None;
    }
}

type Deliver = Box<dyn FnOnce(Request<Bytes>) -> BoxFuture<'static, ()> + Send>;

/// The inner service's side of a session.
pub(super) struct Pin {
    /// Absent if the inner service keeps state under our id, as `PerSession` does.
    inner_id: Option<HeaderValue>,
    /// How often the session has been restored.
    pub(super) generation: u32,
    /// It came from another home, and the inner service has yet to show that it knows the id.
    pub(super) is_inherited: bool,
    /// The inner service has shown that it has no such session, so it needs no DELETE.
    pub(super) is_closed: bool,
    gate: Option<Arc<Mutex<()>>>,
    address: Address,
    deliver: Deliver,
}

impl Pin {
    pub(super) fn new<S, B>(service: S, inner_id: Option<HeaderValue>, address: Address) -> Self
    where
        S: InnerService<B>,
        B: Body<Error: Send> + Send + 'static,
    {
        let deliver: Deliver = Box::new(|request| {
            Box::pin(async move {
                let response = service.oneshot(request.map(ReplayBody::<B>::full)).await;
                let status = response.ok().map(|response| response.status());
                if status.is_none_or(|status| matches!(status.as_u16(), 401 | 403 | 500..)) {
                    tracing::warn!(?status, "the inner service refused to close its session");
                }
            })
        });
        Self {
            inner_id,
            generation: 0,
            is_inherited: false,
            is_closed: false,
            gate: None,
            address,
            deliver,
        }
    }

    /// Readies the pin to outlive the request that made it.
    pub(super) fn detach(&mut self) {
        self.address.detach();
    }

    pub(super) fn inner_id(&self) -> Option<HeaderValue> {
        self.inner_id.clone()
    }

    /// Held while finding out whether the inner service has forgotten, so that it is restored once.
    pub(super) fn gate(&mut self) -> Arc<Mutex<()>> {
        Arc::clone(self.gate.get_or_insert_default())
    }

    /// Readies the pin to replace `old`, after a restore.
    pub(super) fn succeed(&mut self, old: &mut Self) {
        (self.generation, self.gate) = (old.generation.wrapping_add(1), old.gate.take());
        self.detach();
    }

    pub(super) fn uri(&self) -> &Uri {
        &self.address.uri
    }

    /// Sends the inner service a DELETE.
    pub(super) fn release(self, session: Option<&Session>) -> BoxFuture<'static, ()> {
        let (mut parts, ()) = Request::new(()).into_parts();
        let address = self.address;
        parts.uri = address.uri;
        let id = (self.inner_id).or_else(|| session.map(|session| session.secret().header()));
        let headers = [
            (HOST, address.host),
            (AUTHORIZATION, address.authorization),
            (SESSION_ID.clone(), id),
            (PROTOCOL_VERSION.clone(), session.and_then(version_header)),
        ];
        let given = |(name, value): (_, Option<_>)| Some((name, value?));
        parts.headers.extend(headers.into_iter().filter_map(given));
        if let Some(principal) = session.and_then(Session::principal).or(address.principal) {
            parts.extensions.insert(principal);
        }
        if let Some(session) = session {
            parts.extensions.insert(session.clone());
        }
        (self.deliver)(Internal::request(parts, Method::DELETE, Bytes::new()))
    }
}

/// The negotiated version, which a request of our own must declare.
pub(super) fn version_header(session: &Session) -> Option<HeaderValue> {
    session.handshake().protocol_version()?.try_into().ok()
}
