//! What the layer does to one request's response: watching it, and editing it.

use std::any::Any;

use http::{Response, StatusCode};
use http_body::Body;

use super::{
    ResponseBody,
    conversations::{Edits, Rewriter},
    events::{Outcome, Watch},
};
use crate::{body::ReplayBody, routing::Observer};

#[derive(Default)]
pub(super) struct Tap {
    pub(super) watch: Option<Box<Watch>>,
    pub(super) edits: Option<Box<Edits>>,
}

impl Tap {
    /// Keeps the request's span current until the guard is dropped.
    #[inline]
    pub(super) fn enter(&self) -> Option<Box<dyn Any>> {
        self.watch.as_ref()?.enter()
    }

    pub(super) fn waiting(&mut self) {
        if let Some(watch) = &mut self.watch {
            watch.waiting();
        }
    }

    /// The inner service has answered, or failed.
    pub(super) fn respond<B: Body, E>(
        mut self,
        result: Result<Response<ReplayBody<B>>, E>,
    ) -> Result<Response<ResponseBody<B>>, E> {
        let mut response = result.inspect_err(|_| {
            if let Some(watch) = &mut self.watch {
                watch.end(Outcome::HttpError);
            }
        })?;
        let status = response.status();
        if let Some(watch) = &mut self.watch {
            watch.head(status, response.headers());
            // A routing layer outside may restore the session, and send the request again.
            if matches!(status, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST) {
                (response.extensions_mut()).insert(Observer(watch.calls().clone()));
            }
        }
        let edits = self.edits.filter(|_| status == StatusCode::OK);
        let rewriter = edits.and_then(|edits| Rewriter::new(*edits, response.headers_mut()));
        Ok(response.map(|body| ResponseBody::new(body, self.watch, rewriter)))
    }
}
