//! Counting the calls and streams that are under way.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::Duration,
};

use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::{Session, background::wait_while, state::State};
use crate::clock::Tick;

const LANES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Keeps its session from eviction, and shutdown waits for it.
    Call,
    /// Closes when its session ends or the layer shuts down.
    Stream,
}

/// Each running call holds a reference to one. Threads have their own, on cache lines of their
/// own, since a single counter would have every call wait for the other cores.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Lane;

/// All of one layer's calls and streams, with or without a session.
#[derive(Debug, Default)]
pub(super) struct Traffic {
    lanes: [Arc<Lane>; LANES],
    /// For the calls that begin after shutdown has.
    late: Arc<Lane>,
    is_closing: AtomicBool,
    streams: CancellationToken,
}

impl Traffic {
    #[inline]
    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.load(SeqCst)
    }

    #[inline]
    fn lane(&self) -> &Arc<Lane> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static OWN: usize = THREADS.fetch_add(1, Relaxed) % LANES);
        match self.is_closing() {
            true => &self.late,
            false => &self.lanes[OWN.with(|own| *own)],
        }
    }

    /// Closes the streams, and says whether the calls finished within `grace`. Under steady
    /// traffic some call is always running, so those that begin meanwhile count only if `and_late`.
    pub(super) async fn drain(&self, grace: Duration, and_late: bool) -> bool {
        self.is_closing.store(true, SeqCst);
        self.streams.cancel();
        let lanes = || self.lanes.iter().chain(and_late.then_some(&self.late));
        let drained = wait_while(|| lanes().any(|lane| Arc::strong_count(lane) > 1));
        timeout(grace, drained).await.is_ok()
    }
}

/// One call or stream. Dropping it, wherever that happens, takes it off every count.
pub(super) struct Activity {
    session: Option<Session>,
    role: Role,
}

enum Role {
    Call { _lane: Arc<Lane> },
    Stream { closing: CancellationToken },
}

impl Activity {
    #[inline]
    pub(super) fn sessionless(traffic: &Traffic, kind: Kind) -> Self {
        let role = match kind {
            Kind::Call => Role::Call {
                _lane: Arc::clone(traffic.lane()),
            },
            Kind::Stream => Role::Stream {
                closing: traffic.streams.child_token(),
            },
        };
        Self {
            session: None,
            role,
        }
    }

    /// Counts this activity on `session` too.
    #[inline]
    pub(super) fn join(&mut self, traffic: &Traffic, session: &Session, state: &mut State) {
        *self.count(state) += 1;
        self.session = Some(session.clone());
        self.follow_closing(traffic, state);
    }

    pub(super) fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    /// Ties a stream to the session's present closing signal.
    #[inline]
    pub(super) fn follow_closing(&mut self, traffic: &Traffic, state: &mut State) {
        if let Role::Stream { closing } = &mut self.role {
            *closing = state.closing(&traffic.streams);
        }
    }

    /// Resolves when a stream must close. A call has none.
    pub(super) fn closed(&self) -> Option<Signal> {
        match &self.role {
            Role::Stream { closing } => Some(Box::pin(closing.clone().cancelled_owned())),
            Role::Call { .. } => None,
        }
    }

    #[inline]
    fn count<'a>(&self, state: &'a mut State) -> &'a mut u32 {
        match self.role {
            Role::Call { .. } => &mut state.calls,
            Role::Stream { .. } => &mut state.streams,
        }
    }
}

pub(super) type Signal = Pin<Box<WaitForCancellationFutureOwned>>;

impl Drop for Activity {
    fn drop(&mut self) {
        let Some(session) = &self.session else { return };
        let now = Tick::now();
        let mut state = session.state();
        *self.count(&mut state) -= 1;
        state.last_used = now;
        let is_misfiled = state.is_misfiled();
        drop(state);
        if is_misfiled && let Some(table) = session.table() {
            table.refile(session);
        }
    }
}
