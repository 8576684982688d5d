//! Starting and stopping the read-ahead, and moving the positions when records have been delivered.

use std::time::{Duration, Instant};

use super::{Fetch, PATIENCE, Patience, Session, Standing};
use crate::gateway::consume::delivery::{Delivery, Fate, Receipt, Stretches};
use crate::gateway::{Error, Result};
use crate::kafka::{Edge, Kind, Positions};

/// An instance that is not asked for records for this long gives back the memory of its read-ahead.
const READ_AHEAD_KEPT_FOR: Duration = Duration::from_secs(5);

impl Session {
    /// For each step of a records call. Returns whether there may be records to take.
    pub(in crate::gateway::consume) fn prepare(&mut self) -> Result<bool> {
        if self.subscription.kind().is_none() {
            return Err(Error::State("the instance has no subscription or assignment".into()));
        }
        // Whoever asks for more has done with what came before.
        (self.is_working, self.last_read) = (false, Instant::now());
        self.follow_group();
        if self.delivery.is_some() {
            return Ok(false);
        }
        match self.start_fetching() {
            // As with any Kafka consumer, an outage only means that no records come.
            Err(Error::Kafka(error))
                if matches!(error.kind(), Kind::Unreachable | Kind::Passing | Kind::Missing) =>
            {
                self.problem = Some(error.to_string());
                Ok(matches!(self.fetch, Fetch::Running(_)))
            }
            started => started,
        }
    }

    fn start_fetching(&mut self) -> Result<bool> {
        self.follow_pattern()?;
        self.check_refusal()?;
        if self.standing != Standing::Holding {
            return Ok(false);
        }
        if let Fetch::Stopped = self.fetch {
            let mut waiting = Positions::new();
            if !self.held.is_empty() {
                self.resolve()?;
                let (positions, held) = (self.positions(), self.held.clone());
                let client = self.open()?;
                // Only to know whether to wait. One partition without a leader must not hold up the rest.
                waiting =
                    client.look_up(&Vec::from_iter(positions.keys().cloned()), Edge::End).unwrap_or_default();
                waiting.retain(|place, end| positions[place] < *end);
                client.fetch(&held)?;
            }
            (self.fetch, self.problem) = (Fetch::Running(waiting), None);
        }
        Ok(true)
    }

    /// The next records call starts again from the positions.
    pub(super) fn stop_fetching(&mut self) {
        if let (Fetch::Running(_), Some(client)) = (&self.fetch, &mut self.client) {
            // It fails only if the client has, and then so will the next start.
            let _ = client.fetch([]);
        }
        (self.fetch, self.delivery, self.round) = (Fetch::Stopped, None, self.round + 1);
    }

    pub(in crate::gateway::consume) fn round(&self) -> u64 {
        self.round
    }

    /// Whether records that were waiting when fetching began are still to come.
    pub(in crate::gateway::consume) fn expects_more_than(&self, gathered: &Stretches) -> bool {
        let Fetch::Running(waiting) = &self.fetch else { return false };
        waiting.iter().any(|(place, end)| gathered.get(place).is_none_or(|stretch| stretch.next < *end))
    }

    pub(in crate::gateway::consume) fn is_patient(&mut self, now: Instant) -> bool {
        if let Patience::Owed = self.patience {
            self.patience = Patience::Until(now + PATIENCE);
        }
        matches!(self.patience, Patience::Until(until) if now < until)
    }

    pub(in crate::gateway::consume) fn hand_over(&mut self, stretches: Stretches) -> Receipt {
        let (delivery, receipt) = Delivery::begin(stretches);
        if let Fetch::Running(waiting) = &mut self.fetch {
            if delivery.stretches.values().any(|stretch| stretch.records > 0) {
                self.problem = None;
            }
            if !delivery.stretches.is_empty() {
                waiting.clear();
                self.delivery = Some(delivery);
            }
        }
        self.patience = Patience::Spent;
        receipt
    }

    pub(super) fn follow_delivery(&mut self) {
        match self.delivery.as_ref().map(Delivery::fate) {
            None | Some(Fate::OnItsWay) => {}
            Some(Fate::Lost) => self.read_again(),
            Some(Fate::Delivered) => {
                for (place, stretch) in
                    self.delivery.take().into_iter().flat_map(|delivery| delivery.stretches)
                {
                    if stretch.records > 0 {
                        let counts = self.meter.topic(&place.topic);
                        counts.read.inc_by(stretch.records);
                        counts.bytes_read.inc_by(stretch.bytes);
                        (self.read, self.is_working) =
                            (self.read + stretch.records, !self.settings.auto_commit);
                        self.uncommitted.insert(place.clone(), stretch.next);
                    }
                    self.held.entry(place).and_modify(|next| *next = Some(stretch.next));
                }
            }
        }
    }

    pub(super) fn shed_read_ahead(&mut self) {
        if self.last_read.elapsed() >= READ_AHEAD_KEPT_FOR
            && self.delivery.is_none()
            && matches!(self.fetch, Fetch::Running(_))
            && self.client.as_ref().is_some_and(|client| client.has_read_ahead())
        {
            self.read_again();
        }
    }

    /// Drops the read-ahead. The next records call waits for it to come back.
    pub(in crate::gateway::consume) fn read_again(&mut self) {
        self.stop_fetching();
        self.patience = Patience::Owed;
    }
}
