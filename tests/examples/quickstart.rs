use mcp_sessions::UNKNOWN_SESSION_MESSAGE;

use crate::support::example;

#[tokio::test]
async fn prints_a_session_from_start_to_end() {
    let expected = [
        "create: 1 session open",
        "resume: count = 1",
        "resume: count = 2",
        r#""client_name": "quickstart-client""#,
        "end: 0 sessions open",
        "dead id: 404",
        UNKNOWN_SESSION_MESSAGE,
    ];
    example::assert_prints("quickstart", &expected).await;
}
