use mcp_sessions::store::{Expiry, Head, PostgresStore, SessionStore, suite};
use sqlx::{Connection, Executor, PgConnection};

use crate::backend::{self, HOUR, body, create};
use crate::support::databases::Database;

#[tokio::test(flavor = "multi_thread")]
async fn passes_the_suite() {
    let database = Database::postgres().await;
    let open = || PostgresStore::new(&database.url()).unwrap();
    suite::run(|namespace, max| open().namespace(namespace).max_records(max)).await;
}

#[tokio::test]
async fn namespaces_are_apart() {
    let database = Database::postgres().await;
    let store = PostgresStore::new(&database.url()).unwrap();
    backend::namespaces_are_apart(|name| store.clone().namespace(name)).await;
}

#[tokio::test]
async fn what_ends_leaves_no_trace() {
    backend::what_ends_leaves_no_trace(&Database::postgres().await).await;
}

#[tokio::test]
async fn the_first_call_after_a_restart_works() {
    backend::the_first_call_after_a_restart_works(Database::postgres().await).await;
}

#[tokio::test]
async fn the_first_call_after_a_freeze_works() {
    backend::the_first_call_after_a_freeze_works(Database::postgres().await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_create_the_schema_together() {
    let database = Database::postgres().await;
    for _ in 0..3 {
        backend::replicas_start_together(&database).await;
        database.ask(&["DROP TABLE mcp_sessions_v1"]).await.unwrap();
    }
}

#[tokio::test]
async fn a_role_needs_only_to_read_and_write_existing_tables() {
    let database = Database::postgres().await;
    assert!(create(&PostgresStore::new(&database.url()).unwrap(), 1, "", HOUR).await);
    let grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app";
    database
        .ask(&["CREATE ROLE app LOGIN", grant])
        .await
        .unwrap();
    let store = PostgresStore::new(&database.url().replace("postgres@", "app@")).unwrap();
    assert!(create(&store, 2, "", HOUR).await);
    assert!(!store.sweep().await.unwrap());
}

#[tokio::test]
async fn the_cap_survives_a_truncate() {
    let database = Database::postgres().await;
    let store = PostgresStore::new(&database.url()).unwrap().max_records(1);
    assert!(create(&store, 1, "", HOUR).await);
    database.ask(&["TRUNCATE mcp_sessions_v1"]).await.unwrap();
    assert!(create(&store, 2, "kept", HOUR).await);
    assert!(!store.sweep().await.unwrap());
    assert_eq!(body(&store, 2).await.unwrap(), "kept");
}

#[tokio::test]
async fn a_refusal_shows_no_password() {
    let database = Database::postgres().await;
    let url = database.url().replace("postgres@", "stranger:secret@");
    let store = PostgresStore::new(&url).unwrap();
    let error = store.sweep().await.unwrap_err();
    assert!(!format!("{store:?} {error} {error:?}").contains("secret"));
}

#[tokio::test]
async fn format_1() {
    let database = Database::postgres().await;
    let store = PostgresStore::new(&database.url()).unwrap();
    assert_eq!(body(&store, 0).await, None);
    database
        .ask(&[&backend::format_1_row("'head'")])
        .await
        .unwrap();
    backend::opens_format_1(store).await;
}

/// Replicas that sweep together split a batch, so the size of one's share says nothing.
#[tokio::test]
async fn a_sweep_that_skips_a_locked_row_knows_that_more_is_left() {
    let database = Database::postgres().await;
    let store = PostgresStore::new(&database.url()).unwrap().max_records(0);
    for number in 0..1100_u32 {
        let mut key = backend::key(0);
        key.tag[..4].copy_from_slice(&number.to_le_bytes());
        let created = store.create(key, Head::default(), Expiry::new(HOUR, HOUR));
        assert!(created.await.unwrap());
    }
    let mut other = PgConnection::connect(&database.url()).await.unwrap();
    let lock = "BEGIN; SELECT FROM mcp_sessions_v1 ORDER BY expires LIMIT 1 FOR UPDATE";
    other.execute(lock).await.unwrap();
    assert!(store.sweep().await.unwrap());
    assert!(!store.sweep().await.unwrap());
}

#[tokio::test]
async fn tls_verifies_the_server() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (pem, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let mut database = Database::postgres().await;
    // The server must own its key, so it writes the file itself.
    let lines = format!("SELECT regexp_split_to_table('{pem}{key}', '[\\r\\n]+')");
    let statements = [
        &format!("COPY ({lines}) TO PROGRAM 'umask 077; cat > identity.pem'"),
        "ALTER SYSTEM SET ssl_cert_file = 'identity.pem'",
        "ALTER SYSTEM SET ssl_key_file = 'identity.pem'",
        "ALTER SYSTEM SET ssl = on",
    ];
    database.ask(&statements).await.unwrap();
    database.restart().await;

    let root = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&root, pem).unwrap();
    let wary = format!("{}?sslmode=verify-full", database.url());
    let trusting = format!("{wary}&sslrootcert={}", root.path().display());
    assert!(create(&PostgresStore::new(&trusting).unwrap(), 1, "", HOUR).await);
    for url in [wary, trusting.replace("127.0.0.1", "localhost")] {
        let error = PostgresStore::new(&url).unwrap().sweep().await.unwrap_err();
        assert!(error.to_string().contains("certificate"), "{error}");
    }
}
