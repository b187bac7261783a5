//! OpenTelemetry's semantic conventions for an MCP server.

mod attributes;
mod histograms;
mod parent;
mod span;

use std::{fmt, sync::Arc};

use opentelemetry::{
    InstrumentationScope,
    global::{self, BoxedTracer, ObjectSafeTracerProvider},
    metrics::{Meter, MeterProvider},
};

use self::{histograms::Histograms, span::Spans};
use crate::{
    AnalyticsLayer,
    analytics::{Event, Sink},
    hook::Hook,
};

/// A server span for each message, and the histograms `mcp.server.operation.duration` and
/// `mcp.server.session.duration`.
///
/// A span starts with its request, which no [`Sink`] could arrange, so give this to
/// [`AnalyticsLayer::otel`]. The span is current while the inner service runs. A service that works
/// on other tasks, as rmcp does, finds its [`Context`](opentelemetry::Context) among the request's
/// extensions.
///
/// ```
/// use mcp_sessions::{AnalyticsLayer, analytics::sinks::OtelSink};
/// use opentelemetry_sdk::trace::SdkTracerProvider;
///
/// let traces = SdkTracerProvider::builder().build();
/// let analytics = AnalyticsLayer::new().otel(OtelSink::new().tracer_provider(&traces));
/// ```
#[must_use]
pub struct OtelSink {
    tracer: BoxedTracer,
    meter: Meter,
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder(env!("CARGO_PKG_NAME"))
        .with_version(env!("CARGO_PKG_VERSION"))
        .build()
}

impl OtelSink {
    /// Uses the global providers as they are now, so set those first.
    pub fn new() -> Self {
        Self {
            tracer: global::tracer_with_scope(scope()),
            meter: global::meter_with_scope(scope()),
        }
    }

    /// Sends spans to this provider, not the global one.
    pub fn tracer_provider(mut self, provider: &impl ObjectSafeTracerProvider) -> Self {
        self.tracer = BoxedTracer::new(provider.boxed_tracer(scope()));
        self
    }

    /// Sends the histograms to this provider, not the global one.
    pub fn meter_provider(mut self, provider: &impl MeterProvider) -> Self {
        self.meter = provider.meter_with_scope(scope());
        self
    }
}

impl Default for OtelSink {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for OtelSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OtelSink").finish_non_exhaustive()
    }
}

impl AnalyticsLayer {
    /// Reports to OpenTelemetry. A message has one span, so only the last tracer given is used.
    ///
    /// At exit, [`flush`](Self::flush) this layer and then shut the providers down.
    pub fn otel(self, otel: OtelSink) -> Self {
        self.outlets(|outlets| {
            outlets.tracer = Some(Hook(Arc::new(Spans(otel.tracer))));
            outlets.add(Recorder(Histograms::new(&otel.meter)));
        })
    }
}

struct Recorder(Histograms);

impl Sink for Recorder {
    fn record(&mut self, event: &Event) {
        match event {
            Event::Message(message) => {
                span::end(message);
                self.0.operation(message);
            }
            Event::SessionStart(_) => {}
            Event::SessionEnd(end) => self.0.session(end),
        }
    }
}
