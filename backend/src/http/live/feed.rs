//! Keeps the board up to date from the database, after each commit, while anyone is watching.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::live::{REPLAYS_KEPT, Update, WINDOWS_KEPT};

use crate::http::Server;
use crate::pipeline::{Lag, Pipeline};
use crate::record::Time;
use crate::store::Commits;
use crate::store::pipelines::Version;
use crate::work::spawn_scoped;

/// Commits that come closer together than this share one update.
const REFRESH_GAP: Duration = Duration::from_millis(15);
/// Health and the controls change without a commit.
const REFRESH_AT_LEAST_EVERY: Duration = Duration::from_millis(200);
const RANK_GAP: Duration = Duration::from_millis(500);
const TOP_KEYS: usize = 10;
const TOP_WINDOWS: i64 = 5;
const REJECTS_SHOWN: usize = 20;

/// The version of each pipeline that the board has.
pub type Seen = HashMap<String, Version>;

impl Server {
    /// Runs until the stop.
    pub fn feed(&self) {
        let context = &self.app.context;
        thread::scope(|scope| {
            spawn_scoped(scope, "live-top", || self.rank());
            let mut commits = Commits::default();
            while !context.stopping() {
                if self.hub.viewers() == 0 {
                    context.sleep(REFRESH_AT_LEAST_EVERY / 2);
                    continue;
                }
                self.refresh();
                context.sleep(REFRESH_GAP);
                context.store.await_commit(&mut commits, REFRESH_AT_LEAST_EVERY);
            }
        });
    }

    pub(super) fn refresh(&self) {
        // Held throughout, so that an older reading never overwrites a newer one.
        let mut seen = self.hub.feed.lock();
        self.hub.push(Update::Health(self.app.health()));
        // What cannot be read stays on the board as it was, and the health says why.
        for (name, pipeline) in &self.app.pipelines {
            let _ = self.refresh_pipeline(pipeline, seen.entry(name.clone()).or_default());
        }
        let orders = self.app.orders.iter().flat_map(|orders| orders.status()).map(Update::Orders);
        let replays = self.app.replays.newest(i64::MAX, REPLAYS_KEPT as u32).into_iter().flatten();
        orders
            .chain(replays.map(|replay| Update::Replay(replay.into())))
            .for_each(|update| self.hub.push(update));
    }

    fn refresh_pipeline(&self, pipeline: &Pipeline, seen: &mut Version) -> Result<()> {
        let name = || pipeline.plan.name.clone();
        self.hub.push(Update::Pipeline(pipeline.status(Lag::Recent)?.into()));
        pipeline.query(|query| {
            let version = query.version()?;
            if version != *seen {
                let mut windows = query.removed_windows(*seen)?;
                windows.extend(query.recent_windows(*seen, WINDOWS_KEPT, Time::now())?);
                self.hub.push(Update::Windows { pipeline: name(), windows });
                self.hub.push(Update::Rejects { pipeline: name(), rejects: query.rejects(REJECTS_SHOWN)? });
                *seen = version;
            }
            Ok(())
        })
    }

    /// Ranking reads every key of five windows, so it has a thread of its own and a twentieth of its time at most.
    fn rank(&self) {
        let (context, mut seen) = (&self.app.context, Seen::new());
        while !context.stopping() {
            let started = Instant::now();
            for (name, pipeline) in self.app.pipelines.iter().filter(|_| self.hub.viewers() > 0) {
                let _ = self.rank_pipeline(pipeline, seen.entry(name.clone()).or_default());
            }
            context.sleep((started.elapsed() * 20).max(RANK_GAP));
        }
    }

    fn rank_pipeline(&self, pipeline: &Pipeline, seen: &mut Version) -> Result<()> {
        pipeline.query(|query| {
            let version = query.version()?;
            if version != *seen
                && let Some(newest) = query.recent_windows(Version(0), 1, Time::now())?.pop()
            {
                let span = query.span(newest.start.into(), pipeline.plan.windowing.size.times(TOP_WINDOWS));
                self.hub.push(Update::Top {
                    pipeline: pipeline.plan.name.clone(),
                    keys: query.top(span, TOP_KEYS)?,
                });
                *seen = version;
            }
            Ok(())
        })
    }
}
