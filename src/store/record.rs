//! What a store holds. All of it is opaque to the store: hashes and sealed bytes.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;

/// A SHA-256 digest.
pub type Tag = [u8; 32];

/// Records of different kinds share no keys and no cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// An MCP session.
    Session,
    /// A replica's word that it is alive, or that it has left.
    Lease,
    /// The servers that a chat thread may use.
    Thread,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::Session, Self::Lease, Self::Thread];

    /// A name that never changes, for use in keys and columns.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Lease => "lease",
            Self::Thread => "thread",
        }
    }
}

/// Names a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// What the record is.
    pub kind: Kind,
    /// The SHA-256 of its id.
    pub tag: Tag,
}

/// The part of a record that changes as a whole: for a session, its home and its owner.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// Lets [`remove_held_by`](super::SessionStore::remove_held_by) find the record.
    pub holder: Option<Tag>,
    /// Any bytes.
    pub body: Bytes,
}

/// When a record expires, on the store's clock and to the millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expiry {
    /// This long after it was created or last slid.
    pub idle: Duration,
    /// And in any case this long after it was created.
    pub lifetime: Duration,
}

impl Expiry {
    /// No duration that a store is given is longer than this, a hundred years.
    pub const MAX: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

    /// Clamps both durations to between a millisecond and [`MAX`](Self::MAX).
    pub fn new(idle: Duration, lifetime: Duration) -> Self {
        let [idle, lifetime] =
            [idle, lifetime].map(|d| d.clamp(Duration::from_millis(1), Self::MAX));
        Self { idle, lifetime }
    }
}

/// A record that has not expired.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// [`FIRST_EPOCH`](Self::FIRST_EPOCH) when created, and one more after each swap.
    pub epoch: u64,
    /// As it was created or last swapped.
    pub head: Head,
    /// The fields, each written by itself.
    pub fields: BTreeMap<Tag, Bytes>,
    /// How long ago it was created.
    pub age: Duration,
}

impl Record {
    /// The epoch of a new record.
    pub const FIRST_EPOCH: u64 = 1;
}

/// Whether reading a record counts as using it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// Its idle time starts again.
    Slide,
    /// Nothing changes.
    Peek,
}

/// The condition of a removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// If it has not expired.
    Live,
    /// If it is at this epoch, expired or not.
    AtEpoch(u64),
    /// If it has expired.
    Expired,
}
