use crate::support::example;

#[tokio::test]
async fn prints_a_session_that_moves_between_two_replicas() {
    let expected = [
        "opened on A",
        "A: count = 1",
        "B: count = 2",
        "A: count = 3",
        "DELETE on B: 204",
        "B: 404",
        "A: 404",
    ];
    example::assert_prints("replicas", &expected).await;
}
