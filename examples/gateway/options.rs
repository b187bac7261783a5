//! The command line, and the layers it describes.

use std::num::NonZeroUsize;
use std::time::Duration;

use http::HeaderName;
use mcp_sessions::{AnalyticsLayer, SessionRoutingLayer, store};
use tower::BoxError;

use crate::{lines, upstream::Upstream};

/// Gives any MCP server sessions and analytics. Serves /mcp and below.
#[derive(clap::Parser)]
#[command(name = "gateway")]
pub struct Options {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8000")]
    pub listen: String,

    /// The MCP server's endpoint, such as `http://127.0.0.1:3000/mcp`
    #[arg(long, value_name = "URL")]
    pub upstream: Upstream,

    /// End a session that has been idle this long
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    idle_timeout: Option<Duration>,

    /// Evict sessions to stay within this many
    #[arg(long, value_name = "N")]
    max_sessions: Option<NonZeroUsize>,

    /// The largest request body to read
    #[arg(long, value_name = "BYTES")]
    max_body: Option<NonZeroUsize>,

    /// How long a request body may take to arrive
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    body_timeout: Option<Duration>,

    /// Accept this Origin as well as loopback ones; may be repeated
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,

    /// The header that names the user. It is trusted, so a proxy in front must set it
    #[arg(long, value_name = "NAME")]
    pub user_header: Option<HeaderName>,

    /// Keep sessions in `redis://..`, `postgres://..` or `sqlite://..`, and share them from there
    #[arg(long, value_name = "URL")]
    store: Option<String>,

    /// Where other replicas reach this one, such as `http://10.0.0.7:8000/mcp`
    #[arg(long, value_name = "URL", requires = "store")]
    advertise: Option<String>,

    /// Open a session again when the upstream has forgotten it, rather than end it
    #[arg(long)]
    restore: bool,

    /// Run the analytics layer alone, leaving sessions and Origin checks to the upstream
    #[arg(long, conflicts_with_all = ["store", "restore"])]
    pub no_routing: bool,

    /// Give tools a conversation_id argument, to group the calls that have no session
    #[arg(long)]
    conversations: bool,

    /// Give tools a context argument, in which the model says why it calls them
    #[arg(long)]
    intent: bool,

    /// Also send events to PostHog, such as `https://us.i.posthog.com`
    #[arg(long, value_name = "URL", requires = "posthog_key")]
    posthog_host: Option<String>,

    /// The PostHog project's API key
    #[arg(long, value_name = "KEY", requires = "posthog_host")]
    posthog_key: Option<String>,
}

impl Options {
    pub fn routing(&self) -> Result<Option<SessionRoutingLayer>, BoxError> {
        if self.no_routing {
            return Ok(None);
        }
        let mut layer = SessionRoutingLayer::new()
            .allow_origins(&self.allow_origin)
            .map_err(|error| format!("--allow-origin: {error}"))?;
        if let Some(timeout) = self.idle_timeout {
            layer = layer.idle_timeout(timeout);
        }
        if let Some(count) = self.max_sessions {
            layer = layer.max_sessions(count.get());
        }
        if let Some(bytes) = self.max_body {
            layer = layer.max_body(bytes.get());
        }
        if let Some(timeout) = self.body_timeout {
            layer = layer.body_timeout(timeout);
        }
        if let Some(url) = &self.store {
            // Not left to clap, whose error would repeat the URL and any password in it.
            layer = layer.store(store::from_url(url).map_err(|error| format!("--store: {error}"))?);
        }
        if let Some(url) = &self.advertise {
            layer = advertise(layer, url).map_err(|error| format!("--advertise: {error}"))?;
        }
        if self.restore {
            layer = layer.restore();
        }
        Ok(Some(layer))
    }

    pub fn analytics(&self) -> Result<AnalyticsLayer, BoxError> {
        let mut layer = AnalyticsLayer::new().sink(lines::print);
        if let Some(bytes) = self.max_body {
            layer = layer.max_body(bytes.get());
        }
        if let Some(timeout) = self.body_timeout {
            layer = layer.body_timeout(timeout);
        }
        if self.conversations {
            layer = layer.conversations();
        }
        if self.intent {
            layer = layer.intent();
        }
        if let (Some(host), Some(key)) = (&self.posthog_host, &self.posthog_key) {
            layer =
                posthog(layer, host, key).map_err(|error| format!("--posthog-host: {error}"))?;
        }
        Ok(layer)
    }
}

#[cfg(feature = "posthog")]
fn posthog(layer: AnalyticsLayer, host: &str, key: &str) -> Result<AnalyticsLayer, BoxError> {
    Ok(layer.sink(mcp_sessions::analytics::sinks::PostHogSink::new(host, key)?))
}

#[cfg(not(feature = "posthog"))]
fn posthog(_: AnalyticsLayer, _: &str, _: &str) -> Result<AnalyticsLayer, BoxError> {
    Err("this gateway was built without the `posthog` feature".into())
}

#[cfg(feature = "forward")]
fn advertise(layer: SessionRoutingLayer, url: &str) -> Result<SessionRoutingLayer, BoxError> {
    Ok(layer.advertise(url)?)
}

#[cfg(not(feature = "forward"))]
fn advertise(_: SessionRoutingLayer, _: &str) -> Result<SessionRoutingLayer, BoxError> {
    Err("this gateway was built without the `forward` feature".into())
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok();
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a positive number of seconds")
}
