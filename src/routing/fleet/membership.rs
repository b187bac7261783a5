//! Leases: saying that this replica is alive, and learning which others are.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use foldhash::HashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Fleet, keeper::EPOCHS_PER_CALL};
use crate::{
    clock::Tick,
    seal::digest,
    store::{Expiry, Head, Key, Kind, StoreError, Touch},
};

pub(super) const LEASE: Duration = Duration::from_secs(10);
pub(super) const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How long the others may take to notice that a replica has left, and stop forwarding to it.
const NOTICE: Duration = Duration::from_millis(1500);

/// One run of one replica. A restart at the same address is another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Replica {
    pub(super) instance: String,
    pub(super) url: Option<String>,
}

fn key(purpose: &str, instance: &str) -> Key {
    let tag = digest(&[purpose.as_bytes(), instance.as_bytes()]);
    let kind = Kind::Lease;
    Key { kind, tag }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Until shown otherwise.
    Alive,
    /// It gave up its lease, and finishes the calls that it has.
    Left,
    Dead,
}

/// The home of a session that is not here.
pub(super) struct Peer {
    pub(super) replica: Replica,
    /// The token fails the calls that were forwarded to it, when it is found dead.
    status: Mutex<(Standing, CancellationToken)>,
    /// Counts those calls.
    calls: Arc<()>,
}

/// Keeps a home under watch for the sake of one forwarded call.
#[cfg(feature = "forward")]
pub(super) struct Vigil {
    pub(super) death: CancellationToken,
    _counted: (Arc<Peer>, Arc<()>),
}

impl Peer {
    pub(super) fn standing(&self) -> Standing {
        self.status.lock().0
    }

    #[cfg(feature = "forward")]
    pub(super) fn vigil(self: &Arc<Self>) -> Vigil {
        Vigil {
            death: self.status.lock().1.clone(),
            _counted: (Arc::clone(self), Arc::clone(&self.calls)),
        }
    }

    fn set(&self, standing: Standing) {
        let mut status = self.status.lock();
        match (std::mem::replace(&mut status.0, standing), standing) {
            (_, Standing::Dead) => status.1.cancel(),
            (Standing::Dead, _) => status.1 = CancellationToken::new(),
            _ => {}
        }
    }
}

pub(super) struct Membership {
    pub(super) instance: String,
    own: Mutex<Own>,
    peers: Mutex<HashMap<Replica, Weak<Peer>>>,
}

#[derive(Default)]
struct Own {
    /// When an unbroken run of renewals began, and its latest.
    run: Option<(Tick, Tick)>,
    has_left: bool,
}

impl Membership {
    pub(super) fn new() -> Self {
        Self {
            instance: format!("{:032x}", rand::random::<u128>()),
            own: Mutex::default(),
            peers: Mutex::default(),
        }
    }

    pub(super) fn peer(&self, replica: Replica) -> Arc<Peer> {
        let mut peers = self.peers.lock();
        peers
            .get(&replica)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let status = Mutex::new((Standing::Alive, CancellationToken::new()));
                let peer = Arc::new(Peer {
                    replica,
                    status,
                    calls: Arc::default(),
                });
                peers.insert(peer.replica.clone(), Arc::downgrade(&peer));
                peer
            })
    }

    /// Since when the store has answered us, and so held our lease, without a break.
    fn unbroken_since(&self) -> Option<Tick> {
        let (began, latest) = self.own.lock().run?;
        (Tick::now() - latest < LEASE / 2).then_some(began)
    }

    /// Whether nobody can have taken a session from us since `then`.
    pub(super) fn has_held_lease_since(&self, then: Tick) -> bool {
        // The first renewal can trail the first session by a moment.
        let has_held = self
            .unbroken_since()
            .is_some_and(|began| began - then < RENEW_EVERY);
        has_held && !self.own.lock().has_left
    }
}

impl Fleet {
    /// Renews our lease. That also tells us whether the store is up.
    pub(super) async fn renew(&self) {
        let (members, lease) = (&self.members, key("lease", &self.members.instance));
        let renewed: Result<_, StoreError> = async {
            let has_left = members.own.lock().has_left;
            if self
                .ask(|store| store.load(lease, Touch::Slide))
                .await?
                .is_none()
                && !has_left
            {
                let expiry = Expiry::new(LEASE, Expiry::MAX);
                self.ask(|store| store.create(lease, Head::default(), expiry))
                    .await?;
            }
            Ok(())
        }
        .await;
        let now = Tick::now();
        let began = members.unbroken_since().unwrap_or(now);
        members.own.lock().run = renewed.is_ok().then_some((began, now));
    }

    /// Lets the others take our sessions at once. `memory` is how long those can outlive us.
    pub(in crate::routing) async fn leave(&self, memory: Duration, is_forwarded_to: bool) {
        self.members.own.lock().has_left = true;
        let (left, lease) = (
            key("left", &self.members.instance),
            key("lease", &self.members.instance),
        );
        let expiry = Expiry::new(memory.max(LEASE), Expiry::MAX);
        // If the store is down, the lease lapses by itself.
        if self
            .ask(|store| store.create(left, Head::default(), expiry))
            .await
            .is_ok()
        {
            _ = self
                .ask(|store| store.remove(lease, crate::store::Removal::Live))
                .await;
            if is_forwarded_to {
                sleep(NOTICE).await;
            }
        }
    }

    /// Brings the standing of every home that we know of up to date.
    pub(super) async fn survey(&self, own_url: Option<&str>) {
        let peers: Vec<_> = {
            let mut peers = self.members.peers.lock();
            peers.retain(|_, peer| peer.strong_count() > 0);
            peers.values().filter_map(Weak::upgrade).collect()
        };
        for peers in peers.chunks(EPOCHS_PER_CALL / 2) {
            let keys = |peer: &Arc<Peer>| ["lease", "left"].map(|k| key(k, &peer.replica.instance));
            let keys: Vec<_> = peers.iter().flat_map(keys).collect();
            // Read first: a lease that lapsed during an outage says nothing of its holder.
            let since = self.members.unbroken_since();
            let is_conclusive = since.is_some_and(|since| Tick::now() - since >= LEASE);
            let Ok(epochs) = self.ask(|store| store.epochs(&keys)).await else {
                self.members.own.lock().run = None;
                return;
            };
            let judge = async |(peer, found): (&Arc<Peer>, &[Option<u64>])| match found {
                [Some(_), None] => peer.set(Standing::Alive),
                _ if peer.standing() == Standing::Dead => {}
                [_, Some(_)] => {
                    peer.set(Standing::Left);
                    // It may refuse connections while it finishes its calls, but not fall silent.
                    if Arc::strong_count(&peer.calls) > 1
                        && self.probe(&peer.replica, own_url).await.is_none()
                    {
                        peer.set(Standing::Dead);
                    }
                }
                _ if is_conclusive && self.probe(&peer.replica, own_url).await != Some(true) => {
                    peer.set(Standing::Dead);
                }
                _ => {}
            };
            join_all(peers.iter().zip(epochs.chunks(2)).map(judge)).await;
        }
    }

    /// Whether a replica answers; `None` if it is silent. One that we cannot ask does not.
    #[cfg_attr(not(feature = "forward"), expect(unused_variables))]
    async fn probe(&self, replica: &Replica, own_url: Option<&str>) -> Option<bool> {
        #[cfg(feature = "forward")]
        if let Some(url) = replica.url.as_deref().filter(|url| Some(*url) != own_url) {
            return self.forwarder.probe(url).await;
        }
        Some(false)
    }
}
