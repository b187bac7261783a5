//! The built-in sinks, judged by what they really emit.

#[path = "../support/mod.rs"]
mod support;

mod metrics;
mod otel;
mod posthog_delivery;
mod posthog_events;
mod rig;
mod secrets;
mod tracing;
