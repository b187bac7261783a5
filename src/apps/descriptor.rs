use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::analytics::public_part;

/// How to reach an MCP server. Its JSON form holds its secrets; its `Debug` form does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpServerDescriptor {
    /// Absent for a server that cannot be connected to again. Calls to it are refused.
    pub transport: Option<Transport>,
    /// The `serverId` that widgets know it by, if it is in the call service's fixed registry.
    pub prefix: Option<String>,
    /// How the host presents itself to it.
    pub client_options: ClientOptions,
}

impl McpServerDescriptor {
    /// A server with no prefix.
    pub fn new(transport: Transport) -> Self {
        let transport = Some(transport);
        Self {
            transport,
            ..Self::default()
        }
    }

    /// Sets the prefix.
    #[must_use]
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = Some(prefix.into());
        self
    }
}

/// How the host presents itself to a server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClientOptions {
    /// The client's name. The default is this crate's.
    pub name: Option<String>,
    /// The client's version. The default is this crate's.
    pub version: Option<String>,
    /// Opens with `initialize` at once, for a server that `server/discover` would upset.
    pub legacy_only: bool,
}

/// A way to an MCP server.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Transport {
    /// Streamable HTTP, of either era.
    Http {
        /// The server's endpoint.
        url: String,
        /// Sent with every request.
        #[serde(default)]
        headers: BTreeMap<String, String>,
    },
    /// A child process.
    Stdio {
        /// The program, which no shell interprets.
        command: String,
        /// Its arguments.
        #[serde(default)]
        args: Vec<String>,
        /// Its environment, besides `PATH`, `HOME` and the like. It inherits nothing else.
        #[serde(default)]
        env: BTreeMap<String, String>,
        /// Its working directory.
        #[serde(default)]
        cwd: Option<PathBuf>,
    },
}

impl Transport {
    /// Streamable HTTP with no headers.
    pub fn http(url: impl Into<String>) -> Self {
        let (url, headers) = (url.into(), BTreeMap::new());
        Self::Http { url, headers }
    }

    /// A child process with no environment of its own.
    pub fn stdio(command: impl Into<String>, args: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::Stdio {
            command: command.into(),
            args: args.into_iter().map(Into::into).collect(),
            env: BTreeMap::new(),
            cwd: None,
        }
    }
}

/// Arguments and URL queries often hold secrets too.
impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { url, .. } => {
                (f.debug_struct("Http").field("url", &public_part(url))).finish_non_exhaustive()
            }
            Self::Stdio { command, .. } => f
                .debug_struct("Stdio")
                .field("command", command)
                .finish_non_exhaustive(),
        }
    }
}
