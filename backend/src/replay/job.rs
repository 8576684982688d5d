//! One replay, from wherever it had come to, to its end.

use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::replay::ReplayState;

use super::finish;
use crate::kafka::{self, Scan};
use crate::orders::processor::{BATCH_MAX, Intake};
use crate::store::replays;
use crate::work::{Context, Halt, Pace, Trouble};

/// At a set rate, batches are this far apart.
const PACED_STEP: Duration = Duration::from_millis(50);

pub fn run(context: &Context, id: &str, waiting_for: &Trouble) {
    let name = format!("replay {id}");
    let attempt = || {
        feed(context, id, waiting_for).map_err(|error| match error.downcast_ref() {
            Some(kafka::Error::Gone(what)) => Halt(what.clone()).into(),
            _ => error,
        })
    };
    if let Err(Halt(cause)) = context.persist(&name, waiting_for, attempt) {
        let _ =
            context.persist(&name, waiting_for, || finish(context, id, ReplayState::Failed, Some(&cause)));
    }
}

fn feed(context: &Context, id: &str, waiting_for: &Trouble) -> Result<()> {
    let Context { kafka, store, .. } = context;
    let (job, mut saved) = store.read(|tx| Ok((replays::find(tx, id)?, replays::left(tx, id)?)))?;
    let Some(job) = job.filter(|job| job.status == ReplayState::Running) else { return Ok(()) };
    let mut wanted = job.requested_max_records.map_or(u64::MAX, |max| max.get() - job.processed_records);

    let mut scan = Scan::open(kafka, id, saved.clone())?;
    let mut pace = Pace::new(Instant::now());
    while wanted > 0 && !scan.is_done() {
        if context.stopping() {
            return Ok(());
        }
        let most = wanted.min(BATCH_MAX as u64) as usize;
        let allowed = pace.allowance(job.rate, Instant::now(), most);
        let mut intake = Intake::default();
        scan.step(allowed, |record| intake.push(record))?;
        pace.spend(intake.records());
        if *scan.left() != saved {
            // Progress is saved with its effect, so a restart neither repeats nor skips a record.
            store.write(|tx| replays::advance(tx, id, &saved, scan.left(), intake.process(tx, id)?))?;
            saved.clone_from(scan.left());
            wanted -= intake.records() as u64;
            if scan.waiting_for().is_none() {
                waiting_for.clear();
            }
        }
        if let Some(cause) = scan.waiting_for() {
            waiting_for.report(&format!("replay {id}"), cause);
        }
        if allowed < most {
            context.sleep(PACED_STEP);
        }
    }
    finish(context, id, ReplayState::Completed, None)
}
