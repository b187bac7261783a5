//! Random clients against a plain model of the sessions, on a paused clock.
//!
//! A failure prints its seed and its steps. `MODEL_SEEDS=1000` runs more seeds than the default.

mod actions;
#[path = "../fixture/mod.rs"]
mod fixture;
mod reference;
mod world;

use std::collections::BTreeSet;

use world::{Setup, World};

const STEPS: usize = 250;

/// Runs each seed, and checks that between them they came upon everything in `expected`.
fn explore(setup: Setup, seeds: u64, expected: &[&str]) {
    let seeds = std::env::var("MODEL_SEEDS").map_or(seeds, |seeds| seeds.parse().unwrap());
    let mut met = BTreeSet::new();
    for seed in 0..seeds {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let mut world = World::new(setup, seed);
            for _ in 0..STEPS {
                world.step().await;
            }
            met.extend(world.finish().await);
        });
        assert_eq!(runtime.metrics().num_alive_tasks(), 0, "seed {seed}");
    }
    let everywhere = ["deleted", "ended", "expired", "claimed", "stranger"];
    for what in everywhere.iter().chain(expected) {
        assert!(met.contains(what), "no seed came upon {what}");
    }
}

#[test]
fn portable_sessions_in_one_process() {
    let setup = Setup {
        replicas: 1,
        is_pinned: false,
        cap: Some(5),
    };
    explore(setup, 40, &["evicted", "full"]);
}

#[test]
fn pinned_sessions_in_one_process() {
    let setup = Setup {
        replicas: 1,
        is_pinned: true,
        cap: Some(5),
    };
    explore(setup, 40, &["evicted", "full"]);
}

#[test]
fn portable_sessions_in_a_fleet() {
    let setup = Setup {
        replicas: 3,
        is_pinned: false,
        cap: None,
    };
    explore(setup, 6, &["crashed", "left"]);
}

#[test]
fn portable_sessions_in_a_fleet_that_evicts_its_copies() {
    let setup = Setup {
        replicas: 2,
        is_pinned: false,
        cap: Some(3),
    };
    explore(setup, 6, &["crashed", "left"]);
}

#[test]
fn pinned_sessions_in_a_fleet() {
    let setup = Setup {
        replicas: 3,
        is_pinned: true,
        cap: None,
    };
    explore(setup, 6, &["crashed", "left", "taken over"]);
}
