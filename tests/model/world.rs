//! The real layers beside the model, and the comparison of the two after each step.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Weak},
    time::Duration,
};

use axum::body::Body;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use mcp_sessions::{CloseReason, SessionRoutingLayer, store::MemoryStore};
use rand::{SeedableRng, rngs::StdRng};
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep, sleep_until},
};

use crate::{fixture::*, reference::*};

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// Several share a store.
    pub replicas: usize,
    pub is_pinned: bool,
    pub cap: Option<usize>,
}

impl Setup {
    pub fn is_fleet(self) -> bool {
        self.replicas > 1
    }

    /// How long before and after a deadline the model cannot say. A takeover can wait 13 s, and a
    /// record outlives its session by a sixteenth.
    fn doubt(self) -> [Duration; 2] {
        let milliseconds = if self.is_fleet() {
            [15_000, 10_000]
        } else {
            [50, 250]
        };
        milliseconds.map(Duration::from_millis)
    }

    pub fn replica(self, mock: &Mock, store: &MemoryStore) -> Rig {
        let layer = SessionRoutingLayer::new().idle_timeout(IDLE_TIMEOUT);
        let layer = layer
            .max_lifetime(MAX_LIFETIME)
            .max_sessions(self.cap.unwrap_or(1000));
        match self.is_fleet() {
            true => Rig::new(layer.store(store.clone()), mock.clone()),
            false => Rig::new(layer, mock.clone()),
        }
    }
}

/// A call or a stream that a client keeps open.
pub struct Held {
    pub session: usize,
    pub replica: usize,
    pub what: Open,
}

pub enum Open {
    Call(JoinHandle<Reply>),
    Stream(Body),
}

pub struct World {
    pub setup: Setup,
    pub random: StdRng,
    pub mock: Mock,
    pub store: MemoryStore,
    pub replicas: Vec<Rig>,
    pub sessions: Vec<Session>,
    pub held: Vec<Held>,
    /// What `on_close` heard on replicas that are gone.
    pub closed_earlier: Vec<(String, CloseReason)>,
    /// A slot of each copy that served a request, by its session's id.
    slots: Vec<(String, Weak<()>)>,
    trail: Trail,
}

/// What has happened so far, which a failure prints.
struct Trail {
    began: Instant,
    lines: Vec<String>,
    met: BTreeSet<&'static str>,
}

impl Drop for Trail {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.lines.join("\n"));
        }
    }
}

impl World {
    pub fn new(setup: Setup, seed: u64) -> Self {
        let mock = if setup.is_pinned {
            Mock::stateful()
        } else {
            Mock::stateless()
        };
        let (store, lines) = (MemoryStore::new(), vec![format!("seed {seed}, {setup:?}")]);
        Self {
            setup,
            random: StdRng::seed_from_u64(seed),
            replicas: (0..setup.replicas)
                .map(|_| setup.replica(&mock, &store))
                .collect(),
            mock,
            store,
            sessions: Vec::new(),
            held: Vec::new(),
            closed_earlier: Vec::new(),
            slots: Vec::new(),
            trail: Trail {
                began: Instant::now(),
                lines,
                met: BTreeSet::new(),
            },
        }
    }

    pub fn note(&mut self, what: &'static str, details: impl std::fmt::Debug) {
        let time = self.trail.began.elapsed();
        self.trail
            .lines
            .push(format!("{time:.3?} {what} {details:?}"));
        self.trail.met.insert(what);
    }

    pub async fn step(&mut self) {
        self.act().await;
        self.catch_up().await;
    }

