//! Requests that are as deep, as wide or as long as the size limit allows.

use bytes::Bytes;

use crate::{fixture::*, meter::*, server::*};

const MILLION: usize = 1_000_000;

pub fn brackets() -> String {
    "[".repeat(MILLION) + &"]".repeat(MILLION)
}

pub fn many_keys() -> String {
    let members: String = (0..300_000).map(|key| format!(r#""{key}":0,"#)).collect();
    format!(r#"{{{members}"context":"why"}}"#)
}

/// The most that a JSON tree can cost for its size.
pub fn many_objects() -> String {
    format!(r#"{{"all":[{}0]}}"#, r#"{"":0},"#.repeat(500_000))
}

pub fn long_text() -> String {
    format!(r#""{}""#, "é".repeat(MIB / 2))
}

fn call(id: &str, arguments: &str) -> String {
    format!(
        r#"{{"id":{id},"method":"tools/call","params":{{"name":"t","arguments":{arguments}}}}}"#
    )
}

/// Sends `body` through each stack, on a session and without, and expects those statuses from
/// routing. Analytics alone refuses nothing.
fn check(body: impl FnOnce() -> String, statuses: [u16; 2]) {
    capped(Clock::Real, async {
        let body = body();
        // A few copies to read, edit, capture and answer it, and a table of its members.
        let (limit, body) = (2 * MIB + 48 * body.len(), Bytes::from(body));
        for Stack {
            name,
            app,
            analytics,
            is_routed,
        } in stacks(&lean_server())
        {
            let (id, bystander) = (app.open().await, app.open().await);
            for (id, status) in [&*id, ""].into_iter().zip(statuses) {
                let meter = Meter::start().sparing(body.len() / 2);
                let reply = app.post(body.clone()).on(id).await;
                match is_routed {
                    true => assert_eq!(reply.status, status, "{name}"),
                    false => assert!(reply.status.is_success(), "{name}"),
                }
                assert!(reply.status.is_success() || reply.json()["error"]["message"].is_string());
                drop(reply);
                app.ping(&bystander).await.assert_served();
                assert!(analytics.flush().await);
                meter.assert_allocated_at_most(limit, name);
                meter.assert_returned(name).await;
            }
        }
    });
}

#[test]
fn a_million_brackets_as_the_body() {
    check(brackets, [202, 404]);
}

#[test]
fn a_million_brackets_left_open() {
    check(|| "[".repeat(MILLION), [202, 400]);
}

#[test]
fn a_million_brackets_in_the_arguments() {
    check(
        || {
            call(
                "1",
                &format!(r#"{{"context":"why","deep":{}}}"#, brackets()),
            )
        },
        [200, 404],
    );
}

#[test]
fn a_batch_of_a_million() {
    check(|| format!("[{}{{}}]", "{},".repeat(MILLION)), [400, 400]);
}

#[test]
fn three_hundred_thousand_keys_in_the_arguments() {
    check(|| call("1", &many_keys()), [200, 404]);
}

#[test]
fn three_hundred_thousand_keys_in_the_message() {
    check(
        || {
            many_keys().replacen(
                '{',
                r#"{"id":1,"method":"tools/call","params":{"name":"t"},"#,
                1,
            )
        },
        [200, 404],
    );
}

#[test]
fn half_a_million_objects_in_the_arguments() {
    check(|| call("1", &many_objects()), [200, 404]);
}

#[test]
fn a_megabyte_id() {
    check(|| call(&long_text(), "{}"), [200, 404]);
}

#[test]
fn a_megabyte_method_tool_and_intent() {
    let batch = || {
        let text = long_text();
        let named = format!(r#"{{"id":2,"method":{text},"params":{{"name":{text}}}}}"#);
        let intended = call("1", &format!(r#"{{"context":{text}}}"#));
        format!("[{named},{intended}]")
    };
    check(batch, [200, 404]);
}

#[test]
fn a_megabyte_client_name_and_version() {
    let initialize = || {
        let client = format!(r#"{{"name":{0},"version":{0}}}"#, long_text());
        format!(r#"{{"id":1,"method":"initialize","params":{{"clientInfo":{client}}}}}"#)
    };
    check(initialize, [200, 200]);
}

#[test]
fn a_full_batch_with_long_ids() {
    let calls = (0..1024).map(|id| call(&format!(r#""{id:>3900}""#), "{}"));
    check(
        || format!("[{}]", calls.collect::<Vec<_>>().join(",")),
        [200, 404],
    );
}

#[test]
fn a_body_past_the_limit() {
    check(
        || call("1", &format!(r#""{}""#, "x".repeat(4 * MIB))),
        [413, 413],
    );
}

#[test]
fn a_megabyte_session_id_and_bearer_token() {
    capped(Clock::Real, async {
        let long = "e".repeat(MIB);
        for Stack {
            name,
            app,
            is_routed,
            ..
        } in stacks(&lean_server())
        {
            let meter = Meter::start();
            let signed =
                |draft: Draft| draft.header("authorization", format!("Bearer e30.{long}.x"));
            let id = app.open_as(signed).await;
            signed(app.ping(&id)).await.assert_served();
            assert_eq!(
                app.ping(&long).await.status,
                if is_routed { 404 } else { 200 }
            );
            meter.assert_allocated_at_most(24 * MIB, name);
            meter.assert_returned(name).await;
        }
    });
}

#[test]
fn a_large_request_in_tiny_frames() {
    capped(Clock::Real, async {
        let body = call(&long_text(), "{}");
        for Stack { name, app, .. } in stacks(&lean_server()) {
            let request = app.post(in_frames(&body, 7)).on(&app.open().await);
            let meter = Meter::start();
            request.await.assert_served();
            meter.assert_allocated_at_most(40 * body.len(), name);
        }
    });
}
