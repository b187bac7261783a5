//! A stored session's values.

use std::sync::Arc;

use super::{
    turn::{ATTEMPTS, Turn},
    write_head,
};
use crate::{
    routing::{Session, SessionError, table::Table, values::Shelf},
    store::StoreError,
};

/// Brings the copy's values up to date, since another replica may have written a moment ago.
/// While the store is down they stay as they were last seen.
pub(in crate::routing) async fn read_values(
    table: &Arc<Table>,
    session: &Session,
) -> Result<(), SessionError> {
    let Some(turn) = Turn::take(table, session)
        .await
        .filter(|turn| !turn.fleet.is_down())
    else {
        return Ok(());
    };
    match turn.sync().await {
        Ok(true) => Ok(()),
        Ok(false) => Err(SessionError::Ended),
        Err(_) if turn.fleet.is_down() => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Writes to the store first, so that what the caller is told is kept has been kept.
pub(in crate::routing) async fn write_value(
    table: &Arc<Table>,
    session: &Session,
    key: &str,
    text: Option<&str>,
) -> Result<(), SessionError> {
    let Some(turn) = Turn::take(table, session).await else {
        return Err(SessionError::Ended);
    };
    if turn.fleet.is_down() {
        return Err(StoreError::new("it is down").into());
    }
    for _ in 0..ATTEMPTS {
        session
            .state()
            .extra()
            .values
            .check(Shelf::User, key, text)?;
        if turn.put(Shelf::User, key, text).await? {
            session.state().extra().values.put(Shelf::User, key, text);
            return Ok(());
        }
        if !turn.sync().await? {
            return Err(SessionError::Ended);
        }
    }
    Err(StoreError::new("the record keeps changing").into())
}

/// The inner service has already made the change, so it is kept here even if the store is down.
pub(in crate::routing) async fn write_journal(session: &Session, key: &str, text: Option<&str>) {
    {
        let mut state = session.state();
        state.extra().values.put(Shelf::Journal, key, text);
        if let Some(link) = &mut state.link
            && !link.unwritten.iter().any(|other| **other == *key)
        {
            link.unwritten.push(key.into());
        }
    }
    if let Some(table) = session.table() {
        write_head(&table, session).await;
    }
}
