//! An rmcp server on stdio that yields the same events as one on HTTP.
//!
//! `cargo build --example stdio`, and give a client the executable as its command.

use mcp_sessions::{AnalyticsLayer, analytics::Event};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServiceExt, schemars, tool, tool_router};
use tower::BoxError;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    text: String,
}

struct Tools;

#[tool_router(server_handler)]
impl Tools {
    #[tool(description = "Puts a text in capitals")]
    fn shout(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        text.to_uppercase()
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // Any sink will do, as long as it leaves stdout to the protocol.
    let analytics = AnalyticsLayer::new().sink(|event: &Event| {
        if let Ok(line) = serde_json::to_string(event) {
            eprintln!("{line}");
        }
    });

    let pipes = analytics.stdio(tokio::io::stdin(), tokio::io::stdout());
    Tools.serve(pipes).await?.waiting().await?;

    analytics.flush().await;
    Ok(())
}
