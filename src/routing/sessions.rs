use std::{sync::Arc, time::Duration};

use super::{CloseReason, Principal, Session, SessionError, id::SessionId, table::Table};
use crate::clock::Tick;

/// A handle to one layer's sessions, from
/// [`SessionRoutingLayer::sessions`](super::SessionRoutingLayer::sessions).
#[derive(Clone, Debug)]
pub struct Sessions(Arc<Table>);

impl Sessions {
    pub(super) fn new(table: Arc<Table>) -> Self {
        Self(table)
    }

    /// How many sessions this process holds.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The sessions that this process holds, in no order.
    pub fn list(&self) -> Vec<Session> {
        let now = Tick::now();
        self.0.all().filter(|s| s.state().is_live(now)).collect()
    }

    /// Ends the session with this `Mcp-Session-Id`, and says whether there was one.
    pub async fn end(&self, id: &str) -> Result<bool, SessionError> {
        let session = SessionId::parse(id.as_bytes()).and_then(|id| self.0.get(&id));
        Ok(session.is_some_and(|session| self.0.close(&session, CloseReason::Ended)))
    }

    /// Ends every session of `principal`, as on sign-out, and says how many there were.
    pub async fn end_all_of(&self, principal: &Principal) -> Result<usize, SessionError> {
        let sessions = self.0.held_by(principal);
        Ok(self.0.close_all(sessions, CloseReason::Ended).await)
    }

    /// Closes GET streams at once, refuses new sessions with 503, gives running calls `grace` to
    /// finish, and then ends every session. Says whether the calls finished in time.
    ///
    /// Keep listening until it returns: a running call may still need its client's reply.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        let is_drained = self.0.traffic.drain(grace).await;
        self.0.close_all(self.0.all(), CloseReason::Shutdown).await;
        self.0.background.finish().await;
        is_drained
    }
}
