//! What each method does, one call at a time.

use std::collections::BTreeMap;

use super::subject::{FIRST, Subject, head, key, tag};
use crate::store::{Head, Key, Kind, Removal};

pub(super) async fn create_is_if_absent(s: Subject) {
    assert!(s.create(key(0), head(1)).await);
    assert!(!s.create(key(0), head(2)).await);
    for record in s.race(|s, _| async move { s.peek(key(0)).await }).await {
        let record = record.unwrap();
        assert_eq!((record.epoch, record.head), (FIRST, head(1)));
        assert!(record.fields.is_empty());
    }
}

pub(super) async fn an_absent_record_is_no_error(s: Subject) {
    assert_absent(&s, key(0)).await;
    assert!(!s.remove(key(0), Removal::AtEpoch(FIRST)).await);
    assert!(!s.remove(key(0), Removal::Expired).await);
    assert_eq!(s.remove_held_by(1).await, 0);
    s.sweep().await;
}

/// No call finds the record, and none brings it into being.
pub(super) async fn assert_absent(s: &Subject, key: Key) {
    assert_eq!(s.slide(key).await, None);
    assert!(!s.swap(key, FIRST, head(1)).await);
    assert!(!s.put(key, FIRST, 0, b"value").await);
    assert!(!s.unset(key, FIRST, 0).await);
    assert!(!s.remove(key, Removal::Live).await);
    assert_eq!(s.epochs(&[key]).await, [None]);
    assert_eq!(s.peek(key).await, None);
}

pub(super) async fn any_bytes_survive(s: Subject) {
    let large: Vec<u8> = (0..=u8::MAX).cycle().take(64 * 1024).collect();
    let text = "it's \"quoted\"; -- \\ %s $1 {} \r\n 🦀".as_bytes();
    let samples: [&[u8]; 7] = [b"", b"\0", b"a\0b", b"null", b"\xff\xfe", text, &large];
    for (n, sample) in samples.into_iter().enumerate() {
        let holder = [None, Some([0; 32]), Some([0xff; 32])][n % 3];
        let head = Head {
            holder,
            body: sample.to_vec().into(),
        };
        assert!(s.create(key(n), head.clone()).await);
        assert_eq!(s.peek(key(n)).await.unwrap().head, head);
        assert!(s.swap(key(n), FIRST, head.clone()).await);
        assert!(s.put(key(n), FIRST + 1, n, sample).await);
        let fields = BTreeMap::from([(tag(n), head.body.clone())]);
        for record in [s.peek(key(n)).await, s.slide(key(n)).await] {
            let record = record.unwrap();
            assert_eq!((&record.head, &record.fields), (&head, &fields));
        }
    }
}

pub(super) async fn swap_is_fenced(s: Subject) {
    assert!(s.create(key(0), head(1)).await);
    assert!(s.put(key(0), FIRST, 0, b"kept").await);
    for wrong in [0, FIRST + 1, FIRST + (1 << 32), u64::MAX] {
        assert!(!s.swap(key(0), wrong, head(2)).await);
    }
    assert!(s.swap(key(0), FIRST, Head::default()).await);
    assert!(!s.swap(key(0), FIRST, head(2)).await);
    let record = s.peek(key(0)).await.unwrap();
    assert_eq!((record.epoch, record.head), (FIRST + 1, Head::default()));
    assert_eq!(record.fields, [(tag(0), "kept".into())].into());
}

pub(super) async fn put_is_fenced(s: Subject) {
    assert!(s.create(key(0), head(1)).await);
    for (field, value) in [(0, "old"), (1, "gone"), (0, "new"), (0, "new")] {
        assert!(s.put(key(0), FIRST, field, value.as_bytes()).await);
    }
    assert!(s.unset(key(0), FIRST, 1).await);
    assert!(
        s.unset(key(0), FIRST, 2).await,
        "the epoch decides, not the field"
    );
    assert!(s.swap(key(0), FIRST, head(2)).await);
    for wrong in [FIRST, FIRST + 2, u64::MAX] {
        assert!(!s.put(key(0), wrong, 0, b"stale").await);
        assert!(!s.unset(key(0), wrong, 0).await);
    }
    let fields = s.peek(key(0)).await.unwrap().fields;
    assert_eq!(fields, [(tag(0), "new".into())].into());
}

pub(super) async fn removal_has_conditions(s: Subject) {
    for when in [Removal::Live, Removal::AtEpoch(FIRST + 1), Removal::Live] {
        assert!(s.create(key(0), head(1)).await);
        let record = s.peek(key(0)).await.unwrap();
        assert_eq!((record.epoch, record.fields.len()), (FIRST, 0));
        assert!(s.put(key(0), FIRST, 0, b"value").await);
        assert!(s.swap(key(0), FIRST, head(2)).await);
        assert!(!s.remove(key(0), Removal::Expired).await);
        assert!(!s.remove(key(0), Removal::AtEpoch(FIRST)).await);
        assert!(s.remove(key(0), when).await);
        assert_absent(&s, key(0)).await;
    }
}

pub(super) async fn holders_follow_the_head(s: Subject) {
    let nobody = Head::default;
    for (n, head) in [head(1), head(1), head(1), nobody(), head(2), head(1)]
        .into_iter()
        .enumerate()
    {
        assert!(s.create(key(n), head).await);
    }
    assert!(s.swap(key(1), FIRST, head(2)).await);
    assert!(s.swap(key(2), FIRST, nobody()).await);
    assert!(s.swap(key(3), FIRST, head(1)).await);
    assert!(s.remove(key(5), Removal::Live).await);
    s.create_expired([key(6), key(7)], head(1)).await;
    assert!(s.create(key(5), head(2)).await);
    assert!(s.create(key(6), head(2)).await);

    assert_eq!(s.remove_held_by(1).await, 2);
    assert_eq!(s.live(Kind::Session, 8).await, [1, 2, 4, 5, 6]);
    assert!(!s.remove(key(7), Removal::Expired).await, "it went too");
    assert_eq!(s.remove_held_by(1).await, 0);
    assert_eq!(s.remove_held_by(2).await, 4);
}

pub(super) async fn epochs_keep_their_order(s: Subject) {
    assert!(s.create(key(0), head(1)).await);
    assert!(s.create(key(499), head(1)).await);
    assert!(s.swap(key(499), FIRST, head(1)).await);
    assert_eq!(s.epochs(&[]).await, []);
    let epochs = s.epochs(&[499, 1, 0, 499, 2].map(key)).await;
    assert_eq!(
        epochs,
        [Some(FIRST + 1), None, Some(FIRST), Some(FIRST + 1), None]
    );
    assert_eq!(s.live(Kind::Session, 500).await, [0, 499]);
}

pub(super) async fn kinds_are_apart(s: Subject) {
    let [session, lease, thread] =
        [Kind::Session, Kind::Lease, Kind::Thread].map(|kind| Key { kind, tag: tag(0) });
    for key in [session, lease, thread] {
        assert!(s.create(key, head(1)).await);
    }
    assert!(s.swap(lease, FIRST, head(1)).await);
    assert!(s.put(session, FIRST, 0, b"value").await);
    assert!(s.peek(thread).await.unwrap().fields.is_empty());
    assert_eq!(s.remove_held_by(1).await, 1, "only sessions");
    let epochs = s.epochs(&[session, lease, thread]).await;
    assert_eq!(epochs, [None, Some(FIRST + 1), Some(FIRST)]);
}
