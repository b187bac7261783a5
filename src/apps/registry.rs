//! The servers that every thread may use.

use super::{BuildError, McpServerDescriptor, store::select};

/// By prefix. A server with none is under the empty one, which no `serverId` names.
#[derive(Debug)]
pub(super) struct Registry(Vec<(String, McpServerDescriptor)>);

impl Registry {
    pub(super) fn new(servers: Vec<McpServerDescriptor>) -> Result<Self, BuildError> {
        let mut entries: Vec<(String, _)> = Vec::new();
        for server in servers {
            let prefix = server.prefix.clone().unwrap_or_default();
            if entries.iter().any(|(taken, _)| *taken == prefix) {
                return Err(BuildError::DuplicatePrefix(prefix));
            }
            entries.push((prefix, server));
        }
        Ok(Self(entries))
    }

    pub(super) fn get(&self, server_id: Option<&str>) -> Option<&McpServerDescriptor> {
        select(self.0.iter().map(|(id, server)| (id, server)), server_id)
            .filter(|_| server_id != Some(""))
    }
}
