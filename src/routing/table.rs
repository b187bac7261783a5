//! The sessions that this process holds: admitting, finding and closing them.

use std::{
    fmt,
    hash::BuildHasher,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use foldhash::fast::FixedState;
use parking_lot::{Mutex, RwLock};
use tokio::{runtime::Handle, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{
    CloseReason, Handshake, Owner, Principal, Session,
    activity::{Activity, Traffic},
    background::Background,
    config::Policy,
    id::{SessionId, TableKey},
    roster::Roster,
    state::Phase,
};
use crate::{clock::Tick, expiring::ExpiringMap, hook::contain};

/// Sessions that expire this close together are swept together.
const SWEEP_GRAIN: Duration = Duration::from_millis(100);

/// Locks are taken in this order: `rosters`, a shard of `live`, a session's state.
#[derive(Default)]
pub(super) struct Table {
    live: OnceLock<ExpiringMap<TableKey, Session>>,
    rosters: Mutex<Rosters>,
    policy: RwLock<Arc<Policy>>,
    sweeper: Mutex<Option<AbortOnDropHandle<()>>>,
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
            Some(shared) if shared == handshake => *handshake = shared.clone(),
            other => *other = Some(handshake.clone()),
        }
    }

    /// `Err` if one must go and none can.
    fn make_room(&mut self, new: &Session, policy: &Policy) -> Result<Option<Session>, Full> {
        let (
            now,
            Self {
                portable, pinned, ..
            },
        ) = (Tick::now(), self);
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

/// The table is at its cap, and every session has a call running.
pub(super) struct Full;

impl Table {
    /// Laid out on first use, when the cap has been set.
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

    pub(super) fn get(&self, id: &SessionId) -> Option<Session> {
        let session = self.live().with(&id.table_key(), |session| session.clone());
        session.filter(|session| session.secret() == id)
    }

    /// Makes an opening session live, evicting another if the table is at its cap. A session that
    /// its own `initialize` handler ended stays out.
    pub(super) fn admit(self: &Arc<Self>, session: &Session) -> Result<(), Full> {
        let (policy, now) = (self.policy(), Tick::now());
        let mut rosters = self.rosters.lock();
        rosters.of(session).add(session);
        let room = rosters.make_room(session, &policy);
        let mut state = session.state();
        let is_admitted = room.is_ok() && state.phase == Phase::Opening;
        if is_admitted {
            (state.phase, state.last_used) = (Phase::Newcomer, now);
            rosters.share(&mut state.handshake);
            if let Some(pin) = state.extra.as_mut().and_then(|extra| extra.pin.as_mut()) {
                pin.detach();
            }
        }
        drop(state);
        if is_admitted {
            rosters.of(session).refile(session);
            let key = session.secret().table_key();
            self.live().insert(key, session.clone(), now);
        } else {
            rosters.of(session).remove(session);
        }
        drop(rosters);
        if let Some(victim) = room? {
            self.close(&victim, CloseReason::Evicted);
        }
        self.keep_sweeping();
        Ok(())
    }

    pub(super) fn refile(&self, session: &Session) {
        self.rosters.lock().of(session).refile(session);
    }

    /// Gives a session with no owner to `owner`, and closes the streams that anyone opened before.
    pub(super) fn claim(&self, session: &Session, owner: Owner, claimant: &mut Activity) {
        let mut rosters = self.rosters.lock();
        let mut state = session.state();
        if state.owner.is_none() {
            state.owner = Some(owner);
            state.close_streams();
        } else if state.owner != Some(owner) {
            return;
        }
        if state.phase != Phase::Ended {
            claimant.follow_closing(&mut state);
        }
        drop(state);
        let roster = rosters.of(session);
        if roster.remove(session) {
            roster.add(session);
        }
    }

    /// Ends a session, and says whether this call was the one that did.
    pub(super) fn close(&self, session: &Session, reason: CloseReason) -> bool {
        let mut state = session.state();
        let was = std::mem::replace(&mut state.phase, Phase::Ended);
        state.close_streams();
        let pin = state.extra.as_mut().and_then(|extra| extra.pin.take());
        drop(state);
        if was == Phase::Ended {
            return false;
        }

        self.rosters.lock().of(session).remove(session);
        self.live()
            .remove_if(&session.secret().table_key(), |live| live == session);
        if was != Phase::Opening
            && let Some(on_close) = &self.policy().on_close
        {
            contain("on_close", || on_close(session, reason));
        }

        // `PerSession` needs the data to deliver the DELETE, so that goes last.
        let data = DropData(session.clone());
        let inner_knows = matches!(reason, CloseReason::Deleted | CloseReason::Forgotten);
        if let Some(pin) = pin.filter(|_| !inner_knows) {
            let delete = pin.release(Some(session));
            self.background.run(async move {
                delete.await;
                drop(data);
            });
        }
        true
    }

    /// Ends many sessions without hogging the thread, and says how many this call ended.
    pub(super) async fn close_all(
        &self,
        sessions: impl IntoIterator<Item = Session>,
        reason: CloseReason,
    ) -> usize {
        let mut closed = 0;
        for (index, session) in sessions.into_iter().enumerate() {
            closed += usize::from(self.close(&session, reason));
            if index % 64 == 63 {
                self.background.pace().await;
            }
        }
        closed
    }

    /// The sweeper starts with the first session, since making a layer needs no runtime.
    fn keep_sweeping(self: &Arc<Self>) {
        let mut sweeper = self.sweeper.lock();
        if sweeper.as_ref().is_none_or(AbortOnDropHandle::is_finished)
            && let Ok(runtime) = Handle::try_current()
        {
            let task = runtime.spawn(sweep(Arc::downgrade(self)));
            *sweeper = Some(AbortOnDropHandle::new(task));
        }
    }
}

async fn sweep(table: Weak<Table>) {
    while let Some(table) = table.upgrade() {
        for expired in table.live().sweep(Tick::now()) {
            table.close_all(expired, CloseReason::Expired).await;
            table.background.pace().await;
        }
        // A session that opens meanwhile cannot expire sooner than the policy allows.
        let policy = table.policy();
        let shortest_life = policy.idle_timeout.min(policy.max_lifetime);
        let wait = (table.live().next_due() - Tick::now()).min(shortest_life);
        drop((table, policy));
        sleep(wait.max(SWEEP_GRAIN)).await;
    }
}

/// Drops a session's data even if someone keeps the session, as the data itself may.
struct DropData(Session);

impl Drop for DropData {
    fn drop(&mut self) {
        let data = self.0.state().extra.take();
        // The user's destructors run outside the lock.
        contain("a session's slot", || drop(data));
    }
}

impl Drop for Table {
    fn drop(&mut self) {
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
