//! The official suite: nothing that passes against a bare server fails behind the gateway.

use crate::support::example::Example;
use crate::support::harness::{LEGACY, MODERN, Upstream, conformance_passes};

/// `floor` guards against two runs that agree because neither did anything.
async fn assert_no_regression(mode: &str, revision: &str, floor: usize) {
    let upstream = Upstream::start(mode).await;
    let bare = conformance_passes(&upstream.url, revision).await;
    let bare_total: usize = bare.values().sum();
    assert!(bare_total >= floor, "only {bare_total} checks pass bare");

    for flags in [&[][..], &["--no-routing"]] {
        let gateway = Example::gateway(&upstream.url, flags).await;
        let proxied = conformance_passes(&gateway.url, revision).await;
        let total: usize = proxied.values().sum();
        println!("{mode} {revision} {flags:?}: {bare_total} pass bare, {total} behind the gateway");

        let lost = bare
            .iter()
            .filter(|(check, passes)| proxied.get(*check) < Some(passes));
        let lost: Vec<_> = lost.map(|(check, _)| check).collect();
        assert!(lost.is_empty(), "lost with {flags:?}: {lost:#?}");
    }
}

#[tokio::test]
async fn legacy_revision_on_the_reference_server() {
    assert_no_regression("everything", LEGACY, 45).await;
}

#[tokio::test]
async fn legacy_revision_on_the_dual_server() {
    assert_no_regression("dual", LEGACY, 30).await;
}

#[tokio::test]
async fn modern_revision_on_the_dual_server() {
    assert_no_regression("dual", MODERN, 95).await;
}
