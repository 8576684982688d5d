//! The options that say where a server listens, and who may use it.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use rustix::process::{Resource, getrlimit};
use weir_shared::access::Role;

use super::secret;
use crate::access::{AnonymousEntry, TokenEntry, Tokens, Topics};
use crate::http::{AllowedOrigin, Listener, Policy, PublicUrl, Site, Tls};

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub struct Exposure {
    /// Where to serve the dashboard and the API. Beyond loopback, it needs a token or --anonymous
    #[arg(long, env = "WEIR_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8082", value_parser = parse_listen)]
    listen: SocketAddr,
    /// A token named admin, with that role. Others go in weir.toml. `weir token` makes one
    #[arg(long, env = "WEIR_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A file that holds --token
    #[arg(long, env = "WEIR_TOKEN_FILE", value_name = "FILE", conflicts_with = "token")]
    token_file: Option<PathBuf>,
    /// What callers without a token may do: viewer, operator, admin, or gateway for the REST Proxy alone
    #[arg(long, env = "WEIR_ANONYMOUS", value_name = "ROLE")]
    anonymous: Option<Role>,
    /// Refuse every request that would change something, whoever makes it
    #[arg(long, env = "WEIR_READ_ONLY", value_parser = BoolishValueParser::new())]
    read_only: bool,
    /// Serve HTTPS with this certificate and its chain, in PEM
    #[arg(long, env = "WEIR_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, env = "WEIR_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Where people reach it, such as https://tools.example.com/weir behind a reverse proxy
    #[arg(long, env = "WEIR_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// Also accept this origin and its host name, such as https://weir.example.com. May be repeated
    #[arg(long, env = "WEIR_ALLOW_ORIGIN", value_name = "URL", value_delimiter = ',')]
    allow_origin: Vec<AllowedOrigin>,
    /// At this many, a new connection takes the place of an idle one
    #[arg(long, env = "WEIR_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = 8192, value_parser = clap::value_parser!(u64).range(16..=1_000_000))]
    max_connections: u64,
}

impl Exposure {
    /// With the tokens and the grant of `weir.toml`. Also returns where a person finds the dashboard.
    pub fn open(
        self,
        mut tokens: Vec<TokenEntry>,
        mut anonymous: Option<AnonymousEntry>,
    ) -> Result<(Listener, Policy, String)> {
        let own = secret("--token", self.token.as_deref(), self.token_file.as_deref())?;
        tokens.extend(own.map(|secret| TokenEntry {
            name: "admin".into(),
            secret,
            role: Role::Admin,
            topics: Topics::default(),
        }));
        if let Some(role) = self.anonymous {
            anonymous = Some(AnonymousEntry {
                role,
                topics: anonymous.map(|grant| grant.topics).unwrap_or_default(),
            });
        }
        let is_open = tokens.is_empty() && anonymous.is_none();
        let (tokens, loopback_only) = (Tokens::new(tokens, anonymous)?, self.listen.ip().is_loopback());
        let exposed_by = match &self.public_url {
            _ if !loopback_only => Some(format!("--listen {}", self.listen)),
            url => url.as_ref().map(|_| "--public-url".into()),
        };
        if let Some(option) = exposed_by {
            ensure!(
                !is_open,
                "{option} would open Weir to the network; set --token as well, or say with --anonymous what anyone may do"
            );
            tokens.warn_of_short_ones();
        }
        let tls = self
            .tls_cert
            .zip(self.tls_key)
            .map(|(certificate, key)| Tls::new(certificate, key))
            .transpose()?;

        let socket = TcpListener::bind(self.listen).with_context(|| {
            format!("cannot listen on {}; choose another address with --listen", self.listen)
        })?;
        let mut address = socket.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }
        let own_url = || format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let url = self.public_url.as_ref().map_or_else(own_url, |url| url.text.clone()) + "/ui/";
        let site = Site {
            origins: self.allow_origin,
            public_url: self.public_url,
            loopback_only,
            has_tls: tls.is_some(),
        };
        // The other half of the files is for Kafka and the database.
        let connections_max =
            self.max_connections.min(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2) as usize;
        Ok((
            Listener { socket, tls, connections_max },
            Policy { tokens, read_only: self.read_only, site },
            url,
        ))
    }
}

fn parse_listen(text: &str) -> Result<SocketAddr, String> {
    // A port alone stays on loopback.
    let port = text.trim_start_matches(':').parse::<u16>();
    let address = port.map_or_else(|_| text.into(), |port| format!("127.0.0.1:{port}"));
    let found = address.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give an address such as 127.0.0.1:8082".into())
}
