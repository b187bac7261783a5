//! One upstream session: its tools, and calls to them.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest, Implementation,
        PingRequest, Tool,
    },
    service::NotificationContext,
    transport::streamable_http_client::StreamableHttpError,
};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::DropGuard;

use super::{CallError, ClientOptions, error::Cause, result::for_widget};
use crate::clock::Tick;

const MAX_PAGES: usize = 100;

pub(super) enum Failure {
    /// The connection is no good, and the tool has certainly not run.
    NotRun(Cause),
    Final(CallError),
}

pub(super) struct Handler {
    config: ClientConfig,
    /// How often the server has said that its tools changed.
    pub(super) changes: Arc<AtomicU64>,
}

impl Handler {
    pub(super) fn new(options: &ClientOptions) -> Self {
        let name = options.name.as_deref().unwrap_or(env!("CARGO_PKG_NAME"));
        let version = options
            .version
            .as_deref()
            .unwrap_or(env!("CARGO_PKG_VERSION"));
        // Some servers list their widgets' tools only to a client that can show widgets.
        let ui =
            json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}});
        let capabilities: ClientCapabilities =
            serde_json::from_value(json!({"extensions": ui})).unwrap_or_default();
        Self {
            config: ClientConfig::new(capabilities, Implementation::new(name, version)),
            changes: Arc::default(),
        }
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.fetch_add(1, SeqCst);
    }
}

/// Dropping it ends the upstream session, or the child process.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    changes: Arc<AtomicU64>,
    /// Locked while listing, so that calls which arrive together list once.
    offer: Mutex<Option<Offer>>,
    is_retired: AtomicBool,
    _close_on_drop: DropGuard,
}

/// The tools that apps may call.
struct Offer {
    tools: HashSet<String>,
    /// Both as they stood before we asked.
    asked: Tick,
    changes: u64,
}

impl Connection {
    pub(super) fn new(
        peer: Peer<RoleClient>,
        changes: Arc<AtomicU64>,
        close_on_drop: DropGuard,
    ) -> Self {
        Self {
            peer,
            changes,
            offer: Mutex::default(),
            is_retired: AtomicBool::new(false),
            _close_on_drop: close_on_drop,
        }
    }

    /// It takes no more calls. Those that are running may finish.
    pub(super) fn retire(&self) {
        self.is_retired.store(true, SeqCst);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.is_retired.load(SeqCst) || self.peer.is_transport_closed()
    }

    pub(super) async fn offers(&self, tool: &str, ttl: Duration) -> Result<bool, Failure> {
        let arrived = Tick::now();
        let mut offer = self.offer.lock().await;
        let (asked, changes) = (Tick::now(), self.changes.load(SeqCst));
        offer.take_if(|offer| offer.changes != changes || offer.asked + ttl <= arrived);
        if let Some(offer) = &*offer {
            return Ok(offer.tools.contains(tool));
        }
        let listed = self.peer.list_all_tools_with_max_pages(MAX_PAGES).await;
        let tools = for_apps(listed.map_err(|error| Failure::NotRun(error.into()))?.items);
        Ok(offer
            .insert(Offer {
                tools,
                asked,
                changes,
            })
            .tools
            .contains(tool))
    }

    pub(super) async fn call(
        &self,
        tool: &str,
        args: Map<String, Value>,
    ) -> Result<Value, Failure> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(args);
        let error = match self.peer.call_tool(params).await {
            Ok(result) => {
                return for_widget(result).map_err(|e| Failure::Final(CallError::Failed(e.into())));
            }
            Err(error) => error,
        };
        if was_turned_away(&error)
            || (may_be_about_session(&error) && self.refuses_a_ping_alike(&error).await)
        {
            return Err(Failure::NotRun(error.into()));
        }
        Err(Failure::Final(match &error {
            ServiceError::McpError(answer) => CallError::Rpc(answer.code.0, error.into()),
            _ => CallError::Failed(error.into()),
        }))
    }

    /// If so, the error came from the server's door and not from the tool. A refusal of another
    /// kind would prove nothing: the server may have restarted after running the call.
    async fn refuses_a_ping_alike(&self, refusal: &ServiceError) -> bool {
        let ping = self
            .peer
            .send_request(ClientRequest::PingRequest(PingRequest::default()));
        ping.await
            .is_err_and(|error| error.to_string() == refusal.to_string())
    }
}

/// A tool is for apps unless it has a visibility without `app`. Of two with one name, both must be.
fn for_apps(tools: Vec<Tool>) -> HashSet<String> {
    let is_visible = |tool: &Tool| {
        let visibility = tool
            .meta
            .as_ref()
            .and_then(|meta| meta.get("ui")?.get("visibility"));
        visibility
            .filter(|given| !given.is_null())
            .is_none_or(|given| {
                (given.as_array())
                    .is_some_and(|audiences| audiences.iter().any(|audience| audience == "app"))
            })
    };
    let (visible, hidden): (Vec<_>, Vec<_>) = tools.into_iter().partition(is_visible);
    let mut names: HashSet<_> = visible
        .into_iter()
        .map(|tool| tool.name.into_owned())
        .collect();
    for tool in hidden {
        names.remove(&*tool.name);
    }
    names
}

fn http_error(error: &ServiceError) -> Option<&StreamableHttpError<reqwest::Error>> {
    match error {
        ServiceError::TransportSend(error) => error.error.downcast_ref(),
        _ => None,
    }
}

/// Whether the request got a 404 for its session, or no connection at all.
fn was_turned_away(error: &ServiceError) -> bool {
    match http_error(error) {
        Some(StreamableHttpError::SessionExpired) => true,
        Some(StreamableHttpError::Client(error)) => error.is_connect(),
        _ => false,
    }
}

/// Many TypeScript servers answer an unknown session with 400, and one of these codes or none.
fn may_be_about_session(error: &ServiceError) -> bool {
    match (error, http_error(error)) {
        (ServiceError::McpError(answer), _) => matches!(answer.code.0, -32000 | -32001 | -32600),
        (_, Some(StreamableHttpError::UnexpectedServerResponse(text))) => {
            text.starts_with("HTTP 400")
        }
        _ => false,
    }
}
