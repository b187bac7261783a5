//! Being outside the routing layer, which has yet to find or open the session.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use http::request::Parts;

use super::config::Config;
use crate::{
    protocol::Scan,
    routing::{Observe, Observer},
};

/// Describes a request again once a routing layer within has placed it.
pub(super) struct Outside {
    config: Arc<Config>,
    is_routed: AtomicBool,
}

impl Outside {
    pub(super) fn attach(config: Arc<Config>, parts: &mut Parts) -> Arc<Self> {
        let is_routed = AtomicBool::new(false);
        let outside = Arc::new(Self { config, is_routed });
        parts.extensions.insert(Observer(outside.clone()));
        outside
    }

    pub(super) fn is_routed(&self) -> bool {
        self.is_routed.load(Relaxed)
    }
}

impl Observe for Outside {
    fn routed(&self, parts: &mut Parts) {
        let message = parts.extensions.get().and_then(Scan::leader);
        let info = self.config.describe(parts, message);
        parts.extensions.insert(info);
        self.is_routed.store(true, Relaxed);
    }
}
