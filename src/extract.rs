//! [`Session`] and [`SessionInfo`] as axum extractors.

use std::convert::Infallible;

use axum_core::{
    extract::{FromRequestParts, OptionalFromRequestParts},
    response::{IntoResponse, Response},
};
use http::{StatusCode, request::Parts};

use crate::{
    Session, SessionInfo,
    protocol::{Refusal, RequestId, Scan},
};

/// The rejection of the [`Session`] and [`SessionInfo`] extractors.
///
/// A modern request has no session, so a handler that asks for one answers it with the 400 that
/// makes dual-era clients fall back to `initialize`. Extract `Option<Session>` to serve both eras.
#[derive(Debug)]
pub struct MissingExtension(Missing);

#[derive(Debug)]
enum Missing {
    Session(Option<RequestId>),
    AnalyticsLayer,
}

impl IntoResponse for MissingExtension {
    fn into_response(self) -> Response {
        match self.0 {
            Missing::Session(id) => {
                (Refusal::SessionRequired.response(id.as_ref())).map(Into::into)
            }
            Missing::AnalyticsLayer => {
                let cause = "This request has no SessionInfo: AnalyticsLayer does not wrap it.";
                (StatusCode::INTERNAL_SERVER_ERROR, cause).into_response()
            }
        }
    }
}

macro_rules! extractor {
    ($extension:ty, $missing:expr) => {
        impl<S: Sync> FromRequestParts<S> for $extension {
            type Rejection = MissingExtension;

            async fn from_request_parts(
                parts: &mut Parts,
                _: &S,
            ) -> Result<Self, MissingExtension> {
                let missing: fn(&Parts) -> Missing = $missing;
                let found = parts.extensions.get().cloned();
                found.ok_or_else(|| MissingExtension(missing(parts)))
            }
        }

        impl<S: Sync> OptionalFromRequestParts<S> for $extension {
            type Rejection = Infallible;

            async fn from_request_parts(
                parts: &mut Parts,
                _: &S,
            ) -> Result<Option<Self>, Infallible> {
                Ok(parts.extensions.get().cloned())
            }
        }
    };
}

extractor!(Session, |parts| {
    Missing::Session(parts.extensions.get().and_then(Scan::id).cloned())
});
extractor!(SessionInfo, |_| Missing::AnalyticsLayer);
