use std::{sync::Arc, time::Duration};

use http::request::Parts;
use tower_layer::Layer;

use super::{Analytics, Identity, config::Config};
use crate::{hook::Hook, protocol::Scope};

/// Inserts a [`SessionInfo`](super::SessionInfo) into each request.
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
        self
    }

    /// Declares that this instance serves one client, so that requests which name no session share
    /// one id, renewed after 30 idle minutes. Otherwise each gets its own: strangers never merge.
    pub fn single_client(mut self) -> Self {
        self.config.single_client = Some(Arc::default());
        self
    }
}

impl<S> Layer<S> for AnalyticsLayer {
    type Service = Analytics<S>;

    fn layer(&self, inner: S) -> Self::Service {
        Analytics::new(inner, Arc::new(self.config.clone()))
    }
}
