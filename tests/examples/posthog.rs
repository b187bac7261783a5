use serde_json::json;

use crate::support::client::{Client, NAME};
use crate::support::collector::Collector;
use crate::support::example::Example;

#[tokio::test]
async fn a_call_reaches_posthog_by_the_time_it_exits() {
    let posthog = Collector::start().await;
    let variables = [("POSTHOG_HOST", &*posthog.base), ("POSTHOG_KEY", "phc_a")];
    let server = Example::server_with_env("posthog", &variables).await;
    let client = Client::auto(&server.url).await;
    let arguments = json!({"name": "Ada", "context": "To be polite."});
    let greeting = client.try_call("greet", arguments).await;
    assert_eq!(greeting.unwrap(), "Hello, Ada");
    client.close().await;
    server.stop("INT").await;

    let events = posthog.events();
    let call = events.iter().find(|e| e["event"] == "$mcp_tool_call");
    let call = &call.unwrap()["properties"];
    assert_eq!(call["$mcp_tool_name"], "greet");
    assert_eq!(call["$mcp_client_name"], NAME);
    assert_eq!(call["$mcp_intent"], "To be polite.");
    assert!(call["$mcp_conversation_id"].is_string());
    assert!(!call.to_string().contains("Ada"));
}
