use std::{sync::Arc, time::Duration};

use sqlx::{ConnectOptions, Executor, SqliteConnection, sqlite::SqliteConnectOptions};
use tokio::time::{Instant, sleep};

use super::{
    engine::{Arg, Engine, Row, fetch},
    public::public_store,
    statements::Dialect,
    store::SqlStore,
};
use crate::store::{StoreError, url::require_scheme};

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// A store in a SQLite file, which processes on one machine may share.
///
/// ```
/// let store = mcp_sessions::store::SqliteStore::new("sqlite://sessions.db")?.max_records(50_000);
/// # Ok::<(), mcp_sessions::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct SqliteStore(SqlStore<Sqlite>);

impl SqliteStore {
    /// Takes `sqlite://relative/path` or `sqlite:///absolute/path`. First use creates the file and
    /// its tables, but not its folder.
    ///
    /// # Errors
    ///
    /// If the URL is malformed or names no file.
    pub fn new(url: &str) -> Result<Self, StoreError> {
        require_scheme(url, "sqlite")?;
        let options: SqliteConnectOptions = url.parse().map_err(StoreError::new)?;
        // Such a database ends with its connection, which we replace at will.
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        if matches!(path, "sqlite://" | "sqlite://:memory:") || query.contains("mode=memory") {
            return Err(StoreError::new(
                "the SQLite URL names no file; for a store in memory, use `MemoryStore`",
            ));
        }
        let options = options.create_if_missing(true).busy_timeout(BUSY_TIMEOUT);
        Ok(Self(SqlStore::new(Sqlite(
            options.disable_statement_logging(),
        ))))
    }
}

public_store!(SqliteStore);

struct Sqlite(SqliteConnectOptions);

impl Sqlite {
    async fn open(&self) -> sqlx::Result<SqliteConnection> {
        let mut connection = self.0.connect().await?;
        connection.execute(include_str!("sqlite.sql")).await?;
        Ok(connection)
    }
}

impl Engine for Sqlite {
    type Connection = SqliteConnection;

    const DIALECT: Dialect = Dialect {
        now: "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
        least: "min",
        greatest: "max",
        patched_fields: "json_patch(fields, $3)",
        elements: "SELECT value FROM json_each($1)",
        among: |query| format!("IN ({query})"),
        skip_locked: "",
    };
    /// Nearly every call writes, and a queue is fairer and faster than SQLite's polling for a lock.
    const MAX_CONNECTIONS: usize = 1;

    async fn connect(&self) -> sqlx::Result<SqliteConnection> {
        // Of two processes that switch to WAL together, one is refused without the busy timeout.
        let deadline = Instant::now() + BUSY_TIMEOUT;
        loop {
            match self.open().await {
                Err(error) if is_busy(&error) && Instant::now() < deadline => {
                    sleep(Duration::from_millis(10)).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn fetch(
        on: &mut SqliteConnection,
        sql: &Arc<str>,
        args: &[Arg<'_>],
    ) -> sqlx::Result<Vec<Row>> {
        fetch::<sqlx::Sqlite>(on, sql, args).await
    }
}

fn is_busy(error: &sqlx::Error) -> bool {
    const SQLITE_BUSY: i32 = 5;
    let code = error.as_database_error().and_then(|error| error.code());
    code.and_then(|code| code.parse().ok())
        .is_some_and(|extended: i32| extended & 0xff == SQLITE_BUSY)
}
