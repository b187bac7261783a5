//! Being outside the routing layer, which has yet to find or open the session.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use http::request::Parts;

use super::{SessionInfo, Source, config::Config, events::Calls};
use crate::{Session, protocol::Scan, routing::Observe};

/// Describes a request again once a routing layer within has placed it.
pub(super) struct Outside {
    config: Arc<Config>,
    /// Of the body as the client sent it. The routing layer's is of the body that we edited.
    pub(super) scan: Option<Scan>,
    calls: Option<Arc<Calls>>,
    is_routed: AtomicBool,
}

impl Outside {
    pub(super) fn new(config: Arc<Config>, scan: Option<Scan>, calls: Option<Arc<Calls>>) -> Self {
        let is_routed = AtomicBool::new(false);
        Self {
            config,
            scan,
            calls,
            is_routed,
        }
    }

    pub(super) fn is_routed(&self) -> bool {
        self.is_routed.load(Relaxed)
    }
}

impl Observe for Outside {
    fn routed(&self, parts: &mut Parts) {
        self.is_routed.store(true, Relaxed);
        let mut info = self
            .config
            .describe(parts, self.scan.as_ref().and_then(Scan::leader));
        if let Some(earlier) = parts.extensions.remove::<SessionInfo>()
            && (earlier.source, info.source) == (Source::Generated, Source::Generated)
        {
            info.session_id = earlier.session_id;
        }
        if let Some((calls, scan)) = self.calls.as_ref().zip(self.scan.as_ref()) {
            calls.each(|call| {
                call.info = self.config.describe_member(parts, scan, call.index, &info)
            });
        }
        if let Some((session, reporter)) = parts
            .extensions
            .get::<Session>()
            .zip(self.config.reporter())
        {
            session.report_to(reporter);
        }
        parts.extensions.insert(info);
    }

    fn retract(&self) {
        self.is_routed.store(true, Relaxed);
        self.calls.iter().for_each(|calls| calls.retract());
    }
}
