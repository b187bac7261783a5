use mcp_sessions::UNKNOWN_SESSION_MESSAGE;

use crate::support::example;

#[tokio::test]
async fn prints_a_session_from_start_to_end() {
    let mut process = example::spawn("quickstart", &[]);
    assert!(process.wait().await.success());

    let stdout = process.stdout.text();
    let mut rest = stdout.as_str();
    for expected in [
        "create: 1 session open",
        "resume: count = 1",
        "resume: count = 2",
        r#""client_name": "quickstart-client""#,
        "end: 0 sessions open",
        "dead id: 404",
        UNKNOWN_SESSION_MESSAGE,
    ] {
        let found = rest.split_once(expected);
        (_, rest) = found.unwrap_or_else(|| panic!("no {expected:?} in its place:\n{stdout}"));
    }
}
