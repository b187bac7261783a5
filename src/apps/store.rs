use std::{collections::BTreeMap, iter, sync::Arc, time::Duration};

use super::McpServerDescriptor;
use crate::{
    Principal,
    seal::digest,
    store::{StoreFuture, Tag},
};

pub(super) const DEFAULT_TTL: Duration = Duration::from_secs(30 * 60);

/// A thread's servers, by the `serverId` that its widgets send.
pub type Servers = BTreeMap<String, McpServerDescriptor>;

/// A chat thread. A plain `&str` converts into one that has no principal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread<'a> {
    /// Its id.
    pub id: &'a str,
    /// Who it belongs to when it is set, and who is asking when it is read.
    pub principal: Option<&'a Principal>,
}

impl<'a> Thread<'a> {
    /// The thread `id` of `principal`.
    pub fn of(principal: &'a Principal, id: &'a str) -> Self {
        let principal = Some(principal);
        Self { id, principal }
    }

    pub(super) fn tag(self) -> Tag {
        match self.principal {
            Some(owner) => digest(&[b"thread", self.id.as_bytes(), owner.as_str().as_bytes()]),
            None => digest(&[b"thread", self.id.as_bytes()]),
        }
    }

    /// Where a reader looks: for a thread of their own, and then for one that belongs to nobody.
    pub(super) fn tags(self) -> impl Iterator<Item = Tag> {
        let unowned = self.principal.map(|_| Self::from(self.id));
        iter::once(self).chain(unowned).map(Self::tag)
    }
}

impl<'a> From<&'a str> for Thread<'a> {
    fn from(id: &'a str) -> Self {
        let principal = None;
        Self { id, principal }
    }
}

/// Which servers each chat thread may use.
///
/// A thread that is set with a principal is found only by that principal, and nobody else can
/// replace it. One that is set without is found by anyone who knows its id.
pub trait McpSessionStore: Send + Sync + 'static {
    /// Records the servers of `thread`, in place of any that it had.
    fn set<'a>(&'a self, thread: Thread<'a>, servers: Servers) -> StoreFuture<'a, ()>;

    /// The thread's server with this id or, if no id is given, its sole server.
    ///
    /// Finding the thread starts its time to live again.
    fn get<'a>(
        &'a self,
        thread: Thread<'a>,
        server_id: Option<&'a str>,
    ) -> StoreFuture<'a, Option<McpServerDescriptor>>;
}

impl<S: McpSessionStore + ?Sized> McpSessionStore for Arc<S> {
    fn set<'a>(&'a self, thread: Thread<'a>, servers: Servers) -> StoreFuture<'a, ()> {
        (**self).set(thread, servers)
    }

    fn get<'a>(
        &'a self,
        thread: Thread<'a>,
        server_id: Option<&'a str>,
    ) -> StoreFuture<'a, Option<McpServerDescriptor>> {
        (**self).get(thread, server_id)
    }
}

/// The server with this id or, if no id is given, the sole server.
pub(super) fn select<T>(
    servers: impl IntoIterator<Item = (impl AsRef<str>, T)>,
    server_id: Option<&str>,
) -> Option<T> {
    let mut servers = servers.into_iter();
    let found = match server_id {
        Some(id) => servers.find(|(own, _)| own.as_ref() == id),
        None => servers.next().filter(|_| servers.next().is_none()),
    };
    found.map(|(_, server)| server)
}
