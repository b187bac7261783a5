//! All that routing asks of a request's headers, in one walk over them.

use http::{
    HeaderMap,
    header::{AUTHORIZATION, CONTENT_TYPE, ORIGIN},
};

use super::{
    Era,
    headers::{PROTOCOL_VERSION, SESSION_ID, SessionHeader, names_grpc},
};

#[derive(Clone, Copy)]
pub(crate) struct Glance {
    pub(crate) has_origin: bool,
    pub(crate) has_authorization: bool,
    pub(crate) is_grpc: bool,
    /// It counts only if the body declares no version.
    pub(crate) era: Era,
}

impl Glance {
    pub(crate) fn at(headers: &HeaderMap) -> (Self, SessionHeader<'_>) {
        let (mut has_origin, mut has_authorization) = (false, false);
        let (mut content_type, mut version) = (None, None);
        let (mut session, mut copies) = (SessionHeader::Absent, 0);
        for (name, value) in headers {
            has_origin |= name == ORIGIN;
            has_authorization |= name == AUTHORIZATION;
            if name == CONTENT_TYPE {
                content_type.get_or_insert(value);
            } else if *name == SESSION_ID {
                session = session.and((copies, value));
                copies += 1;
            } else if *name == PROTOCOL_VERSION {
                version.get_or_insert(value);
            }
        }
        let is_grpc = content_type.is_some_and(names_grpc);
        let era = version.map_or(Era::Legacy, |version| {
            Era::of_bytes(version.as_bytes().trim_ascii())
        });
        (
            Self {
                has_origin,
                has_authorization,
                is_grpc,
                era,
            },
            session,
        )
    }
}
