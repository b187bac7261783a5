//! A stored session's values.

use std::sync::Arc;

use super::turn::{ATTEMPTS, Turn};
use crate::{
    routing::{Session, SessionError, table::Table, values::Shelf},
    store::{StoreError, Touch},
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
    match turn.sync(Touch::Peek).await {
        Ok(false) => Err(SessionError::Ended),
        Err(error) if error.is_unreadable() => Err(error.into()),
        Ok(true) | Err(_) => Ok(()),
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
        if !turn.sync(Touch::Peek).await? {
            return Err(SessionError::Ended);
        }
    }
    Err(StoreError::new("the record keeps changing").into())
}
