//! A page's state, as the parameters of its URL.

use std::collections::BTreeMap;
use std::rc::Rc;

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};

use crate::site;

pub type Parameters = BTreeMap<String, String>;

type Navigate = Rc<dyn Fn(&str, NavigateOptions)>;

#[derive(Clone, Copy)]
pub struct Address {
    pub parameters: Memo<Parameters>,
    path: Memo<String>,
    navigate: StoredValue<Navigate, LocalStorage>,
}

/// Those that are empty are left out.
pub fn link<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

/// After Back, the router may still have a URL that was set in place as its last, and would then not put that URL
/// into the address bar again. Setting the current one in place corrects it.
pub fn follow_history() {
    let address = Address::current();
    let listener = window_event_listener(leptos::ev::popstate, move |_| {
        address.go_to(&site::here(), true);
    });
    on_cleanup(move || listener.remove());
}

impl Address {
    pub fn current() -> Self {
        // Not the router's own map, which decodes each value twice.
        let search = use_location().search;
        let parameters = Memo::new(move |_| {
            form_urlencoded::parse(search.read().trim_start_matches('?').as_bytes()).into_owned().collect()
        });
        Self {
            parameters,
            path: use_location().pathname,
            navigate: StoredValue::new_local(Rc::new(use_navigate())),
        }
    }

    /// Empty if it is not there.
    pub fn get(self, name: &'static str) -> Memo<String> {
        Memo::new(move |_| self.parameters.read().get(name).cloned().unwrap_or_default())
    }

    /// As a step that Back undoes. An empty value takes the parameter away.
    pub fn go(self, changes: &[(&str, &str)]) {
        self.change(changes, false);
    }

    /// In place.
    pub fn set(self, changes: &[(&str, &str)]) {
        self.change(changes, true);
    }

    /// To another page, unless this one has been left meanwhile.
    pub fn open(self, url: &str) {
        self.navigate.try_with_value(|navigate| {
            navigate(&site::path(url), NavigateOptions { resolve: false, ..Default::default() })
        });
    }

    fn change(self, changes: &[(&str, &str)], replace: bool) {
        let Some(mut parameters) = self.parameters.try_get_untracked() else { return };
        parameters.extend(changes.iter().map(|&(name, value)| (name.into(), value.into())));
        let url = link(
            &self.path.get_untracked(),
            parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())),
        );
        self.go_to(&url, replace);
    }

    fn go_to(self, url: &str, replace: bool) {
        self.navigate.with_value(|navigate| {
            navigate(url, NavigateOptions { resolve: false, replace, scroll: false, ..Default::default() })
        });
    }
}
