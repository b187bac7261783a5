//! Starting to watch a request that came over HTTP.

use http::request::Parts;

use super::{
    SessionInfo, Source,
    config::Config,
    events::{Call, Transport, Watch},
};
use crate::{
    Internal, Session,
    protocol::{Message, Scan, headers::SessionHeader},
};

impl Config {
    /// `info` describes the request as a whole. `None` if it will yield no event.
    pub(super) fn watch(
        &self,
        parts: &Parts,
        scan: Option<&Scan>,
        info: &SessionInfo,
    ) -> Option<Box<Watch>> {
        let reporter = self.reporter()?;
        let session = parts.extensions.get::<Session>();
        if let Some(session) = session {
            session.report_to(reporter);
        }
        let scan = scan.filter(|_| parts.extensions.get::<Internal>().is_none())?;

        let carried = session.map(Session::id_bytes);
        let carried = carried.or_else(|| SessionHeader::of(&parts.headers).id());
        let scope =
            (carried.or(self.single_client.as_ref().map(|_| &[][..]))).map(|id| reporter.scope(id));
        for id in scan.messages().iter().filter_map(Message::cancels) {
            scope.inspect(|&scope| reporter.cancel(scope, id));
        }

        let calls = scan
            .messages()
            .iter()
            .enumerate()
            .filter_map(|member @ (index, _)| {
                let info = self.describe_member(parts, scan, index, info);
                Call::new(&reporter.outlets, member, info, Transport::http(parts))
            });
        Watch::new(reporter, calls, matches!(scan, Scan::Batch(_)), scope).map(Box::new)
    }

    /// Each member of a batch can name a conversation or a client of its own.
    pub(super) fn describe_member(
        &self,
        parts: &Parts,
        scan: &Scan,
        index: usize,
        whole: &SessionInfo,
    ) -> SessionInfo {
        let member = scan.messages().get(index);
        if member
            .zip(scan.leader())
            .is_none_or(|(member, leader)| std::ptr::eq(member, leader))
        {
            return whole.clone();
        }
        let mut info = self.describe(parts, member);
        if info.source == Source::Generated
            && matches!(whole.source, Source::Generated | Source::Session)
        {
            (info.source, info.session_id) = (whole.source, whole.session_id.clone());
        }
        info
    }
}
