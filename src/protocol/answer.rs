//! The few facts that we read from a server's answer.

use compact_str::CompactString;
use serde::Deserialize;

use super::{
    Peer, RequestId,
    json::{Object, Raw, batch_members},
    message::WirePeer,
};

#[derive(Debug, PartialEq)]
pub(crate) struct Answer {
    pub(crate) id: Option<RequestId>,
    pub(crate) verdict: Verdict,
    pub(crate) protocol_version: Option<CompactString>,
    pub(crate) server: Peer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Result,
    Error,
}

impl Answer {
    /// Visits each answer in a message or a batch. Requests and notifications are not answers.
    pub(crate) fn each(text: &str, mut visit: impl FnMut(Self)) {
        let mut read = |text| Self::parse(text).map(&mut visit);
        match batch_members(text) {
            None => _ = read(text),
            Some(members) => members.iter().flatten().for_each(|m| _ = read(m.get())),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let wire = serde_json::from_str::<Object<Wire<'_>>>(text).ok()?.fields;
        let result = &wire.result.fields;
        let verdict = match (wire.error.present, wire.result.present) {
            (true, _) => Verdict::Error,
            (false, true) => Verdict::Result,
            (false, false) => return None,
        };
        Some(Self {
            id: RequestId::new(wire.id),
            verdict,
            protocol_version: result.protocol_version.owned(),
            server: result
                .server_info
                .fields
                .or(&result.meta.fields.server.fields),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Wire<'a> {
    id: Raw<'a>,
    result: Object<WireResult<'a>>,
    error: Object<WireError>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct WireResult<'a> {
    protocol_version: Raw<'a>,
    server_info: Object<WirePeer<'a>>,
    #[serde(rename = "_meta")]
    meta: Object<Meta<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server: Object<WirePeer<'a>>,
}

#[derive(Default, Deserialize)]
struct WireError {}
