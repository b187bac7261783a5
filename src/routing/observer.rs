//! How the analytics layer, on either side, learns what this one does.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::request::Parts;

use super::{CloseReason, Session};

/// Follows one request.
pub(crate) trait Observe: Send + Sync {
    /// The request is about to reach the inner service, with its `Session` if it has one.
    fn routed(&self, _: &mut Parts) {}

    /// The request will be served anew, here or at its home, and reported there.
    fn retract(&self);
}

/// An extension of a request from outside, or of a response from within.
#[derive(Clone)]
pub(crate) struct Observer(pub(crate) Arc<dyn Observe>);

/// Follows all of a layer's sessions.
pub(crate) trait Listener: Send + Sync {
    fn opened(&self, session: &Session);
    fn closed(&self, session: &Session, reason: CloseReason);
    fn shut_down(&self) -> BoxFuture<'static, ()>;
}

impl Session {
    /// Has the layer that holds this session tell `listener` of all its sessions from now on.
    pub(crate) fn report_to(&self, listener: &Arc<impl Listener + 'static>) {
        let Some(table) = self.table() else { return };
        let is_listed = |listeners: &[Arc<dyn Listener>]| {
            (listeners.iter())
                .any(|known| std::ptr::addr_eq(Arc::as_ptr(known), Arc::as_ptr(listener)))
        };
        if !is_listed(&table.listeners.read()) {
            let mut listeners = table.listeners.write();
            if !is_listed(&listeners) {
                // Those whose layer is gone, as when one is built for each session.
                listeners.retain(|known| Arc::strong_count(known) > 1);
                listeners.push(listener.clone());
            }
        }
    }
}
