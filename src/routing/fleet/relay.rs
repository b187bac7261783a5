//! A home's response on its way back to the client, frame by frame.

use std::{
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

use super::membership::Vigil;
use crate::{
    body::{Limits, ReplayBody, Stop, read_request},
    protocol::{Refusal, RequestId, Scan, headers},
    routing::activity::{Activity, Signal},
};

pub(super) const HOME_DIED: &str =
    "the replica that holds this session failed during the request, which may have run";

/// Of a JSON answer. A longer or a slower one is relayed as it comes.
const HELD: Limits = Limits {
    bytes: 64 << 10,
    time: Duration::from_secs(60),
};

/// Waits for the whole of a JSON answer, since an error cannot be added to part of one. `None` if
/// it breaks off.
pub(super) async fn hold(response: Response<Incoming>) -> Option<Response<ReplayBody<Incoming>>> {
    if !headers::has_media_type(response.headers(), "application/json") {
        return Some(response.map(ReplayBody::unread));
    }
    let (parts, body) = response.into_parts();
    let read = read_request(body, HELD, || ()).await;
    (read.stop != Stop::Failed).then(|| Response::from_parts(parts, read.into_body()))
}

pub(super) struct Relay {
    /// Absent once it is over.
    body: Option<ReplayBody<Incoming>>,
    /// The calls to answer with an error if the home dies. Only an event stream can be added to.
    calls: Vec<RequestId>,
    death: Signal,
    shutdown: Option<Signal>,
    _vigil: Vigil,
    _activity: Activity,
}

impl Relay {
    pub(super) fn new(
        response: &HeaderMap,
        body: ReplayBody<Incoming>,
        request: Option<&Scan>,
        vigil: Vigil,
        activity: Activity,
    ) -> Self {
        let is_editable = headers::is_event_stream(response) && !headers::is_encoded(response);
        let messages = request
            .filter(|_| is_editable)
            .map_or(&[][..], Scan::messages);
        let calls = messages.iter().filter(|message| message.method.is_some());
        Self {
            body: Some(body),
            calls: calls.filter_map(|call| call.id.clone()).collect(),
            death: Box::pin(vigil.death.clone().cancelled_owned()),
            shutdown: activity.closed(),
            _vigil: vigil,
            _activity: activity,
        }
    }

    fn last_words(&mut self) -> Option<Result<Frame<Bytes>, Infallible>> {
        self.body = None;
        let refusal = Refusal::unavailable(HOME_DIED);
        // The blank line ends whatever event the home was in the middle of.
        let event = |id: &RequestId| format!("\n\ndata: {}\n\n", refusal.json(Some(id)));
        let events: String = self.calls.iter().map(event).collect();
        (!events.is_empty()).then(|| Ok(Frame::data(events.into())))
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let this = &mut *self;
        if (this.shutdown.as_mut()).is_some_and(|signal| signal.as_mut().poll(cx).is_ready()) {
            (this.body, this.shutdown) = (None, None);
        }
        let Some(body) = &mut this.body else {
            return Poll::Ready(None);
        };
        Poll::Ready(match Pin::new(body).poll_frame(cx) {
            Poll::Ready(Some(Ok(frame))) => Some(Ok(frame)),
            Poll::Ready(None) => None,
            Poll::Ready(Some(Err(_))) => this.last_words(),
            Poll::Pending => {
                ready!(this.death.as_mut().poll(cx));
                this.last_words()
            }
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        (self.body.as_ref()).map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}
