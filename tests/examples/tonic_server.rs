use http::uri::PathAndQuery;
use serde_json::json;
use tokio::sync::mpsc;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::support::example::Example;
use crate::support::raw::{self, SESSION_ID};
use crate::support::within;

async fn connect(server: &Example) -> Grpc<Channel> {
    let endpoint = Endpoint::from_shared(server.base.clone()).unwrap();
    let mut grpc = Grpc::new(endpoint.connect().await.unwrap());
    grpc.ready().await.unwrap();
    grpc
}

fn request<T>(message: T, session: Option<&str>) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(id) = session {
        request
            .metadata_mut()
            .insert(SESSION_ID, id.parse().unwrap());
    }
    request
}

async fn count(server: &Example, session: Option<&str>) -> Result<u64, Code> {
    let path = PathAndQuery::from_static("/demo.Demo/Count");
    let mut grpc = connect(server).await;
    let call = grpc.unary(request((), session), path, ProstCodec::default());
    let response = within("Count", call)
        .await
        .map_err(|status| status.code())?;
    Ok(response.into_inner())
}

/// An open `Echo` call.
struct Echo {
    lines: mpsc::UnboundedSender<String>,
    replies: Streaming<String>,
}

impl Echo {
    async fn open(server: &Example, session: Option<&str>) -> Self {
        let (lines, mut outgoing) = mpsc::unbounded_channel();
        let outgoing = futures_util::stream::poll_fn(move |cx| outgoing.poll_recv(cx));
        let path = PathAndQuery::from_static("/demo.Demo/Echo");
        let mut grpc = connect(server).await;
        let call = grpc.streaming(request(outgoing, session), path, ProstCodec::default());
        let replies = within("Echo", call).await.unwrap().into_inner();
        Self { lines, replies }
    }

    /// The request is still open when the reply is due, so buffering either way would hang.
    async fn say(&mut self, line: &str) -> Result<String, Status> {
        self.lines.send(line.to_owned()).unwrap();
        let reply = within("a reply", self.replies.message()).await?;
        Ok(reply.expect("the stream ended early"))
    }
}

#[tokio::test]
async fn grpc_and_mcp_share_a_session() {
    let server = Example::server("tonic_server").await;
    let id = raw::open(raw::initialize(&server.url)).await;
    let count_over_mcp = || raw::tool_text(raw::call(&server.url, &id, "count", json!({})));
    assert_eq!(count_over_mcp().await, "1");
    assert_eq!(count(&server, Some(&id)).await, Ok(2));
    assert_eq!(count_over_mcp().await, "3");
}

#[tokio::test]
async fn an_unknown_id_is_not_found_and_no_id_is_passed_on() {
    let server = Example::server("tonic_server").await;
    assert_eq!(count(&server, Some("stale")).await, Err(Code::NotFound));
    assert_eq!(count(&server, None).await, Err(Code::FailedPrecondition));
}

#[tokio::test]
async fn streams_flow_both_ways_and_end_with_trailers() {
    let server = Example::server("tonic_server").await;
    let id = raw::open(raw::initialize(&server.url)).await;
    // Together these pass the 4 MiB limit on bodies that are read.
    let long = "x".repeat(1 << 20);

    for (session, name) in [(Some(id.as_str()), "raw"), (None, "stranger")] {
        let mut echo = Echo::open(&server, session).await;
        assert_eq!(echo.say("hello").await.unwrap(), format!("{name}: hello"));
        for _ in 0..5 {
            assert!(echo.say(&long).await.unwrap().ends_with(&long));
        }
        drop(echo.lines);
        let trailers = within("trailers", echo.replies.trailers()).await.unwrap();
        assert_eq!(trailers.unwrap().get("grpc-status").unwrap(), "0");
    }
}

#[tokio::test]
async fn an_error_in_the_trailers_reaches_the_client() {
    let server = Example::server("tonic_server").await;
    let id = raw::open(raw::initialize(&server.url)).await;
    let mut echo = Echo::open(&server, Some(&id)).await;
    echo.say("hello").await.unwrap();
    let status = echo.say("").await.unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
    assert_eq!(status.message(), "empty line");
}
