//! Every failure as a [`Problem`] in JSON, under the status code that fits it.

use axum::Json;
use axum::body::to_bytes;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

use super::PREFIX;
use crate::api::{Problem, ProblemKind};

/// More than any rejection of axum's, which may quote a whole address.
const MAX_TEXT: usize = 256 << 10;

/// A problem whose status code says more than its kind does.
pub(super) struct Refusal(pub(super) StatusCode, pub(super) Problem);

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let status = match problem.kind {
            ProblemKind::Invalid => StatusCode::BAD_REQUEST,
            ProblemKind::NotFound => StatusCode::NOT_FOUND,
            ProblemKind::Conflict => StatusCode::CONFLICT,
            ProblemKind::Denied => StatusCode::UNAUTHORIZED,
            ProblemKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ProblemKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        Refusal::from(self).into_response()
    }
}

/// Rewrites what the router and its extractors refuse by themselves, in plain text or none.
pub(super) async fn as_problem(method: Method, uri: Uri, response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let is_json =
        head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !head.status.is_client_error() {
        return Response::from_parts(head, body);
    }
    let problem = match head.status {
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {
            let message = format!("there is no route {method} {}", uri.path());
            Problem::new(ProblemKind::NotFound, message)
                .with_help(format!("{PREFIX}/openapi.json lists the routes"))
        }
        _ => {
            let text = to_bytes(body, MAX_TEXT).await.unwrap_or_default();
            Problem::new(ProblemKind::Invalid, String::from_utf8_lossy(&text))
        }
    };
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    (head.status, head.headers, Json(problem)).into_response()
}
