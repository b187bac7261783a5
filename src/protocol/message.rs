//! The few facts that we keep of one JSON-RPC message from a client.

use compact_str::CompactString;

use super::json::{Object, Raw, Text, decode_string, fields};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Message {
    pub(crate) id: Option<RequestId>,
    /// Absent from a client's answer to the server.
    pub(crate) method: Option<CompactString>,
    /// The tool or prompt.
    pub(crate) name: Option<CompactString>,
    /// The length of its text.
    pub(crate) size: usize,
    /// Boxed, because an ordinary legacy call has none of it.
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Details {
    pub(crate) params_version: Option<CompactString>,
    pub(crate) meta_version: Option<CompactString>,
    pub(crate) client: Peer,
    pub(crate) conversation_id: Option<CompactString>,
    pub(crate) host_ids: Vec<(HostKey, CompactString)>,
    /// The resource.
    pub(crate) uri: Option<CompactString>,
    /// The log level.
    pub(crate) level: Option<CompactString>,
    /// The request that a cancellation names.
    request_id: Option<RequestId>,
    pub(crate) model: Option<CompactString>,
    /// `traceparent`, `tracestate` and `baggage`.
    pub(crate) trace: [Option<CompactString>; 3],
}

/// The `_meta` key under which a chat host sends its own conversation id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostKey {
    OpenAi,
    Codex,
    VsCode,
    Anthropic,
    Cursor,
}

/// A client's or a server's `name` and `version`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Peer {
    pub(crate) name: Option<CompactString>,
    pub(crate) version: Option<CompactString>,
}

static NO_DETAILS: Details = Details {
    params_version: None,
    meta_version: None,
    client: Peer {
        name: None,
        version: None,
    },
    conversation_id: None,
    host_ids: Vec::new(),
    uri: None,
    level: None,
    request_id: None,
    model: None,
    trace: [None, None, None],
};

impl Message {
    pub(super) fn parse(text: &str) -> serde_json::Result<Self> {
        let mut wire = Object::<Wire<'_>>::default();
        let wire = wire.read(text)?;
        let params = &mut wire.params.fields;
        let method = wire.method.0.take();
        let details = match params.has_details() {
            true => params.details(method.as_deref()),
            false => None,
        };
        Ok(Self {
            id: RequestId::new(wire.id),
            name: params.name.0.take(),
            size: text.len(),
            details,
            method,
        })
    }

    #[inline]
    pub(crate) fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    #[inline]
    pub(crate) fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&NO_DETAILS)
    }

    pub(crate) fn set_conversation_id(&mut self, handle: &str) {
        let details = self
            .details
            .get_or_insert_with(|| Box::new(NO_DETAILS.clone()));
        details.conversation_id = Some(handle.into());
    }

    /// The request that this message cancels.
    pub(crate) fn cancels(&self) -> Option<&RequestId> {
        let id = self.details.as_ref()?.request_id.as_ref();
        id.filter(|_| self.is("notifications/cancelled"))
    }

    /// The protocol version that the body itself declares.
    #[inline]
    pub(crate) fn version(&self) -> Option<&str> {
        let details = self.details.as_ref()?;
        (details.params_version.as_deref()).or(details.meta_version.as_deref())
    }
}

/// A string or number `id`, as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RequestId(CompactString);

impl RequestId {
    pub(crate) fn new(raw: Raw<'_>) -> Option<Self> {
        Self::parse(raw.json()?)
    }

    pub(crate) fn parse(json: &str) -> Option<Self> {
        json.starts_with(|first| matches!(first, '"' | '-' | '0'..='9'))
            .then(|| Self(json.into()))
    }

    pub(crate) fn json(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, other: &Self) -> bool {
        self == other || self.key() == other.key()
    }

    /// One spelling for each id, since a server may answer `1.0` as `1` and `"\u0061"` as `"a"`.
    pub(crate) fn key(&self) -> CompactString {
        if let Some(text) = decode_string(&self.0) {
            return CompactString::const_new("\"") + &text;
        }
        match self.0.parse::<f64>() {
            Ok(number) if self.0.contains(['.', 'e', 'E']) => number.to_string().into(),
            _ => self.0.clone(),
        }
    }
}

