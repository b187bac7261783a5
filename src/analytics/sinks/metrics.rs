use metrics::{Unit, counter, describe_counter, describe_gauge, describe_histogram, histogram};

use super::labels::{Operations, Room, was_served};
use crate::analytics::{Event, MessageEvent, Sink};

const MAX_CLIENTS: usize = 100;

const CALLS: &str = "mcp_calls_total";
const CLIENT_CALLS: &str = "mcp_client_calls_total";
const CALL_DURATION: &str = "mcp_call_duration_seconds";
const SESSION_DURATION: &str = "mcp_session_duration_seconds";

/// Counts and times calls and sessions, through the global recorder of the `metrics` crate.
///
/// | Metric | Labels |
/// |---|---|
/// | `mcp_calls_total` | `method`, `name`, `outcome` |
/// | `mcp_client_calls_total` | `client`, `outcome` |
/// | `mcp_call_duration_seconds` | `method`, `name` |
/// | `mcp_session_duration_seconds` | `reason` |
///
/// A name becomes a label once the server has listed or served it, up to 400 tools and prompts and
/// 100 clients. The rest are `_OTHER`.
///
/// ```
/// use mcp_sessions::{AnalyticsLayer, analytics::sinks::MetricsSink};
///
/// let analytics = AnalyticsLayer::new().sink(MetricsSink::new());
/// ```
#[derive(Debug)]
pub struct MetricsSink {
    operations: Operations,
    clients: Room<String, MAX_CLIENTS>,
}

impl MetricsSink {
    /// The sink. Install the recorder first, so that it gets every metric's description.
    pub fn new() -> Self {
        describe();
        Self {
            operations: Operations::default(),
            clients: Room::default(),
        }
    }

    fn count(&mut self, message: &MessageEvent) {
        let (method, name) = self.operations.labels(message);
        let method = ("method", method.to_owned());
        let name = ("name", name.unwrap_or_default().to_owned());
        let outcome = ("outcome", message.outcome.as_str().to_owned());
        histogram!(CALL_DURATION, &[method.clone(), name.clone()]).record(message.duration);
        counter!(CALLS, &[method, name, outcome.clone()]).increment(1);

        // A counter of its own, or each client would multiply the series of every tool.
        let client = (message.session.client_name())
            .map_or("", |name| self.clients.label(name, was_served(message)));
        counter!(CLIENT_CALLS, &[("client", client.to_owned()), outcome]).increment(1);
    }
}

impl Default for MetricsSink {
    fn default() -> Self {
        Self::new()
    }
}

impl Sink for MetricsSink {
    fn record(&mut self, event: &Event) {
        match event {
            Event::Message(message) => self.count(message),
            Event::SessionStart(_) => {}
            Event::SessionEnd(end) => {
                histogram!(SESSION_DURATION, "reason" => end.reason.as_str()).record(end.duration);
            }
        }
    }
}

/// The layers' own meters too, which have no constructor in which to do it.
fn describe() {
    for (name, description) in [
        (CALLS, "Requests and notifications from clients"),
        (CLIENT_CALLS, "Requests and notifications, by client"),
        ("mcp_sessions_opened_total", "Sessions opened"),
        ("mcp_sessions_ended_total", "Sessions ended"),
        ("mcp_refusals_total", "Requests refused by routing"),
        ("mcp_forwards_total", "Requests sent to another replica"),
        ("mcp_store_errors_total", "Store calls that failed"),
        ("mcp_events_dropped_total", "Events that a sink lost"),
    ] {
        describe_counter!(name, description);
    }
    describe_gauge!("mcp_sessions_live", "Sessions held by this process");
    describe_histogram!(CALL_DURATION, Unit::Seconds, "Time to answer a message");
    describe_histogram!(SESSION_DURATION, Unit::Seconds, "How long sessions lasted");
}
