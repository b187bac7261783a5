//! Who is evicted next.
//!
//! Sessions are queued by holder, rank and last use. A call does not touch the queue: an entry
//! that has been used since it was filed is filed again when it reaches the front.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    time::Duration,
};

use foldhash::HashMap;

use super::{Principal, Session, state::Phase};
use crate::clock::Tick;

/// How many stale entries one eviction refiles before it settles for the best that it saw.
const PROBES: usize = 32;
/// How many holders one eviction compares.
const HOLDERS_COMPARED: usize = 8;
/// A newcomer is spared for this long, unless its holder's newcomers pass this share. Otherwise a
/// flood of bare `initialize` requests would push out every session that is in use.
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const NEWCOMER_SHARE: u32 = 8;

/// In order of eviction. The busy are never evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Idle,
    Listening,
    Newcomer,
    Busy,
}

type HolderId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    holder: HolderId,
    pub(super) rank: Rank,
    last_used: Tick,
    serial: u64,
}

struct Holder {
    principal: Option<Principal>,
    held: u32,
    newcomers: u32,
    /// Orders holders of one size, so that each takes its turn at being compared.
    turn: u64,
}

#[derive(Default)]
pub(super) struct Roster {
    queue: BTreeMap<Ticket, Session>,
    holders: slab::Slab<Holder>,
    by_principal: HashMap<Option<Principal>, HolderId>,
    by_size: BTreeSet<(Reverse<u32>, u64, HolderId)>,
    serial: u64,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn add(&mut self, session: &Session) {
        let principal = session.principal();
        let holders = &mut self.holders;
        let holder = *(self.by_principal.entry(principal)).or_insert_with_key(|principal| {
            holders.insert(Holder {
                principal: principal.clone(),
                held: 0,
                newcomers: 0,
                turn: 0,
            }) as HolderId
        });
        self.resize(holder, 1);
        self.file(holder, session.clone());
    }

    /// Says whether the session was here.
    pub(super) fn remove(&mut self, session: &Session) -> bool {
        let holder = self.unfile(session);
        holder.inspect(|&holder| self.resize(holder, -1)).is_some()
    }

    pub(super) fn refile(&mut self, session: &Session) {
        if let Some(holder) = self.unfile(session) {
            self.file(holder, session.clone());
        }
    }

    pub(super) fn held_by(&self, principal: &Principal) -> impl Iterator<Item = &Session> {
        let holder = self.by_principal.get(&Some(principal.clone()));
        let entries = holder.map(|&holder| self.queue.range(ranks(holder, Rank::Idle, Rank::Busy)));
        entries.into_iter().flatten().map(|(_, session)| session)
    }

    /// Takes out the session to evict, which no request can enter from then on.
    pub(super) fn evict(&mut self, spared: &Session, now: Tick) -> Option<Session> {
        loop {
            let victim = self.choose(spared, now)?;
            let mut state = victim.state();
            // A call may have begun since it was chosen.
            if state.rank() != Rank::Busy {
                if state.phase != Phase::Ended {
                    state.phase = Phase::Leaving;
                }
                drop(state);
                self.remove(&victim);
                return Some(victim);
            }
        }
    }

    /// The best candidate of the largest holder that has one, or of several of that size.
    fn choose(&mut self, spared: &Session, now: Tick) -> Option<Session> {
        let mut best = None;
        let mut compared = Vec::new();
        let mut cursor = self.by_size.first().copied();
        while let Some(entry @ (size, _, holder)) = cursor {
            if let Some(((is_newcomer, best_size, _), _)) = &best
                && (compared.len() == HOLDERS_COMPARED || (!is_newcomer && *best_size != size))
            {
                break;
            }
            if let Some((merit @ (rank, _), session)) = self.candidate(holder, spared, now) {
                compared.push(holder);
                let merit = (rank == Rank::Newcomer, size, merit);
                if best.as_ref().is_none_or(|(best, _)| merit < *best) {
                    best = Some((merit, session));
                }
            }
            cursor = self.by_size.range(entry..).nth(1).copied();
        }
        if compared.len() == HOLDERS_COMPARED {
            compared.into_iter().for_each(|id| self.resize(id, 0));
        }
        best.map(|(_, session)| session)
    }

