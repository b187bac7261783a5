//! A session belongs to the same user on every replica.

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::rig::PROMPTLY;
use crate::rig::backend::Backend;
use crate::rig::caller::{Caller, Kind};
use crate::rig::fleet::Fleet;
use crate::rig::upstream::Upstream;
use crate::support::raw;

async fn assert_only_the_owner_is_served(owner: &Caller, fleet: &Fleet) {
    // Twice, so that a stranger meets a replica both before and after it has served the owner.
    for url in [fleet.urls(), fleet.urls()].concat() {
        for stranger in [owner.as_user(Some("bob")), owner.as_user(None)] {
            stranger.assert_unknown(&url).await;
            assert_eq!(raw::status(stranger.listen(&url)).await, 404);
            assert_eq!(raw::status(stranger.delete(&url)).await, 404);
        }
        owner.served(&url).await;
    }
}

async fn ownership_holds(backend: Backend) {
    let upstream = Upstream::start().await;
    let fleet = Fleet::start(backend, &upstream.url, &[]).await;
    let opened = Kind::BOTH.map(async |kind| {
        let alice = Caller::open_as(fleet.url(0), kind, Some("alice")).await;
        assert_only_the_owner_is_served(&alice, &fleet).await;
    });
    let claimed = Kind::BOTH.map(async |kind| {
        let nobody = Caller::open(fleet.url(0), kind).await;
        nobody.served(fleet.url(2)).await;
        let alice = nobody.as_user(Some("alice"));
        alice.served(fleet.url(1)).await;
        sleep(PROMPTLY).await;
        assert_only_the_owner_is_served(&alice, &fleet).await;
    });
    tokio::join!(join_all(opened), join_all(claimed));
    assert_eq!(upstream.count("GET") + upstream.count("DELETE"), 0);
}

#[tokio::test]
async fn strangers_get_404_whether_the_owner_opened_or_claimed_the_session() {
    join_all(Backend::ALL.map(ownership_holds)).await;
}
