use std::{
    fmt::Display,
    sync::Arc,
    task::{Context, Poll},
};

use http::{Request, Response};
use http_body::Body;
use tower::Service;

use super::{ResponseBody, ResponseFuture, buffered::serve, config::Config, tap::Tap};
use crate::{Session, body::ReplayBody, inner::Readied, protocol::Scan};

/// The service that [`AnalyticsLayer`](super::AnalyticsLayer) makes.
#[derive(Clone, Debug)]
pub struct Analytics<S> {
    inner: S,
    config: Arc<Config>,
}

impl<S> Analytics<S> {
    pub(super) fn new(inner: S, config: Arc<Config>) -> Self {
        Self { inner, config }
    }
}

impl<S, B, ResBody> Service<Request<B>> for Analytics<S>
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
        let (config, (mut parts, body)) = (&self.config, request.into_parts());
        let mut tap = Tap::default();
        if config.scope.contains(&parts.uri) {
            let scan = parts.extensions.get::<Scan>();
            let needs_body = match scan {
                Some(scan) => config.outlets.capture.arguments || config.injection.concerns(scan),
                None => parts.extensions.get::<Session>().is_none(),
            };
            if needs_body {
                let (config, inner) = (Arc::clone(config), Readied::take(&mut self.inner));
                return ResponseFuture::buffered(Box::pin(serve(config, inner, parts, body)));
            }
            let info = config.describe(&parts, scan.and_then(Scan::leader));
            tap.watch = config.watch(&parts, scan, &info);
            if let Some(watch) = &tap.watch {
                watch.share_span(&mut parts.extensions);
            }
            parts.extensions.insert(info);
        }
        let _span = tap.enter();
        let request = Request::from_parts(parts, ReplayBody::unread(body));
        ResponseFuture::direct(self.inner.call(request), tap)
    }
}
