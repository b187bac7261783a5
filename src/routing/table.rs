//! The sessions that this process holds: letting them in, and finding them.

use std::{
    fmt,
    hash::BuildHasher,
    sync::{Arc, OnceLock},
};

use foldhash::fast::FixedState;
use parking_lot::{Mutex, MutexGuard, RwLock};
use tokio_util::task::AbortOnDropHandle;

use super::{
    CloseReason, Handshake, Listener, Owner, Principal, Session,
    activity::{Activity, Traffic},
    background::Background,
    config::Policy,
    ending::DropData,
    id::{SessionId, TableKey},
    roster::Roster,
    state::Phase,
};
use crate::{clock::Tick, expiring::ExpiringMap, meter};

/// Each call counts a reference to its handshake, and cores must not all wait on one count.
const MAX_SHARERS: usize = 32;

/// Locks are taken in this order: `rosters`, a shard of `live`, a session's state.
#[derive(Default)]
pub(super) struct Table {
    live: OnceLock<ExpiringMap<TableKey, Session>>,
    rosters: Mutex<Rosters>,
    policy: RwLock<Arc<Policy>>,
    pub(super) upkeep: Mutex<Option<AbortOnDropHandle<()>>>,
    /// Stored sessions that have come into use, for the keeper to compare with their records.
    pub(super) to_watch: Mutex<Vec<Session>>,
    pub(super) listeners: RwLock<Vec<Arc<dyn Listener>>>,
    pub(super) traffic: Traffic,
    pub(super) background: Background,
}

/// Pinned sessions have a cap of their own.
#[derive(Default)]
struct Rosters {
    portable: Roster,
    pinned: Roster,
    /// Most sessions have one of a few handshakes, and share it with the latest that did.
    handshakes: [Option<Handshake>; 32],
}

impl Rosters {
    fn of(&mut self, session: &Session) -> &mut Roster {
        match session.state().is_pinned {
            true => &mut self.pinned,
            false => &mut self.portable,
        }
    }

    fn share(&mut self, handshake: &mut Handshake) {
        let index = FixedState::default().hash_one(&*handshake) as usize % self.handshakes.len();
        match &mut self.handshakes[index] {
            Some(shared) if shared == handshake && shared.holders() < MAX_SHARERS => {
                *handshake = shared.clone()
            }
            other => *other = Some(handshake.clone()),
        }
    }

    /// `Err` if one must go and none can.
    fn make_room(&mut self, new: &Session, policy: &Policy) -> Result<Option<Session>, Full> {
        let (now, portable, pinned) = (Tick::now(), &mut self.portable, &mut self.pinned);
        let victim = if pinned.len() > policy.max_pinned {
            pinned.evict(new, now)
        } else if pinned.len() + portable.len() > policy.max_sessions {
            let mut rosters = [portable, pinned];
            rosters.sort_by_key(|roster| std::cmp::Reverse(roster.len()));
            (rosters.into_iter()).find_map(|roster| roster.evict(new, now))
        } else {
            return Ok(None);
        };
        victim.map(Some).ok_or(Full)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("every session has a call running")]
pub(super) struct Full;

impl Table {
    /// Laid out on first use, when the cap has been set.
    #[inline]
    fn live(&self) -> &ExpiringMap<TableKey, Session> {
        (self.live).get_or_init(|| ExpiringMap::new(self.policy().max_sessions))
    }

