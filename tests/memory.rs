//! What sessions hold of the heap. It has a binary of its own, since it counts every allocation.

mod fixture;

use std::{alloc::System, time::Duration};

use fixture::*;
use mcp_sessions::SessionRoutingLayer;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const SESSIONS: usize = 5000;

fn heap() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

#[tokio::test(start_paused = true)]
async fn idle_sessions_are_small_and_their_memory_comes_back() {
    for (mock, is_owned, limit) in [
        (Mock::stateless(), false, 512),
        (Mock::stateless(), true, 1024),
        (Mock::stateful(), false, 1024),
    ] {
        let routing = SessionRoutingLayer::new().idle_timeout(Duration::from_secs(60));
        let app = App::both(&routing, &mock);
        let before = heap();
        for number in 0..SESSIONS {
            let owner = format!("user-{number}");
            app.open_as(|draft| if is_owned { draft.by(&owner) } else { draft })
                .await;
            mock.take_seen();
        }
        let each = (heap() - before) / SESSIONS;
        assert!(each <= limit, "{each} bytes a session");

        pass(61).await;
        assert_eq!((routing.sessions().count(), mock.open_sessions()), (0, 0));
        mock.take_seen();
        mock.forget_sessions();
        // An empty node in each shard, and the runtime's own queue.
        let kept = heap().saturating_sub(before);
        assert!(kept < 150_000, "{kept} bytes kept");
    }
}
