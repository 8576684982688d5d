//! The WebSocket at `/api/live`: a snapshot of the [`Board`], then updates to it.
//!
//! The server and the dashboard keep their boards with the same [`Board::apply`], so a snapshot taken at any
//! moment equals an earlier one with the updates since.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::{Identity, Role};
use crate::gateway::GatewayStatus;
use crate::orders::OrdersStatus;
use crate::pipeline::{KeyTotals, PipelineStatus, Reject, Window};
use crate::replay::Replay;
use crate::{Health, Instance};

/// A day of minutes, and a little more.
pub const WINDOWS_KEPT: usize = 1500;
pub const REPLAYS_KEPT: usize = 50;
/// Of the gateway's consumer instances, and of its topics.
pub const GATEWAY_ROWS_KEPT: usize = 200;
/// The server sends something at least this often, so that a client can tell silence from a dead link.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Board {
    pub read_only: bool,
    /// Whom the snapshot is for.
    pub identity: Identity,
    pub health: Health,
    /// Oldest first.
    pub instances: Vec<Instance>,
    pub pipelines: BTreeMap<String, PipelineBoard>,
    /// `None` unless the order scenario runs.
    pub orders: Option<OrdersStatus>,
    /// Newest first.
    pub replays: Vec<Replay>,
    pub gateway: GatewayStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PipelineBoard {
    pub status: Option<PipelineStatus>,
    /// Oldest first.
    pub windows: Vec<Window>,
    /// Over the newest five windows.
    pub top: Vec<KeyTotals>,
    pub rejects: Vec<Reject>,
    pub late: Vec<Reject>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
pub enum Update {
    Snapshot(Box<Board>),
    Heartbeat,
    Health(Health),
    Instances(Vec<Instance>),
    Pipeline(Box<PipelineStatus>),
    /// Windows that are new or have changed, each with its full values. One with a count of 0 has been removed.
    Windows {
        pipeline: String,
        windows: Vec<Window>,
    },
    Top {
        pipeline: String,
        keys: Vec<KeyTotals>,
    },
    Rejects {
        pipeline: String,
        rejects: Vec<Reject>,
        late: Vec<Reject>,
    },
    PipelineDeleted {
        pipeline: String,
    },
    Orders(OrdersStatus),
    Replay(Box<Replay>),
    Gateway(Box<GatewayStatus>),
}

impl Board {
    /// Whether its viewer may make a change that takes this role.
    pub fn allows(&self, role: Role) -> bool {
        !self.read_only && self.identity.role.includes(role)
    }

    /// Returns whether the board is different now.
    pub fn apply(&mut self, update: Update) -> bool {
        match update {
            Update::Snapshot(board) => set(self, *board),
            Update::Heartbeat => false,
            Update::Health(health) => set(&mut self.health, health),
            Update::Instances(instances) => set(&mut self.instances, instances),
            Update::Pipeline(status) => {
                let board = self.pipeline(status.name.clone());
                board.windows.retain(|window| Some(window.start) >= status.pruned_before);
                set(&mut board.status, Some(*status))
            }
            Update::Windows { pipeline, windows } => {
                let kept = &mut self.pipeline(pipeline).windows;
                let mut changed = false;
                for window in windows {
                    changed |= upsert(kept, window, |window| window.start);
                }
                kept.retain(|window| window.count > 0);
                kept.drain(..kept.len().saturating_sub(WINDOWS_KEPT));
                changed
            }
            // A ranking takes a while, and must not bring back a pipeline that has been deleted meanwhile.
            Update::Top { pipeline, keys } => {
                self.pipelines.get_mut(&pipeline).is_some_and(|board| set(&mut board.top, keys))
            }
            Update::Rejects { pipeline, rejects, late } => {
                let board = self.pipeline(pipeline);
                set(&mut board.rejects, rejects) | set(&mut board.late, late)
            }
            Update::PipelineDeleted { pipeline } => self.pipelines.remove(&pipeline).is_some(),
            Update::Orders(orders) => set(&mut self.orders, Some(orders)),
            Update::Gateway(gateway) => set(&mut self.gateway, *gateway),
            Update::Replay(replay) => {
                let changed = upsert(&mut self.replays, *replay, |replay| std::cmp::Reverse(replay.number));
                self.replays.truncate(REPLAYS_KEPT);
                changed
            }
        }
    }

    fn pipeline(&mut self, name: String) -> &mut PipelineBoard {
        self.pipelines.entry(name).or_default()
    }
}

fn set<T: PartialEq>(place: &mut T, value: T) -> bool {
    let changed = *place != value;
    *place = value;
    changed
}

fn upsert<T: PartialEq, K: Ord>(sorted: &mut Vec<T>, item: T, key: impl Fn(&T) -> K) -> bool {
    match sorted.binary_search_by_key(&key(&item), &key) {
        Ok(at) => set(&mut sorted[at], item),
        Err(at) => {
            sorted.insert(at, item);
            true
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn windows(minutes: impl IntoIterator<Item = i64>, count: u64) -> Update {
        let window = |minute| Window {
            start: Timestamp::from_second(minute * 60).unwrap(),
            count,
            ..Window::default()
        };
        Update::Windows { pipeline: "p".into(), windows: minutes.into_iter().map(window).collect() }
    }

    fn shown(board: &Board) -> Vec<(i64, u64)> {
        board.pipelines["p"]
            .windows
            .iter()
            .map(|window| (window.start.as_second() / 60, window.count))
            .collect()
    }

    #[test]
    fn windows_are_replaced_in_place_and_stay_in_order() {
        let mut board = Board::default();
        assert!(board.apply(windows([3, 1], 5)));
        assert!(board.apply(windows([2, 3], 7)));
        assert!(!board.apply(windows([2], 7)));
        assert_eq!(shown(&board), [(1, 5), (2, 7), (3, 7)]);
    }

    #[test]
    fn only_the_newest_windows_are_kept() {
        let mut board = Board::default();
        board.apply(windows(0..WINDOWS_KEPT as i64 + 10, 1));
        assert_eq!(shown(&board).len(), WINDOWS_KEPT);
        assert_eq!(shown(&board)[0], (10, 1));
    }
}