    pub(super) fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.policy.read())
    }

    pub(super) fn change_policy(&self, change: impl FnOnce(&mut Policy)) {
        change(Arc::make_mut(&mut self.policy.write()));
    }

    pub(super) fn len(&self) -> usize {
        self.live().len()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Session> {
        self.live().values()
    }

    pub(super) fn held_by(&self, principal: &Principal) -> Vec<Session> {
        let rosters = self.rosters.lock();
        let sessions = rosters.portable.held_by(principal);
        (sessions.chain(rosters.pinned.held_by(principal)).cloned()).collect()
    }

    #[inline]
    pub(super) fn get(&self, id: &SessionId) -> Option<Session> {
        let session = self.live().with(&id.table_key(), |session| session.clone());
        session.filter(|session| session.secret() == id)
    }

    /// Makes an opening session live. One that its own `initialize` handler ended stays out.
    pub(super) fn admit(self: &Arc<Self>, session: &Session) -> Result<(), Full> {
        self.list(self.rosters.lock(), session, Phase::Newcomer)
    }

    /// Makes a copy of a stored session live and returns it, or else a rival that is as good.
    pub(super) fn adopt(self: &Arc<Self>, copy: Session) -> Result<Session, Full> {
        let (rosters, is_home) = (self.rosters.lock(), copy.state().is_pinned);
        let rival = self.get(copy.secret());
        if let Some(rival) = &rival {
            let state = rival.state();
            if state.is_live(Tick::now()) && (state.is_pinned || !is_home) {
                return Ok(rival.clone());
            }
        }
        self.list(rosters, &copy, Phase::Established)?;
        if let Some(rival) = rival {
            self.close(&rival, CloseReason::Evicted);
        }
        Ok(copy)
    }

    /// Puts a session in the table, evicting another if that is at its cap.
    fn list(
        self: &Arc<Self>,
        mut rosters: MutexGuard<'_, Rosters>,
        session: &Session,
        phase: Phase,
    ) -> Result<(), Full> {
        let (policy, now) = (self.policy(), Tick::now());
        let mut state = session.state();
        if state.phase != Phase::Opening {
            return Ok(());
        }
        (state.phase, state.last_used) = (phase, now);
        rosters.share(&mut state.handshake);
        if let Some(pin) = state.pin_mut() {
            pin.detach();
        }
        // A home must hear if another replica ends its session, used or not.
        let is_watched = state.is_pinned && state.link.as_mut().is_some_and(|l| l.start_watching());
        let deadline = state.deadline(now);
        drop(state);

        rosters.of(session).add(session);
        let victim = rosters.make_room(session, &policy).inspect_err(|Full| {
            rosters.of(session).remove(session);
            let mut state = session.state();
            if state.phase == phase {
                state.phase = Phase::Opening;
            }
        })?;
        // The rosters have chosen who goes, so the map is given no cap.
        let key = session.secret().table_key();
        self.live()
            .insert(key, session.clone(), deadline, usize::MAX);
        drop(rosters);
        meter::sessions_held(1.0);
        if is_watched {
            self.to_watch.lock().push(session.clone());
        }
        if let Some(victim) = victim {
            self.close(&victim, CloseReason::Evicted);
        }
        self.keep_up();
        Ok(())
    }

    pub(super) fn unlist(&self, session: &Session) {
        self.rosters.lock().of(session).remove(session);
        (self.live()).remove_if(&session.secret().table_key(), |live| live == session);
    }

    pub(super) fn refile(&self, session: &Session) {
        self.rosters.lock().of(session).refile(session);
    }

    /// Gives a session with no owner to `owner`, and closes the streams that anyone opened before.
    pub(super) fn claim(&self, session: &Session, owner: Owner, claimant: &mut Activity) {
        let mut state = session.state();
        if state.owner.is_none() {
            if let Some(link) = &mut state.link {
                link.mark_head_changed();
            }
            state.owner = Some(owner);
            state.close_streams();
        } else if state.owner != Some(owner) {
            return;
        }
        if state.phase != Phase::Ended {
            claimant.follow_closing(&self.traffic, &mut state);
        }
        drop(state);
        self.change_holder(session);
    }

    /// Gives a copy the owner that its record names.
    pub(super) fn impose_owner(&self, session: &Session, owner: Owner) {
        let mut state = session.state();
        if state.owner.as_ref() != Some(&owner) {
            state.owner = Some(owner);
            state.close_streams();
            drop(state);
            self.change_holder(session);
        }
    }

    fn change_holder(&self, session: &Session) {
        let mut rosters = self.rosters.lock();
        let roster = rosters.of(session);
        if roster.remove(session) {
            roster.add(session);
        }
    }

    /// Takes out the sessions that have expired, in short batches.
    pub(super) fn sweep(&self, now: Tick) -> impl Iterator<Item = Vec<Session>> {
        self.live()
            .sweep(now, move |session| session.state().deadline(now))
    }

    pub(super) fn next_due(&self) -> Tick {
        self.live().next_due()
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        meter::sessions_held(-(self.len() as f64));
        self.live().values().map(DropData).for_each(drop);
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("sessions", &self.len())
            .field("policy", &self.policy())
            .finish_non_exhaustive()
    }
}
