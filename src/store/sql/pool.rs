//! Connections that cost no round trip to take or to return.
//!
//! sqlx's pool pings each connection that comes back, with no deadline: that doubles the traffic,
//! and a server that goes silent keeps every slot. Here an abandoned call closes its connection.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};

use super::engine::{Arg, Engine, Row};
use crate::store::StoreError;

/// A call abandoned after this long casts doubt on the idle connections too.
const SUSPICIOUS: Duration = Duration::from_secs(1);

pub(super) struct Pool<E: Engine> {
    engine: E,
    idle: Mutex<Vec<E::Connection>>,
    slots: Semaphore,
}

/// What it means if a statement that is sent again returns no row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    /// The same as the first time.
    Harmless,
    /// Nothing: the first may have run, and won.
    Ambiguous,
}

impl<E: Engine> Pool<E> {
    pub(super) fn new(engine: E) -> Self {
        Self {
            engine,
            idle: Mutex::default(),
            slots: Semaphore::new(E::MAX_CONNECTIONS),
        }
    }

    /// An idle connection is found dead only by using it, so that earns a second try.
    pub(super) async fn fetch(
        &self,
        sql: &Arc<str>,
        args: &[Arg<'_>],
        repeat: Repeat,
    ) -> Result<Vec<Row>, StoreError> {
        let _slot = self.slots.acquire().await.map_err(StoreError::new)?;
        let mut lost = None;
        let idle = self.idle.lock().pop();
        if let Some(connection) = idle {
            match self.attempt(connection, sql, args).await {
                Err(error) if is_disconnect(&error) => lost = Some(error),
                outcome => return outcome.map_err(StoreError::new),
            }
        }
        let connection = self.engine.connect().await.map_err(StoreError::new)?;
        let rows = self.attempt(connection, sql, args).await;
        match (rows.map_err(StoreError::new)?, lost) {
            (rows, Some(error)) if rows.is_empty() && repeat == Repeat::Ambiguous => {
                Err(StoreError::new(error))
            }
            (rows, _) => Ok(rows),
        }
    }

    async fn attempt(
        &self,
        mut connection: E::Connection,
        sql: &Arc<str>,
        args: &[Arg<'_>],
    ) -> sqlx::Result<Vec<Row>> {
        let mut watch = Watch {
            pool: self,
            since: Some(Instant::now()),
        };
        let outcome = E::fetch(&mut connection, sql, args).await;
        watch.since = None;
        match outcome {
            Ok(_) => self.idle.lock().push(connection),
            // Any error counts: after a failover, the old primary refuses writes.
            Err(_) => self.idle.lock().clear(),
        }
        outcome
    }
}

/// Notices a call that is dropped before its answer.
struct Watch<'a, E: Engine> {
    pool: &'a Pool<E>,
    since: Option<Instant>,
}

impl<E: Engine> Drop for Watch<'_, E> {
    fn drop(&mut self) {
        if self.since.is_some_and(|since| since.elapsed() > SUSPICIOUS) {
            self.pool.idle.lock().clear();
        }
    }
}

fn is_disconnect(error: &sqlx::Error) -> bool {
    match error {
        // Postgres says goodbye with one of these on shutdown, or when a session has idled out.
        sqlx::Error::Database(error) => error.code().is_some_and(|code| code.starts_with("57P")),
        sqlx::Error::Io(_) => true,
        _ => false,
    }
}
