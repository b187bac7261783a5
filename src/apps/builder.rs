use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;

use super::{
    BuildError, CallError, McpAppCallRequest, McpAppCallService, McpServerDescriptor,
    McpSessionStore,
};
use crate::{Principal, body::Limits, hook::Hook};

type AllowTool =
    dyn Fn(&McpAppCallRequest, Option<&Principal>) -> BoxFuture<'static, bool> + Send + Sync;
type OnError = dyn Fn(&CallError, &McpAppCallRequest) + Send + Sync;

/// The settings of a [`McpAppCallService`].
#[derive(Clone, Debug)]
#[must_use]
pub struct McpAppCallServiceBuilder {
    pub(super) servers: Vec<McpServerDescriptor>,
    pub(super) store: Option<Hook<dyn McpSessionStore>>,
    pub(super) allow_tool: Option<Hook<AllowTool>>,
    pub(super) on_error: Option<Hook<OnError>>,
    pub(super) allow_stored_stdio: bool,
    pub(super) timeout: Duration,
    pub(super) tool_list_ttl: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) max_connections: usize,
    pub(super) body: Limits,
}

impl Default for McpAppCallServiceBuilder {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            store: None,
            allow_tool: None,
            on_error: None,
            allow_stored_stdio: false,
            timeout: Duration::from_secs(30),
            tool_list_ttl: Duration::from_secs(2),
            idle_timeout: Duration::from_secs(5 * 60),
            max_connections: 512,
            body: Limits::default(),
        }
    }
}

impl McpAppCallServiceBuilder {
    /// Looks up each thread's servers here, before the registry.
    pub fn store(mut self, store: impl McpSessionStore) -> Self {
        self.store = Some(Hook(Arc::new(store)));
        self
    }

    /// Adds a server to the fixed registry, which every thread may use. Its `serverId` is its prefix.
    pub fn server(mut self, server: McpServerDescriptor) -> Self {
        self.servers.push(server);
        self
    }

    /// Asks `allow` about each call that would otherwise go ahead. It can only refuse more.
    pub fn allow_tool<F: Future<Output = bool> + Send + 'static>(
        mut self,
        allow: impl Fn(&McpAppCallRequest, Option<&Principal>) -> F + Send + Sync + 'static,
    ) -> Self {
        self.allow_tool = Some(Hook(Arc::new(move |request, caller| {
            Box::pin(allow(request, caller))
        })));
        self
    }

    /// Is given every refusal and failure, with its whole cause. It must not block.
    pub fn on_error(
        mut self,
        hook: impl Fn(&CallError, &McpAppCallRequest) + Send + Sync + 'static,
    ) -> Self {
        self.on_error = Some(Hook(Arc::new(hook)));
        self
    }

    /// Runs the commands of stdio descriptors from the store, and not only from the registry.
    ///
    /// Whoever can have a descriptor stored can then run any program on this host.
    pub fn allow_stored_stdio(mut self) -> Self {
        self.allow_stored_stdio = true;
        self
    }

    /// The deadline of a whole call, connecting included. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long a tool list is trusted, unless its server says that it changed. The default is 2 s.
    pub fn tool_list_ttl(mut self, ttl: Duration) -> Self {
        self.tool_list_ttl = ttl;
        self
    }

    /// Closes a connection that no call has begun on for this long. The default is 5 minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    /// Closes the least recently used connection past this many. The default is 512.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.max_connections = connections;
        self
    }

    /// Refuses a request of more bytes than this with 413. The default is 4 MiB.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.body.bytes = bytes;
        self
    }

    /// Builds the service. That needs no running runtime, and connects to nothing.
    ///
    /// # Errors
    ///
    /// If two of the registry's servers have the same prefix, or both have none.
    pub fn build(self) -> Result<McpAppCallService, BuildError> {
        McpAppCallService::new(self)
    }
}
