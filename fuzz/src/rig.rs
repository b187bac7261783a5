//! A scripted inner service, and a client for whatever wraps it.

use std::{
    convert::Infallible,
    fmt::Debug,
    sync::{Arc, LazyLock, Mutex},
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{future::BoxFuture, stream};
use http::{Request, Response, request::Parts};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use mcp_sessions::SessionInfo;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tower::{Service, ServiceExt};

pub type Body = BoxBody<Bytes, Infallible>;

pub const ID: &str = "mcp-session-id";
pub const LEGACY: &str = "2025-11-25";
pub const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize"}"#;
pub const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

pub fn run(check: impl Future<Output = ()>) {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(async {
        check.await;
        // The background work of the layers that were dropped must get to see that.
        tokio::task::yield_now().await;
    });
}

/// The `N` parts of an input, between NUL bytes. Those that it lacks are empty.
pub fn sections<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |byte| *byte == 0);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

pub fn whole(bytes: impl AsRef<[u8]>) -> Body {
    Full::new(Bytes::copy_from_slice(bytes.as_ref())).boxed()
}

/// A body that `cuts` splits into frames, some of them empty. If that is 0, it stays whole.
pub fn framed(bytes: &[u8], cuts: u8) -> Body {
    if cuts == 0 {
        return whole(bytes);
    }
    let (mut rest, mut frames) = (Bytes::copy_from_slice(bytes), Vec::new());
    while !rest.is_empty() {
        let size = (frames.len() + 1).pow(2) % (usize::from(cuts) + 1);
        frames.push(Ok(Frame::data(rest.split_to(size.min(rest.len())))));
    }
    StreamBody::new(stream::iter(frames)).boxed()
}

pub fn post(body: Body, headers: &[(&'static str, Option<&str>)]) -> Request<Body> {
    let mut request = Request::post("/mcp");
    for (name, value) in headers {
        if let Some(value) = value {
            request = request.header(*name, value.as_bytes());
        }
    }
    request.body(body).unwrap()
}

pub fn response(status: u16, is_sse: bool, body: Body) -> Response<Body> {
    let media_type = if is_sse {
        "text/event-stream"
    } else {
        "application/json"
    };
    let response = Response::builder().status(status);
    response
        .header("content-type", media_type)
        .body(body)
        .unwrap()
}

pub async fn send<S, B>(service: &S, request: Request<Body>) -> Response<Bytes>
where
    S: Service<Request<Body>, Response = Response<B>, Error: Debug> + Clone,
    B: http_body::Body<Error: Debug>,
{
    let (parts, body) = service.clone().oneshot(request).await.unwrap().into_parts();
    let declared = body.size_hint().exact();
    let body = body.collect().await.unwrap().to_bytes();
    assert!(declared.is_none_or(|length| length == body.len() as u64));
    Response::from_parts(parts, body)
}

pub fn json_of(response: &Response<Bytes>) -> Value {
    serde_json::from_slice(response.body()).unwrap()
}

pub fn id_of(response: &Response<Bytes>) -> &str {
    response.headers()[ID].to_str().unwrap()
}

/// A request as the inner service received it.
pub struct Seen {
    pub parts: Parts,
    pub body: Bytes,
}

impl Seen {
    pub fn info(&self) -> &SessionInfo {
        self.parts.extensions.get().unwrap()
    }
}

type Script = dyn Fn(&Seen) -> Response<Body> + Send + Sync;

#[derive(Clone)]
pub struct Inner {
    script: Arc<Script>,
    last: Arc<Mutex<Option<Seen>>>,
}

impl Inner {
    pub fn new(script: impl Fn(&Seen) -> Response<Body> + Send + Sync + 'static) -> Self {
        let (script, last) = (Arc::new(script), Arc::default());
        Self { script, last }
    }

    /// Answers everything as a successful legacy `initialize` is answered.
    pub fn agreeable() -> Self {
        let answer = format!(r#"{{"id":1,"result":{{"protocolVersion":"{LEGACY}"}}}}"#);
        Self::new(move |_| response(200, false, whole(&answer)))
    }

    /// The last request since this was last called.
    pub fn take(&self) -> Option<Seen> {
        self.last.lock().unwrap().take()
    }
}

impl<B: http_body::Body<Data = Bytes, Error: Debug> + Send + 'static> Service<Request<B>>
    for Inner
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let inner = self.clone();
        Box::pin(async move {
            let (parts, body) = request.into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            let seen = Seen { parts, body };
            let response = (inner.script)(&seen);
            *inner.last.lock().unwrap() = Some(seen);
            Ok(response)
        })
    }
}
