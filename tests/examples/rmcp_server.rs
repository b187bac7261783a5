use serde_json::json;

use crate::support::client::{Client, NAME};
use crate::support::example::Example;

#[tokio::test]
async fn a_note_belongs_to_its_session() {
    let server = Example::server("rmcp_server").await;
    let first = Client::legacy(&server.url).await;
    let second = Client::legacy(&server.url).await;
    let note = json!({"text": "milk"});
    first.try_call("remember", note).await.unwrap();
    assert_eq!(first.call("recall").await, "milk");
    assert_eq!(second.call("recall").await, "nothing yet");
}

#[tokio::test]
async fn a_modern_client_has_info_but_no_session() {
    let server = Example::server("rmcp_server").await;
    let client = Client::auto(&server.url).await;
    let info = client.call_json("whoami").await;
    assert_eq!(info["era"], "modern");
    assert_eq!(info["client_name"], NAME);
    let recalled = client.try_call("recall", json!({})).await;
    assert_eq!(recalled.unwrap_err(), "this tool needs a session");
}