fields! {
    struct Wire<'a> {
        "id" => id: Raw<'a>,
        "method" => method: Text,
        "params" => params: Object<Params<'a>>,
    }
}

fields! {
    struct Params<'a> {
        "name" => name: Text,
        "uri" => uri: Raw<'a>,
        "requestId" => request_id: Raw<'a>,
        "level" => level: Raw<'a>,
        "protocolVersion" => protocol_version: Raw<'a>,
        "clientInfo" => client_info: Object<WirePeer<'a>>,
        "arguments" => arguments: Object<Arguments<'a>>,
        "_meta" => meta: Object<Meta<'a>>,
    }
}

fields! {
    struct Arguments<'a> {
        "conversation_id" => conversation_id: Raw<'a>,
    }
}

fields! {
    struct Meta<'a> {
        "io.modelcontextprotocol/protocolVersion" => version: Raw<'a>,
        "io.modelcontextprotocol/clientInfo" => client: Object<WirePeer<'a>>,
        "traceparent" => traceparent: Raw<'a>,
        "tracestate" => tracestate: Raw<'a>,
        "baggage" => baggage: Raw<'a>,
        "x-codex-turn-metadata" => turn: Object<Turn<'a>>,
        "openai/session" => openai: Raw<'a>,
        "sessionId" => codex: Raw<'a>,
        "vscode.conversationId" => vscode: Raw<'a>,
        "com.anthropic/session" => anthropic: Raw<'a>,
        "gen_ai.conversation.id" => cursor: Raw<'a>,
    }
}

fields! {
    pub(super) struct WirePeer<'a> {
        "name" => name: Raw<'a>,
        "version" => version: Raw<'a>,
    }
}

fields! {
    struct Turn<'a> {
        "model" => model: Raw<'a>,
    }
}

impl WirePeer<'_> {
    /// Each fact from here, or else from `fallback`.
    pub(super) fn or(&self, fallback: &Self) -> Peer {
        Peer {
            name: self.name.owned().or_else(|| fallback.name.owned()),
            version: self.version.owned().or_else(|| fallback.version.owned()),
        }
    }
}

impl Params<'_> {
    fn has_details(&self) -> bool {
        let texts = [
            self.protocol_version,
            self.uri,
            self.level,
            self.request_id,
            self.arguments.fields.conversation_id,
        ];
        self.meta.present || self.client_info.present || texts.iter().any(|t| t.json().is_some())
    }

    /// Out of line, so that a message without them pays nothing for their size.
    #[inline(never)]
    fn details(&self, method: Option<&str>) -> Option<Box<Details>> {
        let meta = &self.meta.fields;
        let mut details = Details {
            params_version: self.protocol_version.owned(),
            meta_version: meta.version.owned(),
            client: meta.client.fields.or(&self.client_info.fields),
            conversation_id: None,
            host_ids: Vec::new(),
            uri: self.uri.owned(),
            level: self.level.owned(),
            request_id: RequestId::new(self.request_id),
            model: meta.turn.fields.model.owned(),
            trace: [meta.traceparent, meta.tracestate, meta.baggage].map(Raw::owned),
        };
        if method == Some("tools/call") {
            details.conversation_id = self.arguments.fields.conversation_id.owned();
            if self.meta.present {
                details.host_ids = meta.host_ids();
            }
        }
        (details != NO_DETAILS).then(|| Box::new(details))
    }
}

impl Meta<'_> {
    fn host_ids(&self) -> Vec<(HostKey, CompactString)> {
        let candidates = [
            (HostKey::OpenAi, self.openai),
            (HostKey::Codex, self.codex),
            (HostKey::VsCode, self.vscode),
            (HostKey::Anthropic, self.anthropic),
            (HostKey::Cursor, self.cursor),
        ];
        let sent = |(key, value): (_, Raw<'_>)| Some((key, value.owned()?));
        candidates.into_iter().filter_map(sent).collect()
    }
}

impl HostKey {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::OpenAi => "openai/session",
            Self::Codex => "sessionId",
            Self::VsCode => "vscode.conversationId",
            Self::Anthropic => "com.anthropic/session",
            Self::Cursor => "gen_ai.conversation.id",
        }
    }
}
