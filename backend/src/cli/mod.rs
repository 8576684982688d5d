//! The command line.

mod client;
mod cluster;
mod exposure;
mod launch;
mod output;
mod query;
mod recover;
mod replay;
mod values;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use clap::{Args, CommandFactory, Parser, Subcommand};
use cluster::parse_brokers;
use output::LogFormat;

use crate::access::Secret;
use crate::app::config::{self, History};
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
        /// Bootstrap brokers, such as kafka-1:9092,kafka-2:9092 [default: bootstrap.servers in --client-config]
        #[arg(long, env = "WEIR_BROKERS", value_name = "HOSTS", value_parser = parse_brokers)]
        brokers: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Launch, follow and steer replays on a running Weir
    Replay(replay::ReplayCommand),
    /// Print a pipeline's results from a running Weir
    Query(query::QueryCommand),
    /// Have a running Weir go on after its database was restored from a backup
    Recover(recover::RecoverCommand),
    /// Print a new random token
    Token,
    /// Print a script that completes weir's commands in a shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub fn run(self) -> ExitCode {
        match self.command {
            Command::Demo { brokers, rate, history, options } => {
                serve(brokers, Some(config::Orders { rate, history }), options)
            }
            Command::Serve { brokers, options } => serve(brokers, None, options),
            Command::Replay(command) => command.run(),
            Command::Query(command) => command.run(),
            Command::Recover(command) => command.run(),
            Command::Token => {
                let mut bytes = [0; 24];
                aws_lc_rs::rand::fill(&mut bytes).expect("the system has random numbers");
                // The prefix keeps it from looking like an option, and lets a scanner find one that has leaked.
                print(format!("weir_{}\n", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(bytes)).as_bytes())
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "weir", &mut script);
                print(&script)
            }
        }
    }
}

fn print(text: &[u8]) -> ExitCode {
    std::io::stdout().write_all(text).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve(brokers: Option<String>, demo: Option<config::Orders>, options: Options) -> ExitCode {
    let format = options.log_format;
    format.start();
    warn_of_mistyped_variables();
    launch::launch(brokers, demo, options)
        .inspect_err(|error| format.fail(error))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Only of near misses: Kubernetes sets `WEIR_PORT` and others for a service of that name.
fn warn_of_mistyped_variables() {
    let command = Cli::command();
    let arguments = command.get_subcommands().flat_map(clap::Command::get_arguments);
    let known: Vec<_> = arguments
        .filter_map(|argument| argument.get_env()?.to_str()?.strip_prefix("WEIR_"))
        .chain(["LOG"])
        .collect();
    for (name, _) in std::env::vars_os() {
        if let Some(name) =
            name.to_str().and_then(|name| name.strip_prefix("WEIR_")).filter(|name| !known.contains(name))
            && let Some(meant) = crate::spelling::nearest(name, known.iter().copied())
        {
            tracing::warn!("the variable WEIR_{name} has no effect; did you mean WEIR_{meant}?");
        }
    }
}

/// From an option, or from the file that its twin names.
fn secret(option: &str, text: Option<&str>, file: Option<&Path>) -> Result<Option<Secret>> {
    // An easy slip, which would make the file's name the secret.
    let is_file = |text: &str| Path::new(text).is_file();
    ensure!(
        option != "--token" || !text.is_some_and(is_file),
        "--token names a file; give that with --token-file"
    );
    file.map(Secret::read).or_else(|| text.map(Secret::new)).transpose().context(option.to_owned())
}

#[derive(Args)]
struct Options {
    #[command(flatten)]
    client: cluster::ClientOptions,
    /// Where to keep the database and the private Kafka [default: under your user's data folder]
    #[arg(long, env = "WEIR_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// sqlite:PATH, or postgres:// or mysql:// and then USER:PASSWORD@HOST/DATABASE [default: weir.db in the data directory]
    #[arg(long, env = "WEIR_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
    /// A file that holds --database
    #[arg(long, env = "WEIR_DATABASE_FILE", value_name = "FILE", conflicts_with = "database")]
    database_file: Option<PathBuf>,
    /// A weir.toml with pipelines, tokens and the gateway's settings
    #[arg(long, env = "WEIR_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The form of the log, which goes to standard error. WEIR_LOG=weir=debug adds each request
    #[arg(long, env = "WEIR_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    log_format: LogFormat,
    /// Let replays call this URL and those below it, such as https://billing.example.com/events. May be repeated
    #[arg(long, env = "WEIR_ALLOW_TARGET", value_name = "URL_PREFIX", value_delimiter = ',')]
    allow_target: Vec<AllowedTarget>,
    /// How many replays may run at once; the others are queued
    #[arg(long, env = "WEIR_MAX_REPLAYS", value_name = "COUNT", default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..=100))]
    max_replays: u64,
    #[command(flatten)]
    exposure: exposure::Exposure,
}
