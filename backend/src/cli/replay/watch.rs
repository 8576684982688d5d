//! Following a replay to its end, on standard error.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use weir_shared::replay::{Differences, Failures, Replay};

use super::report;
use crate::cli::client::{Client, RETRY_GAP, Refused, printable};

/// The first questions come sooner, so that a short replay is not kept waiting for.
const POLL_FIRST: Duration = Duration::from_millis(20);
const POLL_MAX: Duration = Duration::from_millis(250);
/// Long enough for the server to be restarted, which the replay survives.
const SILENCE_MAX: Duration = Duration::from_secs(120);
/// Where there is no terminal to draw a bar on.
const LINE_EVERY: Duration = Duration::from_secs(10);
const STEPS: f64 = 1000.0;
const FINDINGS_SHOWN: usize = 20;

pub async fn until_over(client: &Client, mut replay: Replay) -> Result<Replay> {
    let style =
        ProgressStyle::with_template("{bar:24.cyan/dim} {percent:>3}% {wide_msg}").expect("a valid template");
    let bar = ProgressBar::new(STEPS as u64).with_style(style);
    eprintln!("{}", printable(&report::title(&replay)));
    let (mut heard_at, mut line_at, mut gap) = (Instant::now(), Instant::now(), POLL_FIRST);
    while !replay.is_settled() {
        tokio::time::sleep(gap).await;
        let standing = match client.status(&replay.replay_group_id).await {
            Ok(now) => {
                (replay, heard_at, gap) = (now, Instant::now(), gap.mul_f64(1.2).min(POLL_MAX));
                report::standing(&replay)
            }
            Err(error) if error.is::<Refused>() || heard_at.elapsed() > SILENCE_MAX => {
                bar.finish_and_clear();
                return Err(anyhow::anyhow!("lost sight of replay {}: {error:#}", replay.number));
            }
            Err(error) => {
                gap = RETRY_GAP;
                format!("{error}; trying again")
            }
        };
        let standing = printable(&standing);
        if bar.is_hidden() && line_at.elapsed() >= LINE_EVERY {
            line_at = Instant::now();
            eprintln!("{:.0}% {standing}", (100.0 * replay.progress()).floor());
        }
        bar.set_position((replay.progress() * STEPS) as u64);
        bar.set_message(standing);
    }
    bar.finish_and_clear();
    Ok(replay)
}

/// The first few failures and differences, each on a new line. Failing to get them changes no exit status.
pub async fn findings(client: &Client, replay: &Replay) -> String {
    let list =
        |what| client.to(Method::GET, &[&replay.replay_group_id, what]).query(&[("limit", FINDINGS_SHOWN)]);
    let (what, count, lines) = match replay.audit {
        Some(audit) => {
            let listed: Differences = client.call(list("differences")).await.unwrap_or_default();
            (
                "differences",
                audit.differences + audit.unverifiable_windows,
                listed.differences.iter().map(report::difference).collect::<Vec<_>>(),
            )
        }
        None => {
            let listed: Failures = client.call(list("failures")).await.unwrap_or_default();
            (
                "failures",
                replay.refused_records + replay.unevaluable_records,
                listed.failures.iter().map(ToString::to_string).collect(),
            )
        }
    };
    let more = (count > lines.len() as u64)
        .then(|| format!("There are more at /api/replays/{}/{what}", replay.number));
    lines.into_iter().chain(more).map(|line| format!("\n  {line}")).collect()
}
