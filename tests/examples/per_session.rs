use serde_json::json;

use crate::support::client::Client;
use crate::support::example::Example;

async fn write(client: &Client, text: &str) -> String {
    client
        .try_call("write", json!({"text": text}))
        .await
        .unwrap()
}

#[tokio::test]
async fn a_notebook_lasts_as_long_as_its_session() {
    let server = Example::server("per_session").await;
    let first = Client::legacy(&server.url).await;
    let second = Client::legacy(&server.url).await;
    assert_eq!(write(&first, "a").await, "a");
    assert_eq!(write(&second, "x").await, "x");
    assert_eq!(write(&first, "b").await, "a\nb");
    assert_eq!(server.process.stderr.text().matches("closed").count(), 0);

    first.close().await;
    assert_eq!(
        server.process.stderr.after("closed a notebook of ").await,
        "2 lines"
    );
    assert_eq!(write(&second, "y").await, "x\ny");
}

#[tokio::test]
async fn a_sessionless_request_gets_a_notebook_of_its_own() {
    let server = Example::server("per_session").await;
    let client = Client::auto(&server.url).await;
    assert_eq!(write(&client, "a").await, "a");
    assert_eq!(write(&client, "b").await, "b");
}
