//! Ending a stored session so that the user's hook runs at most once in the whole fleet.
//!
//! A pinned session's end is announced by its home, and a portable one's by whoever removed it.

use std::sync::Arc;

use super::{
    Fleet,
    link::{Home, has_run_out},
    record,
    turn::Turn,
};
use crate::{
    clock::Tick,
    routing::{CloseReason, Principal, Session, ending::Remains, table::Table},
    store::{Removal, StoreError},
};

/// Ends a session on request, and says whether it was still there.
pub(in crate::routing) async fn end(
    table: &Arc<Table>,
    session: &Session,
    reason: CloseReason,
) -> Result<bool, StoreError> {
    let Some(turn) = Turn::take(table, session).await else {
        return Ok(false);
    };
    let was_there = turn
        .fleet
        .ask(|store| store.remove(turn.key, Removal::Live))
        .await?;
    // The caller's handle may be to a copy that has since been evicted and made again.
    let copy = table
        .get(session.secret())
        .unwrap_or_else(|| session.clone());
    if !was_there {
        vanished(table, &copy);
    } else if let Some(remains) = table.withdraw(&copy)
        && !turn.link(|link| link.is_away())
    {
        remains.announce(reason);
    }
    Ok(was_there)
}

/// Ends the sessions of `principal` that this replica has no copy of.
pub(in crate::routing) async fn end_held_by(
    fleet: &Fleet,
    principal: &Principal,
) -> Result<usize, StoreError> {
    let ended = fleet
        .ask(|store| store.remove_held_by(record::holder(principal)))
        .await?;
    Ok(usize::try_from(ended).unwrap_or(usize::MAX))
}

/// Drops the copy of a session whose record is gone.
pub(super) fn vanished(table: &Arc<Table>, session: &Session) {
    // A record expires a moment before its copy does.
    let has_expired = has_run_out(&session.state(), Tick::now());
    if has_expired {
        table.close(session, CloseReason::Expired);
    } else if let Some(remains) = table.withdraw(session) {
        announce_at_home(remains, CloseReason::Ended);
    }
}

fn announce_at_home(remains: Remains, reason: CloseReason) {
    // If our lease ever lapsed, the session may have moved, and been announced there.
    let is_ours = remains.session().state().link.as_ref().is_some_and(|link| {
        matches!(link.home, Home::Here) && link.fleet.members.has_held_lease_since(link.checked)
    });
    match is_ours {
        true => remains.announce(reason),
        false => remains.release(),
    }
}

/// What the store must be told of a copy that expired, was evicted or was forgotten here.
pub(in crate::routing) fn retire(
    remains: Remains,
    reason: CloseReason,
) -> Option<impl Future<Output = ()>> {
    let (fleet, key, when) = {
        let state = remains.session().state();
        let link = state.link.as_ref()?;
        let when = match (&link.home, reason) {
            (Home::Away(_), _) | (Home::Portable, CloseReason::Evicted) => None,
            // Another replica may be using it.
            (Home::Portable, CloseReason::Expired) => Some(Removal::Expired),
            _ => Some(Removal::AtEpoch(link.epoch)),
        };
        (Arc::clone(&link.fleet), link.key, when)
    };
    let when = when?;
    Some(async move {
        match fleet.ask(|store| store.remove(key, when)).await {
            Ok(true) => remains.announce(reason),
            Ok(false) if when == Removal::Expired => {}
            // It has been taken over, unless it is gone.
            Ok(false) => {
                let keys = [key];
                if fleet
                    .ask(|store| store.epochs(&keys))
                    .await
                    .is_ok_and(|e| e == [None])
                {
                    announce_at_home(remains, reason);
                }
            }
            // The cap must hold. Whoever next asks for the session finds it forgotten.
            Err(_) => remains.release(),
        }
    })
}
