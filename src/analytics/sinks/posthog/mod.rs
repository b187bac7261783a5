//! The events of PostHog's MCP SDKs, delivered as posthog-node 5 delivers them.

mod delivery;
mod outbox;
mod properties;
mod tools;

use std::{fmt, time::Duration};

use self::{delivery::Endpoint, outbox::Outbox, properties::Translator};
use crate::{
    InvalidUrl,
    analytics::{Event, Sink},
    client::parse_url,
};

/// Sends `$mcp_tool_call` and the other events of PostHog's MCP analytics.
///
/// Arguments, results and error text are sent only with [`Capture`](crate::analytics::Capture).
/// It blocks while it sends, so call it only from a sink's own thread, as the layer does.
///
/// ```
/// use mcp_sessions::{AnalyticsLayer, analytics::sinks::PostHogSink};
///
/// let posthog = PostHogSink::new("https://eu.i.posthog.com", "phc_example")?;
/// let analytics = AnalyticsLayer::new().sink(posthog);
/// # Ok::<_, mcp_sessions::InvalidUrl>(())
/// ```
#[must_use]
pub struct PostHogSink {
    translator: Translator,
    outbox: Outbox,
    endpoint: Endpoint,
}

impl PostHogSink {
    /// Sends to `/batch/` under `host`, with a project's API key. It needs no running runtime.
    ///
    /// PostHog's own hosts are `https://us.i.posthog.com` and `https://eu.i.posthog.com`.
    pub fn new(host: &str, api_key: impl Into<String>) -> Result<Self, InvalidUrl> {
        parse_url(host)?;
        if host.contains(['?', '#']) {
            return Err(InvalidUrl);
        }
        let url = parse_url(&format!("{}/batch/", host.trim().trim_end_matches('/')))?;
        Ok(Self {
            translator: Translator::default(),
            outbox: Outbox::default(),
            endpoint: Endpoint::new(url, api_key.into()),
        })
    }

    /// Names the server until one of its own answers has, which a replica may never see.
    pub fn server(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.translator.server = (Some(name.into()), Some(version.into()));
        self
    }

    /// Sets `$mcp_server_build`, such as a commit, on every event.
    pub fn server_build(mut self, build: impl Into<String>) -> Self {
        self.translator.server_build = Some(build.into());
        self
    }

    /// Gives up on a request that takes longer than this. The default is 10 s.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.endpoint.timeout = timeout;
        self
    }

    /// Waits this long before each of a batch's three retries. The default is 3 s.
    pub fn retry_delay(mut self, delay: Duration) -> Self {
        self.endpoint.retry_delay = delay;
        self
    }
}

impl Sink for PostHogSink {
    fn record(&mut self, event: &Event) {
        let Event::Message(message) = event else {
            return;
        };
        for event in self.translator.events(message) {
            self.outbox.push(event);
        }
        let happened = message.started.checked_add(message.duration);
        if self.outbox.is_due(happened) {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.outbox.drain(|batch| self.endpoint.send(batch));
    }
}

impl fmt::Debug for PostHogSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sink = f.debug_struct("PostHogSink");
        sink.field("url", &self.endpoint.url)
            .finish_non_exhaustive()
    }
}

/// RFC 3339, to the millisecond.
fn timestamp(time: std::time::SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}
