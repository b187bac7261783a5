use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;

use super::{CloseReason, Principal, Session, SessionError, fleet, id::SessionId, table::Table};
use crate::clock::Tick;

/// A handle to one layer's sessions, from
/// [`SessionRoutingLayer::sessions`](super::SessionRoutingLayer::sessions).
#[derive(Clone, Debug)]
pub struct Sessions(Arc<Table>);

impl Sessions {
    pub(super) fn new(table: Arc<Table>) -> Self {
        Self(table)
    }

    /// How many sessions this process holds. With a store, those are the ones that it has a copy of.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The sessions that this process holds, in no order.
    pub fn list(&self) -> Vec<Session> {
        let now = Tick::now();
        self.0.all().filter(|s| s.state().is_live(now)).collect()
    }

    /// Ends the session with this `Mcp-Session-Id`, and says whether there was one.
    ///
    /// # Errors
    ///
    /// If the store is down.
    pub async fn end(&self, id: &str) -> Result<bool, SessionError> {
        let session = match (SessionId::parse(id.as_bytes()), &self.0.policy().fleet) {
            (None, _) => None,
            (Some(id), None) => self.0.get(&id),
            (Some(id), Some(fleet)) => fleet::find(&self.0, fleet, id).await?,
        };
        match session {
            Some(session) => Ok(self.0.end(&session, CloseReason::Ended).await?),
            None => Ok(false),
        }
    }

    /// Ends every session of `principal` on every replica, as on sign-out, and counts them.
    ///
    /// # Errors
    ///
    /// If the store is down. Some of the sessions may have ended.
    pub async fn end_all_of(&self, principal: &Principal) -> Result<usize, SessionError> {
        let mut ended = 0;
        for session in self.0.held_by(principal) {
            ended += usize::from(self.0.end(&session, CloseReason::Ended).await?);
            self.0.background.pace().await;
        }
        if let Some(fleet) = &self.0.policy().fleet {
            ended += fleet::end_held_by(fleet, principal).await?;
        }
        Ok(ended)
    }

    /// Closes GET streams at once, refuses new sessions with 503, and gives running calls `grace`
    /// to finish. Says whether they did.
    ///
    /// Without a store, every session then ends. With one, none does: this replica gives up its
    /// lease, so that others can take its pinned sessions at once. Last, the analytics layer's
    /// sinks are flushed.
    ///
    /// Keep listening until this returns, since a running call may still need its client's reply.
    /// Then stop gracefully: requests are served until you do.
    pub async fn shutdown(&self, grace: Duration) -> bool {
        let policy = self.0.policy();
        let is_drained = self.0.traffic.drain(grace, policy.fleet.is_none()).await;
        match &policy.fleet {
            Some(fleet) => {
                fleet
                    .leave(policy.idle_timeout, policy.advertise.is_some())
                    .await
            }
            None => self.0.close_all(self.0.all(), CloseReason::Shutdown).await,
        }
        let flushes: Vec<_> = self
            .0
            .listeners
            .read()
            .iter()
            .map(|l| l.shut_down())
            .collect();
        tokio::join!(self.0.background.finish(), join_all(flushes));
        is_drained
    }
}
