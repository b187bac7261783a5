use crate::analytics::{Event, Sink};

/// Logs each event at `INFO`, with the target `mcp_sessions::events`.
///
/// What a client wrote is only ever a string field's value, which subscribers quote and escape.
/// Sinks run on their own threads, so the subscriber must be the global one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TracingSink;

impl TracingSink {
    /// The sink. It has no settings: filter by its target.
    pub fn new() -> Self {
        Self
    }
}

macro_rules! log {
    ($message:literal, $session:expr, $($field:ident = $value:expr),* $(,)?) => {
        tracing::info!(
            target: "mcp_sessions::events",
            $($field = $value,)*
            session_id = $session.session_id(),
            protocol_version = $session.protocol_version(),
            client_name = $session.client_name(),
            client_version = $session.client_version(),
            server_name = $session.server_name(),
            server_version = $session.server_version(),
            user_id = $session.user_id(),
            conversation_id = $session.conversation_id(),
            $message
        )
    };
}

impl Sink for TracingSink {
    fn record(&mut self, event: &Event) {
        let milliseconds = |duration: std::time::Duration| duration.as_micros() as f64 / 1000.0;
        match event {
            Event::Message(message) => log!(
                "MCP message",
                message.session,
                method = message.method.as_str(),
                name = message.name.as_deref(),
                outcome = message.outcome.as_str(),
                duration_ms = milliseconds(message.duration),
                error_code = message.error_code,
                request_bytes = message.request_bytes,
                response_bytes = message.response_bytes,
                intent = message.intent.as_deref(),
                params = message.params.as_ref().map(ToString::to_string),
                result = message.result.as_ref().map(ToString::to_string),
                error_message = message.error_message.as_deref(),
            ),
            Event::SessionStart(start) => log!("MCP session started", start.session,),
            Event::SessionEnd(end) => log!(
                "MCP session ended",
                end.session,
                reason = end.reason.as_str(),
                duration_ms = milliseconds(end.duration),
            ),
        }
    }
}
