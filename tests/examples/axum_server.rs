use serde_json::json;

use crate::support::client::{Client, NAME};
use crate::support::example::Example;
use crate::support::raw;

#[tokio::test]
async fn each_session_has_its_own_counter() {
    let server = Example::server("axum_server").await;
    let first = Client::legacy(&server.url).await;
    let second = Client::auto(&server.url).await;
    assert_eq!(first.call("count").await, format!("call 1 from {NAME}"));
    assert_eq!(first.call("count").await, format!("call 2 from {NAME}"));
    assert_eq!(second.call("count").await, format!("call 1 from {NAME}"));
}

#[tokio::test]
async fn rest_routes_need_no_session() {
    let server = Example::server("axum_server").await;
    let get = async |path| {
        let request = raw::http().get(format!("{}{path}", server.base));
        request.send().await.unwrap()
    };
    assert_eq!(get("/health").await.text().await.unwrap(), "ok");

    let client = Client::legacy(&server.url).await;
    assert_eq!(
        raw::answer(get("/stats").await).await,
        json!({"sessions": 1})
    );
    client.close().await;
    assert_eq!(
        raw::answer(get("/stats").await).await,
        json!({"sessions": 0})
    );
}
