//! The few facts that we read from a server's answer.

use compact_str::CompactString;

use super::{
    Peer, RequestId, batch_members,
    json::{Object, Raw, fields},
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
    ToolError,
    InputRequired,
    Error(Option<i64>),
}

impl Answer {
    /// Visits each answer in a message or a batch, with its text. Requests are not answers.
    pub(crate) fn each(text: &str, mut visit: impl FnMut(Self, &str)) {
        let mut read = |text| Self::parse(text).map(|answer| visit(answer, text));
        match batch_members(text) {
            None => _ = read(text),
            Some(members) => members.iter().flatten().for_each(|m| _ = read(m.get())),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut wire = Object::<Wire<'_>>::default();
        let wire = wire.read(text).ok()?;
        let result = &wire.result.fields;
        let verdict = if wire.error.present {
            Verdict::Error(
                wire.error
                    .fields
                    .code
                    .json()
                    .and_then(|code| code.parse().ok()),
            )
        } else if !wire.result.present {
            return None;
        } else if result.is_error.json() == Some("true") {
            Verdict::ToolError
        } else if result.result_type.text().as_deref() == Some("input_required") {
            Verdict::InputRequired
        } else {
            Verdict::Result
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

fields! {
    struct Wire<'a> {
        "id" => id: Raw<'a>,
        "result" => result: Object<WireResult<'a>>,
        "error" => error: Object<WireError<'a>>,
    }
}

fields! {
    struct WireResult<'a> {
        "isError" => is_error: Raw<'a>,
        "resultType" => result_type: Raw<'a>,
        "protocolVersion" => protocol_version: Raw<'a>,
        "serverInfo" => server_info: Object<WirePeer<'a>>,
        "_meta" => meta: Object<Meta<'a>>,
    }
}

fields! {
    struct Meta<'a> {
        "io.modelcontextprotocol/serverInfo" => server: Object<WirePeer<'a>>,
    }
}

fields! {
    struct WireError<'a> {
        "code" => code: Raw<'a>,
    }
}
