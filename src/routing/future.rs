use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::Response;
use http_body::Body;
use pin_project_lite::pin_project;

use super::{ResponseBody, activity::Activity, resume::relay};

type Dispatched<B, E> = BoxFuture<'static, Result<Response<ResponseBody<B>>, E>>;

pin_project! {
    /// The response future of [`SessionRouting`](super::SessionRouting).
    pub struct ResponseFuture<F, B: Body, E> {
        #[pin]
        state: State<F, B, E>,
    }
}

pin_project! {
    #[project = StateProjection]
    enum State<F, B: Body, E> {
        Direct { #[pin] future: F, activity: Option<Activity> },
        Dispatched { future: Dispatched<B, E> },
    }
}

impl<F, B: Body, E> ResponseFuture<F, B, E> {
    /// A request with no `activity` is not ours, and its response is left as it is.
    pub(super) fn direct(future: F, activity: Option<Activity>) -> Self {
        let state = State::Direct { future, activity };
        Self { state }
    }

    pub(super) fn dispatched(future: Dispatched<B, E>) -> Self {
        let state = State::Dispatched { future };
        Self { state }
    }
}

impl<F, B, E> Future for ResponseFuture<F, B, E>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.project().state.project() {
            StateProjection::Direct { future, activity } => {
                future.poll(cx).map(|result| match activity.take() {
                    Some(activity) => result.map(|response| relay(activity, response)),
                    None => result.map(ResponseBody::untouched),
                })
            }
            StateProjection::Dispatched { future } => future.as_mut().poll(cx),
        }
    }
}

impl<F, B: Body, E> fmt::Debug for ResponseFuture<F, B, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
