//! Many clients, stale ids, and requests that are dropped.

use std::{collections::HashSet, convert::Infallible, time::Duration};

use axum::body::Body;
use futures_util::{StreamExt, future::try_join_all, stream};
use mcp_sessions::{SessionRoutingLayer, derive_session_id_from_mcp_session};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::fixture::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_clients_never_get_each_others_facts() {
    let rig = Rig::stateful();
    let client = |number: usize| {
        let app = rig.app.clone();
        tokio::spawn(async move {
            let name = format!("client-{number}");
            let id = app.initialize(&name).by(&name).await.id();
            for _ in 0..10 {
                let params = json!({"sleep": 0.001, "name": name, "id": id});
                app.call("x", params)
                    .on(&id)
                    .by(&name)
                    .await
                    .assert_served();
            }
            id
        })
    };
    let ids = try_join_all((0..100).map(client)).await.unwrap();
    assert_eq!(HashSet::<String>::from_iter(ids).len(), 100);

    let mut calls = rig.mock.seen();
    calls.retain(|seen| seen.json()["method"] == "x");
    let mut pairs = HashSet::new();
    for seen in &calls {
        let (sent, info) = (&seen.json()["params"], seen.info());
        let id = sent["id"].as_str().unwrap();
        assert_eq!(info.client_name(), sent["name"].as_str());
        assert_eq!(info.user_id(), sent["name"].as_str());
        assert_eq!(info.session_id(), derive_session_id_from_mcp_session(id));
        pairs.insert((id.to_owned(), seen.header(ID).unwrap().to_owned()));
    }
    assert_eq!((calls.len(), pairs.len()), (1000, 100));
}

#[tokio::test]
async fn ten_thousand_stale_ids_create_nothing() {
    let rig = Rig::stateful();
    let live = rig.open().await;
    rig.mock.take_seen();
    for number in 0..10_000 {
        // The half that the table is indexed by is right.
        let id = format!("{}{number:016}", &live[..16]);
        let draft = [App::ping, App::get, App::delete][number % 3](&rig, &id);
        draft.await.assert_unknown();
    }
    assert!(rig.mock.seen().is_empty());
    assert_eq!(rig.sessions.count(), 1);
}

/// Arrives in two halves, a second apart, after a second.
fn slowly(text: String) -> Body {
    let (head, tail) = text.split_at(text.len() / 2);
    Body::from_stream(
        stream::iter([head.to_owned(), tail.to_owned()]).then(|half| async {
            pass(1).await;
            Ok::<_, Infallible>(half)
        }),
    )
}

/// The upload, the inner call and the response each wait, so some timeout hits every await point.
#[tokio::test(start_paused = true)]
async fn a_request_dropped_at_any_point_leaks_nothing() {
    let mut outcomes = HashSet::new();
    for (method, half_seconds) in ["initialize", "slow"]
        .into_iter()
        .flat_map(|m| (0..14).map(move |t| (m, t)))
    {
        let routing = SessionRoutingLayer::new().idle_timeout(Duration::from_secs(100));
        let rig = Rig::new(routing, Mock::stateful());
        let id = rig.open().await;
        rig.mock.script(|seen| {
            let answer = result(&seen.json())?;
            Some(events(slowly(format!("data: {answer}\n\n"))))
        });
        let body = slowly(message(method, json!({"sleep": 1})).to_string());
        let draft = rig.post(body).on(if method == "slow" { &id } else { "" });
        let patience = Duration::from_millis(500 * half_seconds + 250);
        let is_answered = timeout(patience, draft).await.is_ok();
        outcomes.insert((method, is_answered));

        sleep(Duration::from_secs(10)).await;
        let expected = 1 + usize::from(is_answered && method == "initialize");
        assert_eq!(
            (rig.sessions.count(), rig.mock.open_sessions()),
            (expected, expected)
        );
        pass(100).await;
        assert_eq!(
            (rig.sessions.count(), rig.mock.open_sessions()),
            (0, 0),
            "still busy"
        );
        assert!(
            rig.sessions.shutdown(Duration::ZERO).await,
            "a call is still counted"
        );
    }
    assert_eq!(outcomes.len(), 4);
}
