use std::{
    fmt::{self, Display},
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Body;
use parking_lot::Mutex;
use tower::{Service, ServiceExt};

use super::{ResponseBody, Session};
use crate::{
    Internal,
    protocol::{Refusal, Scan},
};

/// An inner service that builds one service for each session, and drops it when the session ends.
///
/// Put it within [`SessionRoutingLayer`](super::SessionRoutingLayer). Its sessions are pinned to
/// this process. A request with no session gets a service of its own. If the factory fails, that
/// client gets a 500 and the cause is logged.
///
/// ```
/// use std::sync::Arc;
///
/// use axum::{Router, extract::State, routing::post};
/// use mcp_sessions::{PerSession, Session, SessionRoutingLayer};
/// use tower::Layer;
///
/// let services = PerSession::new(|session: Option<Session>| async move {
///     let workspace = tempfile::tempdir()?;
///     let handler = async |_: State<Arc<tempfile::TempDir>>| "...";
///     Ok::<_, std::io::Error>(post(handler).with_state(Arc::new(workspace)))
/// });
/// let app: Router = Router::new().route_service("/mcp", SessionRoutingLayer::new().layer(services));
/// ```
pub struct PerSession<F> {
    factory: Arc<F>,
}

impl<F> PerSession<F> {
    /// `factory` builds the service for a session, or for one request that has none.
    pub fn new<Fut>(factory: F) -> Self
    where
        F: Fn(Option<Session>) -> Fut,
    {
        let factory = Arc::new(factory);
        Self { factory }
    }
}

/// Locked only to ready and call the service, so a session's calls still run at once.
type Shared<S> = Arc<tokio::sync::Mutex<S>>;

/// A session's slot for its service.
struct Built<S>(Mutex<Option<Shared<S>>>);

impl<S> Default for Built<S> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<F, Fut, S, E, B, ResBody> Service<Request<B>> for PerSession<F>
where
    F: Fn(Option<Session>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<S, E>> + Send,
    E: Display,
    S: Service<Request<B>, Response = Response<ResBody>> + Send + 'static,
    S::Future: Send,
    B: Send + 'static,
    ResBody: Body,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    /// Which service must be ready is not known until the request is.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let factory = Arc::clone(&self.factory);
        Box::pin(async move {
            let session = request.extensions().get::<Session>().cloned();
            let is_restoring = request.extensions().get::<Internal>().is_some()
                && request
                    .extensions()
                    .get()
                    .and_then(Scan::initialize)
                    .is_some();
            let service = match service_for(session, is_restoring, &*factory).await {
                Ok(service) => service,
                Err(refusal) => {
                    let id = request.extensions().get().and_then(Scan::id);
                    return Ok(ResponseBody::own(refusal.response(id)));
                }
            };
            let call = service.lock().await.ready().await?.call(request);
            Ok(ResponseBody::keeping(call.await?, service))
        })
    }
}

async fn service_for<Fut, S, E>(
    session: Option<Session>,
    is_restoring: bool,
    factory: &impl Fn(Option<Session>) -> Fut,
) -> Result<Shared<S>, Refusal>
where
    Fut: Future<Output = Result<S, E>>,
    S: Send + 'static,
    E: Display,
{
    let slot = session.as_ref().map(Session::slot::<Built<S>>);
    if let Some(service) = slot.as_ref().and_then(|slot| slot.0.lock().clone()) {
        return Ok(service);
    }
    // A service that missed the handshake could not serve the session.
    if !is_restoring
        && session
            .as_ref()
            .is_some_and(|s| !s.state().pin_if_opening())
    {
        return Err(Refusal::UnknownSession);
    }
    let service = factory(session).await.map_err(|error| {
        tracing::error!(%error, "the PerSession factory failed");
        Refusal::FactoryFailed
    })?;
    let service = Arc::new(tokio::sync::Mutex::new(service));
    if let Some(slot) = slot {
        *slot.0.lock() = Some(Arc::clone(&service));
    }
    Ok(service)
}

impl<F> Clone for PerSession<F> {
    fn clone(&self) -> Self {
        let factory = Arc::clone(&self.factory);
        Self { factory }
    }
}

impl<F> fmt::Debug for PerSession<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerSession").finish_non_exhaustive()
    }
}
