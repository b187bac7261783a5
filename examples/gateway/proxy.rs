//! The inner service: streams each request to the upstream, and its response back.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::header::{EXPECT, HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderName, HeaderValue, StatusCode, Version};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use mcp_sessions::Principal;
use mcp_sessions::routing::Unavailable;

use crate::headers;
use crate::options::Options;
use crate::upstream::Upstream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Node and uvicorn close a connection after 5 idle seconds, which would lose a request sent at
/// that moment. So we give it up first.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Proxy {
    client: Client<HttpConnector, Body>,
    upstream: Upstream,
    origin_checked: bool,
    user_header: Option<HeaderName>,
}

impl Proxy {
    pub fn new(options: &Options) -> Arc<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .build(connector);
        Arc::new(Self {
            client,
            upstream: options.upstream.clone(),
            origin_checked: !options.no_routing,
            user_header: options.user_header.clone(),
        })
    }

    fn rewrite_headers(&self, request: &mut Parts) {
        headers::remove_hop_by_hop(&mut request.headers);
        headers::set_session_info(request);
        request.headers.remove(HOST); // The client fills in the upstream's.
        request.headers.remove(EXPECT); // Our own server has answered it.
        if self.origin_checked {
            request.headers.remove(ORIGIN);
        }
        // The DELETE that the layer sends for an expired session has an owner but not this header.
        if let Some(header) = &self.user_header
            && let Some(user) = request.extensions.get::<Principal>()
            && let Ok(user) = HeaderValue::from_str(user.as_str())
        {
            request.headers.insert(header, user);
        }
    }
}

pub async fn forward(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let Some(uri) = proxy.upstream.resolve(&parts.uri) else {
        return (StatusCode::NOT_FOUND, "The path is not below /mcp").into_response();
    };
    let unavailable = Unavailable::for_request(&parts);
    parts.uri = uri;
    parts.version = Version::HTTP_11;
    proxy.rewrite_headers(&mut parts);

    match proxy.client.request(Request::from_parts(parts, body)).await {
        Ok(mut response) => {
            *response.version_mut() = Version::HTTP_11;
            headers::remove_hop_by_hop(response.headers_mut());
            response.map(Body::new)
        }
        Err(error) => {
            // The details name the upstream, so they go to the log and not to the client.
            tracing::warn!(?error, "the upstream did not answer");
            let response = unavailable.into_response("the upstream server did not answer");
            response.map(Body::new)
        }
    }
}
