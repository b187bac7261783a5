use std::sync::Arc;

use sqlx::{ConnectOptions, Executor, PgConnection, postgres::PgConnectOptions};

use super::{
    engine::{Arg, Engine, Row, fetch},
    public::public_store,
    statements::Dialect,
    store::SqlStore,
};
use crate::store::{StoreError, url::require_scheme};

/// - The statements rely on rechecking a row that another has just changed.
/// - An abandoned call must not wait for a lock for ever.
/// - A plan is kept, so one made while the table was small must still use an index.
const SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '5s';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET client_min_messages = warning";

/// A store in Postgres. Its clones share up to eight connections, and each operation but a sweep
/// is one round trip.
///
/// ```
/// use mcp_sessions::store::PostgresStore;
///
/// let store = PostgresStore::new("postgres://app@localhost/app")?.namespace("billing");
/// # Ok::<(), mcp_sessions::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct PostgresStore(SqlStore<Postgres>);

impl PostgresStore {
    /// Takes a `postgres://` or `postgresql://` URL. The `PG*` variables and `.pgpass` fill in what
    /// it leaves out. Nothing connects until first use, which creates the tables.
    ///
    /// # Errors
    ///
    /// If the URL is malformed.
    pub fn new(url: &str) -> Result<Self, StoreError> {
        require_scheme(url, "postgres")?;
        let options: PgConnectOptions = url.parse().map_err(StoreError::new)?;
        Ok(Self(SqlStore::new(Postgres(
            options.disable_statement_logging(),
        ))))
    }
}

public_store!(PostgresStore);

struct Postgres(PgConnectOptions);

impl Engine for Postgres {
    type Connection = PgConnection;

    const DIALECT: Dialect = Dialect {
        now: "CAST(date_part('epoch', statement_timestamp()) * 1000 AS bigint)",
        least: "least",
        greatest: "greatest",
        patched_fields: "jsonb_strip_nulls(fields || CAST($3 AS jsonb))",
        elements: "SELECT jsonb_array_elements_text(CAST($1 AS jsonb))",
        among: |query| format!("= ANY (ARRAY({query}))"),
        skip_locked: "FOR UPDATE SKIP LOCKED",
    };
    const MAX_CONNECTIONS: usize = 8;

    async fn connect(&self) -> sqlx::Result<PgConnection> {
        let mut connection = self.0.connect().await?;
        connection.execute(SETTINGS).await?;
        connection.execute(include_str!("postgres.sql")).await?;
        Ok(connection)
    }

    async fn fetch(
        on: &mut PgConnection,
        sql: &Arc<str>,
        args: &[Arg<'_>],
    ) -> sqlx::Result<Vec<Row>> {
        fetch::<sqlx::Postgres>(on, sql, args).await
    }
}
