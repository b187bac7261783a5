//! Everything about one session that changes, and the rules for changing it.

use std::{any::Any, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{
    Handshake, Owner,
    config::Policy,
    fleet::Link,
    pin::Pin,
    roster::{Rank, Ticket},
    values::{Shelf, Values},
};
use crate::clock::Tick;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// `initialize` has not been answered, and the client has no id.
    Opening,
    /// The client has its id and has not used it yet.
    Newcomer,
    Established,
    /// Chosen for eviction, so no request may enter.
    Leaving,
    Ended,
}

pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) handshake: Handshake,
    pub(super) owner: Option<Owner>,
    /// Whether the inner service keeps state for it.
    pub(super) is_pinned: bool,
    pub(super) opened: Tick,
    pub(super) last_used: Tick,
    pub(super) idle_timeout: Duration,
    pub(super) ends_at: Tick,
    pub(super) calls: u32,
    pub(super) streams: u32,
    /// Its place in the queue for eviction.
    pub(super) ticket: Option<Ticket>,
    /// Absent if there is no store.
    pub(super) link: Option<Box<Link>>,
    pub(super) extra: Option<Box<Extra>>,
}

/// What most idle sessions lack.
#[derive(Default)]
pub(super) struct Extra {
    pub(super) pin: Option<Pin>,
    pub(super) slots: Vec<Arc<dyn Any + Send + Sync>>,
    pub(super) values: Values,
    /// The client's own, kept if the session may have to be restored.
    pub(super) initialize: Option<Box<str>>,
    /// Closes the streams that are open now.
    pub(super) closing: Option<CancellationToken>,
}

impl State {
    pub(super) fn new(handshake: Handshake, owner: Option<Owner>, policy: &Policy) -> Self {
        let now = Tick::now();
        Self {
            phase: Phase::Opening,
            handshake,
            owner,
            is_pinned: false,
            opened: now,
            last_used: now,
            idle_timeout: policy.idle_timeout,
            ends_at: now + policy.max_lifetime,
            calls: 0,
            streams: 0,
            ticket: None,
            link: None,
            extra: None,
        }
    }

    pub(super) fn extra(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    pub(super) fn pin(&self) -> Option<&Pin> {
        self.extra.as_ref()?.pin.as_ref()
    }

    pub(super) fn pin_mut(&mut self) -> Option<&mut Pin> {
        self.extra.as_mut()?.pin.as_mut()
    }

    /// Says whether there is still time to pin the session, and does so if there is.
    pub(super) fn pin_if_opening(&mut self) -> bool {
        let is_opening = self.phase == Phase::Opening;
        self.is_pinned |= is_opening;
        is_opening
    }

    pub(super) fn value(&self, shelf: Shelf, key: &str) -> Option<Box<str>> {
        self.extra.as_ref()?.values.shelf(shelf).get(key).cloned()
    }

    pub(super) fn values(&self) -> Values {
        (self.extra.as_ref()).map_or_else(Values::default, |extra| extra.values.clone())
    }

    pub(super) fn set_values(&mut self, values: Values) {
        if self.extra.is_some() || values.iter().next().is_some() {
            self.extra().values = values;
        }
    }

    /// Changes whenever the head of the session's record would.
    pub(super) fn head_mark(&self) -> (bool, Option<u32>) {
        (self.owner.is_some(), self.pin().map(|pin| pin.generation))
    }

    /// When it was last in use, which is now if a call is running or a stream is open.
    #[inline]
    pub(super) fn used_at(&self, now: Tick) -> Tick {
        if self.calls > 0 || self.streams > 0 {
            now
        } else {
            self.last_used
        }
    }

    /// Whether its use in this process alone keeps it from expiring.
    pub(super) fn is_in_use(&self, now: Tick) -> bool {
        self.is_live(now) && now < self.used_at(now) + self.idle_timeout
    }

    #[inline]
    pub(super) fn deadline(&self, now: Tick) -> Tick {
        let own = self.used_at(now) + self.idle_timeout;
        let stored = (self.link.as_ref()).map(|link| link.record_deadline(self.idle_timeout));
        self.ends_at
            .min(stored.map_or(own, |stored| stored.max(own)))
    }

    #[inline]
    pub(super) fn is_live(&self, now: Tick) -> bool {
        matches!(self.phase, Phase::Newcomer | Phase::Established) && now < self.deadline(now)
    }

    #[inline]
    pub(super) fn is_open_to(&self, caller: Option<&Owner>) -> bool {
        self.owner.is_none() || self.owner.as_ref() == caller
    }

    #[inline]
    pub(super) fn rank(&self) -> Rank {
        if self.calls > 0 {
            Rank::Busy
        } else if self.phase == Phase::Newcomer {
            Rank::Newcomer
        } else if self.streams > 0 {
            Rank::Listening
        } else {
            Rank::Idle
        }
    }

    /// Whether the roster must hear of a change. It finds out for itself who has become busy.
    #[inline]
    pub(super) fn is_misfiled(&self) -> bool {
        let rank = self.rank();
        rank != Rank::Busy && self.ticket.is_some_and(|ticket| ticket.rank != rank)
    }

    /// The signal that closes a stream opened now.
    pub(super) fn closing(&mut self, shutdown: &CancellationToken) -> CancellationToken {
        let closing = &mut self.extra().closing;
        closing
            .get_or_insert_with(|| shutdown.child_token())
            .clone()
    }

    pub(super) fn close_streams(&mut self) {
        if let Some(closing) = self.extra.as_mut().and_then(|extra| extra.closing.take()) {
            closing.cancel();
        }
    }
}
