//! One replay, kept up to date.

use std::time::Duration;

use gloo_timers::future::sleep;
use leptos::prelude::*;
use leptos::task::spawn_local;
use weir_shared::replay::{Replay, ReplayDetail};

use crate::api;
use crate::live::Live;

const REFRESH_GAP: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Followed {
    /// From the live connection, or, for a job too old to be on the board, from the last fetch.
    pub replay: Memo<Option<Replay>>,
    /// Fetched whenever the status has changed. An error shows only if there has been no answer at all.
    pub detail: RwSignal<Option<Result<ReplayDetail, String>>>,
}

impl Followed {
    /// By the job's id or number. It stops when its owner leaves the page.
    pub fn new(name: String) -> Self {
        let (live, path): (Live, _) = (expect_context(), format!("api/replays/{}", api::escape(&name)));
        let detail = RwSignal::new(None::<Result<ReplayDetail, String>>);
        let on_board = live.part(move |board| {
            board
                .replays
                .iter()
                .find(|replay| replay.replay_group_id == name || replay.number.to_string() == name)
                .cloned()
        });
        spawn_local(async move {
            let mut fetched_for = None;
            while let Some(now) = on_board.try_get_untracked() {
                if now.is_none() || now != fetched_for {
                    let answer = api::get(&path).await;
                    fetched_for = now.filter(|_| answer.is_ok());
                    let is_first = detail.try_with_untracked(Option::is_none) == Some(true);
                    let is_missing =
                        is_first && answer.is_err() && on_board.try_get_untracked() == Some(None);
                    if answer.is_ok() || is_missing {
                        detail.try_set(Some(answer));
                    }
                    if is_missing {
                        return;
                    }
                }
                sleep(REFRESH_GAP).await;
            }
        });
        let replay = Memo::new(move |_| on_board.get().or_else(|| Some(detail.get()?.ok()?.replay)));
        Self { replay, detail }
    }

    pub fn part<T: Default + PartialEq + Send + Sync + 'static>(
        self,
        pick: fn(&ReplayDetail) -> T,
    ) -> Memo<T> {
        Memo::new(move |_| self.detail.read().iter().flatten().next().map(pick).unwrap_or_default())
    }
}
