//! Both layers beside their peers, in one run. `cargo bench --bench peers -- WORD` picks tables.

#[path = "../common/mod.rs"]
mod common;

use common::*;
use futures_util::future::join_all;
use serde_json::Value;

async fn calls(message: &Value) -> [f64; 6] {
    let ready = async |(_, app)| {
        Client::with_sessions(app, SESSIONS)
            .await
            .calling(message)
            .await
    };
    let contenders = join_all(stacks().map(ready)).await;
    race(contenders.try_into().ok().unwrap()).await
}

async fn peers() {
    let small = calls(&small_call()).await;
    let large = calls(&structured_call(16_000)).await;
    let open = race(stacks().map(|(_, app)| Client::new(app).opening())).await;
    for (index, (name, _)) in stacks().into_iter().enumerate() {
        let cell = |all: [f64; 6]| format!("{} ({:.2})", micros(all[index]), all[index] / all[0]);
        println!(
            "| {name} | {} | {} | {} |",
            cell(small),
            cell(large),
            cell(open)
        );
    }
}

fn main() {
    if table(
        "Peers",
        &["Stack", "Small call", "16 KB call", "Open a session"],
    ) {
        on_one_thread(peers());
    }
}
