//! Calls to a running server, for the commands that are its clients.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use weir_shared::Problem;
use weir_shared::replay::{Replay, Request};

use crate::access::Secret;

const ANSWER_WITHIN: Duration = Duration::from_secs(90);
const LAUNCH_RETRIED_FOR: Duration = Duration::from_secs(30);
pub const RETRY_GAP: Duration = Duration::from_millis(500);

/// Exit statuses. The first is also that of wrong arguments.
pub const REFUSED: u8 = 2;
const UNREACHABLE: u8 = 5;

/// Nothing has been done, and asking again would not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

#[derive(clap::Args)]
pub struct Connection {
    /// The running Weir
    #[arg(long, global = true, env = "WEIR_SERVER", value_name = "URL", default_value = "http://127.0.0.1:8082", value_parser = parse_server)]
    server: Url,
    /// One of its tokens
    #[arg(long, global = true, env = "WEIR_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A file that holds --token
    #[arg(long, global = true, env = "WEIR_TOKEN_FILE", value_name = "FILE", conflicts_with = "token")]
    token_file: Option<std::path::PathBuf>,
}

impl Connection {
    /// Runs a command on the routes under `/api/{root}`. It returns its exit status, unless it fails.
    pub fn run(&self, root: &'static str, command: impl AsyncFnOnce(&Client) -> Result<u8>) -> ExitCode {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let token = super::secret("--token", self.token.as_deref(), self.token_file.as_deref());
            let token = token.map_err(|error| Refused(format!("{error:#}")))?;
            runtime.block_on(command(&Client::new(&self.server, token, root)?))
        };
        ExitCode::from(run().unwrap_or_else(|error| {
            eprintln!("weir: {}", printable(&format!("{error:#}")));
            if error.is::<Refused>() { REFUSED } else { UNREACHABLE }
        }))
    }
}

fn parse_server(text: &str) -> Result<Url, &'static str> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") }).ok();
    url.filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or("give a URL such as http://127.0.0.1:8082")
}

pub struct Client {
    http: reqwest::Client,
    server: Url,
    token: Option<Secret>,
    root: &'static str,
}

impl Client {
    fn new(server: &Url, token: Option<Secret>, root: &'static str) -> Result<Self> {
        // The address in a browser's bar serves too.
        let mut server = server.clone();
        let base = format!("{}/", server.path())
            .split("/ui/")
            .next()
            .unwrap_or_default()
            .trim_end_matches('/')
            .to_owned();
        server.set_path(&base);
        Ok(Self {
            http: crate::web::client(&server).read_timeout(ANSWER_WITHIN).build()?,
            server,
            token,
            root,
        })
    }

    pub fn to(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        url.path_segments_mut()
            .expect("an http URL has a path")
            .pop_if_empty()
            .extend(["api", self.root])
            .extend(path);
        self.token
            .iter()
            .map(Secret::reveal)
            .fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }

    pub async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send(request).await?.json().await.context("the server does not answer as Weir does")
    }

    /// Any answer but a success is an error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let origin = self.server.origin().ascii_serialization();
        let reply = request.send().await.map_err(reqwest::Error::without_url).map_err(|error| {
            let advice = match format!("{error:?}").contains("InvalidCertificate") {
                true => {
                    "to trust its certificate, name it in SSL_CERT_FILE; a self-signed one needs CA:FALSE"
                }
                false => "--server gives another address",
            };
            anyhow::Error::from(error).context(format!("cannot reach Weir at {origin} ({advice})"))
        })?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let text = reply.text().await.unwrap_or_default();
        let said =
            Some(text.trim()).filter(|text| (1..100).contains(&text.len())).map(|text| format!(": {text}"));
        let detail = serde_json::from_str::<Problem>(&text).map_or_else(
            |_| format!("{origin} answers {status}{}", said.unwrap_or_default()),
            |problem| problem.detail,
        );
        let detail = with_flags(&detail);
        bail!(if status.is_server_error() { anyhow!(detail) } else { Refused(detail).into() })
    }

    pub async fn status(&self, replay: &str) -> Result<Replay> {
        self.call(self.to(Method::GET, &[replay])).await
    }

    /// If a request may have arrived and its answer is lost, it is made again under the same key.
    pub async fn launch(&self, request: &Request, key: Option<&str>) -> Result<Replay> {
        let key = key.map_or_else(|| uuid::Uuid::new_v4().to_string(), String::from);
        let mut unsure_since = None::<Instant>;
        loop {
            let outcome =
                self.call(self.to(Method::POST, &[]).header("idempotency-key", &key).json(request)).await;
            match outcome.as_ref().err().and_then(|error| error.downcast_ref::<reqwest::Error>()) {
                Some(error) if error.is_builder() => {
                    bail!(Refused("--idempotency-key and --token must be plain ASCII".into()))
                }
                Some(error) if error.is_connect() && unsure_since.is_none() => return outcome,
                Some(_) if unsure_since.get_or_insert_with(Instant::now).elapsed() < LAUNCH_RETRIED_FOR => {
                    tokio::time::sleep(RETRY_GAP).await
                }
                _ => return outcome,
            }
        }
    }
}

/// What a producer wrote must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// The server names the fields of its request.
pub fn with_flags(advice: &str) -> String {
    advice
        .replace("the token is missing", "the token is missing; give --token or --token-file")
        .replace("set allowDuplicates", "add --allow-duplicates")
        .replace("set allowSourceTopic", "add --allow-source-topic")
}
