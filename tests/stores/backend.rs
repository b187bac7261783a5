//! What every durable backend must do beyond the suite.

// A build with fewer features uses less of this.
#![allow(dead_code)]

use std::time::Duration;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use mcp_sessions::store::{
    Expiry, Head, Key, Kind, LINGER, Removal, SessionStore, Touch, from_url,
};
use tokio::time::{sleep, timeout};

use crate::support::databases::Database;

pub const HOUR: Duration = Duration::from_secs(3600);

pub fn key(number: u8) -> Key {
    Key {
        kind: Kind::Session,
        tag: [number; 32],
    }
}

pub async fn create(store: &impl SessionStore, number: u8, body: &str, idle: Duration) -> bool {
    let head = Head {
        holder: Some([!number; 32]),
        body: body.to_owned().into(),
    };
    let created = store.create(key(number), head, Expiry::new(idle, HOUR));
    created.await.unwrap()
}

pub async fn body(store: &impl SessionStore, number: u8) -> Option<String> {
    let record = store.load(key(number), Touch::Slide).await.unwrap()?;
    Some(String::from_utf8(record.head.body.into()).unwrap())
}

pub async fn namespaces_are_apart<S: SessionStore>(open: impl Fn(&str) -> S) {
    let long: String = (0..5000).map(|n| n.to_string()).collect();
    let names = [
        "",
        "a",
        "A",
        "a\0",
        "a\0b",
        "a:session",
        "*",
        "{a}",
        "'; --\"",
        "🦀",
        &long,
    ];
    for name in names {
        assert!(create(&open(name), 1, name, HOUR).await, "{name:?}");
    }
    for name in names {
        let store = open(name);
        assert_eq!(body(&store, 1).await.as_deref(), Some(name));
        assert_eq!(store.remove_held_by([!1; 32]).await.unwrap(), 1);
    }
}

pub async fn replicas_start_together(database: &Database) {
    let replicas = (0..12).map(|_| {
        let store = from_url(&database.url()).unwrap();
        tokio::spawn(async move { create(&store, 1, "", HOUR).await })
    });
    let created = join_all(replicas).await.into_iter().map(Result::unwrap);
    assert_eq!(created.filter(|&created| created).count(), 1);
}

pub async fn what_ends_leaves_no_trace(database: &Database) {
    let store = from_url(&database.url()).unwrap();
    for (number, idle) in [(1, HOUR), (2, HOUR), (3, HOUR), (4, Duration::ZERO)] {
        assert!(create(&store, number, &format!("body-{number}"), idle).await);
    }
    assert!(store.remove(key(2), Removal::Live).await.unwrap());
    assert_eq!(store.remove_held_by([!3; 32]).await.unwrap(), 1);
    sleep(LINGER + Duration::from_millis(100)).await;
    assert!(!store.sweep().await.unwrap());

    let dump = String::from_utf8_lossy(&database.dump().await).into_owned();
    for number in 1..=4_u8 {
        let [tag, holder] = [number, !number].map(|byte| URL_SAFE_NO_PAD.encode([byte; 32]));
        for trace in [format!("body-{number}"), tag, holder] {
            assert_eq!(dump.contains(&trace), number == 1, "{trace} in {dump:?}");
        }
    }
}

/// Leaves as many connections open as the store will hold.
async fn warm(store: &impl SessionStore) {
    for found in join_all((0..32).map(|_| body(store, 1))).await {
        assert_eq!(found.as_deref(), Some("kept"));
    }
}

pub async fn the_first_call_after_a_restart_works(mut database: Database) {
    let store = from_url(&database.url()).unwrap();
    database.stop().await;
    assert!(store.sweep().await.is_err(), "it starts in an outage");
    database.restart().await;
    assert!(create(&store, 1, "kept", HOUR).await);

    warm(&store).await;
    database.restart().await;
    assert!(create(&store, 2, "unnoticed", HOUR).await);

    warm(&store).await;
    database.stop().await;
    assert!(store.load(key(1), Touch::Peek).await.is_err());
    database.restart().await;
    warm(&store).await;
}

pub async fn the_first_call_after_a_freeze_works(database: Database) {
    let store = from_url(&database.url()).unwrap();
    assert!(create(&store, 1, "kept", HOUR).await);
    assert!(create(&store, 2, "abandoned", HOUR).await);
    warm(&store).await;

    database.freeze();
    // First on the open connections, then on new ones.
    for _ in 0..2 {
        let call = |_| {
            timeout(
                Duration::from_millis(1500),
                store.load(key(2), Touch::Slide),
            )
        };
        for outcome in join_all((0..16).map(call)).await {
            assert!(!matches!(outcome, Ok(Ok(_))), "{outcome:?}");
        }
    }
    database.thaw();
    warm(&store).await;
}

/// Checks the record that each backend's `format_1` test writes by hand.
pub async fn opens_format_1(store: impl SessionStore) {
    let record = store.load(key(0), Touch::Slide).await.unwrap().unwrap();
    let head = Head {
        holder: Some([0xff; 32]),
        body: "head".into(),
    };
    assert_eq!((record.epoch, record.head), (3, head));
    assert_eq!(record.fields, [([0; 32], "value".into())].into());
    assert_eq!(store.remove_held_by([0xff; 32]).await.unwrap(), 1);
}

/// The default namespace, and the tags of all zeros and all ones, as format 1 spells them.
pub const NAMESPACE: &str = "47DEQpj8HBSa-_TImW-5JA";
pub const ZEROS: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
pub const ONES: &str = "__________________________________________8";
/// The year 2286.
pub const FAR: &str = "9999999999999";

pub fn format_1_row(body: &str) -> String {
    let scope = format!("{NAMESPACE}:session");
    format!(
        "INSERT INTO mcp_sessions_v1 VALUES ('{scope}:{ZEROS}', '{scope}', 3, '{scope}:{ONES}', \
         {body}, '{{\"{ZEROS}\":\"dmFsdWU\"}}', 0, 60000, {FAR}, {FAR})"
    )
}
