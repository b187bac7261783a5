use std::time::Duration;

use mcp_sessions::store::{LINGER, RedisStore, SessionStore, suite};

use crate::backend::{self, FAR, HOUR, NAMESPACE, ONES, ZEROS, body, create};
use crate::support::databases::{Database, Port};

#[tokio::test(flavor = "multi_thread")]
async fn passes_the_suite() {
    let database = Database::redis().await;
    let open = || RedisStore::new(&database.url()).unwrap();
    suite::run(|namespace, max| open().namespace(namespace).max_records(max)).await;
}

#[tokio::test]
async fn namespaces_are_apart() {
    let database = Database::redis().await;
    let store = RedisStore::new(&database.url()).unwrap();
    backend::namespaces_are_apart(|name| store.clone().namespace(name)).await;
}

#[tokio::test]
async fn what_ends_leaves_no_trace() {
    backend::what_ends_leaves_no_trace(&Database::redis().await).await;
}

#[tokio::test]
async fn the_first_call_after_a_restart_works() {
    backend::the_first_call_after_a_restart_works(Database::redis().await).await;
}

#[tokio::test]
async fn the_first_call_after_a_freeze_works() {
    backend::the_first_call_after_a_freeze_works(Database::redis().await).await;
}

#[tokio::test]
async fn keys_vanish_with_nobody_sweeping() {
    let database = Database::redis().await;
    let store = RedisStore::new(&database.url()).unwrap();
    assert!(create(&store, 1, "", Duration::ZERO).await);
    assert_eq!(database.ask(&["DBSIZE"]).await.unwrap(), b"3\n");
    tokio::time::sleep(LINGER + Duration::from_millis(100)).await;
    assert_eq!(database.dump().await.trim_ascii(), b"");
}

#[tokio::test]
async fn a_full_server_refuses_new_records_and_serves_old_ones() {
    let database = Database::redis().await;
    let store = RedisStore::new(&database.url()).unwrap();
    assert!(create(&store, 1, "kept", HOUR).await);
    database
        .ask(&["CONFIG", "SET", "maxmemory", "1"])
        .await
        .unwrap();

    let expiry = mcp_sessions::store::Expiry::new(HOUR, HOUR);
    let refused = store
        .create(backend::key(2), Default::default(), expiry)
        .await;
    assert!(refused.unwrap_err().to_string().contains("maxmemory"));
    assert_eq!(body(&store, 1).await.unwrap(), "kept");
    assert_eq!(store.remove_held_by([!1; 32]).await.unwrap(), 1);
}

#[tokio::test]
async fn a_password_is_sent_and_never_shown() {
    let database = Database::redis().await;
    database
        .ask(&["CONFIG", "SET", "requirepass", "right-secret"])
        .await
        .unwrap();
    let open = |password| {
        let url = database.url().replace("://", &format!("://:{password}@"));
        RedisStore::new(&format!("{url}/2")).unwrap()
    };
    assert!(create(&open("right-secret"), 1, "", HOUR).await);
    let store = open("wrong-secret");
    let error = store.sweep().await.unwrap_err();
    assert!(!format!("{store:?} {error} {error:?}").contains("secret"));
}

#[tokio::test]
async fn tls_verifies_the_server() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (dir, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    let pem = identity.cert.pem();
    let file = dir.path().join("identity.pem");
    std::fs::write(&file, pem.clone() + &identity.signing_key.serialize_pem()).unwrap();
    let (file, number) = (file.to_str().unwrap(), port.number.to_string());
    let options = [
        ["--tls-port", &number],
        ["--tls-cert-file", file],
        ["--tls-key-file", file],
        ["--tls-auth-clients", "no"],
    ];
    let _database = Database::redis_with(options.as_flattened()).await;

    let open = |host| RedisStore::new(&format!("rediss://{host}:{number}")).unwrap();
    let trusting = |host| open(host).root_certificates(pem.as_bytes()).unwrap();
    assert!(create(&trusting("127.0.0.1"), 1, "", HOUR).await);
    for wary in [open("127.0.0.1"), trusting("localhost")] {
        let error = wary.sweep().await.unwrap_err().to_string();
        assert!(error.contains("certificate"), "{error}");
    }
    assert!(open("127.0.0.1").root_certificates(b"not PEM").is_err());
}

#[tokio::test]
async fn format_1() {
    let database = Database::redis().await;
    let scope = format!("mcp-sessions:1:{{{NAMESPACE}}}:session");
    for command in [
        format!("HSET {scope}:{ZEROS} epoch 3 holder {ONES} body head f:{ZEROS} value"),
        format!("HSET {scope}:{ZEROS} created 0 idle 60000 deadline {FAR} expires {FAR}"),
        format!("ZADD {scope}:expiries {FAR} {ZEROS}{ONES}"),
        format!("ZADD {scope}:holders 0 {ONES}{ZEROS}"),
    ] {
        database
            .ask(&Vec::from_iter(command.split(' ')))
            .await
            .unwrap();
    }
    backend::opens_format_1(RedisStore::new(&database.url()).unwrap()).await;
    assert_eq!(database.dump().await.trim_ascii(), b"");
}
