//! The one task of a layer's own. It stops with the layer's last clone.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{runtime::Handle, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{CloseReason, fleet, table::Table};
use crate::{clock::Tick, store::LINGER};

/// Sessions that expire this close together are swept together.
const SWEEP_GRAIN: Duration = Duration::from_millis(100);

impl Table {
    /// Starts the task if it is not running, since making a layer needs no runtime.
    pub(super) fn keep_up(self: &Arc<Self>) {
        let mut upkeep = self.upkeep.lock();
        if upkeep.as_ref().is_none_or(AbortOnDropHandle::is_finished)
            && let Ok(runtime) = Handle::try_current()
        {
            let (table, fleet) = (Arc::downgrade(self), self.policy().fleet.clone());
            *upkeep = Some(AbortOnDropHandle::new(runtime.spawn(async move {
                match fleet {
                    Some(fleet) => _ = tokio::join!(sweep(&table), fleet::keep(&fleet, &table)),
                    None => sweep(&table).await,
                }
            })));
        }
    }
}

async fn sweep(table: &Weak<Table>) {
    while let Some(table) = table.upgrade() {
        for expired in table.sweep(Tick::now()) {
            table.close_all(expired, CloseReason::Expired).await;
            table.background.pace().await;
        }
        // A session that opens meanwhile cannot expire sooner than the policy allows.
        let policy = table.policy();
        let shortest_life = match policy.fleet {
            // But a copy of a stored one can come at the very end of its life.
            Some(_) => LINGER / 4,
            None => policy.idle_timeout.min(policy.max_lifetime),
        };
        let wait = (table.next_due() - Tick::now()).min(shortest_life);
        drop((table, policy));
        sleep(wait.max(SWEEP_GRAIN)).await;
    }
}
