//! `Session` and `Sessions`.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_sessions::{CloseReason, Principal, Session, SessionRoutingLayer, routing::SessionError};
use tokio::{runtime::Handle, time::Instant};

use crate::fixture::*;

#[tokio::test]
async fn values_are_kept_by_key_within_a_limit() {
    let rig = Rig::stateless();
    rig.open().await;
    let session = rig.mock.last().session().unwrap();
    session.set("a\0\"🦀", &[1, 2]).await.unwrap();
    assert_eq!(session.get("a\0\"🦀").await.unwrap(), Some([1, 2]));
    assert!(matches!(
        session.get::<bool>("a\0\"🦀").await,
        Err(SessionError::Json(_))
    ));
    session.remove("a\0\"🦀").await.unwrap();
    assert_eq!(session.get::<u8>("a\0\"🦀").await.unwrap(), None);

    let fits = "x".repeat((64 << 10) - 3);
    session.set("k", &fits).await.unwrap();
    session.set("k", &fits).await.unwrap();
    let refused = session.set("k", &format!("{fits}x")).await;
    assert!(matches!(
        refused,
        Err(SessionError::TooLarge { bytes: 65537 })
    ));
    assert_eq!(session.get("k").await.unwrap(), Some(fits));

    session.end().await.unwrap();
    assert!(matches!(
        session.set("k", &1).await,
        Err(SessionError::Ended)
    ));
}

#[tokio::test]
async fn a_slot_is_read_on_close_and_then_dropped_even_in_a_cycle() {
    type Slot = Mutex<Option<Session>>;
    let was_read = Arc::new(Mutex::new(false));
    let record = Arc::clone(&was_read);
    let routing = SessionRoutingLayer::new().on_close(move |session, _| {
        *record.lock().unwrap() = session.slot::<Slot>().lock().unwrap().is_some();
    });
    let mock = Mock::stateless();
    App::both(&routing, &mock).open().await;
    let session = mock.last().session().unwrap();
    *session.slot::<Slot>().lock().unwrap() = Some(session.clone());
    let slot = Arc::downgrade(&session.slot::<Slot>());
    session.end().await.unwrap();
    assert!(*was_read.lock().unwrap());
    assert!(slot.upgrade().is_none());
}

#[tokio::test(start_paused = true)]
async fn sessions_are_ended_by_hand_one_or_all_of_a_principal() {
    let rig = Rig::stateful();
    let mut ids = Vec::new();
    for owner in ["ann", "ann", "bob", "cy"] {
        ids.push(rig.open_as(|draft| draft.by(owner)).await);
    }
    assert_eq!(
        rig.sessions
            .end_all_of(&Principal::new("ann"))
            .await
            .unwrap(),
        2
    );
    assert!(rig.sessions.end(&ids[2]).await.unwrap());
    assert!(!rig.sessions.end(&ids[2]).await.unwrap());
    settle().await;
    let left = rig.sessions.list();
    assert_eq!(
        (left.len(), left[0].principal()),
        (1, Some(Principal::new("cy")))
    );
    assert_eq!((rig.closed().len(), rig.mock.open_sessions()), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn shutdown_drains_and_then_ends_every_session() {
    for (call_seconds, is_drained) in [(5.0, true), (50.0, false)] {
        let rig = Rig::stateful();
        let id = rig.open().await;
        let mut stream = rig.get(&id).stream().await.into_body();
        let call = rig.keep_busy(&id, call_seconds).await;

        let (sessions, start) = (rig.sessions.clone(), Instant::now());
        let shutdown =
            tokio::spawn(async move { sessions.shutdown(Duration::from_secs(10)).await });
        assert_eq!(next_text(&mut stream).await, None);
        assert_eq!(start.elapsed().as_secs(), 0);
        rig.initialize("late")
            .await
            .assert_refused(503, -32603, "shutting down");
        rig.ping(&id).await.assert_served();

        assert_eq!(shutdown.await.unwrap(), is_drained);
        assert_eq!(call.is_finished(), is_drained);
        assert_eq!(rig.closed(), [(id, CloseReason::Shutdown)]);
        assert_eq!(rig.mock.open_sessions(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn background_work_stops_with_the_last_clone() {
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let rig = Rig::stateless();
    rig.open().await;
    settle().await;
    assert_eq!(tasks(), 1);
    drop(rig);
    settle().await;
    assert_eq!(tasks(), 0);
}

#[tokio::test]
async fn debug_output_holds_no_id() {
    let routing = SessionRoutingLayer::new();
    let mock = Mock::stateful();
    let app = App::both(&routing, &mock);
    let id = app.open().await;
    let response = app.ping(&id).stream().await;
    let seen = mock.last();
    let shown = format!(
        "{routing:?} {:?} {:?}",
        routing.sessions().list(),
        seen.info()
    );
    let shown = format!("{shown} {:?} {:?}", seen.parts.headers, response.headers());
    assert!(shown.contains("editor"));
    assert!(
        !shown.contains(&id) && !shown.contains("inner-secret"),
        "{shown}"
    );
}
