//! A replica's background duties. Each has a loop of its own, so that none delays the lease.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::{task::yield_now, time::sleep};

use super::{
    Fleet,
    link::{Due, due},
    membership::RENEW_EVERY,
    turn::Turn,
};
use crate::{
    clock::Tick,
    routing::{Session, table::Table},
    store::Touch,
};

pub(super) const TICK: Duration = Duration::from_millis(200);
pub(super) const EPOCHS_PER_CALL: usize = 500;
const SWEEP_EVERY: Duration = Duration::from_secs(3);
/// Leaves most of a connection pool to requests.
const CALLS_AT_ONCE: usize = 4;

pub(in crate::routing) async fn keep(fleet: &Fleet, table: &Weak<Table>) {
    let lease = async {
        loop {
            fleet.renew().await;
            let renewed = Tick::now();
            // While the store is down, this is how we learn that it is back.
            while {
                sleep(TICK).await;
                !fleet.is_down() && Tick::now() - renewed < RENEW_EVERY
            } {}
        }
    };
    let peers = async {
        while let Some(policy) = table.upgrade().map(|table| table.policy()) {
            fleet.survey(policy.advertise.as_deref()).await;
            drop(policy);
            sleep(TICK).await;
        }
    };
    let copies = async {
        let mut watched = Vec::new();
        while let Some(table) = table.upgrade() {
            watched.append(&mut table.to_watch.lock());
            watched = recheck(fleet, &table, watched).await;
            drop(table);
            sleep(TICK).await;
        }
    };
    let expired = async {
        loop {
            sleep(SWEEP_EVERY).await;
            while !fleet.is_down() && matches!(fleet.ask(|store| store.sweep()).await, Ok(true)) {
                yield_now().await;
            }
        }
    };
    tokio::join!(lease, peers, copies, expired);
}

/// Does what is due for each copy, and gives back those that must stay watched.
async fn recheck(fleet: &Fleet, table: &Arc<Table>, watched: Vec<Session>) -> Vec<Session> {
    let (mut kept, mut to_check, mut to_sync) = (Vec::new(), Vec::new(), Vec::new());
    for sessions in watched.chunks(EPOCHS_PER_CALL) {
        let now = Tick::now();
        for session in sessions {
            match due(&mut session.state(), now) {
                Due::Nothing => continue,
                Due::Later => {}
                Due::Check => to_check.push(session.clone()),
                Due::Sync => to_sync.push((session.clone(), Touch::Slide)),
            }
            kept.push(session.clone());
        }
        yield_now().await;
    }
    for sessions in to_check.chunks(EPOCHS_PER_CALL) {
        if !fleet.is_down() {
            to_sync.extend(
                changed(fleet, sessions)
                    .await
                    .into_iter()
                    .map(|copy| (copy, Touch::Peek)),
            );
        }
    }
    let sync = |(session, touch): (Session, Touch)| async move {
        match Turn::take(table, &session).await {
            Some(turn) if fleet.is_down() => turn.link(|link| link.missed_slide = true),
            Some(turn) => _ = turn.sync(touch).await,
            None => {}
        }
    };
    stream::iter(to_sync)
        .for_each_concurrent(CALLS_AT_ONCE, sync)
        .await;
    kept
}

/// Those whose record is gone or at another epoch. The others are fresh again.
async fn changed(fleet: &Fleet, sessions: &[Session]) -> Vec<Session> {
    let keys: Vec<_> = sessions
        .iter()
        .map(|s| super::record::key(s.secret()))
        .collect();
    let checked = Tick::now();
    let epochs = fleet
        .ask(|store| store.epochs(&keys))
        .await
        .unwrap_or_default();
    let differs = |(session, epoch): &(&Session, Option<u64>)| match &mut session.state().link {
        Some(link) if Some(link.epoch) == *epoch => {
            link.checked = link.checked.max(checked);
            false
        }
        _ => true,
    };
    let changed = sessions.iter().zip(epochs).filter(differs);
    changed.map(|(session, _)| session.clone()).collect()
}
