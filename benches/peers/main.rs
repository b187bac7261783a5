//! Both layers beside their peers, in one run. `cargo bench --bench peers -- WORD` picks tables.

#[path = "../common/mod.rs"]
mod common;

mod scale;
mod threads;

use common::*;
use futures_util::future::join_all;
use serde_json::Value;

async fn calls(message: &Value) -> [f64; 6] {
    let ready = async |(_, app): Stack| {
        Client::with_sessions(app(), SESSIONS)
            .await
            .calling(message)
            .await
    };
    let contenders = join_all(STACKS.map(ready)).await;
    race(contenders.try_into().ok().unwrap()).await
}

async fn peers() {
    let small = calls(&small_call()).await;
    let large = calls(&structured_call(16_000)).await;
    let open = race(STACKS.map(|(_, app)| opening(app))).await;
    let reopen = race(STACKS.map(|(_, app)| reopening(app()))).await;
    for (index, (name, _)) in STACKS.into_iter().enumerate() {
        let cell = |all: [f64; 6]| format!("{} ({:.2})", micros(all[index]), all[index] / all[0]);
        println!(
            "| {name} | {} |",
            [small, large, open, reopen].map(cell).join(" | ")
        );
    }
}

fn main() {
    if table(
        "Peers",
        &[
            "Stack",
            "Small call",
            "16 KB call",
            "Open a session",
            "Open, in freed memory",
        ],
    ) {
        on_one_thread(peers());
    }
    if table(
        "Sockets",
        &["Calls a second", "Bare", "Both layers", "Kept"],
    ) {
        on_one_thread(threads::sockets());
    }
    if table(
        "Threads",
        &["Speed-up on two threads", "Bare", "Both layers"],
    ) {
        on_one_thread(threads::scaling());
    }
    if table("Scale", &["Case", "First", "Second", "Ratio"]) {
        on_one_thread(scale::run());
    }
}
