//! Connecting to a server, in whichever era it speaks.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use http::{HeaderName, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};
use rmcp::{
    ClientCacheConfig, ClientLifecycleMode, RoleClient,
    model::ProtocolVersion,
    service::serve_client_with_lifecycle_and_ct,
    transport::{
        IntoTransport, StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::process::Command;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    BuildError, ClientOptions, Transport,
    connection::{Connection, Handler},
    error::Cause,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Node and uvicorn close an idle connection after 5 s, which would lose a call sent just then.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REDIRECTS: usize = 5;

/// All that a child inherits. The rest of the host's environment holds the host's secrets.
const INHERITED: [&str; 13] = [
    "HOME",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "USER",
    "APPDATA",
    "LOCALAPPDATA",
    "PATHEXT",
    "PROGRAMFILES",
    "SYSTEMROOT",
    "TEMP",
    "USERPROFILE",
];

pub(super) struct Dialer {
    http: reqwest::Client,
    closing: CancellationToken,
    running: TaskTracker,
}

impl Dialer {
    pub(super) fn new() -> Result<Self, BuildError> {
        let tls =
            crate::tls::client_config(None).map_err(|error| BuildError::Http(error.into()))?;
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .redirect(Policy::custom(redirect))
            .build();
        Ok(Self {
            http: http.map_err(|error| BuildError::Http(error.into()))?,
            closing: CancellationToken::new(),
            running: TaskTracker::new(),
        })
    }

    pub(super) async fn dial(
        &self,
        transport: &Transport,
        options: &ClientOptions,
    ) -> Result<Connection, Cause> {
        match transport {
            Transport::Http { url, headers } => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.trim());
                config.custom_headers = header_map(headers)?;
                // rmcp would send the call again without our checking the new tool list.
                config.reinit_on_expired_session = false;
                let transport =
                    StreamableHttpClientTransport::with_client(self.http.clone(), config);
                self.shake_hands(transport, options).await
            }
            Transport::Stdio {
                command,
                args,
                env,
                cwd,
            } => {
                let inherited = INHERITED
                    .iter()
                    .filter_map(|name| Some((name, std::env::var_os(name)?)));
                let mut command = Command::new(command);
                command.args(args).env_clear().envs(inherited).envs(env);
                if let Some(cwd) = cwd {
                    command.current_dir(cwd);
                }
                // Launchers such as npx leave the server itself as a grandchild.
                let (child, _) = TokioChildProcess::builder(command)
                    .process_tree_cleanup(true)
                    .spawn()?;
                self.shake_hands(child, options).await
            }
        }
    }

    async fn shake_hands<E: std::error::Error + Send + Sync + 'static, A>(
        &self,
        transport: impl IntoTransport<RoleClient, E, A>,
        options: &ClientOptions,
    ) -> Result<Connection, Cause> {
        let lifecycle = match options.legacy_only {
            true => ClientLifecycleMode::Initialize,
            false => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                legacy_version: None,
            },
        };
        let (handler, closing) = (Handler::new(options), self.closing.child_token());
        let (changes, close_on_drop) = (Arc::clone(&handler.changes), closing.clone().drop_guard());
        let service =
            serve_client_with_lifecycle_and_ct(handler, transport, lifecycle, closing).await?;
        let peer = service.peer().clone();
        self.running.spawn(async { _ = service.waiting().await });
        // rmcp's own cache can answer with a list that the server has withdrawn.
        peer.set_response_cache_config(ClientCacheConfig::disabled())
            .await;
        Ok(Connection::new(peer, changes, close_on_drop))
    }

    pub(super) async fn close(&self) {
        self.closing.cancel();
        self.running.close();
        self.running.wait().await;
    }
}

/// Its errors name no value.
fn header_map<M: FromIterator<(HeaderName, HeaderValue)>>(
    headers: &BTreeMap<String, String>,
) -> Result<M, Cause> {
    let header = |(name, value): (&String, &String)| {
        let mut value = HeaderValue::from_str(value.trim())?;
        value.set_sensitive(true);
        Ok((name.trim().parse()?, value))
    };
    headers.iter().map(header).collect()
}

/// Follows a server to its own path with or without a slash. Its headers go to no other origin.
fn redirect(attempt: Attempt<'_>) -> Action {
    let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
    let is_same_origin = attempt
        .previous()
        .iter()
        .all(|url| url.origin() == attempt.url().origin());
    match keeps_method && is_same_origin && attempt.previous().len() <= MAX_REDIRECTS {
        true => attempt.follow(),
        false => attempt.stop(),
    }
}
