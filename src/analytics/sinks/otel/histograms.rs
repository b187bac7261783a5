use opentelemetry::metrics::{Histogram, Meter};

use super::attributes::{
    self, ERROR_TYPE, NETWORK_PROTOCOL, PROTOCOL_VERSION, TRANSPORT, error_type, text,
};
use crate::{
    CloseReason,
    analytics::{
        MessageEvent, SessionEnd,
        sinks::labels::{OTHER, Operations, Room, was_served},
    },
    protocol::MODERN_PROTOCOL_REVISION,
};

const BOUNDS: [f64; 14] = [
    0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0,
];
const VERSIONS: [&str; 5] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    "2025-11-25",
    MODERN_PROTOCOL_REVISION,
];
const MAX_OTHER_VERSIONS: usize = 8;
const MAX_DETAILED_SERIES: usize = 1000;

pub(super) struct Histograms {
    operation: Histogram<f64>,
    session: Histogram<f64>,
    operations: Operations,
    versions: Room<String, MAX_OTHER_VERSIONS>,
    series: Room<Vec<opentelemetry::KeyValue>, MAX_DETAILED_SERIES>,
}

impl Histograms {
    pub(super) fn new(meter: &Meter) -> Self {
        let histogram = |name: &'static str, description: &'static str| {
            let builder = meter.f64_histogram(name).with_description(description);
            builder
                .with_unit("s")
                .with_boundaries(BOUNDS.into())
                .build()
        };
        Self {
            operation: histogram("mcp.server.operation.duration", "Time to answer a message"),
            session: histogram("mcp.server.session.duration", "How long sessions lasted"),
            operations: Operations::default(),
            versions: Room::default(),
            series: Room::default(),
        }
    }

    pub(super) fn operation(&mut self, message: &MessageEvent) {
        let (method, name) = self.operations.labels(message);
        let version = self.version(message.session.protocol_version(), was_served(message));
        let mut labels = attributes::operation(method, name);
        let essential = labels.len();
        labels.extend(attributes::circumstances(message, version));
        // With no room for this combination, a real tool still shows its time and its failures.
        if !self.series.admit(labels.as_slice(), true) {
            labels.truncate(essential);
            labels.extend(text(ERROR_TYPE, error_type(message).and(Some(OTHER))));
        }
        (self.operation).record(message.duration.as_secs_f64(), &labels);
    }

    pub(super) fn session(&mut self, end: &SessionEnd) {
        let has_failed = matches!(end.reason, CloseReason::Evicted | CloseReason::Forgotten);
        let version = self.version(end.session.protocol_version(), true);
        let labels = [
            text(PROTOCOL_VERSION, version),
            text(TRANSPORT, Some(if end.is_stdio { "pipe" } else { "tcp" })),
            text(NETWORK_PROTOCOL, (!end.is_stdio).then_some("http")),
            text(ERROR_TYPE, has_failed.then_some(end.reason.as_str())),
        ];
        let labels: Vec<_> = labels.into_iter().flatten().collect();
        self.session.record(end.duration.as_secs_f64(), &labels);
    }

    fn version<'a>(&mut self, version: Option<&'a str>, was_served: bool) -> Option<&'a str> {
        version.map(|version| match VERSIONS.contains(&version) {
            true => version,
            false => self.versions.label(version, was_served),
        })
    }
}
