//! Keeps the board up to date from the database, after each commit, while anyone is watching.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_shared::live::{GATEWAY_ROWS_KEPT, REPLAYS_KEPT, Update, WINDOWS_KEPT};

use crate::http::Server;
use crate::pipeline::{Lag, Pipeline};
use crate::record::Time;
use crate::store::Commits;
use crate::store::pipelines::{List, Version};
use crate::work::spawn_scoped;

/// Commits that come closer together than this share one update.
const REFRESH_GAP: Duration = Duration::from_millis(15);
/// Health and the controls change without a commit.
const REFRESH_AT_LEAST_EVERY: Duration = Duration::from_millis(200);
const RANK_GAP: Duration = Duration::from_millis(500);
const GATEWAY_GAP: Duration = Duration::from_secs(1);
const TOP_KEYS: usize = 10;
const TOP_WINDOWS: i64 = 5;
const REJECTS_SHOWN: usize = 20;

/// What the board has of each pipeline, by name.
pub type Seen = HashMap<String, Shown>;

#[derive(Default)]
pub struct Shown {
    id: Option<String>,
    version: Version,
    at: Option<Time>,
}

impl Server {
    /// Runs until the stop.
    pub(in crate::http) fn feed(&self) {
        let context = &self.app.context;
        thread::scope(|scope| {
            spawn_scoped(scope, "live-top", || self.rank());
            spawn_scoped(scope, "live-gateway", || self.follow_gateway());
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

    /// The gateway has nothing in the database, and so does not wait for it.
    fn follow_gateway(&self) {
        while !self.app.context.stopping() {
            if self.hub.viewers() > 0 {
                self.refresh_gateway();
            }
            self.app.context.sleep(GATEWAY_GAP);
        }
    }

    pub(super) fn refresh_gateway(&self) {
        self.hub.push(Update::Gateway(self.app.gateway.status(GATEWAY_ROWS_KEPT).into()));
    }

    pub(super) fn refresh(&self) {
        // Held throughout, so that an older reading never overwrites a newer one.
        let mut seen = self.hub.feed.lock();
        self.hub.push(Update::Health(self.app.health()));
        self.hub.push(Update::Instances(self.app.instances()));
        // What cannot be read stays on the board as it was, and the health says why.
        let pipelines = self.app.pipelines.all();
        for name in forget_deleted(&mut seen, &pipelines) {
            self.hub.push(Update::PipelineDeleted { pipeline: name });
        }
        for pipeline in &pipelines {
            let _ = self.refresh_pipeline(pipeline, shown(&mut seen, pipeline));
        }
        let orders = self.app.orders.iter().flat_map(|orders| orders.status()).map(Update::Orders);
        let replays = self.app.replays.newest(i64::MAX, REPLAYS_KEPT as u32).into_iter().flatten();
        orders
            .chain(replays.map(|replay| Update::Replay(replay.into())))
            .for_each(|update| self.hub.push(update));
    }

    fn refresh_pipeline(
        &self,
        pipeline: &Pipeline,
        Shown { version: seen, at, .. }: &mut Shown,
    ) -> Result<()> {
        let name = || pipeline.plan.name.clone();
        self.hub.push(Update::Pipeline(pipeline.status(Lag::Recent)?.into()));
        pipeline.query(|query| {
            let (version, now) = (query.version(), Time::now());
            // A window that was written ahead of its time gets no new version when that time comes.
            if query.has_uncovered(*seen, at.replace(now).unwrap_or(now)..now)? {
                *seen = Version::default();
            }
            if version != *seen {
                let mut windows = query.removed_windows(*seen)?;
                windows.extend(query.recent_windows(*seen, WINDOWS_KEPT, now)?);
                self.hub.push(Update::Windows { pipeline: name(), windows });
                let (rejects, late) =
                    (query.listed(List::Rejected, REJECTS_SHOWN)?, query.listed(List::Late, REJECTS_SHOWN)?);
                self.hub.push(Update::Rejects { pipeline: name(), rejects, late });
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
            let pipelines = self.app.pipelines.all();
            forget_deleted(&mut seen, &pipelines);
            for pipeline in pipelines
                .iter()
                .filter(|pipeline| self.hub.viewers() > 0 && self.hub.shows(&pipeline.plan.name))
            {
                let _ = self.rank_pipeline(pipeline, &mut shown(&mut seen, pipeline).version);
            }
            context.sleep((started.elapsed() * 20).max(RANK_GAP));
        }
    }

    fn rank_pipeline(&self, pipeline: &Pipeline, seen: &mut Version) -> Result<()> {
        pipeline.query(|query| {
            let version = query.version();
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

/// Returns their names. One that has been made again under its name counts too.
fn forget_deleted(seen: &mut Seen, pipelines: &[Arc<Pipeline>]) -> Vec<String> {
    let is_there = |name: &str, id: Option<&str>| {
        pipelines.iter().any(|now| now.plan.name == name && (id.is_none() || now.id() == id))
    };
    seen.extract_if(|name, shown| !is_there(name, shown.id.as_deref())).map(|(name, _)| name).collect()
}

fn shown<'a>(seen: &'a mut Seen, pipeline: &Pipeline) -> &'a mut Shown {
    let shown = seen.entry(pipeline.plan.name.clone()).or_default();
    shown.id = pipeline.id().map(String::from);
    shown
}
