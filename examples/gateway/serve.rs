//! Listening, and shutting down without cutting running calls short.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// After a signal, `drain` runs while we still listen. Then connections get `grace` to close.
pub async fn until_signal(
    address: &str,
    app: Router,
    drain: impl Future<Output = ()>,
    grace: Duration,
) -> io::Result<()> {
    let signal = stop_signal()?; // Before announcing ourselves, so that no signal is missed.
    let listener = TcpListener::bind(address).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);

    // Nagle's algorithm would hold back small SSE events.
    let listener = listener.tap_io(|stream| {
        if let Err(error) = stream.set_nodelay(true) {
            tracing::debug!(%error, "could not set TCP_NODELAY");
        }
    });
    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, app).with_graceful_shutdown(async {
        stopped.await.ok();
    });
    let server = tokio::spawn(server.into_future());

    signal.await;
    tracing::info!("shutting down");
    drain.await;
    drop(stop);
    match tokio::time::timeout(grace, server).await {
        Ok(finished) => finished?,
        Err(_) => {
            tracing::warn!("closing the connections that are still open");
            Ok(())
        }
    }
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
