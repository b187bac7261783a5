//! A sink's one part in the request itself: a span that is current while the inner service runs.

use std::{any::Any, sync::Arc};

use http::Extensions;

use crate::protocol::Message;

pub(crate) trait Tracer: Send + Sync {
    fn start(&self, message: &Message) -> Arc<dyn Span>;
}

/// It travels with its message's event, so the sink that started it can end it.
pub(crate) trait Span: Any + Send + Sync {
    /// Makes it current until the guard is dropped.
    fn enter(&self) -> Box<dyn Any>;

    /// Lets an inner service that works on other tasks find it.
    fn share(&self, extensions: &mut Extensions);
}
