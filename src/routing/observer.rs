//! How a layer outside this one learns what it decided.

use std::sync::Arc;

use http::request::Parts;

pub(crate) trait Observe: Send + Sync {
    /// The request is about to reach the inner service, with its `Session` if it has one.
    fn routed(&self, parts: &mut Parts);
}

/// A request extension.
#[derive(Clone)]
pub(crate) struct Observer(pub(crate) Arc<dyn Observe>);
