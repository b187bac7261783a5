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
        values(headers, &SESSION_ID)
            .enumerate()
            .fold(Self::Absent, Self::and)
    }

    /// Takes in the header at this place among those of its name.
    pub(super) fn and(self, (place, value): (usize, &'a HeaderValue)) -> Self {
        let whole = value.as_bytes();
        if place == 0
            && !whole.is_empty()
            && whole
                .iter()
                .fold(true, |is_id, &b| is_id & (b > b' ') & (b != b','))
        {
            return Self::One {
                id: whole,
                verbatim: true,
            };
        }
        let copies = whole.split(|byte| *byte == b',').map(<[u8]>::trim_ascii);
        copies.fold(self, |found, copy| match found {
            Self::Absent if copy.is_empty() => Self::Absent,
            Self::Absent => Self::One {
                id: copy,
                verbatim: false,
            },
            Self::One { id, .. } if id == copy || copy.is_empty() => Self::One {
                id,
                verbatim: false,
            },
            Self::One { .. } | Self::Conflicting => Self::Conflicting,
        })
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
#[inline]
pub(crate) fn after_prefix<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

#[inline]
fn is_media_type(value: &HeaderValue, media_type: &str, may_follow: &[u8]) -> bool {
    after_prefix(value.as_bytes(), media_type)
        .is_some_and(|rest| rest.first().is_none_or(|next| may_follow.contains(next)))
}

pub(crate) fn has_media_type(headers: &HeaderMap, media_type: &str) -> bool {
    (headers.get(CONTENT_TYPE)).is_some_and(|value| is_media_type(value, media_type, b"; "))
}

/// gRPC with any codec, and gRPC-Web.
pub(super) fn names_grpc(content_type: &HeaderValue) -> bool {
    is_media_type(content_type, "application/grpc", b"+-; ")
}

pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(names_grpc)
}

pub(crate) fn is_event_stream(headers: &HeaderMap) -> bool {
    has_media_type(headers, "text/event-stream")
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
