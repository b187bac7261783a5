//! The way from a request to the sinks.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Capture, Event, Sink, Tracer,
    call::Finished,
    watch::InFlight,
    weight::weigh,
    worker::{Work, Worker},
};
use crate::hook::{Hook, contain};

const FLUSH_DEADLINE: Duration = Duration::from_secs(10);

type Edit = dyn Fn(Event) -> Option<Event> + Send + Sync;

/// The settings about events.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outlets {
    sinks: Vec<Hook<Worker<Arc<Event>>>>,
    pub(crate) capture: Capture,
    pub(crate) edit: Option<Hook<Edit>>,
    pub(crate) tracer: Option<Hook<dyn Tracer>>,
}

impl Outlets {
    pub(crate) fn add(&mut self, sink: impl Sink) {
        let worker = Worker::spawn("mcp-sink", Deliver(sink));
        self.sinks.push(Hook(Arc::new(worker)));
    }
}

struct Deliver<S>(S);

impl<S: Sink> Work<Arc<Event>> for Deliver<S> {
    fn take(&mut self, event: Arc<Event>) {
        self.0.record(&event);
    }

    fn flush(&mut self) {
        self.0.flush();
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost each request an allocation"
)]
pub(super) enum Report {
    Call(Finished),
    Session(Box<Event>),
}

impl Work<Report> for Outlets {
    fn take(&mut self, report: Report) {
        let event = match report {
            Report::Call(call) => Event::Message(call.into_event(&self.capture)),
            Report::Session(event) => *event,
        };
        let event = match &self.edit {
            // An event that the hook could not edit may hold what it was to take out.
            Some(edit) => contain("edit_event", || edit(event)).flatten(),
            None => Some(event),
        };
        if let Some(event) = event.map(Arc::new) {
            let bytes = weigh(&event);
            for sink in &self.sinks {
                sink.send(Arc::clone(&event), bytes);
            }
        }
    }
}

pub(crate) struct Reporter {
    pub(crate) outlets: Outlets,
    /// Whether a session's own events may name its `Principal` as the user.
    pub(super) names_principals: bool,
    pub(super) in_flight: InFlight,
    shaper: Worker<Report>,
}

impl Reporter {
    /// `None` if there is no sink, and so nothing to watch for.
    pub(crate) fn start(outlets: &Outlets, names_principals: bool) -> Option<Arc<Self>> {
        (!outlets.sinks.is_empty()).then(|| {
            Arc::new(Self {
                outlets: outlets.clone(),
                names_principals,
                in_flight: InFlight::default(),
                shaper: Worker::spawn("mcp-events", outlets.clone()),
            })
        })
    }

    pub(super) fn report_call(&self, call: Finished) {
        let text_bytes = call.text_bytes();
        self.shaper.send(Report::Call(call), text_bytes);
    }

    pub(super) fn report_session(&self, event: Event) {
        self.shaper.send(Report::Session(Box::new(event)), 0);
    }

    pub(crate) fn dropped(&self) -> u64 {
        let by_sinks = self.outlets.sinks.iter().map(|sink| sink.dropped());
        self.shaper.dropped() + by_sinks.sum::<u64>()
    }

    /// Says whether every sink took and flushed the events so far, within the deadline.
    pub(crate) fn flush(&self) -> impl Future<Output = bool> + use<> {
        let (shaped, sinks) = (self.shaper.flush(), self.outlets.sinks.clone());
        let wait = move || {
            let deadline = Instant::now() + FLUSH_DEADLINE;
            let is_shaped = shaped(deadline);
            let flushes: Vec<_> = sinks.iter().map(|sink| sink.flush()).collect();
            (flushes.into_iter()).fold(is_shaped, |all, flushed| flushed(deadline) && all)
        };
        async { tokio::task::spawn_blocking(wait).await.unwrap_or(false) }
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").finish_non_exhaustive()
    }
}
