//! What differs between databases, and the one place that meets sqlx's generics.

use std::sync::Arc;

use sqlx::{AssertSqlSafe, ColumnIndex, Database, Decode, Encode, Executor, IntoArguments, Type};

use super::statements::Dialect;

pub(super) trait Engine: Send + Sync + 'static {
    type Connection: Send;

    const DIALECT: Dialect;
    const MAX_CONNECTIONS: usize;

    /// Opens a connection, and creates the schema if it is missing.
    fn connect(&self) -> impl Future<Output = sqlx::Result<Self::Connection>> + Send;

    /// Calls [`fetch`].
    fn fetch(
        connection: &mut Self::Connection,
        sql: &Arc<str>,
        args: &[Arg<'_>],
    ) -> impl Future<Output = sqlx::Result<Vec<Row>>> + Send;
}

pub(super) enum Arg<'a> {
    Int(i64),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

impl<'a> Arg<'a> {
    pub(super) fn text(text: &'a str) -> Self {
        Self::Text(Some(text))
    }

    /// No stored number reaches `i64::MAX`, so one past it still equals none and exceeds all.
    pub(super) fn int(number: impl TryInto<i64>) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX))
    }
}

/// A column that the statement does not return has its default.
pub(super) struct Row {
    pub(super) id: String,
    pub(super) epoch: i64,
    pub(super) holder: Option<String>,
    pub(super) body: Vec<u8>,
    pub(super) fields: String,
    pub(super) age: i64,
    pub(super) remaining: i64,
    /// How many rows a sweep chose, including those that it left to another replica.
    pub(super) chosen: i64,
}

pub(super) async fn fetch<DB>(
    connection: &mut DB::Connection,
    sql: &Arc<str>,
    args: &[Arg<'_>],
) -> sqlx::Result<Vec<Row>>
where
    DB: Database<Arguments: IntoArguments<DB>>,
    for<'a> &'a mut DB::Connection: Executor<'a, Database = DB>,
    for<'a> &'a str: ColumnIndex<DB::Row>,
    for<'a> i64: Type<DB> + Encode<'a, DB> + Decode<'a, DB>,
    for<'a> String: Type<DB> + Decode<'a, DB>,
    for<'a> Option<String>: Encode<'a, DB>,
    for<'a> Vec<u8>: Type<DB> + Encode<'a, DB> + Decode<'a, DB>,
{
    let mut query = sqlx::query::<DB>(AssertSqlSafe(sql.clone()));
    for arg in args {
        query = match *arg {
            Arg::Int(number) => query.bind(number),
            Arg::Text(text) => query.bind(text.map(str::to_owned)),
            Arg::Bytes(bytes) => query.bind(bytes.to_vec()),
        };
    }
    let read = |row: DB::Row| {
        use sqlx::Row as _;
        Ok(Row {
            id: optional(row.try_get("id"))?,
            epoch: optional(row.try_get("epoch"))?,
            holder: optional(row.try_get("holder"))?,
            body: optional(row.try_get("body"))?,
            fields: optional(row.try_get("fields"))?,
            age: optional(row.try_get("age"))?,
            remaining: optional(row.try_get("remaining"))?,
            chosen: optional(row.try_get("chosen"))?,
        })
    };
    query
        .fetch_all(connection)
        .await?
        .into_iter()
        .map(read)
        .collect()
}

fn optional<T: Default>(column: sqlx::Result<T>) -> sqlx::Result<T> {
    match column {
        Err(sqlx::Error::ColumnNotFound(_)) => Ok(T::default()),
        other => other,
    }
}
