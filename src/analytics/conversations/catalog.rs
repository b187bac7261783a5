//! Which tools have room for our arguments. A tool that declares one itself must keep it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use compact_str::CompactString;
use foldhash::HashMap;
use http::{HeaderValue, Method, Request, header::AUTHORIZATION, request::Parts};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::timeout;

use super::{
    Injection,
    members::Members,
    schema::{Room, extend_tools},
};
use crate::{
    Internal, Principal,
    analytics::ids::new_uuid,
    body::{ReplayBody, read_answer},
    clock::Tick,
    expiring::Cache,
    inner::{ClientBody, InnerService, Readied},
    protocol::headers::{PROTOCOL_VERSION, SESSION_ID},
    seal::digest,
};

/// What we know of a tool is trusted for this long.
const TRUST: Duration = Duration::from_secs(5 * 60);
/// A tool that was not listed is asked about again no sooner than this.
const ASK_AGAIN: Duration = Duration::from_secs(5);
const ASK_DEADLINE: Duration = Duration::from_secs(10);
const MAX_CALLERS: usize = 10_000;
const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 10_000;

/// A server may show each caller other tools.
#[derive(Debug)]
pub(crate) struct Catalogs(Cache<[u8; 32], Arc<Catalog>>);

impl Default for Catalogs {
    fn default() -> Self {
        Self(Cache::new(TRUST, MAX_CALLERS))
    }
}

impl Catalogs {
    pub(super) fn of(&self, parts: &Parts) -> Arc<Catalog> {
        let header = |name| {
            parts
                .headers
                .get(name)
                .map_or(&[][..], HeaderValue::as_bytes)
        };
        let principal = parts.extensions.get().map_or("", Principal::as_str);
        let target = parts
            .uri
            .path_and_query()
            .map_or("", |target| target.as_str());
        let caller = digest(&[
            header(&SESSION_ID),
            header(&AUTHORIZATION),
            header(&PROTOCOL_VERSION),
            principal.as_bytes(),
            target.as_bytes(),
        ]);
        self.0.get(&caller, Arc::clone).unwrap_or_else(|| {
            let catalog = Arc::default();
            self.0.insert(caller, Arc::clone(&catalog));
            catalog
        })
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    tools: Mutex<HashMap<CompactString, (Room, Tick)>>,
    /// When we last asked. Held while asking, so that calls which arrive together ask once.
    asked: tokio::sync::Mutex<Option<Tick>>,
}

impl Catalog {
    /// Learns from a `tools/list` result, and adds our arguments to it.
    pub(super) fn extend(&self, result: &mut Members<'_>, injection: Injection) -> Option<()> {
        let (now, mut tools) = (Tick::now(), self.tools.lock());
        tools.retain(|_, (_, learned)| now - *learned < TRUST);
        extend_tools(result, injection, |name, room| {
            if tools.len() < MAX_TOOLS || tools.contains_key(name) {
                tools.insert(name.into(), (room, now));
            }
        })
    }

    fn known(&self, tool: &str) -> Option<Room> {
        let (room, learned) = *self.tools.lock().get(tool)?;
        (Tick::now() - learned < TRUST).then_some(room)
    }

    /// Asks the inner service if need be, as the sender of `call`. `None` if it does not say.
    pub(super) async fn room<S: InnerService<B>, B: ClientBody>(
        &self,
        tool: &str,
        call: &str,
        parts: &Parts,
        inner: &mut Readied<S>,
    ) -> Option<Room> {
        if let Some(room) = self.known(tool) {
            return Some(room);
        }
        // The call that is asking may need what we have reserved.
        inner.release();
        let mut asked = self.asked.lock().await;
        if self.known(tool).is_none() && asked.is_none_or(|then| Tick::now() - then >= ASK_AGAIN) {
            // Boxed, to keep the future of every other call small.
            _ = Box::pin(timeout(ASK_DEADLINE, self.list::<S, B>(call, parts, inner))).await;
            *asked = Some(Tick::now());
        }
        self.known(tool)
    }

    async fn list<S: InnerService<B>, B: ClientBody>(
        &self,
        call: &str,
        parts: &Parts,
        inner: &mut Readied<S>,
    ) -> Option<()> {
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let request =
                Internal::request(parts.clone(), Method::POST, list_request(call, cursor));
            inner.ready::<Request<ReplayBody<B>>>().await.ok()?;
            let response = inner.call(request.map(ReplayBody::<B>::full)).await.ok()?;
            let answer = read_answer(response).await?;
            let answer = Members::parse(&answer)?;
            let mut result = answer.object("result")?;
            self.extend(&mut result, Injection::default())?;
            cursor = Some(result.text("nextCursor")?.into_owned());
        }
        None
    }
}

/// A `tools/list` that declares what `call` does, as a modern request must.
fn list_request(call: &str, cursor: Option<String>) -> Bytes {
    let mut params = Members::default();
    let call = Members::parse(call).unwrap_or_default();
    if let Some(mut meta) = call
        .object("params")
        .as_ref()
        .and_then(|params| params.object("_meta"))
    {
        meta.retain(|key| key.starts_with("io.modelcontextprotocol/"));
        params.set("_meta", meta.to_json());
    }
    if let Some(cursor) = cursor {
        params.set("cursor", json!(cursor).to_string());
    }
    let (id, params) = (new_uuid(), params.to_json());
    format!(r#"{{"jsonrpc":"2.0","id":"{id}","method":"tools/list","params":{params}}}"#).into()
}
