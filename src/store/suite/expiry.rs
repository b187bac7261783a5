//! Expiry, lingering and the cap. A check that a record is still there has over a second to spare.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    records::assert_absent,
    subject::{CAP, FIRST, HOUR, MANY, Subject, head, key, tag},
};
use crate::store::{Expiry, Key, Kind, LINGER, Removal};

const SHORT: Duration = Duration::from_secs(3);
/// For rounding, and for two clocks that run at not quite one rate.
const SLACK: Duration = Duration::from_millis(100);

pub(super) async fn an_expired_record_is_absent(s: Subject) {
    s.create_expired([0, 1, 2].map(key), head(1)).await;
    assert_absent(&s, key(0)).await;
    assert!(!s.remove(key(0), Removal::AtEpoch(FIRST + 1)).await);
    assert!(s.remove(key(0), Removal::AtEpoch(FIRST)).await);
    assert!(s.remove(key(1), Removal::Expired).await);
    assert!(s.create(key(2), head(2)).await);
    assert!(!s.remove(key(2), Removal::Expired).await);
    assert_eq!(s.slide(key(2)).await.unwrap().head, head(2));
}

pub(super) async fn the_longest_expiry_is_exact(s: Subject) {
    assert!(
        s.create_for(key(0), head(1), Expiry::MAX, Expiry::MAX)
            .await
    );
    assert!(s.slide(key(0)).await.unwrap().age < HOUR);
    s.sweep().await;
    assert!(s.remove(key(0), Removal::Live).await);
}

pub(super) async fn only_sliding_extends(s: Subject) {
    let start = Instant::now();
    for n in 0..2 {
        assert!(s.create_for(key(n), head(1), SHORT, HOUR).await);
    }
    let created = Instant::now();
    sleep(SHORT / 2).await;
    assert!(s.slide(key(0)).await.is_some());
    let slid = Instant::now();
    assert!(s.peek(key(1)).await.is_some());
    assert_eq!(s.epochs(&[key(1)]).await, [Some(FIRST)]);
    assert!(s.put(key(1), FIRST, 0, b"value").await);
    assert!(s.swap(key(1), FIRST, head(2)).await);
    assert!(!s.create(key(1), head(3)).await);

    sleep_until(created + SHORT + SLACK).await;
    assert_eq!(s.live(Kind::Session, 2).await, [0]);
    let age = s.peek(key(0)).await.unwrap().age;
    assert!(SHORT <= age && age <= start.elapsed() + SLACK, "{age:?}");

    // A successor inherits nothing.
    let replaced = Instant::now();
    assert!(s.create(key(1), head(3)).await);
    let record = s.peek(key(1)).await.unwrap();
    assert_eq!((record.epoch, record.fields.len()), (FIRST, 0));
    assert!(record.age <= replaced.elapsed() + SLACK);

    sleep_until(slid + SHORT + SLACK).await;
    assert_eq!(s.live(Kind::Session, 2).await, [1]);
}

pub(super) async fn the_lifetime_is_final(s: Subject) {
    assert!(s.create_for(key(0), head(1), SHORT, SHORT).await);
    assert!(s.create_for(key(1), head(1), HOUR, SHORT).await);
    let created = Instant::now();
    sleep(SHORT / 2).await;
    assert!(s.slide(key(0)).await.is_some());
    sleep_until(created + SHORT + SLACK).await;
    assert_absent(&s, key(0)).await;
    assert_absent(&s, key(1)).await;
}

pub(super) async fn expired_records_linger_and_then_go(s: Subject) {
    let of_each_kind = Vec::from_iter(Kind::ALL.iter().map(|&kind| Key { kind, tag: tag(0) }));
    s.create_expired(of_each_kind.clone(), head(1)).await;
    s.create_expired([key(1), key(2)], head(1)).await;
    let expired = Instant::now();
    assert!(s.create(key(2), head(2)).await);
    sleep(LINGER / 3).await;
    s.sweep().await;
    assert!(s.remove(key(1), Removal::Expired).await, "it must linger");

    sleep_until(expired + LINGER + SLACK).await;
    s.sweep().await;
    for key in of_each_kind {
        assert!(!s.remove(key, Removal::Expired).await, "it must be gone");
    }
    assert_eq!(s.remove_held_by(2).await, 1, "a successor must stay");
}

pub(super) async fn the_cap_takes_the_soonest_to_expire(s: Subject) {
    // Records that came and went take no room.
    for n in 0..CAP {
        assert!(s.create(key(n), head(0)).await);
        assert!(s.remove(key(n), Removal::Live).await);
    }
    s.create_expired((0..CAP).map(key), head(0)).await;

    let mut idle = HOUR;
    for n in 0..CAP + 5 {
        idle -= Duration::from_secs(60);
        assert!(s.create_for(key(n), head(1), idle, HOUR).await);
    }
    assert!(!s.create(key(0), head(1)).await);
    assert!(s.swap(key(0), FIRST, head(2)).await);
    let lease = Key {
        kind: Kind::Lease,
        tag: tag(0),
    };
    assert!(s.create_for(lease, head(1), idle / 2, HOUR).await);

    s.sweep().await;
    assert_eq!(s.live(Kind::Session, CAP + 5).await, Vec::from_iter(0..CAP));
    assert!(s.peek(lease).await.is_some(), "each kind has its own cap");
}

pub(super) async fn a_sweep_says_when_more_is_left(s: Subject) {
    s.fill(MANY).await;
    s.sweep().await;
    assert_eq!(s.live(Kind::Session, MANY).await.len(), CAP);
}
