use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::background::Background;

/// How long work may go on after its client has left.
const ORPHAN_DEADLINE: Duration = Duration::from_secs(30);

/// A future that, if dropped, finishes in the background.
pub(super) struct Uncancelled<'a, T: Send + 'static> {
    background: &'a Background,
    future: Option<BoxFuture<'static, T>>,
}

impl<'a, T: Send + 'static> Uncancelled<'a, T> {
    pub(super) fn new(background: &'a Background, future: BoxFuture<'static, T>) -> Self {
        let future = Some(future);
        Self { background, future }
    }
}

impl<T: Send + 'static> Future for Uncancelled<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        // Taken out, so that a future that panics is not polled again.
        let Some(mut future) = self.future.take() else {
            return Poll::Pending;
        };
        let polled = future.as_mut().poll(cx);
        if polled.is_pending() {
            self.future = Some(future);
        }
        polled
    }
}

impl<T: Send + 'static> Drop for Uncancelled<'_, T> {
    fn drop(&mut self) {
        if let Some(future) = self.future.take() {
            let rest = async { _ = timeout(ORPHAN_DEADLINE, future).await };
            self.background.run_now(rest);
        }
    }
}
