//! Calling the wrapped service: for a client, and on our own behalf.

use std::{
    fmt::Display,
    future::poll_fn,
    mem,
    task::{Poll, ready},
};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Request, Response, header, request::Parts};
use http_body::Body;
use tower::Service;

use crate::{
    body::ReplayBody,
    protocol::{Scan, headers::JSON},
};

/// Marks a request that the layers made themselves, such as the DELETE for an expired session.
///
/// It is a request extension. Middleware between the layers and the server can look for it, for
/// instance to let such a request pass without credentials.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Internal;

impl Internal {
    /// A request of our own, sent with the address and credentials in `parts`.
    pub(crate) fn request(mut parts: Parts, method: Method, body: Bytes) -> Request<Bytes> {
        const OF_THE_OLD_BODY: [&str; 7] = [
            "accept-encoding",
            "content-encoding",
            "content-length",
            "content-type",
            "expect",
            "last-event-id",
            "transfer-encoding",
        ];
        let headers = &mut parts.headers;
        for name in OF_THE_OLD_BODY {
            headers.remove(name);
        }
        // A modern request mirrors its method, its name and some arguments in headers.
        let is_mirror = |name: &&HeaderName| {
            matches!(name.as_str(), "mcp-method" | "mcp-name")
                || name.as_str().starts_with("mcp-param-")
        };
        let mirrors: Vec<_> = headers.keys().filter(is_mirror).cloned().collect();
        for name in &mirrors {
            headers.remove(name);
        }
        let accept = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(header::ACCEPT, accept);
        parts.extensions.remove::<Scan>();
        if !body.is_empty() {
            headers.insert(header::CONTENT_TYPE, JSON);
            headers.insert(header::CONTENT_LENGTH, body.len().into());
            let scan = Scan::of(&body);
            let method = scan.leader().and_then(|message| message.method.as_deref());
            if let Some(Ok(method)) = method
                .filter(|_| !mirrors.is_empty())
                .map(HeaderValue::from_str)
            {
                headers.insert("mcp-method", method);
            }
            parts.extensions.insert(scan);
        }
        parts.extensions.insert(Self);
        parts.method = method;
        Request::from_parts(parts, body)
    }
}

/// Short for what the layers ask of a request body.
pub(crate) trait ClientBody: Body<Error: Display + Send> + Send + 'static {}

impl<B: Body<Error: Display + Send> + Send + 'static> ClientBody for B {}

/// Short for what the layers ask of the service that they wrap.
pub(crate) trait InnerService<B: Body>:
    Service<
        Request<ReplayBody<B>>,
        Response = Response<<Self as InnerService<B>>::Body>,
        Future: Send,
        Error: Send,
    > + Clone
    + Send
    + 'static
{
    type Body: Body<Error: Send> + Send + 'static;
}

impl<S, B, ResBody> InnerService<B> for S
where
    S: Service<Request<ReplayBody<B>>, Response = Response<ResBody>, Future: Send, Error: Send>,
    S: Clone + Send + 'static,
    B: Body,
    ResBody: Body<Error: Send> + Send + 'static,
{
    type Body = ResBody;
}

/// The inner service, moved into a request's future together with its readiness.
pub(crate) struct Readied<S> {
    service: S,
    is_ready: bool,
}

impl<S: Clone> Readied<S> {
    /// Takes the service that `poll_ready` readied, and leaves a clone behind.
    pub(crate) fn take(service: &mut S) -> Self {
        let clone = service.clone();
        Self {
            service: mem::replace(service, clone),
            is_ready: true,
        }
    }

    /// Gives back what readiness reserved, such as a permit, before we wait for something else.
    pub(crate) fn release(&mut self) {
        if mem::take(&mut self.is_ready) {
            self.service = self.service.clone();
        }
    }

    /// A clone that has reserved nothing.
    pub(crate) fn spare(&self) -> S {
        self.service.clone()
    }

    pub(crate) fn unready_clone(&self) -> Self {
        let (service, is_ready) = (self.spare(), false);
        Self { service, is_ready }
    }

    /// Readies the service again if it was released or already called.
    pub(crate) fn ready<R>(&mut self) -> impl Future<Output = Result<(), S::Error>>
    where
        S: Service<R>,
    {
        poll_fn(|cx| {
            if !self.is_ready {
                ready!(self.service.poll_ready(cx))?;
                self.is_ready = true;
            }
            Poll::Ready(Ok(()))
        })
    }

    pub(crate) fn call<R>(&mut self, request: R) -> S::Future
    where
        S: Service<R>,
    {
        debug_assert!(self.is_ready);
        self.is_ready = false;
        self.service.call(request)
    }
}
