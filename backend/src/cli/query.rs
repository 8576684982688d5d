//! `weir query`: a pipeline's results, from a running server.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use reqwest::{Method, RequestBuilder};
use weir_shared::pipeline::{KeyTotals, PipelineStatus, Rejects, TopKeys};

use super::client::{Client, Connection, printable};
use crate::view::inert;

/// A table is laid out in memory, and nobody reads more.
const TABLE_ROWS_MAX: usize = 10_000;

#[derive(Args)]
#[command(
    after_help = "Exit status: 0 done, 2 the request is wrong, 5 the server cannot be reached or the answer was cut short"
)]
pub struct QueryCommand {
    /// Without one, the pipelines are listed
    pipeline: Option<String>,
    /// Windows that start at or after this time, in UTC unless it says otherwise; or `2h ago`
    #[arg(long, allow_hyphen_values = true, value_name = "TIME", requires = "pipeline", conflicts_with_all = ["ranked", "rejects"])]
    from: Option<String>,
    /// And before this one
    #[arg(long, allow_hyphen_values = true, value_name = "TIME", requires = "pipeline", conflicts_with_all = ["ranked", "rejects"])]
    to: Option<String>,
    /// One row for each window and key, in place of the windows' totals
    #[arg(long, requires = "pipeline", conflicts_with_all = ["ranked", "rejects"])]
    rows: bool,
    /// This key's totals over --span. A key of several fields is a JSON array of strings
    #[arg(long, group = "ranked", requires = "pipeline", allow_hyphen_values = true)]
    key: Option<String>,
    /// The largest keys over --span
    #[arg(long, group = "ranked", requires = "pipeline", value_name = "COUNT")]
    top: Option<u32>,
    /// [default: 5m]
    #[arg(long, requires = "ranked", value_name = "DURATION")]
    span: Option<String>,
    /// The span ends with the window that holds this time [default: now]
    #[arg(long, requires = "ranked", allow_hyphen_values = true, value_name = "TIME")]
    at: Option<String>,
    /// The newest rejected and late records
    #[arg(long, requires = "pipeline", conflicts_with = "ranked")]
    rejects: bool,
    #[arg(long, default_value = "table", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Csv,
    Jsonl,
}

impl QueryCommand {
    pub fn run(self) -> ExitCode {
        self.connection.run("pipelines", async |client| match self.ask(client).await {
            // Whoever was reading has seen enough, as `head` has.
            Err(error)
                if error
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
            {
                Ok(0)
            }
            outcome => outcome.map(|()| 0),
        })
    }

    async fn ask(&self, client: &Client) -> Result<()> {
        let Some(pipeline) = &self.pipeline else {
            let all: Vec<PipelineStatus> = client.call(client.to(Method::GET, &[])).await?;
            let row = |status: &PipelineStatus| {
                let counts = [Some(status.records), Some(status.late), Some(status.rejected), status.lag]
                    .map(|count| count.map(|count| count.to_string()).unwrap_or_default());
                [status.name.clone(), status.topic.clone(), format!("{:?}", status.state).to_lowercase()]
                    .into_iter()
                    .chain(counts)
                    .collect()
            };
            return self.print(&all, &["name", "topic", "state", "records", "late", "rejected", "lag"], row);
        };
        let parameters = [("from", &self.from), ("to", &self.to), ("at", &self.at), ("span", &self.span)];
        let get =
            |path: &[&str]| client.to(Method::GET, &[&[pipeline.as_str()], path].concat()).query(&parameters);
        if let Some(key) = &self.key {
            self.print_keys(&[client.call(get(&["keys", key])).await?])
        } else if let Some(most) = self.top {
            self.print_keys(&client.call::<TopKeys>(get(&["top"]).query(&[("limit", most)])).await?.keys)
        } else if self.rejects {
            let Rejects { mut rejects, late } = client.call(get(&["rejects"])).await?;
            rejects.extend(late);
            self.print(&rejects, &["partition", "offset", "reason"], |record| {
                vec![record.partition.to_string(), record.offset.to_string(), record.reason.clone()]
            })
        } else {
            self.stream(client, get(&[if self.rows { "rows" } else { "windows" }])).await
        }
    }

    async fn stream(&self, client: &Client, request: RequestBuilder) -> Result<()> {
        let mut reply = client
            .send(request.query(&[("format", if self.format == Format::Jsonl { "jsonl" } else { "csv" })]))
            .await?;
        let (mut held, mut lines) = (Vec::new(), 0);
        while lines <= TABLE_ROWS_MAX + 1
            && let Some(chunk) = reply.chunk().await?
        {
            if self.format == Format::Table {
                lines += chunk.iter().filter(|&&byte| byte == b'\n').count();
                held.extend_from_slice(&chunk);
            } else {
                std::io::stdout().write_all(&chunk)?;
            }
        }
        let records = csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(&held[..])
            .into_records()
            .map_while(Result::ok);
        print_table(
            records
                .take(TABLE_ROWS_MAX + 1)
                .map(|record| record.iter().map(String::from).collect())
                .collect(),
        )?;
        if lines > TABLE_ROWS_MAX + 1 {
            eprintln!("There are more rows. Narrow --from and --to, or use --format csv for all.");
        }
        Ok(())
    }

    fn print_keys(&self, keys: &[KeyTotals]) -> Result<()> {
        let measures = keys
            .iter()
            .flat_map(|totals| totals.measures.keys())
            .map(String::as_str)
            .collect::<std::collections::BTreeSet<_>>();
        let row = |totals: &KeyTotals| {
            let first = [
                totals.key.as_slice().join(", "),
                totals.from.to_string(),
                totals.to.to_string(),
                totals.count.to_string(),
            ];
            first
                .into_iter()
                .chain(measures.iter().map(|&name| totals.measures.get(name).cloned().unwrap_or_default()))
                .collect()
        };
        self.print(
            keys,
            &[&["key", "from", "to", "count"][..], &Vec::from_iter(measures.iter().copied())].concat(),
            row,
        )
    }

    fn print<T: serde::Serialize>(
        &self,
        items: &[T],
        header: &[&str],
        row: impl Fn(&T) -> Vec<String>,
    ) -> Result<()> {
        let rows =
            [header.iter().map(|&name| name.into()).collect()].into_iter().chain(items.iter().map(row));
        match self.format {
            Format::Table => print_table(rows.collect()),
            Format::Jsonl => items
                .iter()
                .try_for_each(|item| Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(item)?)?)),
            Format::Csv => {
                let mut csv = csv::Writer::from_writer(Vec::new());
                rows.into_iter().try_for_each(|cells: Vec<String>| {
                    csv.write_record(cells.iter().map(|cell| inert(cell).into_owned()))
                })?;
                Ok(std::io::stdout().write_all(&csv.into_inner()?)?)
            }
        }
    }
}

/// The first row is the header. A column of numbers is set to the right.
fn print_table(rows: Vec<Vec<String>>) -> Result<()> {
    let column = |index: usize| rows.iter().map(move |row| row[index].as_str());
    let layout = |index| {
        (
            column(index).map(|cell| cell.chars().count()).max().unwrap_or(0),
            column(index).skip(1).all(|cell| cell.is_empty() || cell.parse::<f64>().is_ok()),
        )
    };
    let columns: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(layout).collect();
    for row in &rows {
        let cell = |(cell, &(width, is_numeric)): (&String, &(usize, bool))| {
            if is_numeric { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        };
        let line = row.iter().zip(&columns).map(cell).collect::<Vec<_>>().join("  ").replace('\n', " ");
        writeln!(std::io::stdout(), "{}", printable(line.trim_end()))?;
    }
    Ok(())
}
