use super::Event;

/// Where events go. A closure that takes `&Event` is one.
///
/// Each sink runs on a thread of its own, so it may block. If it falls 32,000 events or 32 MiB
/// behind, later events are dropped for it alone, and counted. If it panics, it loses that event.
///
/// ```
/// use mcp_sessions::{AnalyticsLayer, analytics::Event};
///
/// let analytics = AnalyticsLayer::new().sink(|event: &Event| {
///     if let Event::Message(message) = event {
///         println!("{} took {:?}", message.method, message.duration);
///     }
/// });
/// ```
pub trait Sink: Send + 'static {
    /// Takes one event.
    fn record(&mut self, event: &Event);

    /// Sends on whatever it holds. This is called within 5 s of an event, and at shutdown.
    fn flush(&mut self) {}
}

impl<F: FnMut(&Event) + Send + 'static> Sink for F {
    fn record(&mut self, event: &Event) {
        self(event);
    }
}
