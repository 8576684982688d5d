//! The `weir` program.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The Kafka client logs every failed reconnection. Weir reports an outage once, in its own words.
const DEFAULT_LOG: &str = "warn,weir=info,rdkafka=off,librdkafka=off";

fn main() -> ExitCode {
    let cli = weir::cli::Cli::parse();
    let filter = EnvFilter::try_from_env("WEIR_LOG").unwrap_or_else(|_| DEFAULT_LOG.into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    log.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
    cli.run()
}
