//! Chat hosts that name their own conversations in `_meta`.

use super::ids::{Id, parse_uuid};
use crate::protocol::{Details, HostKey, headers::after_prefix};

struct Host {
    key: HostKey,
    /// Those that end in a slash are prefixes.
    user_agents: &'static [&'static str],
    client_names: &'static [&'static str],
    sends_uuid: bool,
}

/// The first match selects the key.
const HOSTS: [Host; 5] = [
    Host {
        key: HostKey::OpenAi,
        user_agents: &["openai-mcp/"],
        client_names: &[],
        sends_uuid: false,
    },
    Host {
        key: HostKey::Codex,
        user_agents: &["codex-mcp-client/"],
        client_names: &["codex-mcp-client"],
        sends_uuid: true,
    },
    Host {
        key: HostKey::VsCode,
        user_agents: &["Visual Studio Code/", "Visual Studio Code - Insiders/"],
        client_names: &["Visual Studio Code", "Visual Studio Code - Insiders"],
        sends_uuid: true,
    },
    Host {
        key: HostKey::Anthropic,
        user_agents: &["claude-code/", "claude-user"],
        client_names: &["Anthropic/ClaudeAI", "claude-code"],
        sends_uuid: false,
    },
    Host {
        key: HostKey::Cursor,
        user_agents: &["Cursor/"],
        client_names: &["Cursor", "cursor-vscode"],
        sends_uuid: false,
    },
];

impl Host {
    fn matches(&self, user_agent: &[u8], client_name: &str) -> bool {
        let is_agent = |known: &&str| {
            after_prefix(user_agent, known)
                .is_some_and(|rest| rest.is_empty() || known.ends_with('/'))
        };
        self.user_agents.iter().any(is_agent)
            || (self.client_names.iter()).any(|known| known.eq_ignore_ascii_case(client_name))
    }
}

/// ChatGPT names its conversations itself, and is offered no handle.
pub(super) fn takes_no_handle(user_agent: &[u8]) -> bool {
    after_prefix(user_agent, "openai-mcp/")
        .is_some_and(|rest| rest.to_ascii_lowercase().ends_with(b"(chatgpt)"))
}

/// The session id of the host's conversation, if a known host sent a well-formed one.
pub(super) fn session_id(details: &Details, user_agent: &[u8], client_name: &str) -> Option<Id> {
    let host = HOSTS
        .iter()
        .find(|host| host.matches(user_agent, client_name))?;
    let (key, value) = details.host_ids.iter().find(|(key, _)| *key == host.key)?;
    if host.sends_uuid {
        let uuid = parse_uuid(value).filter(|uuid| !uuid.is_nil())?;
        return Some(Id::derive(&[key.as_str(), ":", &uuid.to_string()]));
    }
    let is_text = value.len() <= 128 && value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    is_text.then(|| Id::derive(&[key.as_str(), ":", value]))
}
