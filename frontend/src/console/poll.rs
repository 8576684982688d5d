//! An answer of the server's that is kept fresh while it is on show.

use std::time::Duration;

use gloo_timers::future::sleep;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;

use crate::api;

pub const OFTEN: Option<Duration> = Some(Duration::from_secs(2));
pub const SELDOM: Option<Duration> = Some(Duration::from_secs(10));

pub struct Polled<T: Send + Sync + 'static> {
    /// The last good answer stays through a failure.
    pub value: RwSignal<Option<T>>,
    pub problem: RwSignal<Option<String>>,
    again: Trigger,
}

impl<T: Send + Sync> Copy for Polled<T> {}

impl<T: Send + Sync> Clone for Polled<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: DeserializeOwned + Send + Sync> Polled<T> {
    pub fn new(path: impl Fn() -> String + Send + Sync + 'static, every: Option<Duration>) -> Self {
        let polled = Self { value: RwSignal::new(None), problem: RwSignal::new(None), again: Trigger::new() };
        let (path, round) = (Memo::new(move |_| path()), StoredValue::new(0));
        Effect::new(move |before: Option<String>| {
            let (path, own) = (path.get(), round.get_value() + 1);
            polled.again.track();
            round.set_value(own);
            if before.is_some_and(|before| before != path) {
                polled.value.set(None);
            }
            let (asked, is_current) = (path.clone(), move || round.try_get_value() == Some(own));
            spawn_local(async move {
                loop {
                    let answer = api::get(&asked).await;
                    if !is_current() {
                        return;
                    }
                    polled.problem.set(answer.map(|value| polled.value.set(Some(value))).err());
                    let Some(every) = every else { return };
                    sleep(every).await;
                    while is_current() && document().hidden() {
                        sleep(every).await;
                    }
                    if !is_current() {
                        return;
                    }
                }
            });
            path
        });
        polled
    }

    pub fn refresh(self) {
        if !self.again.is_disposed() {
            self.again.notify();
        }
    }

    /// A part of it, which wakes its readers only when that part changes.
    pub fn part<U: Default + PartialEq + Send + Sync + 'static>(
        self,
        pick: impl Fn(&T) -> U + Send + Sync + 'static,
    ) -> Memo<U> {
        Memo::new(move |_| self.value.read().as_ref().map(&pick).unwrap_or_default())
    }

    /// What is wrong, or a skeleton until the first answer.
    pub fn standing(self) -> AnyView {
        let is_there = self.part(|_| true);
        (move || match self.problem.get() {
            Some(cause) => banner(cause),
            None if is_there.get() => ().into_any(),
            None => view! {
                <div class="skeleton rows" aria-busy="true">
                    <div></div>
                </div>
            }
            .into_any(),
        })
        .into_any()
    }
}

pub fn banner(cause: String) -> AnyView {
    view! {
        <p class="banner bad" role="alert">
            <span>{cause}</span>
        </p>
    }
    .into_any()
}
