//! Deriving a [`SessionInfo`] from a message and from what its transport knows.

use super::{
    Era, Identity, SessionInfo, Source, hosts,
    ids::{Id, parse_handle},
    token::Token,
};
use crate::{
    Session,
    protocol::{Handshake, Message, Peer, declared_version},
};

/// What a transport knows of the sender of a message.
#[derive(Clone, Default)]
pub(super) struct Caller<'a> {
    /// The analytics id of the session that the request carries or opens.
    pub(super) session_id: Option<Id>,
    pub(super) facts: Handshake,
    pub(super) version_header: Option<&'a str>,
    pub(super) user_agent: Option<&'a [u8]>,
    pub(super) user: Option<Identity>,
}

impl Caller<'_> {
    #[inline]
    pub(super) fn of_session(session: &Session) -> Self {
        Self {
            session_id: Some(Id::of_session(session)),
            facts: session.handshake(),
            version_header: None,
            user_agent: None,
            user: None,
        }
    }

    /// Takes the session from an `Mcp-Session-Id`: a token's own, or else the id's hash together
    /// with whatever handshake `recall` has for it.
    pub(super) fn carry(&mut self, id: &str, recall: impl FnOnce() -> Option<Handshake>) {
        self.facts = recall().unwrap_or_default();
        self.session_id = Some(match Token::decode(id) {
            None => Id::derive(&[id]),
            Some(token) => {
                self.facts.learn_version(token.protocol_version.as_deref());
                self.facts.learn_client(&Peer {
                    name: token.client_name,
                    version: token.client_version,
                });
                Id::verbatim(&token.session_id)
            }
        });
    }

    #[inline]
    pub(super) fn describe(
        mut self,
        message: Option<&Message>,
        generate: impl FnOnce() -> Id,
    ) -> SessionInfo {
        let version = declared_version(message, self.version_header);
        let era = Era::of_version(version);
        let is_initialize = message.is_some_and(|message| message.is("initialize"));
        if era == Era::Modern && !is_initialize && self.session_id.is_some() {
            (self.session_id, self.facts) = Default::default();
        }
        let details = message.map(Message::details);
        self.facts.learn_version(version);
        if let Some(details) = details {
            self.facts.learn_client(&details.client);
        }

        let handle = details.and_then(|d| parse_handle(d.conversation_id.as_ref()?));
        let conversation_id = handle.map(|handle| handle.to_string().into_boxed_str());
        let of_host = || {
            let details = details.filter(|details| !details.host_ids.is_empty())?;
            let client_name = self.facts.client_name().unwrap_or_default();
            hosts::session_id(details, self.user_agent.unwrap_or_default(), client_name)
        };
        let (source, session_id) = if let Some(handle) = &conversation_id {
            (Source::Conversation, Id::derive(&[handle]))
        } else if let Some(id) = of_host() {
            (Source::Host, id)
        } else if let Some(id) = self.session_id {
            (Source::Session, id)
        } else {
            (Source::Generated, generate())
        };
        SessionInfo {
            session_id,
            source,
            era,
            facts: self.facts,
            user: self.user,
            conversation_id,
        }
    }
}
