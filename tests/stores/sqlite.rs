use std::time::Duration;

use mcp_sessions::store::{SessionStore, SqliteStore, suite};
use sqlx::{AssertSqlSafe, Connection, Executor, SqliteConnection};

use crate::backend::{self, HOUR, body, create};
use crate::support::databases::Database;

#[tokio::test(flavor = "multi_thread")]
async fn passes_the_suite() {
    let database = Database::sqlite().await;
    let open = || SqliteStore::new(&database.url()).unwrap();
    suite::run(|namespace, max| open().namespace(namespace).max_records(max)).await;
}

#[tokio::test]
async fn namespaces_are_apart() {
    let database = Database::sqlite().await;
    let store = SqliteStore::new(&database.url()).unwrap();
    backend::namespaces_are_apart(|name| store.clone().namespace(name)).await;
}

#[tokio::test]
async fn what_ends_leaves_no_trace() {
    backend::what_ends_leaves_no_trace(&Database::sqlite().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_create_the_file_together() {
    for _ in 0..10 {
        backend::replicas_start_together(&Database::sqlite().await).await;
    }
}

#[tokio::test]
async fn a_write_waits_for_another_writer() {
    let database = Database::sqlite().await;
    let store = SqliteStore::new(&database.url()).unwrap();
    assert!(create(&store, 1, "kept", HOUR).await);
    let mut other = SqliteConnection::connect(&database.url()).await.unwrap();
    let mode = sqlx::query_scalar::<_, String>("PRAGMA journal_mode");
    assert_eq!(mode.fetch_one(&mut other).await.unwrap(), "wal");

    other.execute("BEGIN IMMEDIATE").await.unwrap();
    let abandoned = tokio::time::timeout(Duration::from_millis(200), body(&store, 1));
    assert!(abandoned.await.is_err());
    let commit = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        other.execute("COMMIT").await.unwrap();
    };
    assert!(tokio::join!(create(&store, 2, "", HOUR), commit).0);
}

#[tokio::test]
async fn a_missing_folder_is_an_error_until_it_exists() {
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join("later");
    let store = SqliteStore::new(&format!("sqlite://{}/s.db", folder.display())).unwrap();
    assert!(store.sweep().await.is_err());
    std::fs::create_dir(folder).unwrap();
    assert!(create(&store, 1, "", HOUR).await);
}

#[tokio::test]
async fn format_1() {
    let database = Database::sqlite().await;
    let store = SqliteStore::new(&database.url()).unwrap();
    assert_eq!(body(&store, 0).await, None);
    let mut file = SqliteConnection::connect(&database.url()).await.unwrap();
    let row = backend::format_1_row("CAST('head' AS BLOB)");
    file.execute(AssertSqlSafe(row)).await.unwrap();
    backend::opens_format_1(store).await;
}
