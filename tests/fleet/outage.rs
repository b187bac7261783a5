//! The store goes away for three leases, and comes back.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::rig::backend::Backend;
use crate::rig::caller::{Caller, Kind, Outcome};
use crate::rig::fleet::Fleet;
use crate::rig::upstream::Upstream;
use crate::rig::{LEASE, PAUSE};
use crate::support::raw;

const OUTAGE: Duration = Duration::from_secs(30);

/// A call that takes this long has waited for the store's deadline.
const WAITED: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// Connections are refused.
    Stopped,
    /// Connections are accepted, and never answered.
    Frozen,
}

/// Calls until `end`. Each must be served by `home`. Returns the number that waited.
async fn keep_calling(caller: &Caller, url: &str, home: usize, end: Instant) -> usize {
    let mut waits = 0;
    while Instant::now() < end {
        let start = Instant::now();
        assert_eq!(caller.served(url).await.replica, Some(home));
        waits += usize::from(start.elapsed() >= WAITED);
        sleep(PAUSE).await;
    }
    waits
}

async fn stay_unavailable(caller: &Caller, url: &str, end: Instant) {
    while Instant::now() < end {
        let outcome = caller.call(url).await;
        assert!(matches!(outcome, Outcome::Unavailable), "{outcome:?}");
        sleep(PAUSE).await;
    }
}

async fn ride_out(backend: Backend, fault: Fault) {
    let upstream = Upstream::start().await;
    let mut fleet = Fleet::start(backend, &upstream.url, &[]).await;
    let urls = fleet.urls();
    let portable = Caller::open(&urls[0], Kind::Portable).await;
    let pinned = Caller::open(&urls[0], Kind::Pinned).await;
    // Replicas 0 and 1 know both sessions, and 2 knows neither.
    portable.served(&urls[1]).await;
    pinned.served(&urls[1]).await;
    let known = [
        (&portable, &urls[0], 0),
        (&portable, &urls[1], 1),
        (&pinned, &urls[0], 0),
        (&pinned, &urls[1], 0),
    ];
    let call_known = |end| join_all(known.map(|(c, url, home)| keep_calling(c, url, home, end)));

    match fault {
        Fault::Stopped => fleet.database.stop().await,
        Fault::Frozen => fleet.database.freeze(),
    }
    let end = Instant::now() + OUTAGE;
    let (waits, _, newcomer) = tokio::join!(
        call_known(end),
        join_all([&portable, &pinned].map(|caller| stay_unavailable(caller, &urls[2], end))),
        raw::initialize(&urls[0]).send(),
    );
    println!("{backend:?} {fault:?}: calls that waited, for each known copy: {waits:?}");
    assert!(waits.iter().all(|&n| n <= 1), "{backend:?} {fault:?}");
    let newcomer = newcomer.unwrap();
    assert_eq!(newcomer.status(), 503);
    assert!(newcomer.headers().contains_key("retry-after"));

    match fault {
        Fault::Stopped => fleet.database.restart().await,
        Fault::Frozen => fleet.database.thaw(),
    }
    // Every lease has lapsed, yet no home may lose its session, now or a lease from now.
    tokio::join!(call_known(Instant::now() + LEASE + 4 * PAUSE), async {
        assert_eq!(pinned.served_in_the_end(&urls[2]).await.replica, Some(0));
        assert_eq!(portable.served_in_the_end(&urls[2]).await.replica, Some(2));
    });
    let newcomer = Caller::open(&urls[0], Kind::Pinned).await;
    assert_eq!(newcomer.served(&urls[1]).await.replica, Some(0));
    upstream.assert_no_call_ran_twice();
}

#[tokio::test]
async fn no_live_session_gets_a_404_and_known_ones_wait_at_most_once() {
    tokio::join!(
        ride_out(Backend::Redis, Fault::Stopped),
        ride_out(Backend::Redis, Fault::Frozen),
        ride_out(Backend::Postgres, Fault::Stopped),
        ride_out(Backend::Postgres, Fault::Frozen),
    );
}
