//! One batch's way to PostHog.

use std::{
    io::Write,
    thread,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http::{
    Request, StatusCode, Uri,
    header::{CONTENT_ENCODING, CONTENT_TYPE, USER_AGENT},
};
use http_body_util::{BodyExt, Full, Limited};
use serde_json::Value;
use tokio::runtime::{self, Runtime};
use tower::BoxError;

use super::timestamp;
use crate::client::{Client, client};

const RETRIES: usize = 3;
const MAX_ANSWER_BYTES: usize = 64 << 10;
const AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

pub(super) enum Delivery {
    Accepted,
    TooLarge,
    Refused,
    Unreachable,
}

pub(super) struct Endpoint {
    pub(super) url: Uri,
    pub(super) timeout: Duration,
    pub(super) retry_delay: Duration,
    api_key: String,
    /// Made on the sink's thread, since a runtime may not be dropped within another.
    link: Option<(Client, Runtime)>,
}

impl Endpoint {
    pub(super) fn new(url: Uri, api_key: String) -> Self {
        Self {
            url,
            timeout: Duration::from_secs(10),
            retry_delay: Duration::from_secs(3),
            api_key,
            link: None,
        }
    }

    pub(super) fn send(&mut self, batch: &[String]) -> Delivery {
        let is_transient = |status: &StatusCode| matches!(status.as_u16(), 408 | 429 | 500..);
        let mut answer = self.post(batch);
        for _ in 0..RETRIES {
            if answer.as_ref().is_ok_and(|status| !is_transient(status)) {
                break;
            }
            thread::sleep(self.retry_delay);
            answer = self.post(batch);
        }
        let events = batch.len();
        match answer {
            Ok(status) if status.is_success() => Delivery::Accepted,
            Ok(status) => {
                tracing::warn!(%status, events, "PostHog refused a batch");
                match status {
                    StatusCode::PAYLOAD_TOO_LARGE => Delivery::TooLarge,
                    _ => Delivery::Refused,
                }
            }
            Err(error) => {
                tracing::warn!(error, events, "PostHog could not be reached");
                Delivery::Unreachable
            }
        }
    }

    fn post(&mut self, batch: &[String]) -> Result<StatusCode, BoxError> {
        let request = Request::post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header(CONTENT_ENCODING, "gzip")
            .header(USER_AGENT, AGENT)
            .body(Full::new(self.body(batch)?))?;
        let (client, runtime) = match &mut self.link {
            Some(link) => link,
            none => {
                let runtime = runtime::Builder::new_current_thread().enable_all().build();
                none.insert((client(self.timeout)?, runtime?))
            }
        };
        runtime.block_on(async {
            let response = tokio::time::timeout(self.timeout, client.request(request)).await??;
            let (head, body) = response.into_parts();
            // Read only so that the connection can be used again.
            let rest = Limited::new(body, MAX_ANSWER_BYTES).collect();
            _ = tokio::time::timeout(self.timeout, rest).await;
            Ok(head.status)
        })
    }

    /// PostHog corrects for our clock by `sent_at`, so each attempt has its own.
    fn body(&self, batch: &[String]) -> std::io::Result<Bytes> {
        let json = format!(
            r#"{{"api_key":{},"batch":[{}],"sent_at":"{}"}}"#,
            Value::from(self.api_key.as_str()),
            batch.join(","),
            timestamp(SystemTime::now()),
        );
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(json.as_bytes())?;
        gzip.finish().map(Into::into)
    }
}
