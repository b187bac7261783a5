use std::{
    fmt::Display,
    sync::Arc,
    task::{Context, Poll},
};

use http::{Request, Response};
use http_body::Body;
use tower::Service;

use super::{
    ResponseBody, ResponseFuture,
    config::Rules,
    exchange::{Endpoint, Exchange, routed},
    table::Table,
    triage::Next,
};
use crate::{body::ReplayBody, inner::Readied};

/// The service that [`SessionRoutingLayer`](super::SessionRoutingLayer) makes.
#[derive(Clone, Debug)]
pub struct SessionRouting<S> {
    inner: S,
    endpoint: Arc<Endpoint>,
}

impl<S> SessionRouting<S> {
    pub(super) fn new(inner: S, rules: Rules, table: Arc<Table>) -> Self {
        let endpoint = Arc::new(Endpoint { rules, table });
        Self { inner, endpoint }
    }
}

impl<S, B, ResBody> Service<Request<B>> for SessionRouting<S>
where
    S: Service<Request<ReplayBody<B>>, Response = Response<ResBody>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    B: Body + Send + 'static,
    B::Error: Display + Send,
    ResBody: Body + Send + 'static,
    ResBody::Error: Send,
{
    type Response = Response<ResponseBody<ResBody>>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future, ResBody, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        if !self.endpoint.rules.scope.contains(request.uri()) {
            return ResponseFuture::direct(self.inner.call(request.map(ReplayBody::unread)), None);
        }
        let (mut parts, body) = request.into_parts();
        match self.endpoint.triage(&mut parts, body) {
            Next::Call(activity, body) => {
                ResponseFuture::direct(self.inner.call(routed(parts, body)), Some(activity))
            }
            next => {
                let exchange = Exchange {
                    endpoint: Arc::clone(&self.endpoint),
                    inner: Readied::take(&mut self.inner),
                    parts,
                };
                ResponseFuture::dispatched(Box::pin(exchange.dispatch(next)))
            }
        }
    }
}
