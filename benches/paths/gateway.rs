//! The `gateway` example as a process of its own, in front of the bare handler.

use serde_json::Value;

use crate::{common::*, support::example::Example};

async fn calling<'a>(url: String, message: &Value) -> Contender<'a> {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let post = move |body| {
        http.post(&url)
            .header("content-type", "application/json")
            .body(body)
    };
    let opened = post(bytes::Bytes::from(INITIALIZE)).send().await.unwrap();
    let id = opened
        .headers()
        .get(&SESSION_ID)
        .map_or("", |id| id.to_str().unwrap());
    let (id, body) = (id.to_owned(), bytes(message));
    Contender::new(async move || {
        let response = post(body.clone())
            .header(&SESSION_ID, &id)
            .send()
            .await
            .unwrap();
        response.error_for_status().unwrap().bytes().await.unwrap();
    })
}

pub async fn run() {
    if !table(
        "Gateway",
        &["Call", "Direct", "Through the gateway", "Ratio"],
    ) {
        return;
    }
    let upstream = format!("http://{}/mcp", serve_apart(bare()));
    let gateway = Example::gateway(&upstream, &[]).await;
    for (name, call) in [("Small", small_call()), ("16 KB", structured_call(16_000))] {
        let (direct, proxied) = (
            calling(upstream.clone(), &call).await,
            calling(gateway.url.clone(), &call).await,
        );
        ratio_row(name, race([direct, proxied]).await);
    }
}
