//! A server inside the test's process, on a real socket.

use axum::Router;
use tokio::net::TcpListener;

/// Serves `app` on a free port until the test ends, and returns `http://ADDR/mcp`.
pub async fn serve(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}
