//! What this instance tells the others that share its database, and what it knows of them.

use weir_shared::Instance;

use super::App;
use crate::store::leases::Notes;
use crate::work::note;

const SUBJECT: &str = "instance";

impl App {
    /// Oldest first.
    pub fn instances(&self) -> Vec<Instance> {
        let mut all = self.context.fleet.heard(SUBJECT);
        all.push(Instance { answering: true, ..self.instance() });
        all.sort_by_key(|instance| instance.started_at);
        all
    }

    fn instance(&self) -> Instance {
        let duties: Vec<_> = self
            .pipelines
            .all()
            .iter()
            .map(|pipeline| (pipeline.plan.name.clone(), pipeline.duty()))
            .collect();
        let reading = duties.iter().filter(|(_, duty)| !duty.partitions.is_empty());
        Instance {
            name: self.name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: self.started_at.timestamp(),
            answering: false,
            reads: reading.map(|(name, duty)| (name.clone(), duty.partitions.clone())).collect(),
            publishes: duties
                .iter()
                .filter(|(_, duty)| duty.publishes())
                .map(|(name, _)| name.clone())
                .collect(),
            replays: self.replays.running_here(),
            runs_orders: self.orders.as_ref().is_some_and(|orders| orders.runs_here()),
        }
    }

    pub(super) fn notes(&self) -> Notes {
        let mut notes = Notes::from([note(SUBJECT.into(), self.instance())]);
        notes.extend(self.pipelines.all().iter().map(|pipeline| pipeline.note()));
        notes.extend(self.replays.notes());
        notes.extend(self.orders.iter().filter_map(|orders| orders.note()));
        notes
    }
}
