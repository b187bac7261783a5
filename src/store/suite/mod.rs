//! The contract of [`SessionStore`], as tests that any implementation can run.
//!
//! ```
//! use std::collections::HashMap;
//!
//! use mcp_sessions::store::{MemoryStore, suite};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() {
//! let mut stores = HashMap::<String, MemoryStore>::new();
//! suite::run(|namespace, max_records| {
//!     stores.entry(namespace.to_owned()).or_default().clone().max_records(max_records)
//! })
//! .await;
//! # }
//! ```

// A failed check is reported as a test's is.
#![allow(clippy::unwrap_used, clippy::panic)]

mod expiry;
mod races;
mod records;
mod subject;

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};

use self::subject::{CAP, HANDLES, Subject};
use super::SessionStore;

type Case = (&'static str, fn(Subject) -> BoxFuture<'static, ()>);

macro_rules! cases {
    ($($case:path),* $(,)?) => {
        &[$((stringify!($case), |subject| Box::pin($case(subject)))),*]
    };
}

/// Run one by one.
const BUSY: &[Case] = cases![
    records::create_is_if_absent,
    records::an_absent_record_is_no_error,
    records::any_bytes_survive,
    records::swap_is_fenced,
    records::put_is_fenced,
    records::removal_has_conditions,
    records::holders_follow_the_head,
    records::epochs_keep_their_order,
    records::kinds_are_apart,
    races::one_create_wins,
    races::one_swap_wins,
    races::writers_of_different_fields_all_win,
    races::no_put_lands_after_a_swap,
    races::one_removal_wins,
    races::sweeps_together_stop_at_the_cap,
    expiry::the_cap_takes_the_soonest_to_expire,
    expiry::a_sweep_says_when_more_is_left,
    expiry::an_expired_record_is_absent,
    expiry::the_longest_expiry_is_exact,
];

/// These mostly sleep, so they run together.
const TIMED: &[Case] = cases![
    expiry::only_sliding_extends,
    expiry::the_lifetime_is_final,
    expiry::expired_records_linger_and_then_go,
];

/// Checks a store against the whole contract, races included, in about ten seconds.
///
/// `factory(namespace, max_records)` opens a store as a replica would: those with one namespace
/// share their records, and a new namespace is empty. No namespace is used by two runs. A few
/// thousand records are left behind, to expire within an hour.
///
/// # Panics
///
/// If the store breaks the contract or returns an error. The message names the cases that failed.
pub async fn run<S: SessionStore>(mut factory: impl FnMut(&str, usize) -> S) {
    let run: u64 = rand::random();
    let mut start = |(name, case): Case| {
        let namespace = format!("suite-{run:x}-{name}");
        let open = |_| Arc::new(factory(&namespace, CAP)) as Arc<dyn SessionStore>;
        let task = tokio::spawn(case(Subject::new([(); HANDLES].map(open))));
        async move { task.await.err().map(|error| format!("{name}: {error}")) }
    };
    let mut failures = Vec::new();
    for &case in BUSY {
        failures.extend(start(case).await);
    }
    failures.extend(
        join_all(TIMED.iter().copied().map(start))
            .await
            .into_iter()
            .flatten(),
    );
    assert!(
        failures.is_empty(),
        "the store failed:\n{}",
        failures.join("\n")
    );
}
