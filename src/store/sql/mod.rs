//! The SQL backends. A record is one row and an operation one statement, so none needs a
//! transaction.

mod engine;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod public;
#[cfg(feature = "sqlite")]
mod sqlite;
mod statements;
mod store;

#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
