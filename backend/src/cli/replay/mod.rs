//! `weir replay`: a client of a running server.

mod report;
mod start;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde::Serialize;
use start::Start;
use weir_shared::replay::{Change, Preview, Replay, ReplayState, Retry};

use super::client::{Client, Connection, REFUSED, printable};
use super::values::Rate;

const EXIT_STATUSES: &str = "Exit status:
  0  Done; a replay that was waited for has completed
  1  The replay has failed, or some of its records were refused
  2  The arguments are wrong, or the server refuses the request, or with --preview would
  3  The replay was cancelled
  4  The audit has found differences, and they are not repaired
  5  The server, or its Kafka or database, cannot be reached; the replay may be running
  6  It has completed, but the filter failed on some records, or some windows cannot be verified";

/// What a script learns. `EXIT_STATUSES` has the meanings.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Failed = 1,
    Refused = REFUSED as isize,
    Cancelled = 3,
    Differs = 4,
    Unsure = 6,
}

#[derive(Args)]
#[command(after_help = EXIT_STATUSES)]
pub struct ReplayCommand {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    connection: Connection,
    /// Print the result as one JSON document
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Args)]
struct Job {
    /// The replay's number or id
    replay: String,
}

#[derive(Subcommand)]
enum Action {
    /// Launch a replay, and wait for its end
    #[command(after_help = EXIT_STATUSES)]
    Start(Box<Start>),
    /// List replays, newest first
    List {
        #[arg(long, default_value_t = 20)]
        limit: u32,
    },
    /// Wait for a replay's end. Ctrl-C leaves it running
    #[command(after_help = EXIT_STATUSES)]
    Watch(Job),
    /// Stop a replay until it is resumed
    Pause(Job),
    /// Have a paused replay go on
    Resume(Job),
    /// Stop a replay for good. What it has sent stays sent
    Cancel(Job),
    /// Change a replay's rate
    Rate {
        #[command(flatten)]
        job: Job,
        /// Records a second, or `unlimited`
        rate: Rate,
    },
    /// Have a failed replay send its refused records and the rest of its range, and wait for its end
    Retry {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        credentials: start::Credentials,
        /// Send them even if another replay has
        #[arg(long)]
        allow_duplicates: bool,
    },
}

impl ReplayCommand {
    pub fn run(self) -> ExitCode {
        self.connection.run("replays", async |client| self.act(client).await.map(|exit| exit as u8))
    }

    async fn act(&self, client: &Client) -> Result<Exit> {
        let order = async |job: &Job, order: &str| {
            client.call::<Replay>(client.to(Method::POST, &[&job.replay, order])).await
        };
        let replay = match &self.action {
            Action::List { limit } => {
                let replays: Vec<Replay> =
                    client.call(client.to(Method::GET, &[]).query(&[("limit", limit)])).await?;
                return self.print(&replays, report::table(&replays), Exit::Done);
            }
            Action::Start(start) if start.preview => {
                let preview: Preview =
                    client.call(client.to(Method::POST, &["preview"]).json(&start.request()?)).await?;
                return self.print(
                    &preview,
                    report::preview(&preview),
                    if preview.repeats.is_some() { Exit::Refused } else { Exit::Done },
                );
            }
            Action::Start(start) => {
                match client.launch(&start.request()?, start.idempotency_key.as_deref()).await? {
                    replay if start.detach => replay,
                    replay => return self.watch(client, replay).await,
                }
            }
            Action::Watch(job) => return self.watch(client, client.status(&job.replay).await?).await,
            Action::Retry { job, credentials, allow_duplicates } => {
                let retry = Retry { auth: credentials.auth()?, allow_duplicates: *allow_duplicates };
                let replay =
                    client.call(client.to(Method::POST, &[&job.replay, "retry"]).json(&retry)).await?;
                return self.watch(client, replay).await;
            }
            Action::Pause(job) => order(job, "pause").await?,
            Action::Resume(job) => order(job, "resume").await?,
            Action::Cancel(job) => order(job, "cancel").await?,
            Action::Rate { job, rate } => {
                let change = Change { rate: Some(rate.0), yield_to: None };
                client.call(client.to(Method::PATCH, &[&job.replay]).json(&change)).await?
            }
        };
        self.print(&replay, report::summary(&replay), Exit::Done)
    }

    async fn watch(&self, client: &Client, replay: Replay) -> Result<Exit> {
        let replay = watch::until_over(client, replay).await?;
        let audit = replay.audit.unwrap_or_default();
        let exit = match replay.status {
            ReplayState::Completed if audit.differences > audit.repaired => Exit::Differs,
            ReplayState::Completed if audit.unverifiable_windows + replay.unevaluable_records > 0 => {
                Exit::Unsure
            }
            ReplayState::Completed => Exit::Done,
            ReplayState::Cancelled => Exit::Cancelled,
            _ => Exit::Failed,
        };
        let findings = if self.json { String::new() } else { watch::findings(client, &replay).await };
        self.print(&replay, report::summary(&replay) + &findings, exit)
    }

    fn print(&self, result: &impl Serialize, text: String, exit: Exit) -> Result<Exit> {
        let text = if self.json { serde_json::to_string(result)? } else { printable(&text) };
        // Whoever was reading may have seen enough, as `head` has.
        let _ = writeln!(std::io::stdout(), "{text}");
        Ok(exit)
    }
}
