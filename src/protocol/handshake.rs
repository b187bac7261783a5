//! What the two sides said of themselves in `initialize`.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Answer, Message, Peer};

const MAX_FACT_BYTES: usize = 256;

/// The names and versions from a session's `initialize`, each cut to 256 bytes.
///
/// While `initialize` itself is being handled, the server's facts are still absent and the
/// protocol version is the one that the client asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handshake {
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

    pub(crate) fn learn_version(&mut self, version: Option<&str>) {
        learn(&mut self.protocol_version, version);
    }

    pub(crate) fn learn_client(&mut self, client: &Peer) {
        learn(&mut self.client_name, client.name.as_deref());
        learn(&mut self.client_version, client.version.as_deref());
    }

    pub(crate) fn learn_server(&mut self, server: &Peer) {
        learn(&mut self.server_name, server.name.as_deref());
        learn(&mut self.server_version, server.version.as_deref());
    }

    pub(crate) fn forget_version(&mut self) {
        self.protocol_version = None;
    }

    /// The negotiated protocol version.
    pub fn protocol_version(&self) -> Option<&str> {
        self.protocol_version.as_deref()
    }

    /// The client's `clientInfo.name`.
    pub fn client_name(&self) -> Option<&str> {
        self.client_name.as_deref()
    }

    /// The client's `clientInfo.version`.
    pub fn client_version(&self) -> Option<&str> {
        self.client_version.as_deref()
    }

    /// The server's `serverInfo.name`.
    pub fn server_name(&self) -> Option<&str> {
        self.server_name.as_deref()
    }

    /// The server's `serverInfo.version`.
    pub fn server_version(&self) -> Option<&str> {
        self.server_version.as_deref()
    }
}

fn learn(fact: &mut Option<CompactString>, news: Option<&str>) {
    if let Some(news) = news
        && fact.as_deref() != Some(news)
    {
        *fact = Some(cut(news, MAX_FACT_BYTES).into());
    }
}

/// At most `max_bytes` of `text`, ending between characters.
pub(crate) fn cut(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
