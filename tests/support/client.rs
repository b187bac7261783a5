//! rmcp's client, set up to answer elicitations and notice progress.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult,
    ElicitationAction, ElicitationCapability, FormElicitationCapability, Implementation,
    ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{raw, within};

/// The client's name, and its answer to every elicitation.
pub const NAME: &str = "rmcp-test";

struct Handler {
    progress: Arc<Notify>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation =
            Some(ElicitationCapability::new().with_form(FormElicitationCapability::new()));
        ClientConfig::new(capabilities, Implementation::new(NAME, "1.0.0"))
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(ElicitResult::new(ElicitationAction::Accept).with_content(json!({"answer": NAME})))
    }

    async fn on_progress(&self, _: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.progress.notify_one();
    }
}

pub struct Client(RunningService<RoleClient, Handler>);

impl Client {
    /// Opens with `initialize`, as rmcp does by default.
    pub async fn legacy(url: &str) -> Self {
        Self::connect(url, ClientLifecycleMode::Initialize).await
    }

    /// Tries `server/discover` first, and falls back to `initialize`.
    pub async fn auto(url: &str) -> Self {
        let mode = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        Self::connect(url, mode).await
    }

    async fn connect(url: &str, mode: ClientLifecycleMode) -> Self {
        let config = StreamableHttpClientTransportConfig::with_uri(url);
        let transport = StreamableHttpClientTransport::with_client(raw::http(), config);
        let progress = Arc::default();
        let connecting = Handler { progress }.serve_with_lifecycle(transport, mode);
        Self(within("the handshake", connecting).await.unwrap())
    }

    pub fn negotiated(&self) -> String {
        self.0.peer_info().unwrap().protocol_version.to_string()
    }

    /// The text of a tool's result: `Err` if it is marked `isError`.
    pub async fn try_call(&self, tool: &'static str, arguments: Value) -> Result<String, String> {
        let arguments = serde_json::from_value(arguments).unwrap();
        let params = CallToolRequestParams::new(tool).with_arguments(arguments);
        let result = within(tool, self.0.call_tool(params)).await.unwrap();
        let text = result.content[0].as_text().unwrap().text.clone();
        match result.is_error {
            Some(true) => Err(text),
            _ => Ok(text),
        }
    }

    /// Calls a tool that takes no arguments and succeeds.
    pub async fn call(&self, tool: &'static str) -> String {
        self.try_call(tool, json!({})).await.unwrap()
    }

    /// Like `call`, for a tool whose text is JSON.
    pub async fn call_json(&self, tool: &'static str) -> Value {
        serde_json::from_str(&self.call(tool).await).unwrap()
    }

    /// Waits until a progress notification has arrived.
    pub async fn progress(&self) {
        within("progress", self.0.service().progress.notified()).await;
    }

    /// Closes the client, which sends DELETE.
    pub async fn close(self) {
        within("the client to close", self.0.cancel())
            .await
            .unwrap();
    }
}
