//! `weir recover`: has a running server go on from a database that was restored from a backup.

use std::process::ExitCode;

use clap::Args;
use reqwest::Method;
use weir_shared::Recovered;

use super::client::Connection;

#[derive(Args)]
#[command(after_help = "Exit status: 0 done, 2 it was refused, 5 the server cannot be reached")]
pub struct RecoverCommand {
    /// Without one, all that have stopped for this reason
    pipeline: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl RecoverCommand {
    pub fn run(self) -> ExitCode {
        self.connection.run("recover", async |client| {
            let request = client.to(Method::POST, &[]).query(&[("pipeline", &self.pipeline)]);
            let Recovered { pipelines, orders } = client.call(request).await?;
            for name in &pipelines {
                println!("The pipeline {name} is catching up, and then publishes what Kafka lacks.");
            }
            if orders {
                println!("New orders go on from the last id in Kafka.");
            } else if pipelines.is_empty() {
                println!("Nothing has stopped because of a restore.");
            }
            Ok(0)
        })
    }
}
