//! Events from a server's pipes.

use mcp_sessions::{AnalyticsLayer, analytics::Capture};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn pipes_give_the_same_events_wherever_they_split() {
    let opening = initialize("cli");
    let huge = format!(
        r#"{{"id":5,"method":"huge","params":"{}"}}"#,
        "x".repeat(5 << 20)
    );
    for chunk in [1, 7, 1 << 16] {
        let script = [
            (format!("\u{feff}{opening}\r\n\n"), format!("{}\n", result(&opening).unwrap())),
            (
                "[{\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"é\"}},{\"id\":3,\"method\":\"slow\"}]\nnot json\n".to_owned(),
                "{\"id\":2,\"method\":\"ping\"}\n{\"id\":2,\"result\":{\"isError\":true}}\r\n".to_owned(),
            ),
            (if chunk > 7 { format!("{huge}\n") } else { String::new() }, String::new()),
            ("{\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":3}}\n".to_owned(), "{\"id\":3,\"result\":{}}\n".to_owned()),
            ("{\"id\":4,\"method\":\"unanswered\"}\n".to_owned(), String::new()),
        ];
        let recorder = Recorder::new(AnalyticsLayer::new().capture(Capture::new().arguments()));
        let (mut client, server) = duplex(chunk);
        let (reader, writer) = tokio::io::split(server);
        let (mut reader, mut writer) = recorder.layer.stdio(reader, writer);
        for (sent, answered) in &script {
            let (mut received, mut heard) = (vec![0; sent.len()], vec![0; answered.len()]);
            tokio::try_join!(
                client.write_all(sent.as_bytes()),
                reader.read_exact(&mut received)
            )
            .unwrap();
            tokio::try_join!(
                writer.write_all(answered.as_bytes()),
                client.read_exact(&mut heard)
            )
            .unwrap();
            assert!(received == sent.as_bytes() && heard == answered.as_bytes());
            pass(60).await;
        }
        drop((reader, writer));

        let events = json!(recorder.events().await);
        let summary = events.as_array().unwrap().iter().map(|event| {
            assert_eq!(event["session"], events[0]["session"]);
            [
                event.get("method").unwrap_or(&event["type"]),
                &event["outcome"],
            ]
        });
        let expected = json!([
            ["session_start", null],
            ["initialize", "ok"],
            ["tools/call", "tool_error"],
            ["slow", "cancelled"],
            ["notifications/cancelled", "ok"],
            ["unanswered", "unknown"],
            ["session_end", null],
        ]);
        assert_eq!(json!(Vec::from_iter(summary)), expected);
        let session = &events[0]["session"];
        assert_eq!(
            [
                &session["source"],
                &session["client_name"],
                &session["server_name"]
            ],
            ["generated", "cli", "mock"]
        );
        assert_eq!(
            (&events[2]["params"], &events[6]["duration_ms"]),
            (&json!({"name": "é"}), &json!(300_000.0))
        );
    }
}
