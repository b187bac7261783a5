//! Every other path, small and large, each beside what it adds to.
//! `cargo bench --all-features --bench paths -- WORD` picks tables.

#[path = "../common/mod.rs"]
mod common;

mod events;
mod requests;
mod sinks;

fn main() {
    common::on_one_thread(async {
        requests::run().await;
        events::run().await;
        sinks::run().await;
    });
}
