//! The servers that every thread may use.

use super::{BuildError, McpServerDescriptor, Servers, store::select};

/// By prefix. A server with none is under the empty one, which no `serverId` names.
#[derive(Debug)]
pub(super) struct Registry(Servers);

impl Registry {
    pub(super) fn new(servers: Vec<McpServerDescriptor>) -> Result<Self, BuildError> {
        let mut entries = Servers::new();
        for server in servers {
            let prefix = server.prefix.clone().unwrap_or_default();
            if entries.contains_key(&prefix) {
                return Err(BuildError::DuplicatePrefix(prefix));
            }
            entries.insert(prefix, server);
        }
        Ok(Self(entries))
    }

    pub(super) fn get(&self, server_id: Option<&str>) -> Option<&McpServerDescriptor> {
        select(&self.0, server_id).filter(|_| server_id != Some(""))
    }
}
