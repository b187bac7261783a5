use std::{sync::Arc, time::Duration};

use http::request::Parts;
use tower_layer::Layer;

use super::{
    Analytics, Capture, Event, Identity, Sink, Watched, config::Config, events::Outlets, stdio,
};
use crate::{hook::Hook, protocol::Scope};

/// Inserts a [`SessionInfo`](super::SessionInfo) into each request, and tells sinks how it went.
///
/// It works alone, and on either side of [`SessionRoutingLayer`](crate::SessionRoutingLayer).
/// Within that layer it is cheapest, since the body has already been read. See the
/// [module documentation](super) for an example.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AnalyticsLayer {
    config: Config,
}

impl AnalyticsLayer {
    /// A layer with the default settings. It needs no running runtime.
    pub fn new() -> Self {
        Self::default()
    }

    /// Applies the layer only to `path` and all below it, by whole segments.
    pub fn path(mut self, path: &str) -> Self {
        self.config.scope = Scope::new(path);
        self
    }

    /// Lets a POST body of more bytes than this stream on uninspected. The default is 4 MiB.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.config.body.bytes = bytes;
        self
    }

    /// Lets a POST body that takes longer than this stream on uninspected. The default is 60 s.
    pub fn body_timeout(mut self, timeout: Duration) -> Self {
        self.config.body.time = timeout;
        self
    }

    /// Names the user behind a request. The default is its [`Principal`](crate::Principal).
    pub fn identify(
        mut self,
        identify: impl Fn(&Parts) -> Option<Identity> + Send + Sync + 'static,
    ) -> Self {
        self.config.identify = Some(Hook(Arc::new(identify)));
        self.outlets(|_| {})
    }

    /// Declares that this instance serves one client, so that requests which name no session share
    /// one id, renewed after 30 idle minutes. Otherwise each gets its own: strangers never merge.
    pub fn single_client(mut self) -> Self {
        self.config.single_client = Some(Arc::default());
        self
    }

    /// Sends an [`Event`] for each client message, and each session's start and end, to `sink`.
    ///
    /// Call it again for each further sink. Without any, responses are not watched.
    pub fn sink(self, sink: impl Sink) -> Self {
        self.outlets(|outlets| outlets.add(sink))
    }

    /// Lets events hold arguments, results or error text. By default they hold none.
    pub fn capture(self, capture: Capture) -> Self {
        self.outlets(|outlets| outlets.capture = capture)
    }

    /// Edits each event, or drops it by returning `None`, after redaction and before any sink.
    ///
    /// It runs off the request's path. If it panics, the event is dropped.
    pub fn edit_event(self, edit: impl Fn(Event) -> Option<Event> + Send + Sync + 'static) -> Self {
        self.outlets(|outlets| outlets.edit = Some(Hook(Arc::new(edit))))
    }

    /// Groups tool calls that have no session into conversations.
    ///
    /// This edits bodies. Tools gain an optional `conversation_id` argument, which the inner
    /// service never sees, and the result of a call that names no session hands the model one.
    pub fn conversations(mut self) -> Self {
        self.config.injection.handle = true;
        self
    }

    /// Asks the model why it calls each tool, for [`MessageEvent::intent`](super::MessageEvent).
    ///
    /// This edits bodies. Tools gain a required `context` argument, which the inner service never
    /// sees. A call that leaves it out still works.
    pub fn intent(mut self) -> Self {
        self.config.injection.intent = true;
        self
    }

    /// Wraps the input and output of a stdio server, so that it yields the same events.
    ///
    /// Its messages share one session id, which is renewed after 30 idle minutes. No byte is
    /// edited, so [`conversations`](Self::conversations) and [`intent`](Self::intent) do not apply.
    pub fn stdio<R, W>(&self, reader: R, writer: W) -> (Watched<R>, Watched<W>) {
        stdio::wrap(self.config.reporter(), reader, writer)
    }

    /// Waits up to 10 s for every sink to take and flush the events so far, and says if they did.
    ///
    /// A sink that tried to deliver and failed has still flushed; it logs and counts its own losses.
    ///
    /// Call it on a clone of the layer just before the process exits.
    /// [`Sessions::shutdown`](crate::Sessions::shutdown) also does so.
    pub async fn flush(&self) -> bool {
        match self.config.reporter() {
            Some(reporter) => reporter.flush().await,
            None => true,
        }
    }

    /// How many events have been dropped because a sink fell behind, summed over the sinks.
    pub fn dropped_events(&self) -> u64 {
        self.config
            .reporter()
            .map_or(0, |reporter| reporter.dropped())
    }

    pub(super) fn outlets(mut self, change: impl FnOnce(&mut Outlets)) -> Self {
        change(&mut self.config.outlets);
        self.config.reporter = Arc::default();
        self
    }
}

impl<S> Layer<S> for AnalyticsLayer {
    type Service = Analytics<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Analytics::new(inner, Arc::new(self.config.clone()))
    }
}
