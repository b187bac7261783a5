//! What the two sides said of themselves in `initialize`.

use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Answer, Message, Peer};

const MAX_FACT_BYTES: usize = 256;

/// The names and versions from a session's `initialize`, each cut to 256 bytes.
///
/// While `initialize` itself is being handled, the server's facts are still absent and the
/// protocol version is the one that the client asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Handshake(Arc<Facts>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Facts {
    protocol_version: Option<CompactString>,
    client_name: Option<CompactString>,
    client_version: Option<CompactString>,
    server_name: Option<CompactString>,
    server_version: Option<CompactString>,
}

impl Handshake {
    pub(crate) fn asked(initialize: &Message) -> Self {
        let mut handshake = Self::default();
        handshake.learn_version(initialize.version());
        handshake.learn_client(&initialize.details().client);
        handshake
    }

    pub(crate) fn answered(&mut self, answer: &Answer) {
        self.learn_version(answer.protocol_version.as_deref());
        self.learn_server(&answer.server);
    }

    #[inline]
    pub(crate) fn learn_version(&mut self, version: Option<&str>) {
        self.learn(
            Self::protocol_version,
            |facts| &mut facts.protocol_version,
            version,
        );
    }

    #[inline]
    pub(crate) fn learn_client(&mut self, client: &Peer) {
        self.learn(
            Self::client_name,
            |facts| &mut facts.client_name,
            client.name.as_deref(),
        );
        self.learn(
            Self::client_version,
            |facts| &mut facts.client_version,
            client.version.as_deref(),
        );
    }

    pub(crate) fn learn_server(&mut self, server: &Peer) {
        self.learn(
            Self::server_name,
            |facts| &mut facts.server_name,
            server.name.as_deref(),
        );
        self.learn(
            Self::server_version,
            |facts| &mut facts.server_version,
            server.version.as_deref(),
        );
    }

    /// Copies the facts only if `news` changes them.
    #[inline]
    fn learn(
        &mut self,
        known: fn(&Self) -> Option<&str>,
        fact: fn(&mut Facts) -> &mut Option<CompactString>,
        news: Option<&str>,
    ) {
        if let Some(news) = news
            && known(self) != Some(news)
        {
            *fact(Arc::make_mut(&mut self.0)) = Some(cut(news, MAX_FACT_BYTES).into());
        }
    }

    pub(crate) fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    pub(crate) fn forget_version(&mut self) {
        Arc::make_mut(&mut self.0).protocol_version = None;
    }

    /// The negotiated protocol version.
    pub fn protocol_version(&self) -> Option<&str> {
        self.0.protocol_version.as_deref()
    }

    /// The client's `clientInfo.name`.
    pub fn client_name(&self) -> Option<&str> {
        self.0.client_name.as_deref()
    }

    /// The client's `clientInfo.version`.
    pub fn client_version(&self) -> Option<&str> {
        self.0.client_version.as_deref()
    }

    /// The server's `serverInfo.name`.
    pub fn server_name(&self) -> Option<&str> {
        self.0.server_name.as_deref()
    }

    /// The server's `serverInfo.version`.
    pub fn server_version(&self) -> Option<&str> {
        self.0.server_version.as_deref()
    }
}

/// At most `max_bytes` of `text`, ending between characters.
pub(crate) fn cut(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
