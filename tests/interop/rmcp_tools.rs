//! The tools of `interop/src/upstream.mjs` as an rmcp server, and one that reports the layers' values.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::request::Parts;
use mcp_sessions::{Session, SessionInfo};
use rmcp::handler::server::{common::Extension, wrapper::Parameters};
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer, schemars, tool, tool_router};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Slow {
    ms: u64,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Reply {
    answer: String,
}
rmcp::elicit_safe!(Reply);

pub struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool]
    fn echo(&self, Parameters(echo): Parameters<Echo>) -> String {
        echo.text
    }

    #[tool]
    async fn slow(
        &self,
        Parameters(slow): Parameters<Slow>,
        context: RequestContext<RoleServer>,
    ) -> String {
        let token = context.meta.get_progress_token().unwrap();
        let progress = ProgressNotificationParam::new(token, 1.0);
        context.peer.notify_progress(progress).await.unwrap();
        tokio::time::sleep(Duration::from_millis(slow.ms)).await;
        "done".into()
    }

    #[tool]
    fn fail(&self) -> Result<String, String> {
        Err("failed on purpose".into())
    }

    #[tool]
    fn headers(&self, Extension(http): Extension<Parts>) -> String {
        let headers: HashMap<_, _> = http
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
            .collect();
        json!(headers).to_string()
    }

    #[tool]
    fn count(&self, Extension(http): Extension<Parts>) -> Result<String, String> {
        let session = http.extensions.get::<Session>().ok_or("no session")?;
        let calls = session.slot::<AtomicU64>().fetch_add(1, Ordering::Relaxed) + 1;
        Ok(calls.to_string())
    }

    #[tool]
    async fn ask(&self, peer: Peer<RoleServer>) -> String {
        let reply = peer.elicit::<Reply>("What is your name?").await;
        reply.unwrap().unwrap().answer
    }

    #[tool]
    fn extensions(&self, Extension(http): Extension<Parts>) -> String {
        let session = http.extensions.get::<Session>().map(|session| {
            let handshake = session.handshake();
            json!({"client": handshake.client_name(), "version": handshake.protocol_version()})
        });
        json!({"session": session, "info": http.extensions.get::<SessionInfo>()}).to_string()
    }
}
