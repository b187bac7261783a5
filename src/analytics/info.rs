use serde::{Serialize, Serializer};

use super::{Era, Identity, ids::Id};
use crate::protocol::Handshake;

/// Who made a request, and in which session: a request extension and, with the `axum` feature, an
/// extractor.
///
/// It holds no credential, so it is safe to log. Clients choose their own names and can choose
/// their session id, so authorise nothing by those.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SessionInfo {
    pub(super) session_id: Id,
    pub(super) source: Source,
    pub(super) era: Era,
    #[serde(flatten)]
    pub(super) facts: Handshake,
    #[serde(rename = "user_id", serialize_with = "user_id")]
    pub(super) user: Option<Identity>,
    pub(super) conversation_id: Option<Box<str>>,
}

/// Where a [`SessionInfo::session_id`] came from, in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// A UUIDv7 in a tool call's `conversation_id` argument.
    Conversation,
    /// A known chat host's own conversation id, in a tool call's `_meta`.
    Host,
    /// The `Mcp-Session-Id` of a legacy request, or the session that the request opens.
    Session,
    /// Nothing in the request: the id is fresh, or is this instance's own.
    Generated,
}

fn user_id<S: Serializer>(user: &Option<Identity>, serializer: S) -> Result<S::Ok, S::Error> {
    user.as_ref().map(Identity::id).serialize(serializer)
}

impl SessionInfo {
    /// The id that groups requests for analytics. It is not the `Mcp-Session-Id`.
    pub fn session_id(&self) -> &str {
        self.session_id.as_str()
    }

    /// Where the id came from.
    pub fn source(&self) -> Source {
        self.source
    }

    /// The generation of the protocol that the request speaks.
    pub fn era(&self) -> Era {
        self.era
    }

    /// The version that the request declares, or else the one that its session negotiated.
    pub fn protocol_version(&self) -> Option<&str> {
        self.facts.protocol_version()
    }

    /// The client's name, from the request's `_meta` or else its session's handshake.
    pub fn client_name(&self) -> Option<&str> {
        self.facts.client_name()
    }

    /// The client's version, from the request's `_meta` or else its session's handshake.
    pub fn client_version(&self) -> Option<&str> {
        self.facts.client_version()
    }

    /// The server's name, from the session's handshake.
    pub fn server_name(&self) -> Option<&str> {
        self.facts.server_name()
    }

    /// The server's version, from the session's handshake.
    pub fn server_version(&self) -> Option<&str> {
        self.facts.server_version()
    }

    /// The user, with their properties.
    pub fn user(&self) -> Option<&Identity> {
        self.user.as_ref()
    }

    /// Names another user or none, for instance to pseudonymise an event.
    pub fn set_user(&mut self, user: Option<Identity>) {
        self.user = user;
    }

    /// The user's id.
    pub fn user_id(&self) -> Option<&str> {
        self.user().map(Identity::id)
    }

    /// The conversation handle, in lower case, if that is where the id came from.
    pub fn conversation_id(&self) -> Option<&str> {
        self.conversation_id.as_deref()
    }
}
