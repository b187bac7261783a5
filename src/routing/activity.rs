//! Counting the calls and streams that are under way.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Session, background::wait_while, state::State, table::Table};
use crate::clock::Tick;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Keeps its session from eviction, and shutdown waits for it.
    Call,
    /// Closes when its session ends or the layer shuts down.
    Stream,
}

/// All of one layer's calls and streams, with or without a session.
#[derive(Debug, Default)]
pub(super) struct Traffic {
    /// Those that began before shutdown did, and those that began after.
    calls: [AtomicUsize; 2],
    is_closing: AtomicBool,
    streams: CancellationToken,
}

impl Traffic {
    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.load(SeqCst)
    }

    /// Closes the streams, and says whether the calls finished within `grace`. Under steady
    /// traffic some call is always running, so those that begin meanwhile count only if `and_late`.
    pub(super) async fn drain(&self, grace: Duration, and_late: bool) -> bool {
        self.is_closing.store(true, SeqCst);
        self.streams.cancel();
        let counts = &self.calls[..=usize::from(and_late)];
        let drained = wait_while(|| counts.iter().any(|calls| calls.load(SeqCst) > 0));
        timeout(grace, drained).await.is_ok()
    }
}

/// One call or stream. Dropping it, wherever that happens, takes it off every count.
pub(super) struct Activity {
    table: Arc<Table>,
    session: Option<Session>,
    kind: Kind,
    is_late: bool,
    closing: Option<CancellationToken>,
}

impl Activity {
    pub(super) fn sessionless(table: &Arc<Table>, kind: Kind) -> Self {
        let (mut closing, is_late) = (None, table.traffic.is_closing());
        match kind {
            Kind::Call => _ = table.traffic.calls[usize::from(is_late)].fetch_add(1, SeqCst),
            Kind::Stream => closing = Some(table.traffic.streams.child_token()),
        }
        Self {
            table: Arc::clone(table),
            session: None,
            kind,
            is_late,
            closing,
        }
    }

    /// Counts this activity on `session` too.
    pub(super) fn join(&mut self, session: &Session, state: &mut State) {
        *count(state, self.kind) += 1;
        self.session = Some(session.clone());
        self.follow_closing(state);
    }

    /// Ties a stream to the session's present closing signal.
    pub(super) fn follow_closing(&mut self, state: &mut State) {
        if self.kind == Kind::Stream {
            self.closing = Some(state.closing(&self.table.traffic.streams));
        }
    }

    pub(super) fn take_closing(&mut self) -> Option<CancellationToken> {
        self.closing.take()
    }
}

fn count(state: &mut State, kind: Kind) -> &mut u32 {
    match kind {
        Kind::Call => &mut state.calls,
        Kind::Stream => &mut state.streams,
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        if let Some(session) = &self.session {
            let now = Tick::now();
            let mut state = session.state();
            *count(&mut state, self.kind) -= 1;
            state.last_used = now;
            let is_misfiled = state.is_misfiled();
            drop(state);
            if is_misfiled {
                self.table.refile(session);
            }
        }
        if self.kind == Kind::Call {
            self.table.traffic.calls[usize::from(self.is_late)].fetch_sub(1, SeqCst);
        }
    }
}
