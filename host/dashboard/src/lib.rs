//! The dashboard: a page that the binary carries, and that knows the gateway only through its API.

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

static PAGE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/page");

/// The editor offers the manual's own.
const RECIPES: &str = include_str!("../../../docs/recipes.md");

const MEDIA_TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

/// The page and its assets. They hold nothing of the gateway's, so they need no token.
pub fn routes() -> Router {
    Router::new()
        .route("/", get(async || serve("index.html")))
        .route("/assets/recipes.md", get(async || RECIPES))
        .route("/assets/{*path}", get(async |Path(path): Path<String>| serve(&path)))
}

fn serve(path: &str) -> Response {
    let media_type = MEDIA_TYPES.iter().find(|(ending, _)| path.ends_with(ending));
    match PAGE.get_file(path).zip(media_type) {
        Some((file, &(_, media_type))) => {
            ([(header::CONTENT_TYPE, media_type)], file.contents()).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
