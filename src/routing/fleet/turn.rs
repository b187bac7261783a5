//! Keeping a copy and its record alike.

use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;

use super::{
    Fleet,
    copy::{load, me},
    end::vanished,
    link::{Home, Link, expiry},
    record::{self, Pinned, Stored},
};
use crate::{
    clock::Tick,
    routing::{
        Session,
        pin::Pin,
        table::Table,
        values::{Shelf, Values},
    },
    seal::SealError,
    store::{Head, Key, Record, StoreError, Touch},
};

/// How often a write is tried again after another replica's came first.
pub(super) const ATTEMPTS: usize = 4;

/// The sole right to read or write one session's record from this process.
pub(super) struct Turn<'a> {
    pub(super) table: &'a Arc<Table>,
    pub(super) session: &'a Session,
    pub(super) fleet: Arc<Fleet>,
    pub(super) key: Key,
    _guard: OwnedMutexGuard<()>,
}

impl<'a> Turn<'a> {
    /// `None` for a session that is not stored.
    pub(super) async fn take(table: &'a Arc<Table>, session: &'a Session) -> Option<Self> {
        let link = |link: &mut Link| (Arc::clone(&link.fleet), link.key, Arc::clone(&link.turn));
        let (fleet, key, turn) = session.state().link.as_deref_mut().map(link)?;
        let _guard = turn.lock_owned().await;
        Some(Self {
            table,
            session,
            fleet,
            key,
            _guard,
        })
    }

    pub(super) fn link<T: Default>(&self, visit: impl FnOnce(&mut Link) -> T) -> T {
        let mut state = self.session.state();
        state.link.as_deref_mut().map(visit).unwrap_or_default()
    }

    fn head(&self) -> Result<Head, SealError> {
        let home = me(self.table, &self.fleet);
        let state = self.session.state();
        let stored = Stored {
            handshake: state.handshake.clone(),
            owner: state.owner.clone(),
            pinned: state.is_pinned.then(|| Pinned {
                home,
                inner_id: (state.pin().and_then(Pin::inner_id)).map(|id| id.as_bytes().to_vec()),
                initialize: state
                    .extra
                    .as_ref()
                    .and_then(|extra| extra.initialize.clone()),
            }),
        };
        drop(state);
        stored.head(self.session.secret())
    }

    /// Writes the whole copy as a new record.
    pub(super) async fn create(&self) -> Result<(), StoreError> {
        let (head, expiry) = (self.head()?, expiry(&self.session.state()));
        if !self
            .fleet
            .ask(|store| store.create(self.key, head, expiry))
            .await?
        {
            // Another replica has just revived it.
            return Ok(());
        }
        let now = Tick::now();
        self.link(|link| (link.epoch, link.slid) = (Record::FIRST_EPOCH, now));
        // No sooner than the record's, or we would find it still alive when ours comes.
        self.session.state().ends_at = now + expiry.lifetime;
        let values = self.session.state().values();
        for (shelf, key, text) in values.iter() {
            self.put(shelf, key, Some(text)).await?;
        }
        Ok(())
    }

    /// Writes one field at the copy's epoch, and says whether that is still the record's.
    pub(super) async fn put(
        &self,
        shelf: Shelf,
        key: &str,
        text: Option<&str>,
    ) -> Result<bool, StoreError> {
        let (field, value) = record::field(self.session.secret(), shelf, key, text)?;
        let epoch = self.link(|link| link.epoch);
        self.fleet
            .ask(|store| store.put(self.key, epoch, field, value))
            .await
    }

    /// Reads the record into the copy, and writes what only the copy knows. Says whether the copy
    /// still stands for the session; if not, it has been withdrawn.
    pub(super) async fn sync(&self, touch: Touch) -> Result<bool, StoreError> {
        for _ in 0..ATTEMPTS {
            let checked = Tick::now();
            let loaded = load(&self.fleet, self.session.secret(), touch).await;
            if loaded.as_ref().is_err_and(StoreError::is_unreadable) {
                self.table.withdraw(self.session);
            }
            let was_in_use = self.session.state().is_in_use(checked);
            match loaded.inspect_err(|_| self.link(|link| link.missed_slide |= was_in_use))? {
                Some(found) => {
                    if !self.absorb(found, checked) {
                        self.table.withdraw(self.session);
                        return Ok(false);
                    }
                    if touch == Touch::Slide {
                        self.link(|link| (link.slid, link.missed_slide) = (Tick::now(), false));
                    }
                    if self.flush().await? {
                        return Ok(true);
                    }
                }
                None if self.expired_for_want_of_a_slide(checked) => self.create().await?,
                None => {
                    vanished(self.table, self.session);
                    return Ok(false);
                }
            }
        }
        Err(StoreError::new("the record keeps changing"))
    }

    fn expired_for_want_of_a_slide(&self, now: Tick) -> bool {
        let state = self.session.state();
        let is_due = |link: &Link| link.missed_slide && now - link.slid >= state.idle_timeout;
        state.is_in_use(now)
            && state
                .link
                .as_deref()
                .is_some_and(|l| !l.is_away() && is_due(l))
    }

    /// Says whether the record names the same home as the copy, and if so takes its news.
    fn absorb(
        &self,
        (record, stored, mut values): (Record, Stored, Values),
        checked: Tick,
    ) -> bool {
        let mut state = self.session.state();
        let local = state.extra.as_ref().map(|extra| &extra.values);
        let Some(link) = &state.link else {
            return false;
        };
        let is_same_home = match (&link.home, &stored.pinned) {
            (Home::Portable, None) => true,
            (Home::Here, Some(pinned)) => pinned.home.instance == self.fleet.members.instance,
            (Home::Away(peer), Some(pinned)) => pinned.home == peer.replica,
            _ => false,
        };
        if !is_same_home {
            return false;
        }
        for key in &link.unwritten {
            let text = local.and_then(|values| values.shelf(Shelf::Journal).get(key));
            values.put(Shelf::Journal, key, text.map(AsRef::as_ref));
        }
        state.set_values(values);
        drop(state);
        self.link(|link| (link.epoch, link.checked) = (record.epoch, checked));
        if let Some(owner) = stored.owner {
            self.table.impose_owner(self.session, owner);
        }
        true
    }

    /// Writes what only the copy knows, and says whether no other write came first.
    pub(super) async fn flush(&self) -> Result<bool, StoreError> {
        while let Some(key) = self.link(|link| link.unwritten.last().cloned()) {
            let text = self.session.state().value(Shelf::Journal, &key);
            if !self.put(Shelf::Journal, &key, text.as_deref()).await? {
                return Ok(false);
            }
            // It stays unwritten if it changed again meanwhile.
            if self.session.state().value(Shelf::Journal, &key) == text {
                self.link(|link| link.unwritten.remove(&key));
            }
        }
        if !self.link(|link| link.is_head_changed) || !self.session.state().is_live(Tick::now()) {
            return Ok(true);
        }
        let mark = self.session.state().head_mark();
        let (epoch, head) = (self.link(|link| link.epoch), self.head()?);
        let is_swapped = self
            .fleet
            .ask(|store| store.swap(self.key, epoch, head))
            .await?;
        let is_current = self.session.state().head_mark() == mark;
        self.link(|link| {
            link.epoch += u64::from(is_swapped);
            link.is_head_changed = !(is_swapped && is_current);
        });
        Ok(is_swapped)
    }
}
