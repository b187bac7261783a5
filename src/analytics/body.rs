use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use super::{
    conversations::Rewriter,
    events::{Outcome, Watch},
};
use crate::body::ReplayBody;

type Next<B> = Option<Result<Frame<Bytes>, <B as Body>::Error>>;

pin_project! {
    /// The response body of [`Analytics`](super::Analytics).
    pub struct ResponseBody<B: Body> {
        #[pin]
        body: ReplayBody<B>,
        watch: Option<Box<Watch>>,
        editing: Option<Box<Editing<B>>>,
    }
}

enum Editing<B: Body> {
    Underway(Rewriter),
    /// The rewriter has given its last bytes, and this is what came after them.
    Over(Next<B>),
}

impl<B: Body> ResponseBody<B> {
    pub(super) fn new(
        body: ReplayBody<B>,
        mut watch: Option<Box<Watch>>,
        rewriter: Option<Rewriter>,
    ) -> Self {
        // Such a body is never polled, and that is no sign of a client that left.
        if let Some(watch) = watch.as_mut().filter(|_| body.is_end_stream()) {
            watch.expect_nothing();
        }
        let editing = rewriter.map(|rewriter| Box::new(Editing::Underway(rewriter)));
        Self {
            body,
            watch,
            editing,
        }
    }

    /// The inner body's next frame, which the watch sees as it is.
    fn poll_watched(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next<B>> {
        let mut this = self.project();
        let Some(watch) = this.watch else {
            return this.body.poll_frame(cx);
        };
        let span = watch.enter();
        let polled = this.body.as_mut().poll_frame(cx);
        drop(span);
        match &polled {
            Poll::Pending => watch.waiting(),
            Poll::Ready(Some(Ok(frame))) => match frame.data_ref() {
                Some(data) => watch.data(data),
                None => watch.end(Outcome::Unknown),
            },
            Poll::Ready(None | Some(Err(_))) => watch.end(Outcome::Unknown),
        }
        if this.body.is_end_stream() {
            watch.end(Outcome::Unknown);
        }
        polled
    }
}

impl<B: Body> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Next<B>> {
        loop {
            match self.as_mut().project().editing.as_deref_mut() {
                None => return self.poll_watched(cx),
                Some(Editing::Over(next)) => return Poll::Ready(next.take()),
                Some(Editing::Underway(_)) => {}
            }
            let next = std::task::ready!(self.as_mut().poll_watched(cx));
            let editing = self.as_mut().project().editing.as_deref_mut();
            let data = editing
                .map(|editing| editing.take(next))
                .unwrap_or_default();
            if !data.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(data))));
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        match self.editing.as_deref() {
            None => self.body.is_end_stream(),
            Some(editing) => matches!(editing, Editing::Over(None)),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self.editing {
            None => self.body.size_hint(),
            Some(_) => SizeHint::new(),
        }
    }
}

impl<B: Body> Editing<B> {
    /// Takes what the inner body yielded, and gives the bytes that may go on.
    fn take(&mut self, next: Next<B>) -> Bytes {
        match (self, next) {
            (Self::Underway(rewriter), Some(Ok(frame))) if frame.is_data() => {
                rewriter.push(frame.into_data().unwrap_or_default())
            }
            (this, last) => match std::mem::replace(this, Self::Over(last)) {
                Self::Underway(rewriter) => rewriter.finish(),
                Self::Over(_) => Bytes::new(),
            },
        }
    }
}

impl<B: Body> Default for ResponseBody<B> {
    fn default() -> Self {
        Self::new(ReplayBody::default(), None, None)
    }
}

impl<B: Body> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
