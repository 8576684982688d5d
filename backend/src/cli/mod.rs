//! The command line.

mod client;
mod launch;
mod query;
mod recover;
mod replay;
mod values;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Args, Parser, Subcommand};

use crate::app::config::{self, History};
use crate::http::AllowedOrigin;
use crate::replay::AllowedTarget;

/// A gateway and dashboard for Apache Kafka: exact window statistics and safe replay.
#[derive(Parser)]
#[command(name = "weir", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Generate, process and count orders, on a private Kafka unless --brokers is given
    Demo {
        /// Use this cluster instead. WEIR_BROKERS is ignored, so that a demo never reaches a cluster by accident
        #[arg(long, value_name = "HOSTS", value_parser = parse_brokers)]
        brokers: Option<String>,
        /// Orders a second; with 0 the generator starts out stopped [default: 30]
        #[arg(long, env = "WEIR_RATE")]
        rate: Option<u32>,
        /// How much of the past to fill in on the first run [default: 1h]
        #[arg(long, env = "WEIR_HISTORY", value_name = "DURATION")]
        history: Option<History>,
        #[command(flatten)]
        options: Options,
    },
    /// Run on your cluster
    Serve {
        /// Bootstrap brokers, such as kafka-1:9092,kafka-2:9092
        #[arg(long, env = "WEIR_BROKERS", value_name = "HOSTS", value_parser = parse_brokers)]
        brokers: String,
        #[command(flatten)]
        options: Options,
    },
    /// Launch, follow and steer replays on a running Weir
    Replay(replay::ReplayCommand),
    /// Print a pipeline's results from a running Weir
    Query(query::QueryCommand),
    /// Have a running Weir go on after its database was restored from a backup
    Recover(recover::RecoverCommand),
}

impl Cli {
    pub fn run(self) -> ExitCode {
        let served = match self.command {
            Command::Demo { brokers, rate, history, options } => {
                launch::launch(brokers, Some(config::Orders { rate, history }), options)
            }
            Command::Serve { brokers, options } => launch::launch(Some(brokers), None, options),
            Command::Replay(command) => return command.run(),
            Command::Query(command) => return command.run(),
            Command::Recover(command) => return command.run(),
        };
        served.map_or_else(
            |error| {
                eprintln!("weir: {error:#}");
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        )
    }
}

#[derive(Args)]
struct Options {
    /// Where to serve the dashboard and the API. Beyond loopback, --token is required
    #[arg(long, env = "WEIR_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8082", value_parser = parse_listen)]
    listen: SocketAddr,
    /// Where to keep the database and the private Kafka [default: under your user's data folder]
    #[arg(long, env = "WEIR_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// sqlite:PATH, or postgres:// or mysql:// and then USER:PASSWORD@HOST/DATABASE [default: weir.db in the data directory]
    #[arg(long, env = "WEIR_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
    /// A weir.toml with pipelines
    #[arg(long, env = "WEIR_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Require this token, as a bearer token or as the password of basic authentication
    #[arg(long, env = "WEIR_TOKEN", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    token: Option<String>,
    /// Refuse every request that would change something
    #[arg(long, env = "WEIR_READ_ONLY", value_parser = BoolishValueParser::new())]
    read_only: bool,
    /// Also accept this origin and its host name, such as https://weir.example.com. May be repeated
    #[arg(long, env = "WEIR_ALLOW_ORIGIN", value_name = "URL", value_delimiter = ',')]
    allow_origin: Vec<AllowedOrigin>,
    /// Let replays call this URL and those below it, such as https://billing.example.com/events. May be repeated
    #[arg(long, env = "WEIR_ALLOW_TARGET", value_name = "URL_PREFIX", value_delimiter = ',')]
    allow_target: Vec<AllowedTarget>,
    /// How many replays may run at once; the others are queued
    #[arg(long, env = "WEIR_MAX_REPLAYS", value_name = "COUNT", default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..=100))]
    max_replays: u64,
    /// A librdkafka property for every client. May be repeated; in the variable, one to a line
    #[arg(
        short = 'X',
        env = "WEIR_X",
        value_name = "PROPERTY=VALUE",
        value_delimiter = '\n',
        hide_env_values = true
    )]
    properties: Vec<String>,
}

fn parse_brokers(text: &str) -> Result<String, String> {
    let hosts: Vec<_> = text.split([',', ';', ' ']).map(str::trim).filter(|host| !host.is_empty()).collect();
    if hosts.is_empty() { Err("give at least one HOST:PORT".into()) } else { Ok(hosts.join(",")) }
}

fn parse_listen(text: &str) -> Result<SocketAddr, String> {
    // A port alone stays on loopback.
    let port = text.trim_start_matches(':').parse::<u16>();
    let address = port.map_or_else(|_| text.into(), |port| format!("127.0.0.1:{port}"));
    let found = address.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give an address such as 127.0.0.1:8082".into())
}
