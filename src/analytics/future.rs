use std::{
    fmt, mem,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::Response;
use http_body::Body;
use pin_project_lite::pin_project;

use super::{ResponseBody, tap::Tap};
use crate::body::ReplayBody;

type Buffered<B, E> = BoxFuture<'static, Result<Response<ResponseBody<B>>, E>>;

pin_project! {
    /// The response future of [`Analytics`](super::Analytics).
    pub struct ResponseFuture<F, B: Body, E> {
        #[pin]
        state: State<F, B, E>,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<F, B: Body, E> {
        Direct { #[pin] future: F, tap: Tap },
        Buffered { future: Buffered<B, E> },
    }
}

impl<F, B: Body, E> ResponseFuture<F, B, E> {
    pub(super) fn direct(future: F, tap: Tap) -> Self {
        let state = State::Direct { future, tap };
        Self { state }
    }

    pub(super) fn buffered(future: Buffered<B, E>) -> Self {
        let state = State::Buffered { future };
        Self { state }
    }
}

/// Polls the inner service's future with the request's span current.
pub(super) fn poll_tapped<F: Future>(
    future: Pin<&mut F>,
    tap: &mut Tap,
    cx: &mut Context<'_>,
) -> Poll<F::Output> {
    let _span = tap.enter();
    let polled = future.poll(cx);
    if polled.is_pending() {
        tap.waiting();
    }
    polled
}

impl<F, B, E> Future for ResponseFuture<F, B, E>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            StateProjection::Direct { future, tap } => poll_tapped(future, tap, cx).map(|result| {
                mem::take(tap).respond(result.map(|response| response.map(ReplayBody::unread)))
            }),
            StateProjection::Buffered { future } => future.as_mut().poll(cx),
        }
    }
}

impl<F, B: Body, E> fmt::Debug for ResponseFuture<F, B, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
