//! Deciding whether a widget's call may go ahead, and making it.

use std::{borrow::Cow, sync::Arc};

use serde_json::{Map, Value};
use tokio::time::timeout;

use super::{
    BuildError, CallError, McpAppCallRequest, McpAppCallServiceBuilder, McpServerDescriptor,
    Thread, Transport,
    connection::{Connection, Failure},
    pool::{Pool, Slot},
    registry::Registry,
};
use crate::{Principal, hook::contain, protocol::cut};

/// Of a widget's own words, in an error.
const MAX_ECHO_BYTES: usize = 256;

/// Sends a widget's tool call to the right server, if its thread and the server allow it.
///
/// It is a tower service for `POST` requests, which takes the caller from their [`Principal`]
/// extension, and also a plain function, [`call_tool`](Self::call_tool). Clones share their
/// connections. See the [module documentation](super) for an example.
#[derive(Clone, Debug)]
pub struct McpAppCallService(pub(super) Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) settings: McpAppCallServiceBuilder,
    registry: Registry,
    pool: Pool,
}

impl McpAppCallService {
    /// Settings to build one from: no store, and an empty registry.
    pub fn builder() -> McpAppCallServiceBuilder {
        McpAppCallServiceBuilder::default()
    }

    pub(super) fn new(mut settings: McpAppCallServiceBuilder) -> Result<Self, BuildError> {
        Ok(Self(Arc::new(Shared {
            registry: Registry::new(std::mem::take(&mut settings.servers))?,
            pool: Pool::new(settings.idle_timeout, settings.max_connections)?,
            settings,
        })))
    }

    /// Calls a tool for `caller`, and gives its result, which may have `isError` set.
    ///
    /// # Errors
    ///
    /// If the call is refused or fails. One that may have run is never sent again.
    pub async fn call_tool(
        &self,
        request: McpAppCallRequest,
        caller: Option<&Principal>,
    ) -> Result<Value, CallError> {
        let settings = &self.0.settings;
        let mut used = None;
        let result = timeout(settings.timeout, self.0.call(&request, caller, &mut used)).await;
        let result = result.unwrap_or_else(|_| {
            // A session or a child that has hung would hang every later call too.
            if let Some((slot, connection)) = used {
                slot.discard(&connection);
            }
            Err(CallError::TimedOut(settings.timeout))
        });
        if let (Err(error), Some(on_error)) = (&result, &settings.on_error) {
            contain("on_error", || on_error(error, &request));
        }
        result
    }

    /// Closes every upstream session and child process, and waits up to 10 s for that.
    ///
    /// Calls fail from then on, so stop listening first.
    pub async fn shutdown(&self) {
        self.0.pool.close().await;
    }
}

impl Shared {
    async fn call(
        &self,
        request: &McpAppCallRequest,
        principal: Option<&Principal>,
        used: &mut Option<(Arc<Slot>, Arc<Connection>)>,
    ) -> Result<Value, CallError> {
        let id = &request.thread_id;
        let thread = Thread { id, principal };
        let server = self.resolve(thread, request.server_id.as_deref()).await?;
        let transport = server.transport.as_ref().ok_or(CallError::NoTransport)?;
        let args = match &request.args {
            None => &Map::new(),
            Some(args) => args.as_object().ok_or(CallError::InvalidArgs)?,
        };

        let slot = self.pool.slot(thread, &server);
        let (mut may_retry, mut is_allowed) = (true, false);
        loop {
            let connection = slot
                .connection(&self.pool, transport, &server.client_options)
                .await?;
            *used = Some((Arc::clone(&slot), Arc::clone(&connection)));
            let attempt = self.attempt(&connection, request, principal, args, &mut is_allowed);
            match attempt.await {
                Ok(result) => return Ok(result),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::NotRun(cause)) => {
                    slot.discard(&connection);
                    if !std::mem::take(&mut may_retry) {
                        return Err(CallError::Connect(cause));
                    }
                }
            }
        }
    }

    /// A server that restarted may list other tools, but the user's hook is asked only once.
    async fn attempt(
        &self,
        connection: &Connection,
        request: &McpAppCallRequest,
        principal: Option<&Principal>,
        args: &Map<String, Value>,
        is_allowed: &mut bool,
    ) -> Result<Value, Failure> {
        let tool = &request.tool_name;
        let is_offered = connection.offers(tool, self.settings.tool_list_ttl).await?;
        if is_offered && !*is_allowed {
            *is_allowed = match &self.settings.allow_tool {
                Some(allow) => allow(request, principal).await,
                None => true,
            };
        }
        match is_offered && *is_allowed {
            true => connection.call(tool, args.clone()).await,
            false => Err(Failure::Final(CallError::ToolNotAllowed(echo(tool)))),
        }
    }

    async fn resolve(
        &self,
        thread: Thread<'_>,
        server_id: Option<&str>,
    ) -> Result<Cow<'_, McpServerDescriptor>, CallError> {
        let stored = match &self.settings.store {
            Some(store) => store
                .get(thread, server_id)
                .await
                .map_err(CallError::Store)?,
            None => None,
        };
        match stored {
            Some(McpServerDescriptor {
                transport: Some(Transport::Stdio { .. }),
                ..
            }) if !self.settings.allow_stored_stdio => Err(CallError::StdioNotAllowed),
            Some(server) => Ok(Cow::Owned(server)),
            None => (self.registry.get(server_id).map(Cow::Borrowed)).ok_or_else(|| {
                server_id.map_or(CallError::AmbiguousServer, |id| {
                    CallError::UnknownServer(echo(id))
                })
            }),
        }
    }
}

fn echo(text: &str) -> String {
    cut(text, MAX_ECHO_BYTES).to_owned()
}
