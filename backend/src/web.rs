//! The HTTP client, for a replay's endpoint, a token endpoint and the command line.

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Url};

/// For calls to this URL's host. It follows no redirect.
pub fn client(url: &Url) -> ClientBuilder {
    let builder =
        Client::builder().user_agent(concat!("weir/", env!("CARGO_PKG_VERSION"))).redirect(Policy::none());
    // Loading the system's certificates takes time, and fails in a container that has none.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}
