use std::{
    fmt::Display,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use http::HeaderMap;
use http_body::Body;
use http_body_util::BodyExt;
use tokio::{task::yield_now, time::timeout};

use super::{
    ReplayBody,
    gather::Gather,
    replay::{Tail, poll_bytes},
};
use crate::protocol::{BOM, Refusal, headers::correct_length};

const LINGER: Duration = Duration::from_secs(5);
/// What `Service::call` may read and scan. It must be quick, since a `Buffer` runs one at a time.
const MAX_AT_ONCE: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) bytes: usize,
    pub(crate) time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            bytes: 4 << 20,
            time: Duration::from_secs(60),
        }
    }
}

/// Why reading stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    End,
    Enough,
    TooLarge,
    TooSlow,
    Failed,
}

/// What was read of a body, and the means to go on from there.
pub(crate) struct Read<B: Body> {
    pub(crate) stop: Stop,
    pub(crate) data: Bytes,
    tail: Option<Box<Tail<B>>>,
}

impl<B: Body> Read<B> {
    /// Why a request that was read within `limits` cannot be served, if it cannot.
    pub(crate) fn refusal(&self, limits: Limits) -> Option<Refusal>
    where
        B::Error: Display,
    {
        match (self.stop, self.tail.as_deref()) {
            (Stop::TooLarge, _) => Some(Refusal::TooLarge(limits.bytes)),
            (Stop::TooSlow, _) => Some(Refusal::TooSlow(limits.time)),
            (_, Some(Tail::Error(error))) => {
                Some(Refusal::Unreadable(format!("the body broke off: {error}")))
            }
            _ => None,
        }
    }

    /// Reads on, for a while, through a body that was too large. Many clients read no response
    /// until they have sent all, and would otherwise see only a broken pipe.
    pub(crate) fn discard(self) -> Option<impl Future<Output = ()>> {
        let rest = ReplayBody::read(Bytes::new(), self.tail).into_data_stream();
        let discard = rest
            .take_while(|frame| std::future::ready(frame.is_ok()))
            .for_each(|_| yield_now());
        (self.stop == Stop::TooLarge).then_some(async { _ = timeout(LINGER, discard).await })
    }

    pub(crate) fn into_body(self) -> ReplayBody<B> {
        ReplayBody::read(self.data, self.tail)
    }

    /// Drops a leading byte order mark, which most JSON parsers refuse.
    pub(crate) fn drop_bom(&mut self, headers: &mut HeaderMap) {
        if self.stop == Stop::End && self.data.starts_with(BOM) {
            self.data.advance(BOM.len());
            correct_length(headers, self.data.len());
        }
    }
}

/// Reads a whole request, within `limits`. `on_wait` runs if that turns into a wait.
pub(crate) fn read_request<B: Body>(
    body: B,
    limits: Limits,
    on_wait: impl FnOnce(),
) -> impl Future<Output = Read<B>> {
    Reader::new(body).finish(limits, on_wait)
}

/// A body that is being read.
pub(crate) struct Reader<B: Body> {
    body: Pin<Box<B>>,
    gathered: Gather,
    tail: Option<Box<Tail<B>>>,
}

impl<B: Body> Reader<B> {
    pub(crate) fn new(body: B) -> Self {
        Self {
            body: Box::pin(body),
            gathered: Gather::default(),
            tail: None,
        }
    }

    /// Reads a small body that has already arrived. Any other is left for [`finish`](Self::finish).
    pub(crate) fn at_once(mut self, limits: Limits) -> Result<Read<B>, Self> {
        if (self.body.size_hint().upper()).is_none_or(|size| size > MAX_AT_ONCE) {
            return Err(self);
        }
        let cx = &mut Context::from_waker(Waker::noop());
        match self.poll_fill(cx, limits.bytes, &mut |_| false) {
            Poll::Ready(stop) => Ok(self.stop(stop)),
            Poll::Pending => Err(self),
        }
    }

    /// Reads to the end, within `limits`. `on_wait` runs if that turns into a wait.
    pub(crate) fn finish(
        self,
        limits: Limits,
        on_wait: impl FnOnce(),
    ) -> impl Future<Output = Read<B>> {
        self.until(limits, |_| false, on_wait)
    }

    /// Reads until the body ends, passes a limit, or a frame is `enough`.
    #[expect(clippy::manual_async_fn, reason = "it would hold its arguments twice")]
    pub(super) fn until(
        mut self,
        limits: Limits,
        mut enough: impl FnMut(&Bytes) -> bool,
        on_wait: impl FnOnce(),
    ) -> impl Future<Output = Read<B>> {
        async move {
            let mut fill = poll_fn(|cx| self.poll_fill(cx, limits.bytes, &mut enough));
            // A timer is set only for a body that is not here yet.
            let stop = match futures_util::future::poll_immediate(&mut fill).await {
                Some(stop) => stop,
                None => {
                    on_wait();
                    Box::pin(timeout(limits.time, fill))
                        .await
                        .unwrap_or(Stop::TooSlow)
                }
            };
            self.stop(stop)
        }
    }

    fn stop(mut self, stop: Stop) -> Read<B> {
        let is_unfinished = matches!(stop, Stop::Enough | Stop::TooLarge | Stop::TooSlow);
        let rest = is_unfinished.then(|| Box::new(Tail::Rest(self.body)));
        Read {
            stop,
            data: self.gathered.take(),
            tail: self.tail.or(rest),
        }
    }

    fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        limit: usize,
        enough: &mut impl FnMut(&Bytes) -> bool,
    ) -> Poll<Stop> {
        loop {
            let promised = self.body.size_hint().lower();
            if promised.saturating_add(self.gathered.len() as u64) > limit as u64 {
                return Poll::Ready(Stop::TooLarge);
            }
            let (stop, tail) = match ready!(poll_bytes(self.body.as_mut(), cx)) {
                None => (Stop::End, None),
                Some(Err(error)) => (Stop::Failed, Some(Tail::Error(error))),
                Some(Ok(frame)) => match frame.into_data() {
                    Err(frame) => (Stop::End, frame.into_trailers().ok().map(Tail::Trailers)),
                    Ok(data) => {
                        let is_enough = enough(&data);
                        self.gathered.push(data);
                        if is_enough {
                            (Stop::Enough, None)
                        } else if self.body.is_end_stream() && self.gathered.len() <= limit {
                            (Stop::End, None)
                        } else {
                            continue;
                        }
                    }
                },
            };
            self.tail = tail.map(Box::new);
            return Poll::Ready(stop);
        }
    }
}
