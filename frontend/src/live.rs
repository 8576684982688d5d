//! The one connection to the server.

use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use gloo_net::websocket::Message;
use gloo_net::websocket::futures::WebSocket;
use gloo_timers::future::sleep;
use leptos::prelude::{Update as _, *};
use leptos::task::spawn_local;
use weir_shared::access::{Identity, Role};
use weir_shared::live::{Board, HEARTBEAT, Update};

use crate::{api, format, site};

const RETRY_FIRST: Duration = Duration::from_millis(250);
const RETRY_MAX: Duration = Duration::from_secs(3);
const REVISION_GAP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// Nothing has been heard yet.
    Connecting,
    /// The server cannot be reached, and never could.
    Unreachable,
    Live,
    /// What is shown is as of this second.
    Stale(i64),
}

#[derive(Clone, Copy)]
pub struct Live {
    board: RwSignal<Board>,
    pub link: RwSignal<Link>,
    /// Fires after windows have changed, once a second at most. Answers to questions of one's own follow it.
    pub revised: Trigger,
    revision_due: StoredValue<bool>,
}

impl Live {
    pub fn connect() -> Self {
        let live = Self {
            board: RwSignal::default(),
            link: RwSignal::new(Link::Connecting),
            revised: Trigger::new(),
            revision_due: StoredValue::new(false),
        };
        spawn_local(live.stay_connected());
        live
    }

    /// A part of the board, which wakes its readers only when that part changes.
    pub fn part<T: PartialEq + Send + Sync + 'static>(
        self,
        pick: impl Fn(&Board) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        Memo::new(move |_| self.board.with(&pick))
    }

    /// Whether the server would refuse an operator's change, or not hear of it.
    pub fn locked(self) -> Memo<bool> {
        self.locked_below(Role::Operator)
    }

    pub fn locked_below(self, role: Role) -> Memo<bool> {
        self.part(move |board| !board.allows(role) || self.link.get() != Link::Live)
    }

    /// For what is not even offered without the role.
    pub fn offers(self, role: Role) -> Memo<bool> {
        self.part(move |board| board.allows(role))
    }

    async fn stay_connected(self) {
        let mut pause = RETRY_FIRST;
        loop {
            match self.listen().await {
                Some(last_heard) => {
                    self.link.set(Link::Stale(last_heard));
                    pause = RETRY_FIRST;
                }
                None if self.link.get_untracked() == Link::Connecting => self.link.set(Link::Unreachable),
                None => {}
            }
            // A browser does not say why a WebSocket was refused. This leads to the sign-in page if that is the cause.
            spawn_local(async {
                if api::get::<Identity>("api/identity")
                    .await
                    .is_ok_and(|caller| !caller.role.includes(Role::Viewer))
                {
                    site::sign_in();
                }
            });
            sleep(pause).await;
            pause = (pause * 2).min(RETRY_MAX);
        }
    }

    /// Applies updates until the link breaks or falls silent, and returns when the last one came.
    async fn listen(self) -> Option<i64> {
        let mut socket =
            WebSocket::open(&format!("{}api/live", site::base().replacen("http", "ws", 1))).ok()?;
        let mut last_heard = None;
        while let Either::Left((Some(Ok(Message::Text(text))), _)) =
            select(socket.next(), pin!(sleep(3 * HEARTBEAT))).await
        {
            let Ok(update) = serde_json::from_str(&text) else { break };
            self.apply(update);
            if last_heard.replace(format::now()).is_none() {
                self.link.set(Link::Live);
            }
        }
        last_heard
    }

    fn apply(self, update: Update) {
        if matches!(update, Update::Windows { .. } | Update::Snapshot(_)) && !self.revision_due.get_value() {
            self.revision_due.set_value(true);
            spawn_local(async move {
                sleep(REVISION_GAP).await;
                self.revision_due.set_value(false);
                self.revised.notify();
            });
        }
        self.board.maybe_update(|board| board.apply(update));
    }
}