    /// One holder's next session to go.
    fn candidate(
        &mut self,
        holder: HolderId,
        spared: &Session,
        now: Tick,
    ) -> Option<((Rank, Tick), Session)> {
        self.age_newcomers(holder, now);
        let mut best: Option<((Rank, Tick), Session)> = None;
        for probe in 0.. {
            let mut queued = self.queue.range(ranks(holder, Rank::Idle, Rank::Newcomer));
            let Some((ticket, session)) = queued.find(|(_, session)| *session != spared) else {
                break;
            };
            let (filed, session) = ((ticket.rank, ticket.last_used), session.clone());
            let actual = {
                let state = session.state();
                (state.rank(), state.last_used)
            };
            if actual != filed {
                self.refile(&session);
            }
            if actual.0 != Rank::Busy && best.as_ref().is_none_or(|(best, _)| actual < *best) {
                best = Some((actual, session));
            }
            if actual == filed || (probe >= PROBES && best.is_some()) {
                break;
            }
        }
        best
    }

    fn age_newcomers(&mut self, holder: HolderId, now: Tick) {
        for _ in 0..PROBES {
            let mut newcomers = (self.queue).range(ranks(holder, Rank::Newcomer, Rank::Newcomer));
            let Some((ticket, oldest)) = newcomers.next() else {
                return;
            };
            let counts = &self.holders[holder as usize];
            // One more than the share, for the session that is being opened.
            let is_crowded = counts.newcomers > (counts.held / NEWCOMER_SHARE).max(1) + 1;
            if !is_crowded && now - ticket.last_used < HANDSHAKE_TIME {
                return;
            }
            let oldest = oldest.clone();
            let mut state = oldest.state();
            if state.phase == Phase::Newcomer {
                state.phase = Phase::Established;
            }
            drop(state);
            self.refile(&oldest);
        }
    }

    fn file(&mut self, holder: HolderId, session: Session) {
        let mut state = session.state();
        self.serial += 1;
        let ticket = Ticket {
            holder,
            rank: state.rank(),
            last_used: state.last_used,
            serial: self.serial,
        };
        state.ticket = Some(ticket);
        drop(state);
        self.holders[holder as usize].newcomers += u32::from(ticket.rank == Rank::Newcomer);
        self.queue.insert(ticket, session);
    }

    fn unfile(&mut self, session: &Session) -> Option<HolderId> {
        let ticket = session.state().ticket.take()?;
        self.queue.remove(&ticket)?;
        self.holders[ticket.holder as usize].newcomers -= u32::from(ticket.rank == Rank::Newcomer);
        Some(ticket.holder)
    }

    /// Changes a holder's count, and sends it to the back of those of its size.
    fn resize(&mut self, id: HolderId, change: i32) {
        let holder = &mut self.holders[id as usize];
        self.by_size
            .remove(&(Reverse(holder.held), holder.turn, id));
        self.serial += 1;
        holder.turn = self.serial;
        holder.held = holder.held.saturating_add_signed(change);
        if holder.held > 0 {
            self.by_size.insert((Reverse(holder.held), holder.turn, id));
        } else if self.holders.len() == 1 {
            *self = Self::default();
        } else {
            let gone = self.holders.remove(id as usize);
            self.by_principal.remove(&gone.principal);
        }
    }
}

fn ranks(holder: HolderId, first: Rank, last: Rank) -> RangeInclusive<Ticket> {
    let bound = |rank, last_used, serial| Ticket {
        holder,
        rank,
        last_used,
        serial,
    };
    bound(first, Tick::MIN, 0)..=bound(last, Tick::MAX, u64::MAX)
}
