//! Reading MCP's headers as people really send them.

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
};

pub(crate) static SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) static PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

pub(crate) const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// What the `Mcp-Session-Id` headers of a message come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SessionHeader<'a> {
    Absent,
    /// `verbatim` if the headers are just that id, once.
    One {
        id: &'a [u8],
        verbatim: bool,
    },
    Conflicting,
}

impl<'a> SessionHeader<'a> {
    pub(crate) fn of(headers: &'a HeaderMap) -> Self {
        let mut found = Self::Absent;
        for (index, value) in values(headers, &SESSION_ID).enumerate() {
            let id = value.as_bytes();
            if index == 0
                && !id.is_empty()
                && memchr::memchr(b',', id).is_none()
                && id.trim_ascii().len() == id.len()
            {
                found = Self::One { id, verbatim: true };
                continue;
            }
            let copies = value.as_bytes().split(|byte| *byte == b',');
            for id in copies.map(<[u8]>::trim_ascii) {
                let verbatim = false;
                found = match found.id() {
                    None if id.is_empty() => Self::Absent,
                    None => Self::One { id, verbatim },
                    Some(first) if first == id || id.is_empty() => Self::One {
                        id: first,
                        verbatim,
                    },
                    Some(_) => return Self::Conflicting,
                };
            }
        }
        found
    }

    pub(crate) fn id(self) -> Option<&'a [u8]> {
        match self {
            Self::One { id, .. } => Some(id),
            Self::Absent | Self::Conflicting => None,
        }
    }
}

/// A message has so few headers that walking them beats hashing a name that is not standard.
fn values<'a>(
    headers: &'a HeaderMap,
    name: &'a HeaderName,
) -> impl Iterator<Item = &'a HeaderValue> {
    (headers.iter()).filter_map(move |(key, value)| (key == name).then_some(value))
}

pub(crate) fn text<'a>(headers: &'a HeaderMap, name: &'a HeaderName) -> Option<&'a str> {
    str::from_utf8(values(headers, name).next()?.as_bytes()).ok()
}

/// What follows `prefix` in `text`, whatever their case.
pub(crate) fn after_prefix<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

fn has_media_type(headers: &HeaderMap, media_type: &str, may_follow: &[u8]) -> bool {
    (headers.get(CONTENT_TYPE))
        .and_then(|value| after_prefix(value.as_bytes(), media_type))
        .is_some_and(|rest| rest.first().is_none_or(|next| may_follow.contains(next)))
}

/// gRPC with any codec, and gRPC-Web.
pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    has_media_type(headers, "application/grpc", b"+-; ")
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    has_media_type(headers, "text/event-stream", b"; ")
}

pub(crate) fn is_encoded(headers: &HeaderMap) -> bool {
    let codings = headers.get_all(CONTENT_ENCODING).into_iter();
    codings
        .map(HeaderValue::as_bytes)
        .any(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case(b"identity"))
}

/// Keeps a declared length true after the body has changed.
pub(crate) fn correct_length(headers: &mut HeaderMap, length: usize) {
    if let Some(declared) = headers.get_mut(CONTENT_LENGTH) {
        *declared = length.into();
    }
}
