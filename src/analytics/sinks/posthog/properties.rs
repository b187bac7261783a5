//! From one of our events to PostHog's.

use serde_json::{Map, Value, json};

use super::{
    timestamp,
    tools::{Tools, input_keys},
};
use crate::analytics::{MessageEvent, Outcome, ids::new_uuid};

const MAX_EVENT_BYTES: usize = 102_400;
/// What an event that is too large gives up, in this order.
const EXPENDABLE: [&str; 5] = [
    "$mcp_response",
    "$mcp_parameters",
    "$mcp_listed_tool_names",
    "$set",
    "$groups",
];

#[derive(Default)]
pub(super) struct Translator {
    /// The name and version last seen. A session's token does not carry them.
    pub(super) server: (Option<String>, Option<String>),
    pub(super) server_build: Option<String>,
    tools: Tools,
}

impl Translator {
    /// As JSON: nothing, the message's event, or that and an `$exception`.
    pub(super) fn events(&mut self, message: &MessageEvent) -> Vec<String> {
        let name = match message.method.as_str() {
            "initialize" => "$mcp_initialize",
            "tools/list" => "$mcp_tools_list",
            "tools/call" => "$mcp_tool_call",
            "resources/list" | "resources/templates/list" => "$mcp_resources_list",
            "resources/read" => "$mcp_resource_read",
            _ => return Vec::new(),
        };
        if let Some(name) = message.session.server_name() {
            let version = message.session.server_version();
            self.server = (Some(name.to_owned()), version.map(Into::into));
        }
        self.tools.learn(&message.listed_tools);
        let (shared, error) = (self.shared(message), error_type(message));
        let event = |name, own| encode(name, message, [shared.clone(), own]);
        let mut events = vec![event(name, of_call(message, error))];
        events.extend(error.map(|error| event("$exception", of_exception(message, error))));
        events
    }

    fn shared(&self, message: &MessageEvent) -> Value {
        let (session, user) = (&message.session, message.session.user());
        let is_tool = message.method == "tools/call";
        let tool_name = message.name.as_deref().filter(|_| is_tool);
        let tool = tool_name.and_then(|name| self.tools.get(name));
        let params = message.params.as_ref().filter(|_| is_tool);
        json!({
            "$session_id": session.session_id(),
            "$process_person_profile": user.is_none().then_some(false),
            "$set": user.and_then(|user| object(user.properties())),
            "$groups": user.and_then(|user| object(user.groups())),
            "$mcp_interface": "mcp",
            "$mcp_conversation_id": session.conversation_id(),
            "$mcp_server_name": self.server.0,
            "$mcp_server_version": self.server.1,
            "$mcp_server_build": self.server_build,
            "$mcp_client_name": session.client_name(),
            "$mcp_client_version": session.client_version(),
            "$mcp_client_user_agent": message.user_agent,
            "$mcp_vendor_client": message.vendor_client,
            "$mcp_protocol_version": session.protocol_version(),
            "$mcp_resource_name": message.name,
            "$mcp_tool_name": tool_name,
            "$mcp_tool_description": tool.map(|tool| &tool.description),
            "$mcp_tool_category": tool.map(|tool| &tool.category),
            "$mcp_input_keys": params.map(|params| input_keys(params, tool)),
            "$lib": env!("CARGO_PKG_NAME"),
            "$lib_version": env!("CARGO_PKG_VERSION"),
            "$is_server": true,
            "$geoip_disable": true,
        })
    }
}

fn of_call(message: &MessageEvent, error: Option<&str>) -> Value {
    let is_listing = message.method == "tools/list" && message.outcome == Outcome::Ok;
    let names = message.listed_tools.iter().map(|tool| &tool.name);
    let is_settled = !matches!(message.outcome, Outcome::Cancelled | Outcome::Unknown);
    let parameters = message.params.as_ref().map(|params| {
        let (id, method) = (&message.request_id, &message.method);
        json!({"request": {"id": id, "jsonrpc": "2.0", "method": method, "params": params}})
    });
    json!({
        "$mcp_source": "posthog_mcp_analytics",
        "$mcp_duration_ms": message.duration.as_micros() as f64 / 1000.0,
        "$mcp_listed_tool_names": is_listing.then(|| names.collect::<Vec<_>>()),
        "$mcp_intent": message.intent,
        "$mcp_intent_source": message.intent.as_ref().and(Some("context_parameter")),
        "$mcp_llm_model": message.model,
        "$mcp_llm_model_source": message.model.as_ref().and(Some("client_metadata")),
        "$mcp_parameters": parameters,
        "$mcp_response": message.result.as_ref().filter(|_| !is_listing),
        "$mcp_is_error": is_settled.then_some(error.is_some()),
        "$mcp_error_type": error,
        "$mcp_error_message": message.error_message,
        "mcp_outcome": message.outcome,
        "mcp_error_code": message.error_code,
    })
}

fn of_exception(message: &MessageEvent, error: &str) -> Value {
    let value = message.error_message.as_deref();
    json!({
        "$exception_level": "error",
        "$exception_list": [{
            "type": error,
            "value": value.unwrap_or(message.outcome.as_str()),
            "mechanism": {"type": "generic", "handled": true, "synthetic": true, "exception_id": 0},
        }],
    })
}

/// The SDKs name an exception's class, which a response does not reveal.
fn error_type(message: &MessageEvent) -> Option<&'static str> {
    match message.outcome {
        Outcome::ToolError => Some("Error"),
        Outcome::RpcError => Some("McpError"),
        Outcome::HttpError => Some("HttpError"),
        Outcome::Ok | Outcome::InputRequired | Outcome::Cancelled | Outcome::Unknown => None,
    }
}

fn object<'a, V>(entries: impl Iterator<Item = (&'a String, &'a V)>) -> Option<Map<String, Value>>
where
    V: Clone + Into<Value> + 'a,
{
    let entries = entries.map(|(key, value)| (key.clone(), value.clone().into()));
    Some(entries.collect()).filter(|object: &Map<_, _>| !object.is_empty())
}

/// Joins the groups of properties, leaving out what is unknown.
fn encode(name: &str, message: &MessageEvent, groups: [Value; 2]) -> String {
    let mut properties = Map::new();
    for group in groups {
        if let Value::Object(group) = group {
            properties.extend(group.into_iter().filter(|(_, value)| !value.is_null()));
        }
    }
    let session = &message.session;
    let mut event = json!({
        "event": name,
        "uuid": new_uuid().to_string(),
        "timestamp": timestamp(message.started),
        "distinct_id": session.user_id().unwrap_or(session.session_id()),
    });
    event["properties"] = properties.into();

    let mut json = event.to_string();
    for key in EXPENDABLE {
        if json.len() > MAX_EVENT_BYTES
            && let Some(properties) = event["properties"].as_object_mut()
            && properties.remove(key).is_some()
        {
            json = event.to_string();
        }
    }
    json
}
