//! Serves the dashboard, which `build.rs` compiles into the binary.

use axum::extract::Path;
use axum::http::header::{self, ACCEPT_ENCODING, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, Html, IntoResponse, Response};

use crate::http::State;

const PAGE: &str = include_str!(concat!(env!("OUT_DIR"), "/index.html"));
const ETAG: &str = concat!('"', env!("WEIR_DASHBOARD_HASH"), '"');

struct Asset {
    name: &'static str,
    media_type: &'static str,
    plain: &'static [u8],
    /// By encoding, the smallest first. Browsers ask for Brotli only over HTTPS and on loopback.
    compressed: [(&'static str, &'static [u8]); 2],
}

macro_rules! asset {
    ($name:literal, $media_type:literal) => {
        Asset {
            name: $name,
            media_type: $media_type,
            plain: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
            compressed: [
                ("br", include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".br"))),
                ("gzip", include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz"))),
            ],
        }
    };
}

static ASSETS: [Asset; 5] = [
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("start.js", "text/javascript; charset=utf-8"),
    asset!("weir.js", "text/javascript; charset=utf-8"),
    asset!("weir_bg.wasm", "application/wasm"),
];

/// The dashboard's own router shows each.
pub const PAGES: [&str; 16] = [
    "/ui/",
    "/ui/new-pipeline",
    "/ui/pipelines/{name}",
    "/ui/replays",
    "/ui/replays/",
    "/ui/replays/{id}",
    "/ui/gateway",
    "/ui/topics",
    "/ui/topics/",
    "/ui/new-topic",
    "/ui/topics/{name}",
    "/ui/topics/{name}/{tab}",
    "/ui/groups",
    "/ui/group",
    "/ui/brokers",
    "/ui/audit-log",
];

/// Every address in the dashboard is relative to its base.
pub async fn page(server: State) -> Html<String> {
    Html(PAGE.replace(r#"<base href="/">"#, &format!(r#"<base href="{}/">"#, server.policy.site.prefix())))
}

pub async fn asset(Path(name): Path<String>, request: HeaderMap) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, asset.media_type),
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
    } else if let Some((encoding, bytes)) =
        asset.compressed.into_iter().find(|(name, _)| mentions(ACCEPT_ENCODING, name))
    {
        (headers, AppendHeaders([(header::CONTENT_ENCODING, encoding)]), bytes).into_response()
    } else {
        (headers, asset.plain).into_response()
    }
}
