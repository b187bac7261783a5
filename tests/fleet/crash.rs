//! `kill -9`.

use futures_util::future::join_all;
use tokio::time::Instant;

use crate::rig::backend::Backend;
use crate::rig::caller::{Caller, Kind, is_internal_error};
use crate::rig::fleet::Fleet;
use crate::rig::load::{Load, SESSIONS};
use crate::rig::upstream::Upstream;
use crate::rig::{PROMPTLY, balancer, until};
use crate::support::raw;

#[tokio::test]
async fn no_portable_session_is_lost() {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(Backend::Redis, &upstream.url, &[]).await;
    let url = balancer::start(fleet.urls()).await;
    let load = Load::start(&url, &[Kind::Portable]).await;
    for replica in &mut fleet.replicas {
        replica.kill().await;
        replica.start_again().await;
        load.all_served_again().await;
    }
    let tally = load.finish().await;
    println!("kill -9 of each replica, portable: {tally}");

    assert_eq!(tally.unknown, 0);
    upstream.assert_no_call_ran_twice();
}

#[tokio::test]
async fn no_pinned_session_is_lost_with_restore() {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(Backend::Postgres, &upstream.url, &["--restore"]).await;
    let url = balancer::start(fleet.urls()).await;
    let load = Load::start(&url, &[Kind::Pinned]).await;

    // A new process answers at the dead one's address, and the upstream still has the sessions.
    fleet.replicas[0].kill().await;
    fleet.replicas[0].start_again().await;
    load.all_served_again().await;
    assert_eq!(upstream.count("initialize"), SESSIONS);

    // This one stays down, and the upstream loses every session with it.
    fleet.replicas[1].kill().await;
    upstream.forget();
    load.all_served_again().await;
    assert_eq!(upstream.count("initialize"), 2 * SESSIONS);

    let tally = load.finish().await;
    println!("kill -9 of two replicas, pinned: {tally}");
    assert_eq!(tally.unknown, 0);
    upstream.assert_no_call_ran_twice();
}

#[tokio::test]
async fn calls_in_flight_at_the_home_get_an_error_and_are_not_sent_again() {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(Backend::Sqlite, &upstream.url, &["--restore"]).await;
    let caller = Caller::open(fleet.url(0), Kind::Pinned).await;

    let before_headers = tokio::spawn(caller.request(fleet.url(1), "hang").send());
    let mid_stream = caller.request(fleet.url(2), "hang_mid_stream").send();
    let mut mid_stream = mid_stream.await.unwrap();
    assert!(mid_stream.chunk().await.unwrap().is_some());
    until("both calls to run", || upstream.count("tools/call") == 2).await;

    fleet.replicas[0].signal("KILL").await;
    let killed = Instant::now();
    let responses = [before_headers.await.unwrap().unwrap(), mid_stream];
    assert!(responses.iter().all(|response| response.status() == 200));
    let answers = join_all(responses.map(raw::answer)).await;
    let waited = killed.elapsed();
    println!("calls in flight got their errors {waited:?} after the kill");
    assert!(answers.iter().all(is_internal_error), "{answers:?}");
    assert!(waited < PROMPTLY, "{waited:?}");

    // The next call waits out the lease rather than fail.
    fleet.replicas[0].gateway.process.wait().await;
    assert_eq!(caller.served(fleet.url(1)).await.replica, Some(1));
    assert_eq!(upstream.count("tools/call"), 3);
}
