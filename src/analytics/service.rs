use std::{
    fmt::Display,
    sync::Arc,
    task::{Context, Poll},
};

use http::{Method, Request, Response, header::ACCEPT_ENCODING, request::Parts};
use http_body::Body;
use tower::Service;

use super::{ResponseBody, ResponseFuture, config::Config, handshake, outside::Outside};
use crate::{
    Session,
    body::{ReplayBody, Stop, hold_for_answer, read_request},
    inner::{ClientBody, InnerService, Readied},
    protocol::{Scan, headers},
};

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
        let (mut parts, body) = request.into_parts();
        if self.config.scope.contains(&parts.uri) {
            let scan = parts.extensions.get::<Scan>();
            if scan.is_none() && parts.extensions.get::<Session>().is_none() {
                let (config, inner) = (Arc::clone(&self.config), Readied::take(&mut self.inner));
                return ResponseFuture::boxed(Box::pin(unrouted(config, inner, parts, body)));
            }
            let info = self.config.describe(&parts, scan.and_then(Scan::leader));
            parts.extensions.insert(info);
        }
        let request = Request::from_parts(parts, ReplayBody::unread(body));
        ResponseFuture::direct(self.inner.call(request))
    }
}

/// Serves a request that no routing layer has read.
async fn unrouted<S: InnerService<B>, B: ClientBody>(
    config: Arc<Config>,
    mut inner: Readied<S>,
    mut parts: Parts,
    body: B,
) -> Result<Response<ResponseBody<S::Body>>, S::Error> {
    let body = if parts.method == Method::POST && !headers::is_grpc(&parts.headers) {
        let mut read = read_request(body, config.body, || inner.release()).await;
        if read.stop == Stop::End {
            read.drop_bom(&mut parts.headers);
            parts.extensions.insert(Scan::of(&read.data));
        }
        read.into_body()
    } else {
        ReplayBody::unread(body)
    };

    let scan = parts.extensions.get::<Scan>();
    let info = config.describe(&parts, scan.and_then(Scan::leader));
    let opening = scan.and_then(|scan| {
        let member = scan.initialize_member().cloned();
        Some((scan.initialize()?.clone(), member, info.session_id.clone()))
    });
    if opening.is_some() {
        parts.headers.remove(ACCEPT_ENCODING);
    }
    parts.extensions.insert(info);
    let outside = Outside::attach(Arc::clone(&config), &mut parts);

    inner.ready::<Request<ReplayBody<B>>>().await?;
    let response = inner.call(Request::from_parts(parts, body)).await?;
    let response = match opening.filter(|_| !outside.is_routed()) {
        Some((initialize, member, session_id)) => {
            let (mut response, reply) = hold_for_answer(response, member.as_ref()).await;
            handshake::keep(
                &config,
                &initialize,
                &session_id,
                &reply,
                response.headers_mut(),
            );
            response
        }
        None => response.map(ReplayBody::unread),
    };
    Ok(response.map(ResponseBody::new))
}
