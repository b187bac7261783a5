//! The event lines on stdout.

use std::io::{Write, stdout};

use mcp_sessions::analytics::Event;

/// Prints a message's event as one line of JSON. Sessions' starts and ends are left out.
pub fn print(event: &Event) {
    if let Event::Message(message) = event
        && let Ok(mut line) = serde_json::to_vec(message)
    {
        line.push(b'\n');
        // Stdout is line-buffered. A reader that has gone is no reason to stop serving.
        stdout().write_all(&line).ok();
    }
}
