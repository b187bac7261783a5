//! How a session leaves this process, and who is told.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{
    CloseReason, Session, background::wait_while, fleet, pin::Pin, state::Phase, table::Table,
};
use crate::{hook::contain, meter, store::StoreError};

const CALL_GRACE: Duration = Duration::from_secs(30);

/// A session that has just left the table. Dropping this drops its data and tells nobody.
pub(super) struct Remains {
    table: Arc<Table>,
    data: DropData,
    pin: Option<Pin>,
    was_open: bool,
    /// Whether running calls get time to finish. At shutdown they have had it.
    is_patient: bool,
}

impl Remains {
    pub(super) fn session(&self) -> &Session {
        &self.data.0
    }

    /// Tells the user's hook and the inner service that the session has ended.
    pub(super) fn announce(mut self, reason: CloseReason) {
        if self.was_open {
            if let Some(on_close) = &self.table.policy().on_close {
                contain("on_close", || on_close(self.session(), reason));
            }
            meter::session_ended(reason.as_str());
            for listener in &*self.table.listeners.read() {
                listener.closed(self.session(), reason);
            }
        }
        self.is_patient = reason != CloseReason::Shutdown;
        self.release();
    }

    /// Tells only the inner service.
    pub(super) fn release(self) {
        let Some(pin) = self.pin.filter(|pin| !pin.is_closed) else {
            return;
        };
        let (table, session) = (Arc::clone(&self.table), self.data.0.clone());
        // `PerSession` needs the data to deliver the DELETE, so that goes last.
        let (delete, data) = (pin.release(Some(&session)), self.data);
        let delete = async move {
            delete.await;
            drop(data);
        };
        let is_calling = move || session.state().calls > 0;
        if !self.is_patient || !is_calling() {
            return table.background.run(delete);
        }
        // A server drops its running calls on DELETE, the one that ended the session among them.
        self.table.background.run_now(async move {
            _ = timeout(CALL_GRACE, wait_while(is_calling)).await;
            table.background.run(delete);
        });
    }
}

impl Table {
    /// Takes a session out of this process and closes its streams, unless that has been done.
    pub(super) fn withdraw(self: &Arc<Self>, session: &Session) -> Option<Remains> {
        let mut state = session.state();
        let was = std::mem::replace(&mut state.phase, Phase::Ended);
        state.close_streams();
        let pin = state.extra.as_mut().and_then(|extra| extra.pin.take());
        drop(state);
        (was != Phase::Ended).then(|| {
            self.unlist(session);
            if was != Phase::Opening {
                meter::sessions_held(-1.0);
            }
            Remains {
                table: Arc::clone(self),
                data: DropData(session.clone()),
                pin,
                was_open: was != Phase::Opening,
                is_patient: true,
            }
        })
    }

    /// Ends a session for a reason of this process's own. Its store is told in the background.
    pub(super) fn close(self: &Arc<Self>, session: &Session, reason: CloseReason) -> bool {
        let Some(remains) = self.withdraw(session) else {
            return false;
        };
        if !session.is_stored() {
            remains.announce(reason);
        } else if let Some(retire) = fleet::retire(remains, reason) {
            self.background.run(retire);
        }
        true
    }

    /// Ends a session on every replica, and says whether this call was the one that did.
    pub(super) async fn end(
        self: &Arc<Self>,
        session: &Session,
        reason: CloseReason,
    ) -> Result<bool, StoreError> {
        match session.is_stored() {
            true => fleet::end(self, session, reason).await,
            false => Ok(self.close(session, reason)),
        }
    }

    /// Closes many sessions without hogging the thread.
    pub(super) async fn close_all(
        self: &Arc<Self>,
        sessions: impl IntoIterator<Item = Session>,
        reason: CloseReason,
    ) {
        for (index, session) in sessions.into_iter().enumerate() {
            self.close(&session, reason);
            if index % 64 == 63 {
                self.background.pace().await;
            }
        }
    }
}

/// Drops a session's data even if someone keeps the session, as the data itself may.
pub(super) struct DropData(pub(super) Session);

impl Drop for DropData {
    fn drop(&mut self) {
        let data = self.0.state().extra.take();
        // The user's destructors run outside the lock.
        contain("a session's slot", || drop(data));
    }
}
