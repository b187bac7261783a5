//! The rules of a session's life, as the documentation gives them.

use std::{cmp::Reverse, ops::Range, time::Duration};

use mcp_sessions::CloseReason;
use tokio::time::Instant;

pub const IDLE_TIMEOUT: Duration = Duration::from_secs(64);
pub const MAX_LIFETIME: Duration = Duration::from_secs(240);

pub type Caller = Option<&'static str>;

#[derive(Debug)]
pub struct Session {
    pub id: String,
    pub owner: Caller,
    /// The replica that holds a pinned session, while that one lives.
    pub home: Option<usize>,
    pub calls: usize,
    pub streams: usize,
    pub opened: Instant,
    pub used: Instant,
    /// A replica must read a record, and so slide it, to learn that the caller is a stranger.
    pub read: Instant,
    pub ended: Option<CloseReason>,
}

impl Session {
    pub fn new(id: String, owner: Caller, home: Option<usize>) -> Self {
        let now = Instant::now();
        Self {
            id,
            owner,
            home,
            calls: 0,
            streams: 0,
            opened: now,
            used: now,
            read: now,
            ended: None,
        }
    }

    pub fn is_live(&self) -> bool {
        self.ended.is_none()
    }

    pub fn admits(&self, caller: Caller) -> bool {
        self.is_live() && (self.owner.is_none() || self.owner == caller)
    }

    /// The soonest and the latest that it expires, if it is left as it is.
    pub fn deadline(&self) -> Range<Instant> {
        let end = self.opened + MAX_LIFETIME;
        let after = |last: Instant| match self.calls + self.streams {
            0 => end.min(last + IDLE_TIMEOUT),
            _ => end,
        };
        after(self.used)..after(self.used.max(self.read))
    }
}

/// Which session makes room for one of `opener`'s.
pub fn victim(sessions: &[Session], opener: Caller) -> Option<usize> {
    let live = || sessions.iter().enumerate().filter(|(_, s)| s.is_live());
    let held =
        |owner| live().filter(|(_, s)| s.owner == owner).count() + usize::from(owner == opener);
    let candidates = live().filter(|(_, s)| s.calls == 0);
    let first = candidates.min_by_key(|(_, s)| (Reverse(held(s.owner)), s.streams > 0, s.used));
    first.map(|(index, _)| index)
}
