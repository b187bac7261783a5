//! Every other path, small and large, each beside what it adds to.
//! `cargo bench --all-features --bench paths -- WORD` picks tables.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../tests/support/mod.rs"]
mod support;

mod events;
mod gateway;
mod requests;
mod sinks;

fn main() {
    common::on_one_thread(async {
        requests::run().await;
        events::run().await;
        gateway::run().await;
        sinks::run().await;
    });
}
