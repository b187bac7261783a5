//! A client with one session, which can send each request wherever it likes.

use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::fleet::USER;
use super::upstream::{Entry, PIN};
use crate::support::raw::{self, SESSION_ID};
use crate::support::within;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Portable,
    Pinned,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Portable, Self::Pinned];
}

/// What became of a call.
#[derive(Debug)]
pub enum Outcome {
    Served(Entry),
    /// A 404.
    Unknown,
    /// A 200 with `Retry-After`, and the error -32603 for the call's id.
    Unavailable,
    /// Anything else.
    Failed(String),
}

#[derive(Clone)]
pub struct Caller {
    pub id: String,
    user: Option<&'static str>,
}

impl Caller {
    pub async fn open(url: &str, kind: Kind) -> Self {
        Self::open_as(url, kind, None).await
    }

    pub async fn open_as(url: &str, kind: Kind, user: Option<&'static str>) -> Self {
        let mut initialize = sign(raw::initialize(url), user);
        if kind == Kind::Pinned {
            initialize = initialize.header(PIN, "1");
        }
        let id = raw::open(initialize).await;
        Self { id, user }
    }

    /// The same session id in someone else's hands.
    pub fn as_user(&self, user: Option<&'static str>) -> Self {
        let id = self.id.clone();
        Self { id, user }
    }

    /// A call that the upstream can tell from every other.
    pub fn request(&self, url: &str, tool: &str) -> RequestBuilder {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let arguments = json!({"serial": SERIAL.fetch_add(1, Ordering::Relaxed)});
        sign(raw::call(url, &self.id, tool, arguments), self.user)
    }

    pub fn listen(&self, url: &str) -> RequestBuilder {
        sign(raw::listen(url, &self.id), self.user)
    }

    pub fn delete(&self, url: &str) -> RequestBuilder {
        sign(raw::delete(url, &self.id), self.user)
    }

    pub async fn call(&self, url: &str) -> Outcome {
        let outcome = self.try_call(url).await;
        outcome.unwrap_or_else(|error| Outcome::Failed(format!("{error:?}")))
    }

    async fn try_call(&self, url: &str) -> reqwest::Result<Outcome> {
        let response = self.request(url, "run").send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        assert!(headers.get(SESSION_ID).is_none_or(|id| id == &self.id));
        let body = response.text().await?;
        let mut answer: Value = serde_json::from_str(&body).unwrap_or_default();
        Ok(match status {
            404 => Outcome::Unknown,
            200 if answer["result"].is_object() => {
                let entry = answer["result"]["structuredContent"].take();
                Outcome::Served(serde_json::from_value(entry).unwrap())
            }
            200 if is_internal_error(&answer) && headers.contains_key("retry-after") => {
                Outcome::Unavailable
            }
            _ => Outcome::Failed(format!("{status} {body}")),
        })
    }

    /// Makes a call that must succeed.
    pub async fn served(&self, url: &str) -> Entry {
        match self.call(url).await {
            Outcome::Served(entry) => entry,
            other => panic!("{url} did not serve the call: {other:?}"),
        }
    }

    /// Calls until one succeeds. Until then the session may be unavailable, and nothing worse.
    pub async fn served_in_the_end(&self, url: &str) -> Entry {
        within("a call to be served", async {
            loop {
                match self.call(url).await {
                    Outcome::Served(entry) => return entry,
                    Outcome::Unavailable => tokio::time::sleep(super::PAUSE).await,
                    other => panic!("{url} neither served nor deferred the call: {other:?}"),
                }
            }
        })
        .await
    }

    pub async fn assert_unknown(&self, url: &str) {
        let outcome = self.call(url).await;
        assert!(matches!(outcome, Outcome::Unknown), "{url}: {outcome:?}");
    }
}

/// Whether this is the error -32603, for the id that every call here has.
pub fn is_internal_error(answer: &Value) -> bool {
    answer["id"] == 7 && answer["error"]["code"] == -32603
}

/// The credential that a user's requests carry.
pub fn token(user: &str) -> String {
    format!("secret-token-of-{user}")
}

fn sign(request: RequestBuilder, user: Option<&str>) -> RequestBuilder {
    match user {
        Some(user) => request.header(USER, user).bearer_auth(token(user)),
        None => request,
    }
}
