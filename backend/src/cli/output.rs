//! What a server says: its log, its progress while it starts, and where it can be found.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tracing_subscriber::EnvFilter;

/// The Kafka client logs every failed reconnection. Weir reports an outage once, in its own words.
const DEFAULT_LOG: &str = "warn,weir=info,rdkafka=off,librdkafka=off";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object to a line, and nothing else on either stream
    Json,
}

impl LogFormat {
    pub fn start(self) {
        let filter = EnvFilter::try_from_env("WEIR_LOG").unwrap_or_else(|_| DEFAULT_LOG.into());
        let log =
            tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
        match self {
            Self::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            Self::Json => {
                log.json().flatten_event(true).init();
                std::panic::set_hook(Box::new(|panic| tracing::error!("a bug in Weir: {panic}")));
            }
        }
    }

    pub fn announce(self, url: &str, kafka: &str, database: &str) {
        match self {
            // Whoever was reading may have gone, which is no reason to stop.
            Self::Text => drop(writeln!(
                std::io::stdout(),
                "\n  Weir is running at {url}\n\n  Kafka     {kafka}\n  Database  {database}\n{}",
                if std::io::stdout().is_terminal() { "\n  Press Ctrl-C to stop." } else { "" }
            )),
            Self::Json => tracing::info!(url, kafka, database, "Weir is running"),
        }
    }

    pub fn fail(self, error: &anyhow::Error) {
        match self {
            Self::Text => eprintln!("weir: {error:#}"),
            Self::Json => tracing::error!("{error:#}"),
        }
    }
}

/// A spinner at a terminal, plain lines anywhere else, and nothing among JSON.
pub struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(format: LogFormat) -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("a valid template");
        let bar = (format == LogFormat::Text).then(|| ProgressBar::new_spinner().with_style(style));
        Self(bar.inspect(|bar| bar.enable_steady_tick(Duration::from_millis(100))))
    }

    pub fn step(&self, step: &str) {
        match &self.0 {
            Some(bar) if bar.is_hidden() => eprintln!("{step}"),
            Some(bar) => bar.set_message(step.to_owned()),
            None => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
