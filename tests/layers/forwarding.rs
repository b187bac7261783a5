//! Answers that a home breaks off. The fleet suite tests forwarding between real processes.

use mcp_sessions::{SessionRoutingLayer, store::MemoryStore};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::fixture::*;

const HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";

/// Forwards a call to a home that writes `answer` and hangs up.
async fn forwarded(answer: String) -> Reply {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let (store, mock) = (MemoryStore::new(), Mock::stateful());
    let layer = || SessionRoutingLayer::new().store(store.clone());
    let home = Rig::new(layer().advertise(&url).unwrap(), mock.clone());
    let (id, other) = (home.open().await, Rig::new(layer(), mock));

    let serve = async {
        let (mut socket, mut request) = (listener.accept().await.unwrap().0, Vec::new());
        while !request.ends_with(b"}") {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
        }
        socket.write_all(answer.as_bytes()).await.unwrap();
    };
    tokio::join!(other.ping(&id).into_future(), serve).0
}

fn chunked(chunks: &[&str]) -> String {
    let chunk = |data: &&str| format!("{:x}\r\n{data}\r\n", data.len());
    let chunks: String = chunks.iter().map(chunk).collect();
    format!("{HEAD}transfer-encoding: chunked\r\n\r\n{chunks}")
}

#[tokio::test]
async fn a_json_answer_that_breaks_off_becomes_an_error_for_its_call() {
    let part = r#"{"jsonrpc":"2.0","id":1,"res"#;
    let declared = format!("{HEAD}content-length: 100\r\n\r\n{part}");
    for answer in [chunked(&[]), chunked(&[part]), declared] {
        let reply = forwarded(answer).await;
        reply.assert_refused(200, -32603, "may have run");
        assert_eq!(reply.json()["id"], message("ping", json!({}))["id"]);
    }
}

#[tokio::test]
async fn a_json_answer_arrives_whole_on_either_side_of_what_is_held() {
    for size in [10, 200_000] {
        let text = "x".repeat(size);
        let reply = forwarded(chunked(&[r#"{"result":""#, &text, r#""}"#, ""])).await;
        assert_eq!(reply.json(), json!({"result": text}));
    }
}
