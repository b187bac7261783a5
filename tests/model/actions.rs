//! What clients and operators do, and what the model expects of each.

use std::time::Duration;

use mcp_sessions::CloseReason;
use rand::{RngExt, seq::IndexedRandom};
use serde_json::json;
use tokio::time::Instant;

use crate::{fixture::*, reference::*, world::*};

const CALLERS: [Caller; 4] = [None, None, Some("ann"), Some("bob")];

/// One request's session, sender and replica.
#[derive(Clone, Copy, Debug)]
struct Visit {
    session: usize,
    caller: Caller,
    replica: usize,
}

fn signed(draft: Draft, caller: Caller) -> Draft {
    caller.into_iter().fold(draft, Draft::by)
}

impl World {
    pub async fn act(&mut self) {
        let roll = self.random.random_range(0..100);
        let Some(visit) = self.choose().filter(|_| roll >= 20) else {
            return self.open().await;
        };
        match roll {
            ..45 => _ = self.ping(visit).await,
            45..58 => self.start_call(visit).await,
            58..68 => self.listen(visit).await,
            68..83 => self.disconnect(),
            83..88 => self.delete(visit).await,
            88..90 => self.end_by_hand(visit).await,
            90..93 if self.setup.is_fleet() => self.replace(visit.replica, roll == 90).await,
            _ => {
                let seconds = self.random.random_range(1..25);
                self.note("wait", seconds);
                pass(seconds).await;
            }
        }
    }

    /// Mostly the owner of a live session. There is no forwarding, so a home gets its own requests.
    fn choose(&mut self) -> Option<Visit> {
        let (random, sessions) = (&mut self.random, &self.sessions);
        let is_any = random.random_bool(0.15);
        let eligible: Vec<_> = (0..sessions.len())
            .filter(|&s| is_any || sessions[s].is_live())
            .collect();
        let session = *eligible.choose(random)?;
        let anyone = *CALLERS.choose(random)?;
        let anywhere = random.random_range(0..self.setup.replicas);
        Some(Visit {
            session,
            caller: if random.random_bool(0.75) {
                sessions[session].owner
            } else {
                anyone
            },
            replica: sessions[session].home.unwrap_or(anywhere),
        })
    }

    async fn open(&mut self) {
        let caller = *CALLERS.choose(&mut self.random).unwrap();
        let replica = self.random.random_range(0..self.setup.replicas);
        self.note("open", (self.sessions.len(), caller, replica));
        let live = self.sessions.iter().filter(|s| s.is_live()).count();
        if !self.setup.is_fleet() && Some(live) == self.setup.cap {
            let Some(victim) = victim(&self.sessions, caller) else {
                self.note("full", ());
                let reply = signed(self.replicas[replica].initialize("late"), caller).await;
                return reply.assert_refused(503, -32603, "call running");
            };
            self.end(victim, CloseReason::Evicted);
        }
        let id = self.replicas[replica]
            .open_as(|draft| signed(draft, caller))
            .await;
        let home = self.setup.is_pinned.then_some(replica);
        self.sessions.push(Session::new(id, caller, home));
    }

    fn draft(&self, visit: Visit, make: impl Fn(&App, &str) -> Draft) -> Draft {
        let draft = make(
            &self.replicas[visit.replica],
            &self.sessions[visit.session].id,
        );
        signed(draft, visit.caller)
    }

    /// Gives the reply if the model lets the caller in, and otherwise checks that it is a 404.
    async fn send(&mut self, visit: Visit, make: fn(&App, &str) -> Draft) -> Option<Reply> {
        let reply = self.draft(visit, make).await;
        let session = &mut self.sessions[visit.session];
        if !session.admits(visit.caller) {
            reply.assert_unknown();
            if self.setup.is_fleet() {
                session.read = Instant::now();
            }
            let what = if session.is_live() {
                "stranger"
            } else {
                "too late"
            };
            self.note(what, ());
            return None;
        }
        session.used = Instant::now();
        if self.setup.is_pinned && session.home.replace(visit.replica).is_none() {
            self.note("taken over", ());
        }
        Some(reply)
    }

