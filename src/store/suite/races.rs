//! Replicas that act at the same moment.

use super::subject::{CAP, FIRST, MANY, RACERS, Subject, head, key, tag};
use crate::store::{Head, Kind, Removal};

const ROUNDS: usize = 20;

#[track_caller]
fn sole_winner(outcomes: &[bool]) -> usize {
    let winners: Vec<_> = (0..outcomes.len()).filter(|&n| outcomes[n]).collect();
    assert_eq!(winners.len(), 1, "the winners were {winners:?}");
    winners[0]
}

pub(super) async fn one_create_wins(s: Subject) {
    // Half of the races are to replace a record that has expired.
    s.create_expired((0..ROUNDS / 2).map(key), head(RACERS))
        .await;
    for key in (0..ROUNDS).map(key) {
        let won = s
            .race(|s, n| async move { s.create(key, head(n)).await })
            .await;
        assert_eq!(s.peek(key).await.unwrap().head, head(sole_winner(&won)));
    }
}

/// The first swap is the claim of an unowned session, and the second a takeover.
pub(super) async fn one_swap_wins(s: Subject) {
    for key in (0..ROUNDS).map(key) {
        assert!(s.create(key, Head::default()).await);
        let mut winner = 0;
        for epoch in [FIRST, FIRST + 1] {
            let won = s
                .race(|s, n| async move { s.swap(key, epoch, head(n)).await })
                .await;
            winner = sole_winner(&won);
            let record = s.peek(key).await.unwrap();
            assert_eq!((record.epoch, record.head), (epoch + 1, head(winner)));
        }
        assert_eq!(s.remove_held_by((winner + 1) % RACERS).await, 0);
        assert_eq!(s.remove_held_by(winner).await, 1);
    }
}

pub(super) async fn writers_of_different_fields_all_win(s: Subject) {
    assert!(s.create(key(0), head(0)).await);
    s.race(|s, n| async move {
        for field in n * ROUNDS..(n + 1) * ROUNDS {
            assert!(s.put(key(0), FIRST, field, &tag(field)).await);
            assert!(
                s.slide(key(0))
                    .await
                    .unwrap()
                    .fields
                    .contains_key(&tag(field))
            );
        }
    })
    .await;
    let expected = (0..RACERS * ROUNDS).map(|field| (tag(field), tag(field).to_vec().into()));
    assert_eq!(s.peek(key(0)).await.unwrap().fields, expected.collect());
}

/// What a new home reads just after its takeover is all that the old one ever wrote.
pub(super) async fn no_put_lands_after_a_swap(s: Subject) {
    for key in (0..ROUNDS).map(key) {
        assert!(s.create(key, head(0)).await);
        let outcomes = s.race(|s, n| async move {
            if n != RACERS / 2 {
                return (s.put(key, FIRST, n, b"value").await, None);
            }
            assert!(s.swap(key, FIRST, head(1)).await);
            (false, s.peek(key).await.map(|record| record.fields))
        });
        let outcomes = outcomes.await;
        let fields = s.peek(key).await.unwrap().fields;
        assert_eq!(outcomes[RACERS / 2].1.as_ref(), Some(&fields));
        for (n, (written, _)) in outcomes.iter().enumerate() {
            assert_eq!(fields.contains_key(&tag(n)), *written);
        }
    }
}

pub(super) async fn one_removal_wins(s: Subject) {
    for key in (0..ROUNDS / 2).map(key) {
        for when in [Removal::Live, Removal::AtEpoch(FIRST), Removal::Expired] {
            match when {
                Removal::Expired => s.create_expired([key], head(0)).await,
                _ => assert!(s.create(key, head(0)).await),
            }
            sole_winner(
                &s.race(|s, _| async move { s.remove(key, when).await })
                    .await,
            );
        }
        assert!(s.create(key, head(0)).await);
        let won = s.race(|s, n| async move {
            match n % 3 {
                0 => s.remove_held_by(0).await == 1,
                1 => s.remove(key, Removal::Live).await,
                _ => s.remove(key, Removal::AtEpoch(FIRST)).await,
            }
        });
        sole_winner(&won.await);
    }
}

pub(super) async fn sweeps_together_stop_at_the_cap(s: Subject) {
    for count in [MANY, 2 * CAP, 2 * CAP, 2 * CAP] {
        s.fill(count).await;
        s.race(|s, _| async move { s.sweep().await }).await;
        assert_eq!(s.live(Kind::Session, MANY).await.len(), CAP);
    }
}
