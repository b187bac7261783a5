use std::{
    any::Any,
    convert::Infallible,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, header::CONTENT_LENGTH};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::BoxBody;
use pin_project_lite::pin_project;

use super::{
    activity::{Activity, Signal},
    heartbeat::Heartbeat,
};
use crate::{body::ReplayBody, protocol::headers};

static ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

pin_project! {
    /// The response body of [`SessionRouting`](super::SessionRouting) and of
    /// [`PerSession`](super::PerSession). Its session is not idle until it ends or is dropped.
    pub struct ResponseBody<B: Body> {
        #[pin]
        body: ReplayBody<B>,
        // Another replica's response, which stands in for `body`.
        relayed: Option<BoxBody<Bytes, Infallible>>,
        held: Held,
        events: Option<Box<Events>>,
    }
}

/// What lives as long as the response does.
#[expect(dead_code, reason = "these are only held, and dropped")]
enum Held {
    Nothing,
    Activity(Activity),
    Service(Arc<dyn Any + Send + Sync>),
}

/// What an event stream of unknown length gets.
struct Events {
    heartbeat: Option<Heartbeat>,
    closed: Option<Signal>,
}

impl<B: Body> ResponseBody<B> {
    fn new(body: ReplayBody<B>, held: Held) -> Self {
        let (relayed, events) = (None, None);
        Self {
            body,
            relayed,
            held,
            events,
        }
    }

    #[cfg(feature = "forward")]
    pub(super) fn relayed(body: BoxBody<Bytes, Infallible>) -> Self {
        let relayed = Some(body);
        Self {
            relayed,
            ..Self::default()
        }
    }

    pub(super) fn untouched(response: Response<B>) -> Response<Self> {
        response.map(|body| Self::new(ReplayBody::unread(body), Held::Nothing))
    }

    pub(super) fn own(response: Response<Bytes>) -> Response<Self> {
        response.map(|data| Self::new(ReplayBody::full(data), Held::Nothing))
    }

    pub(super) fn keeping(
        response: Response<B>,
        service: Arc<dyn Any + Send + Sync>,
    ) -> Response<Self> {
        response.map(|body| Self::new(ReplayBody::unread(body), Held::Service(service)))
    }

    /// The response to an MCP request, which stays `activity` until its body is over.
    pub(super) fn served(
        mut response: Response<ReplayBody<B>>,
        activity: Activity,
    ) -> Response<Self> {
        let mut events = None;
        if headers::is_event_stream(response.headers()) {
            let is_sized = response.body().size_hint().exact().is_some();
            let headers = response.headers_mut();
            headers.insert(&ACCEL_BUFFERING, HeaderValue::from_static("no"));
            if !is_sized && !headers.contains_key(CONTENT_LENGTH) {
                events = Some(Box::new(Events {
                    heartbeat: (!headers::is_encoded(headers)).then(Heartbeat::new),
                    closed: activity.closed(),
                }));
            }
        }
        let held = Held::Activity(activity);
        response.map(|body| Self {
            events,
            ..Self::new(body, held)
        })
    }
}

impl<B: Body> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.as_mut().project();
        if let Some(relayed) = this.relayed {
            return Pin::new(relayed)
                .poll_frame(cx)
                .map_err(|never| match never {});
        }
        let (heartbeat, closed) = match this.events.as_deref_mut() {
            Some(events) => (events.heartbeat.as_mut(), events.closed.as_mut()),
            None => (None, None),
        };
        let polled = match closed.map(|closed| closed.as_mut().poll(cx)) {
            Some(Poll::Ready(())) => Poll::Ready(None),
            _ => this.body.poll_frame(cx),
        };
        match (&polled, heartbeat) {
            (Poll::Ready(None | Some(Err(_))), _) => self.set(Self::default()),
            (Poll::Ready(Some(Ok(frame))), Some(heartbeat)) => {
                heartbeat.saw(frame.data_ref().map_or(&[], |data| data));
            }
            (Poll::Pending, Some(heartbeat)) => {
                if let Some(comment) = heartbeat.poll(cx) {
                    return Poll::Ready(Some(Ok(Frame::data(comment))));
                }
            }
            _ => {}
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        (self.relayed.as_ref()).map_or_else(|| self.body.is_end_stream(), Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        match (&self.relayed, &self.events) {
            (Some(relayed), _) => relayed.size_hint(),
            (None, Some(_)) => SizeHint::new(),
            (None, None) => self.body.size_hint(),
        }
    }
}

impl<B: Body> Default for ResponseBody<B> {
    fn default() -> Self {
        Self::new(ReplayBody::default(), Held::Nothing)
    }
}

impl<B: Body> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