    /// Lets everything expire, checks that nothing is left, and gives what the run came upon.
    pub async fn finish(mut self) -> BTreeSet<&'static str> {
        self.let_go(|_| true);
        pass(2 * IDLE_TIMEOUT.as_secs()).await;
        self.catch_up().await;
        for replica in self.replicas.drain(..) {
            assert_eq!(replica.sessions.count(), 0);
        }
        assert!(self.slots.is_empty());
        settle().await;
        std::mem::take(&mut self.trail.met)
    }

    pub fn end(&mut self, index: usize, reason: CloseReason) {
        self.note(reason.as_str(), index);
        self.sessions[index].ended = Some(reason);
    }

    /// Drops calls and streams, as a client that disconnects does.
    pub fn let_go(&mut self, mut which: impl FnMut(&mut Held) -> bool) {
        for held in self.held.extract_if(.., |held| which(held)) {
            let session = &mut self.sessions[held.session];
            session.used = Instant::now();
            match held.what {
                Open::Stream(_) => session.streams -= 1,
                Open::Call(call) => {
                    assert!(!call.is_finished(), "a running call was cut short");
                    call.abort();
                    session.calls -= 1;
                }
            }
        }
    }

    /// Waits until no session is close to its deadline, and then compares.
    async fn catch_up(&mut self) {
        let [before, after] = self.setup.doubt();
        settle().await;
        while let Some((index, deadline)) = (self.sessions.iter().enumerate())
            .filter(|(_, session)| session.is_live())
            .map(|(index, session)| (index, session.deadline()))
            .find(|(_, deadline)| deadline.start < Instant::now() + before)
        {
            sleep_until(deadline.end + after).await;
            self.end(index, CloseReason::Expired);
        }
        self.compare_streams(|session| !session.is_live());
        // An inner session is released only after its calls, which are looked at every 10 ms.
        let is_over: Vec<_> = self.sessions.iter().map(|s| !s.is_live()).collect();
        self.let_go(|held| is_over[held.session]);
        sleep(Duration::from_millis(15)).await;
        self.compare_hooks();
        self.compare_holdings();
    }

    /// Checks that just the streams of those sessions have closed, and drops them.
    pub fn compare_streams(&mut self, should_close: impl Fn(&Session) -> bool) {
        let expected: Vec<_> = self.sessions.iter().map(should_close).collect();
        self.let_go(|held| {
            let Open::Stream(body) = &mut held.what else {
                return false;
            };
            // Past any heartbeat.
            let mut polls = std::iter::from_fn(|| body.frame().now_or_never());
            let is_closed = polls.any(|frame| frame.is_none());
            assert_eq!(
                is_closed, expected[held.session],
                "a stream of {}",
                held.session
            );
            is_closed
        });
    }

    fn compare_hooks(&self) {
        let mut heard = HashMap::new();
        for (id, reason) in
            (self.replicas.iter().flat_map(Rig::closed)).chain(self.closed_earlier.clone())
        {
            assert_eq!(heard.insert(id, reason), None, "on_close ran twice");
        }
        for (index, session) in self.sessions.iter().enumerate() {
            let reason = heard.remove(&session.id);
            // In a fleet, it may be that no replica had a copy.
            let is_certain = !self.setup.is_fleet()
                || session.home.is_some()
                || session.ended == Some(CloseReason::Deleted);
            if is_certain || reason.is_some() {
                assert_eq!(reason, session.ended, "on_close for {index}");
            }
        }
        assert!(heard.is_empty(), "{heard:?}");
    }

    fn compare_holdings(&mut self) {
        let count = |which: fn(&Session) -> bool| self.sessions.iter().filter(|s| which(s)).count();
        for replica in &self.replicas {
            let held = replica.sessions.count();
            assert!(held <= self.setup.cap.unwrap_or(held));
            assert!(
                self.setup.is_fleet() || held == count(Session::is_live),
                "{held} sessions"
            );
        }
        if self.setup.is_pinned {
            // Nobody is left to release the inner session of one that ends with no home.
            let open = count(|session| session.is_live() || session.home.is_none());
            assert_eq!(self.mock.open_sessions(), open, "inner sessions");
        }

        let served = self
            .mock
            .take_seen()
            .into_iter()
            .filter_map(|seen| seen.session());
        (self.slots).extend(served.map(|s| (s.id().to_owned(), Arc::downgrade(&s.slot()))));
        self.slots.retain(|(_, slot)| slot.strong_count() > 0);
        // A replica does not look at a copy that is idle, so that one lasts until its own deadline.
        let is_needed = |id: &String| {
            let session = self.sessions.iter().find(|session| session.id == *id);
            session.is_some_and(|s| s.is_live() || self.setup.is_fleet())
        };
        assert!(
            self.slots.iter().all(|(id, _)| is_needed(id)),
            "a slot outlived its session"
        );
    }
}
