use std::{
    fmt, mem,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

pin_project! {
    /// A body of type `B`, some or all of which may already have been read.
    ///
    /// It yields the same bytes, trailers and error as `B` would have.
    pub struct ReplayBody<B: Body> {
        #[pin]
        kind: Kind<B>,
    }
}

pin_project! {
    #[project = KindProjection]
    enum Kind<B: Body> {
        Unread { #[pin] body: B },
        Read { data: Bytes, tail: Option<Box<Tail<B>>> },
    }
}

/// What comes after the bytes that were read, if the body did not simply end.
pub(super) enum Tail<B: Body> {
    Rest(Pin<Box<B>>),
    Trailers(HeaderMap),
    Error(B::Error),
}

impl<B: Body> ReplayBody<B> {
    pub(crate) fn unread(body: B) -> Self {
        let kind = Kind::Unread { body };
        Self { kind }
    }

    pub(crate) fn full(data: Bytes) -> Self {
        Self::read(data, None)
    }

    /// The bytes that have been read and not yet played.
    pub(crate) fn buffered(&self) -> Bytes {
        match &self.kind {
            Kind::Unread { .. } => Bytes::new(),
            Kind::Read { data, .. } => data.clone(),
        }
    }

    pub(super) fn read(data: Bytes, tail: Option<Box<Tail<B>>>) -> Self {
        let kind = Kind::Read { data, tail };
        Self { kind }
    }
}

pub(super) fn poll_bytes<B: Body>(
    body: Pin<&mut B>,
    cx: &mut Context<'_>,
) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
    // For `Bytes` this is a move, not a copy.
    let to_bytes = |mut data: B::Data| data.copy_to_bytes(data.remaining());
    body.poll_frame(cx).map_ok(|frame| frame.map_data(to_bytes))
}

impl<B: Body> Body for ReplayBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let (data, tail) = match self.project().kind.project() {
            KindProjection::Unread { body } => return poll_bytes(body, cx),
            KindProjection::Read { data, tail } => (data, tail),
        };
        if !data.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(mem::take(data)))));
        }
        if let Some(Tail::Rest(rest)) = tail.as_deref_mut() {
            return poll_bytes(rest.as_mut(), cx);
        }
        Poll::Ready(tail.take().and_then(|tail| match *tail {
            Tail::Trailers(trailers) => Some(Ok(Frame::trailers(trailers))),
            Tail::Error(error) => Some(Err(error)),
            Tail::Rest(_) => None,
        }))
    }

    fn is_end_stream(&self) -> bool {
        match &self.kind {
            Kind::Unread { body } => body.is_end_stream(),
            Kind::Read { data, tail } => {
                let is_over = |tail: &Tail<B>| matches!(tail, Tail::Rest(b) if b.is_end_stream());
                data.is_empty() && tail.as_deref().is_none_or(is_over)
            }
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.kind {
            Kind::Unread { body } => body.size_hint(),
            Kind::Read { data, tail } => {
                let read = data.len() as u64;
                let rest = match tail.as_deref() {
                    None => return SizeHint::with_exact(read),
                    Some(Tail::Rest(rest)) => rest.size_hint(),
                    // An exact size would let HTTP/1 stop before the trailers or the error.
                    Some(Tail::Trailers(_) | Tail::Error(_)) => SizeHint::new(),
                };
                let mut hint = SizeHint::new();
                hint.set_lower(rest.lower().saturating_add(read));
                if let Some(upper) = rest.upper() {
                    hint.set_upper(upper.saturating_add(read));
                }
                hint
            }
        }
    }
}

impl<B: Body> Default for ReplayBody<B> {
    fn default() -> Self {
        Self::full(Bytes::new())
    }
}

impl<B: Body> fmt::Debug for ReplayBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplayBody").finish_non_exhaustive()
    }
}
