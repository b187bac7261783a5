//! The same events from a server that speaks over a pair of pipes.

use std::{
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use pin_project_lite::pin_project;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{
    Connection,
    events::{Call, Outcome, Reporter, Transport, Watch},
};
use crate::{
    CloseReason,
    body::{Lines, MAX_MESSAGE_BYTES},
    clock::Tick,
    protocol::{Answer, Scan, Verdict, member_texts},
};

/// Past this many unanswered requests, a further one is reported as `unknown` at once.
const MAX_PENDING: usize = 10_000;

/// One client's pipes.
struct Pipes {
    reporter: Arc<Reporter>,
    connection: Connection,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each request by its id, and whether it is `initialize`.
    pending: HashMap<CompactString, (Watch, bool)>,
    opened: Option<Tick>,
}

impl Pipes {
    fn received(&self, line: &str) {
        let (scan, outlets) = (Scan::of(line.as_bytes()), &self.reporter.outlets);
        let texts = if outlets.capture.arguments {
            member_texts(line)
        } else {
            Vec::new()
        };
        let pending = &mut self.state.lock().pending;
        for member @ (index, message) in scan.messages().iter().enumerate() {
            // Dropping its watch reports a call as cancelled.
            message.cancels().map(|id| pending.remove(&id.key()));
            let info = self.connection.describe(Some(message), None);
            let mut call = Call::new(outlets, member, info, Transport::default());
            if let Some((call, text)) = call.as_mut().zip(texts.get(index)) {
                call.keep_request(text);
            }
            let Some(mut watch) = Watch::new(&self.reporter, call.into_iter(), false, None) else {
                continue;
            };
            match &message.id {
                None => watch.accepted(),
                Some(_) if pending.len() >= MAX_PENDING => watch.end(Outcome::Unknown),
                Some(id) => {
                    if let Some((mut reused, _)) =
                        pending.insert(id.key(), (watch, message.is("initialize")))
                    {
                        reused.end(Outcome::Unknown);
                    }
                }
            }
        }
    }

    fn sent(&self, line: &str) {
        Answer::each(line, |answer, text| {
            let mut state = self.state.lock();
            let request = answer
                .id
                .as_ref()
                .and_then(|id| state.pending.remove(&id.key()));
            let Some((watch, is_initialize)) = request else {
                return;
            };
            if is_initialize && answer.verdict == Verdict::Result {
                self.connection.handshake.lock().answered(&answer);
                state.opened = Some(Tick::now());
                self.reporter
                    .session_started(self.connection.describe(None, None));
            }
            watch.calls().answer(&answer, text, None, false);
        });
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        for (_, (mut watch, _)) in state.pending.drain() {
            watch.end(Outcome::Unknown);
        }
        if let Some(opened) = state.opened {
            let info = self.connection.describe_last();
            (self.reporter).session_ended(info, CloseReason::Ended, Tick::now() - opened, true);
        }
    }
}

pin_project! {
    /// One half of a server's stdio, from [`AnalyticsLayer::stdio`](super::AnalyticsLayer::stdio).
    /// It neither delays nor changes a byte.
    pub struct Watched<T> {
        #[pin]
        inner: T,
        watching: Option<(Arc<Pipes>, Lines)>,
    }
}

pub(super) fn wrap<R, W>(
    reporter: Option<&Arc<Reporter>>,
    reader: R,
    writer: W,
) -> (Watched<R>, Watched<W>) {
    let pipes = reporter.map(|reporter| {
        Arc::new(Pipes {
            reporter: Arc::clone(reporter),
            connection: Connection::new(),
            state: Mutex::default(),
        })
    });
    let watching = || {
        pipes
            .clone()
            .map(|pipes| (pipes, Lines::new(MAX_MESSAGE_BYTES)))
    };
    (
        Watched {
            inner: reader,
            watching: watching(),
        },
        Watched {
            inner: writer,
            watching: watching(),
        },
    )
}

impl<R: AsyncRead> AsyncRead for Watched<R> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (this, before, has_room) = (self.project(), buf.filled().len(), buf.remaining() > 0);
        ready!(this.inner.poll_read(cx, buf))?;
        if let Some((pipes, lines)) = this.watching {
            // The end of the input also ends its last line.
            let read = &buf.filled()[before..];
            let read = if read.is_empty() && has_room {
                b"\n"
            } else {
                read
            };
            lines.push(read, |line| pipes.received(line));
        }
        Poll::Ready(Ok(()))
    }
}

impl<W: AsyncWrite> AsyncWrite for Watched<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.project();
        let written = ready!(this.inner.poll_write(cx, buf))?;
        if let Some((pipes, lines)) = this.watching {
            lines.push(buf.get(..written).unwrap_or(buf), |line| pipes.sent(line));
        }
        Poll::Ready(Ok(written))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.project().inner.poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.project().inner.poll_shutdown(cx)
    }
}

impl<T: fmt::Debug> fmt::Debug for Watched<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watched").field(&self.inner).finish()
    }
}
