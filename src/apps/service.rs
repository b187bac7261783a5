//! The call service over HTTP.

use std::{
    convert::Infallible,
    fmt::Display,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{ALLOW, CONTENT_TYPE, ORIGIN},
    request::Parts,
};
use http_body::Body;
use http_body_util::Full;
use serde_json::{Value, json};
use tower::Service;

use super::{McpAppCallRequest, McpAppCallService};
use crate::{
    body::{Limits, read_request},
    inner::ClientBody,
    protocol::{Refusal, cut, headers},
};

/// `args` become a tree, in which each object takes a hundred times the room of its text.
const MAX_BRACKETS: usize = 100_000;

impl<B> Service<Request<B>> for McpAppCallService
where
    B: Body + Send + 'static,
    B::Error: Display + Send,
{
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (service, (parts, body)) = (self.clone(), request.into_parts());
        Box::pin(async move {
            let outcome = match read(&parts, body, service.0.settings.body).await {
                Ok(request) => (service.call_tool(request, parts.extensions.get()).await)
                    .map_err(|error| (StatusCode::OK, error.to_string())),
                Err(refusal) => Err(refusal),
            };
            Ok(respond(outcome))
        })
    }
}

async fn read<B: ClientBody>(
    parts: &Parts,
    body: B,
    limits: Limits,
) -> Result<McpAppCallRequest, (StatusCode, String)> {
    if parts.method != Method::POST {
        return Err((
            StatusCode::METHOD_NOT_ALLOWED,
            "Only POST is allowed".to_owned(),
        ));
    }
    // Another site's page can post a form, with the user's cookies, but it cannot post JSON.
    if parts.headers.contains_key(ORIGIN)
        && !headers::has_media_type(&parts.headers, "application/json")
    {
        let cause = "A browser must send Content-Type: application/json";
        return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, cause.to_owned()));
    }
    let refused = |refusal: Refusal| (refusal.status(), refusal.message().into_owned());
    let read = read_request(body, limits, || ()).await;
    if let Some(refusal) = read.refusal(limits) {
        if let Some(discard) = read.discard() {
            tokio::spawn(discard);
        }
        return Err(refused(refusal));
    }
    if memchr::memchr2_iter(b'{', b'[', &read.data)
        .nth(MAX_BRACKETS)
        .is_some()
    {
        let cause = format!("The request has over {MAX_BRACKETS} opening brackets");
        return Err((StatusCode::PAYLOAD_TOO_LARGE, cause));
    }
    McpAppCallRequest::parse(&read.data).map_err(|cause| {
        match headers::is_encoded(&parts.headers) {
            true => refused(Refusal::Compressed),
            false => refused(Refusal::Invalid(cut(&cause, 512).to_owned())),
        }
    })
}

fn respond(outcome: Result<Value, (StatusCode, String)>) -> Response<Full<Bytes>> {
    let (status, body) = match outcome {
        Ok(result) => (
            StatusCode::OK,
            format!(r#"{{"ok":true,"result":{result}}}"#),
        ),
        Err((status, error)) => (
            status,
            format!(r#"{{"ok":false,"error":{}}}"#, json!(error)),
        ),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, headers::JSON);
    if status == StatusCode::METHOD_NOT_ALLOWED {
        (response.headers_mut()).insert(ALLOW, HeaderValue::from_static("POST"));
    }
    response
}
