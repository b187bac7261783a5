//! Making a local copy of a record, and a record of a new session.

use std::sync::Arc;

use super::{
    Fleet,
    link::{Home, Link},
    membership::Replica,
    record::{self, Stored},
    turn::Turn,
};
use crate::{
    clock::Tick,
    routing::{Session, id::SessionId, pin::Pin, state::State, table::Table, values::Values},
    store::{Record, StoreError, Touch},
};

pub(super) fn me(table: &Table, fleet: &Fleet) -> Replica {
    Replica {
        instance: fleet.members.instance.clone(),
        url: table.policy().advertise.clone(),
    }
}

/// Reads a session's record. One that we cannot open is an error, so that it is left alone.
pub(super) async fn load(
    fleet: &Fleet,
    id: &SessionId,
    touch: Touch,
) -> Result<Option<(Record, Stored, Values)>, StoreError> {
    let Some(record) = fleet
        .ask(|store| store.load(record::key(id), touch))
        .await?
    else {
        return Ok(None);
    };
    let (stored, values) = Stored::open(id, &record)
        .inspect_err(|error| tracing::error!(%error, "a stored session cannot be opened"))?;
    Ok(Some((record, stored, values)))
}

/// The copy of a record that was read at `checked`. It is at home here only if given a pin.
pub(super) fn build(
    table: &Arc<Table>,
    fleet: &Arc<Fleet>,
    (id, checked): (SessionId, Tick),
    (record, stored, values): (Record, Stored, Values),
    pin: Option<Pin>,
) -> Session {
    let mut state = State::new(stored.handshake, stored.owner, &table.policy());
    state.opened = state.opened - record.age;
    state.ends_at = state.ends_at - record.age;
    let home = match (stored.pinned, pin) {
        (None, _) => Home::Portable,
        (Some(pinned), None) => Home::Away(fleet.members.peer(pinned.home)),
        (Some(pinned), Some(pin)) => {
            state.is_pinned = true;
            (state.extra().pin, state.extra().initialize) = (Some(pin), pinned.initialize);
            Home::Here
        }
    };
    state.set_values(values);
    let mut link = Link::new(Arc::clone(fleet), record::key(&id), home, checked);
    link.epoch = record.epoch;
    state.link = Some(Box::new(link));
    Session::new(id, table, state)
}

/// This replica's copy of a session, which costs one round trip if it had none.
pub(in crate::routing) async fn find(
    table: &Arc<Table>,
    fleet: &Arc<Fleet>,
    id: SessionId,
) -> Result<Option<Session>, StoreError> {
    let now = Tick::now();
    match table.get(&id) {
        Some(copy) if copy.state().is_live(now) => return Ok(Some(copy)),
        Some(copy) if copy.state().ends_at <= now => return Ok(None),
        _ => {}
    }
    table.keep_up();
    let Some(found) = load(fleet, &id, Touch::Slide).await? else {
        return Ok(None);
    };
    let copy = build(table, fleet, (id, now), found, None);
    table.adopt(copy).map(Some).map_err(StoreError::new)
}

/// Stores a session that is opening.
pub(in crate::routing) async fn create(
    table: &Arc<Table>,
    fleet: &Arc<Fleet>,
    session: &Session,
) -> Result<(), StoreError> {
    table.keep_up();
    let home = match session.state().is_pinned {
        true => Home::Here,
        false => Home::Portable,
    };
    let link = Link::new(
        Arc::clone(fleet),
        record::key(session.secret()),
        home,
        Tick::now(),
    );
    // Linked first, so that the record is removed again if the request is dropped.
    session.state().link = Some(Box::new(link));
    match Turn::take(table, session).await {
        Some(turn) => turn.create().await,
        None => Ok(()),
    }
}

/// Stores a new owner, inner id or journal entry. If the store is down, the keeper does so later.
pub(in crate::routing) async fn write_changes(table: &Arc<Table>, session: &Session) {
    if let Some(turn) = Turn::take(table, session).await
        && !turn.fleet.is_down()
        && matches!(turn.flush().await, Ok(false))
    {
        _ = turn.sync(Touch::Slide).await;
    }
}
