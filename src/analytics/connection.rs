//! Session info for callers with no HTTP.

use std::time::Duration;

use parking_lot::Mutex;

use super::{SessionInfo, caller::Caller, ids::Id};
use crate::{
    clock::Tick,
    protocol::{Handshake, Message, Scan},
};

const RENEW_AFTER: Duration = Duration::from_secs(30 * 60);

/// What one client's connection remembers: its handshake, and a session id of its own that is
/// renewed after 30 idle minutes.
#[derive(Debug, Default)]
pub struct Connection {
    own_id: Mutex<Option<(Id, Tick)>>,
    pub(super) handshake: Mutex<Handshake>,
}

impl Connection {
    /// A connection that has seen nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn own_id(&self) -> Id {
        let now = Tick::now();
        let mut own = self.own_id.lock();
        own.take_if(|(_, last_used)| now - *last_used >= RENEW_AFTER);
        let (id, last_used) = own.get_or_insert_with(|| (Id::new(), now));
        *last_used = now;
        id.clone()
    }

    /// The connection as it was last used, however long ago that was.
    pub(super) fn describe_last(&self) -> SessionInfo {
        if let Some((_, last_used)) = &mut *self.own_id.lock() {
            *last_used = Tick::now();
        }
        self.describe(None, None)
    }

    pub(super) fn describe(&self, message: Option<&Message>, id: Option<&str>) -> SessionInfo {
        let mut handshake = self.handshake.lock();
        if let Some(initialize) = message.filter(|message| message.is("initialize")) {
            *handshake = Handshake::asked(initialize);
        }
        let mut caller = Caller::default();
        match id.filter(|id| !id.is_empty()) {
            Some(id) => caller.carry(id, || Some(handshake.clone())),
            None => caller.facts = handshake.clone(),
        }
        drop(handshake);
        caller.describe(message, || self.own_id())
    }
}

/// The [`SessionInfo`] of a JSON-RPC `message` that arrived on `connection`, by the layer's rules.
///
/// `transport_id` is the transport's own session id, if it has one.
///
/// ```
/// use mcp_sessions::{analytics::Connection, get_session_info};
///
/// let connection = Connection::new();
/// let initialize = br#"{"id":1,"method":"initialize","params":{"clientInfo":{"name":"cli"}}}"#;
/// let first = get_session_info(&connection, None, initialize);
/// let second = get_session_info(&connection, None, br#"{"id":2,"method":"tools/list"}"#);
/// assert_eq!(second.session_id(), first.session_id());
/// assert_eq!(second.client_name(), Some("cli"));
/// ```
pub fn get_session_info(
    connection: &Connection,
    transport_id: Option<&str>,
    message: &[u8],
) -> SessionInfo {
    connection.describe(Scan::of(message).leader(), transport_id)
}

/// Just the session id of [`get_session_info`].
pub fn get_session_id(
    connection: &Connection,
    transport_id: Option<&str>,
    message: &[u8],
) -> String {
    get_session_info(connection, transport_id, message)
        .session_id()
        .to_owned()
}
