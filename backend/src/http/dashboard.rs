//! Serves the dashboard, which `build.rs` compiles into the binary.

use axum::Router;
use axum::extract::Path;
use axum::http::header::{self, ACCEPT_ENCODING, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::get;

use super::Server;

/// The page loads nothing from another origin, and no other site may frame its buttons.
const POLICY: &str =
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; frame-ancestors 'none'; base-uri 'none'";
const ETAG: &str = concat!('"', env!("WEIR_DASHBOARD_HASH"), '"');

struct Asset {
    name: &'static str,
    media_type: &'static str,
    plain: &'static [u8],
    gzipped: &'static [u8],
}

macro_rules! asset {
    ($name:literal, $media_type:literal) => {
        Asset {
            name: $name,
            media_type: $media_type,
            plain: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
            gzipped: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz")),
        }
    };
}

static ASSETS: [Asset; 6] = [
    asset!("index.html", "text/html; charset=utf-8"),
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("start.js", "text/javascript; charset=utf-8"),
    asset!("weir.js", "text/javascript; charset=utf-8"),
    asset!("weir_bg.wasm", "application/wasm"),
];

const PAGES: [&str; 15] = [
    "",
    "new-pipeline",
    "pipelines/{name}",
    "replays",
    "replays/",
    "replays/{id}",
    "gateway",
    "topics",
    "topics/",
    "new-topic",
    "topics/{name}",
    "topics/{name}/{tab}",
    "groups",
    "group",
    "brokers",
];

pub fn routes() -> Router<std::sync::Arc<Server>> {
    let to_dashboard = get(|| async { Redirect::temporary("/ui/") });
    let page = get(|headers: HeaderMap| async move { serve("index.html", &headers) });
    PAGES
        .into_iter()
        .fold(Router::new(), |router, path| router.route(&format!("/ui/{path}"), page.clone()))
        .route("/ui", to_dashboard)
        .route(
            "/ui/{name}",
            get(|Path(name): Path<String>, headers: HeaderMap| async move { serve(&name, &headers) }),
        )
}

fn serve(name: &str, request: &HeaderMap) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, asset.media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Checked on every load, so that an upgraded server never meets an old page.
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, ETAG),
        (header::VARY, "accept-encoding"),
    ];
    let mentions = |name, word| {
        request.get(name).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains(word))
    };
    if mentions(IF_NONE_MATCH, ETAG) {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else if mentions(ACCEPT_ENCODING, "gzip") {
        (headers, AppendHeaders([(header::CONTENT_ENCODING, "gzip")]), asset.gzipped).into_response()
    } else {
        (headers, asset.plain).into_response()
    }
}
