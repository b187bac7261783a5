//! What ties a local copy of a session to its record, and when the two must be compared.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{Fleet, membership::Peer};
use crate::{
    clock::Tick,
    routing::state::State,
    store::{Expiry, Key, Record},
};

/// A copy in use is compared with its record this often, in the background.
const RECHECK: Duration = Duration::from_secs(1);
/// A request waits for the comparison if the last one is older than this.
const FRESH: Duration = Duration::from_millis(1800);
/// The store's clock and ours may round differently.
const ROUNDING: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(super) enum Home {
    Portable,
    Here,
    Away(Arc<Peer>),
}

pub(in crate::routing) struct Link {
    /// When the last comparison began.
    pub(super) checked: Tick,
    pub(super) fleet: Arc<Fleet>,
    pub(super) home: Home,
    is_watched: bool,
    pub(super) key: Key,
    pub(super) epoch: u64,
    /// When the record's idle time last started again, as far as we know.
    pub(super) slid: Tick,
    /// The owner or the inner id has changed here, and the record does not say so yet.
    pub(super) is_head_changed: bool,
    /// Journal keys likewise.
    pub(in crate::routing) unwritten: BTreeSet<Box<str>>,
    /// It was in use while the store was down, so the record may have expired unfairly.
    pub(super) missed_slide: bool,
    /// Held across each read or write, so that an old read cannot undo a write.
    pub(super) turn: Arc<tokio::sync::Mutex<()>>,
}

/// What the keeper owes a copy.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Due {
    /// Reading the whole record, which slides it, and writing what is unwritten.
    Sync,
    /// Only asking whether its epoch is still the same.
    Check,
    Later,
    Nothing,
}

impl Link {
    /// For a record that was read or created at `checked`.
    pub(super) fn new(fleet: Arc<Fleet>, key: Key, home: Home, checked: Tick) -> Self {
        Self {
            checked,
            fleet,
            home,
            is_watched: false,
            key,
            epoch: Record::FIRST_EPOCH,
            slid: Tick::now(),
            is_head_changed: false,
            unwritten: BTreeSet::new(),
            missed_slide: false,
            turn: Arc::default(),
        }
    }

    pub(in crate::routing) fn is_away(&self) -> bool {
        matches!(self.home, Home::Away(_))
    }

    /// Whether a request may be served without asking the store.
    pub(in crate::routing) fn is_fresh(&self, now: Tick, idle_timeout: Duration) -> bool {
        // A home checks an idle session without sliding it. Were its next use left to the keeper,
        // a crash could lose that use, and the record would expire by the one before.
        let trusted_from = self.checked.min(self.slid + slack(idle_timeout));
        now < trusted_from + FRESH || self.fleet.is_down()
    }

    /// Says whether the keeper has yet to be given this copy.
    pub(in crate::routing) fn start_watching(&mut self) -> bool {
        !std::mem::replace(&mut self.is_watched, true)
    }

    pub(in crate::routing) fn mark_head_changed(&mut self) {
        self.is_head_changed = true;
    }

    /// Whether the copy knows something that the record does not.
    pub(in crate::routing) fn is_ahead(&self) -> bool {
        self.is_head_changed || !self.unwritten.is_empty()
    }

    /// By when the record has expired, unless another replica has used it.
    pub(in crate::routing) fn record_deadline(&self, idle_timeout: Duration) -> Tick {
        self.slid + idle_timeout + slack(idle_timeout) + ROUNDING
    }
}

/// A record lives this much longer than the idle timeout, so that not every use has to slide it.
fn slack(idle_timeout: Duration) -> Duration {
    (idle_timeout / 16).clamp(Duration::from_millis(100), Duration::from_secs(60))
}

pub(super) fn expiry(state: &State) -> Expiry {
    let idle = state.idle_timeout.saturating_add(slack(state.idle_timeout));
    Expiry::new(idle, state.ends_at - Tick::now())
}

/// Whether time alone accounts for the absence of a copy's record.
pub(super) fn has_run_out(state: &State, now: Tick) -> bool {
    now >= state.used_at(now) + state.idle_timeout || now + RECHECK >= state.ends_at
}

/// A copy stays watched while it is in use, and for as long as this is its home.
pub(super) fn due(state: &mut State, now: Tick) -> Due {
    let (is_live, used, slack) = (
        state.is_live(now),
        state.used_at(now),
        slack(state.idle_timeout),
    );
    let Some(link) = &mut state.link else {
        return Due::Nothing;
    };
    let is_wanted = matches!(link.home, Home::Here) || now - used < RECHECK;
    if !is_live {
        link.is_watched = false;
        Due::Nothing
    } else if link.is_ahead() || used - link.slid > slack {
        Due::Sync
    } else if !is_wanted {
        link.is_watched = false;
        Due::Nothing
    } else if now - link.checked >= RECHECK {
        Due::Check
    } else {
        Due::Later
    }
}