    /// Says whether it was served.
    async fn ping(&mut self, visit: Visit) -> bool {
        self.note("ping", visit);
        let Some(reply) = self.send(visit, App::ping).await else {
            return false;
        };
        reply.assert_served();
        let session = &mut self.sessions[visit.session];
        if std::mem::replace(&mut session.owner, visit.caller) != visit.caller {
            let id = session.id.clone();
            self.note("claimed", ());
            self.let_news_spread().await;
            self.compare_streams(|session| session.id == id);
        }
        true
    }

    /// Whether the model can tell which copies a replica evicts. It can if none need be.
    fn is_evicting_copies(&self) -> bool {
        self.setup.is_fleet() && self.setup.cap.is_some()
    }

    async fn start_call(&mut self, visit: Visit) {
        let has_room = !self.is_evicting_copies() || Some(self.held.len() + 1) < self.setup.cap;
        if has_room && self.ping(visit).await {
            let slow = |app: &App, id: &str| app.call("slow", json!({"sleep": 1e6})).on(id);
            let call = tokio::spawn(self.draft(visit, slow).into_future());
            self.sessions[visit.session].calls += 1;
            self.hold("call", visit, Open::Call(call));
        }
    }

    async fn listen(&mut self, visit: Visit) {
        if !self.is_evicting_copies() && self.ping(visit).await {
            let response = self.draft(visit, App::get).stream().await;
            assert_eq!(response.status(), 200);
            self.sessions[visit.session].streams += 1;
            self.hold("listen", visit, Open::Stream(response.into_body()));
        }
    }

    fn hold(
        &mut self,
        name: &'static str,
        Visit {
            session, replica, ..
        }: Visit,
        what: Open,
    ) {
        self.note(name, session);
        self.sessions[session].used = Instant::now();
        self.held.push(Held {
            session,
            replica,
            what,
        });
    }

    fn disconnect(&mut self) {
        let chosen = self.random.random_range(0..=self.held.len());
        self.note("disconnect", self.held.get(chosen).map(|held| held.session));
        let mut places = 0..;
        self.let_go(|_| places.next() == Some(chosen));
    }

    async fn delete(&mut self, visit: Visit) {
        self.note("delete", visit);
        if let Some(reply) = self.send(visit, App::delete).await {
            assert_eq!(reply.status, 204);
            self.end(visit.session, CloseReason::Deleted);
            self.let_news_spread().await;
        }
    }

    async fn end_by_hand(&mut self, visit: Visit) {
        let replica = self.random.random_range(0..self.setup.replicas);
        self.note("end", (visit.session, replica));
        let session = &self.sessions[visit.session];
        let was_live = self.replicas[replica]
            .sessions
            .end(&session.id)
            .await
            .unwrap();
        assert_eq!(was_live, session.is_live());
        if was_live {
            self.end(visit.session, CloseReason::Ended);
            self.let_news_spread().await;
        }
    }

    /// Stops a replica, and starts another in its place.
    async fn replace(&mut self, replica: usize, is_graceful: bool) {
        self.note(if is_graceful { "left" } else { "crashed" }, replica);
        self.let_go(|held| held.replica == replica);
        if is_graceful {
            assert!(
                self.replicas[replica]
                    .sessions
                    .shutdown(Duration::from_secs(1))
                    .await
            );
        }
        let new = self.setup.replica(&self.mock, &self.store);
        let old = std::mem::replace(&mut self.replicas[replica], new);
        self.closed_earlier.extend(old.closed());
        for session in self.sessions.iter_mut().filter(|session| session.is_live()) {
            session.home.take_if(|home| *home == replica);
        }
    }

    async fn let_news_spread(&self) {
        if self.setup.is_fleet() {
            pass(2).await;
        }
    }
}
