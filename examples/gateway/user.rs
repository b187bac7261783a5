//! Turns the trusted `--user-header` into the request's `Principal`.

use axum::extract::{Request, State};
use http::{HeaderName, StatusCode};
use mcp_sessions::Principal;

pub async fn identify(
    State(header): State<HeaderName>,
    mut request: Request,
) -> Result<Request, (StatusCode, String)> {
    let mut values = request.headers().get_all(&header).iter();
    let first = values.next().map(|value| str::from_utf8(value.as_bytes()));
    let principal = match (first, values.next()) {
        (None | Some(Ok("")), None) => return Ok(request),
        (Some(Ok(user)), None) => Principal::new(user),
        // Guessing which value was meant could give one user another's sessions.
        _ => {
            let message = format!("{header} must be sent once, in UTF-8");
            return Err((StatusCode::BAD_REQUEST, message));
        }
    };
    request.extensions_mut().insert(principal);
    Ok(request)
}
