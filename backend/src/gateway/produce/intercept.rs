//! What is done to a record before it is sent. A step that cannot be carried out refuses the record, so nothing that
//! should have been masked gets through.

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Draft, Rules};
use crate::gateway::Side;
use crate::gateway::json::{self, Members, WALK_DEPTH_MAX};
use crate::kafka::check_name;
use crate::record::{Filter, Header, Time};

const MASK: &str = "***";

/// As it is written.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    header: Option<String>,
    mask: Option<String>,
    set: Option<String>,
    route: Option<String>,
    value: Option<toml::Value>,
    when: Option<String>,
}

pub struct Step {
    action: Action,
    when: Option<Filter>,
}

enum Action {
    Header(String, String),
    Edit(Edit),
    Route(String),
}

struct Edit {
    path: Vec<String>,
    value: Box<RawValue>,
    /// A mask changes only what is there. Setting makes the field, and the objects on the way to it.
    is_mask: bool,
}

impl Step {
    pub fn new(Entry { header, mask, set, route, value, when }: Entry) -> anyhow::Result<Self> {
        let edit = |path: String, value: toml::Value, is_mask| {
            let path = field_path(&path)?;
            anyhow::Ok(Action::Edit(Edit { path, value: to_raw_value(&plain(value))?, is_mask }))
        };
        let action = match (header, mask, set, route, value) {
            (Some(name), None, None, None, Some(value)) => Action::Header(name, text(value)),
            (None, Some(path), None, None, value) => edit(path, value.unwrap_or(MASK.into()), true)?,
            (None, None, Some(path), None, Some(value)) => edit(path, value, false)?,
            (None, None, None, Some(topic), None) => check_name(&topic).map(|()| Action::Route(topic))?,
            _ => bail!("give one of `header` with `value`, `set` with `value`, `mask` or `route`"),
        };
        Ok(Self { action, when: when.as_deref().map(Filter::compile).transpose().context("when")? })
    }
}

/// The names on the way to a field. Other ways to write a path would match nothing, and nobody would notice.
pub fn field_path(path: &str) -> anyhow::Result<Vec<String>> {
    let path = path.trim();
    if let Some(rest) = path.strip_prefix("value.") {
        bail!("write `{rest}`, without `value.`; or `.{path}` if the value has a field of that name");
    }
    let names: Vec<_> =
        path.strip_prefix('.').unwrap_or(path).split('.').map(|name| name.trim().to_owned()).collect();
    let is_name = |name: &String| {
        !name.contains(['[', '*', '/', ',']) && name != "$" && !name.bytes().all(|byte| byte.is_ascii_digit())
    };
    ensure!(
        names.iter().all(is_name),
        "name one field, such as card.number; a list on the way needs no index"
    );
    Ok(names)
}

/// What is not text is taken as it is spelled.
pub fn text(value: toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// JSON has no dates.
fn plain(value: toml::Value) -> toml::Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => toml::Value::Array(items.into_iter().map(plain).collect()),
        toml::Value::Table(table) => {
            toml::Value::Table(table.into_iter().map(|(name, value)| (name, plain(value))).collect())
        }
        other => other,
    }
}

/// Takes the record through the steps of its topic, and of each that it is routed to. Returns where it ends up.
pub fn apply<'a>(
    rules: &'a Rules,
    mut topic: &'a str,
    draft: &mut Draft,
    now: Time,
) -> Result<&'a str, String> {
    let mut passed = Vec::new();
    loop {
        let controls = rules.of(topic);
        // Each entry has its say once, which also ends a circle of routes.
        if passed.iter().any(|&earlier| std::ptr::eq(earlier, controls)) {
            return Ok(topic);
        }
        let mut route = None;
        for (Step { action, when }, number) in controls.steps.iter().zip(1..) {
            if route.is_some() && matches!(action, Action::Route(_)) {
                continue;
            }
            // The filter's own reason may quote what was to be masked, and this one is shown on the dashboard.
            let no_answer = || {
                format!(
                    "the `when` of step {number} for {topic} has no answer: a field is missing, or of another type"
                )
            };
            if !when.as_ref().map_or(Some(true), |when| holds(when, draft, now)).ok_or_else(no_answer)? {
                continue;
            }
            match action {
                Action::Header(name, value) => {
                    draft.headers.push(Header { name: name.as_bytes(), value: Some(value.as_bytes()) })
                }
                Action::Edit(edit) => {
                    draft.value = draft.value.as_deref().map(|value| edit.apply(value)).transpose()?
                }
                Action::Route(to) => route = Some(to.as_str()),
            }
        }
        let Some(to) = route.filter(|&to| to != topic) else { return Ok(topic) };
        // It was chosen among another topic's partitions.
        (topic, draft.partition) = (to, None);
        passed.push(controls);
    }
}

/// A key that is a JSON string is seen without its quotes, and a question about a tombstone's value is answered no.
fn holds(when: &Filter, draft: &Draft, now: Time) -> Option<bool> {
    let mut record = draft.record(now);
    let unquoted = record.key.and_then(|key| serde_json::from_slice::<String>(key).ok());
    record.key = unquoted.as_ref().map(String::as_bytes).or(record.key);
    let answer = when.matches(record, draft.headers.headers().iter()).ok();
    answer.or(draft.value.is_none().then_some(false))
}

impl Edit {
    fn apply(&self, value: &[u8]) -> Result<Vec<u8>, String> {
        let edited = || {
            let value = value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(value);
            let json: &RawValue = serde_json::from_slice(value).map_err(|_| "the value is not JSON")?;
            // Text may well hold JSON that was encoded twice, with the field inside.
            if !json.get().starts_with(['{', '[']) {
                return Err("the value is not a JSON object".into());
            }
            json::compact(self.within(json, &self.path, 0)?.get(), Side::Value)
                .map_err(|cause| format!("the value {cause}").into())
        };
        edited().map_err(|cause: Cause| {
            format!(
                "`{}` cannot be {}: {cause}",
                self.path.join("."),
                if self.is_mask { "masked" } else { "set" }
            )
        })
    }

    fn within(&self, json: &RawValue, path: &[String], depth: usize) -> Result<Box<RawValue>, Cause> {
        let text = json.get();
        match text.as_bytes()[0] {
            _ if depth > WALK_DEPTH_MAX => {
                Err(format!("it is nested more than {WALK_DEPTH_MAX} deep").into())
            }
            b'n' if self.is_mask => Ok(json.to_owned()),
            _ if path.is_empty() => Ok(self.value.clone()),
            b'[' => {
                let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter();
                Ok(to_raw_value(
                    &items.map(|item| self.within(item, path, depth + 1)).collect::<Result<Vec<_>, _>>()?,
                )?)
            }
            b'{' | b'n' => {
                let mut members =
                    serde_json::from_str::<Option<Members<Box<RawValue>>>>(text)?.unwrap_or_default();
                if !self.is_mask && members.keys().all(|name| self.rest_after(name, path).is_none()) {
                    members.insert(path[0].clone(), RawValue::NULL.to_owned());
                }
                for (name, value) in &mut members {
                    if let Some(rest) = self.rest_after(name, path) {
                        *value = self.within(value, rest, depth + 1)?;
                    }
                }
                Ok(to_raw_value(&members)?)
            }
            b'"' if text[1..].trim_start().starts_with(['{', '[']) => {
                Err("text on the way to it holds JSON".into())
            }
            _ if self.is_mask => Ok(json.to_owned()),
            _ => Err("something on the way to it is not an object".into()),
        }
    }

    /// What is left of the path after a member of this name, in any letter case. `"card.number"` is two steps at once,
    /// and is also a part of `card` to a mask.
    fn rest_after<'a>(&self, name: &str, path: &'a [String]) -> Option<&'a [String]> {
        name.split('.').try_fold(path, |path, part| {
            let Some((first, rest)) = path.split_first() else { return self.is_mask.then_some(path) };
            (first.eq_ignore_ascii_case(part)
                || !part.is_ascii() && first.to_lowercase() == part.to_lowercase())
            .then_some(rest)
        })
    }
}

type Cause = Box<dyn std::error::Error>;

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(step: &str, value: &str) -> Result<String, String> {
        let rules = Rules::parse(&format!(r#"producer = [{{ topic = "t", before = [{step}] }}]"#)).unwrap();
        let mut draft = Draft { value: Some(value.into()), ..Draft::default() };
        apply(&rules, "t", &mut draft, Time(0)).map(|_| String::from_utf8(draft.value.unwrap()).unwrap())
    }

    #[test]
    fn a_mask_finds_its_field_however_it_is_written() {
        let mask = |value| edited(r#"{ mask = "card.number" }"#, value);
        for (given, expected) in [
            (
                r#"{"a": 1.10, "card": {"number": 4111, "b": 2}}"#,
                r#"{"a":1.10,"card":{"number":"***","b":2}}"#,
            ),
            (r#"{"Card":{"NUMBER":[1],"\u006eumber":2}}"#, r#"{"Card":{"NUMBER":"***","number":"***"}}"#),
            (
                r#"[{"card":[{"number":1},[{"number":2}],3]}]"#,
                r#"[{"card":[{"number":"***"},[{"number":"***"}],3]}]"#,
            ),
            (r#"{"card.number":1,"card.number.x":1}"#, r#"{"card.number":"***","card.number.x":"***"}"#),
            (r#"{"card":{"number":1},"card":null}"#, r#"{"card":null}"#),
            (r#"{"card":{"number":null},"number":1}"#, r#"{"card":{"number":null},"number":1}"#),
        ] {
            assert_eq!(mask(given).unwrap(), expected);
        }
        let deep = "[".repeat(10_000) + &"]".repeat(10_000);
        for value in [
            "number=4111",
            r#"{"card":"{\"number\":1}"}"#,
            r#""{\"card\":{\"number\":1}}""#,
            r#"{} {"card":{"number":1}}"#,
            "",
            &deep,
        ] {
            assert!(mask(value).unwrap_err().starts_with("`card.number` cannot be masked"));
        }
    }

    #[test]
    fn setting_makes_what_is_missing() {
        let set = |value| edited(r#"{ set = "meta.day", value = 2027-01-02 }"#, value);
        assert_eq!(set(r#"{"a":1}"#).unwrap(), r#"{"a":1,"meta":{"day":"2027-01-02"}}"#);
        assert_eq!(set(r#"{"Meta":{"day":0,"b":1}}"#).unwrap(), r#"{"Meta":{"day":"2027-01-02","b":1}}"#);
        assert!(set(r#"{"meta":5}"#).unwrap_err().contains("not an object"));
    }

    #[test]
    fn a_routed_record_meets_the_steps_of_both_topics_once() {
        let rules = Rules::parse(r#"producer = [
            { topic = "a", before = [{ route = "b", when = "value.n > 1" }, { route = "c" }, { mask = "x" }] },
            { topic = "b", before = [{ mask = "y" }, { header = "h", value = 1 }, { route = "a" }] },
        ]"#).unwrap();
        let send = |value: &str| {
            let mut draft = Draft { value: Some(value.into()), ..Draft::default() };
            let topic = apply(&rules, "a", &mut draft, Time(0))?;
            Ok((
                topic,
                String::from_utf8(draft.value.unwrap()).unwrap(),
                draft.headers.headers().iter().count(),
            ))
        };
        assert_eq!(send(r#"{"n":1,"x":1,"y":1}"#), Ok(("c", r#"{"n":1,"x":"***","y":1}"#.into(), 0)));
        assert_eq!(send(r#"{"n":2,"x":1,"y":1}"#), Ok(("a", r#"{"n":2,"x":"***","y":"***"}"#.into(), 1)));
        let refusal: String = send(r#"{"n":"4111"}"#).unwrap_err();
        assert!(refusal.starts_with("the `when` of step 1 for a has no answer") && !refusal.contains("4111"));
    }

    #[test]
    fn a_condition_sees_a_key_without_quotes_and_lets_a_tombstone_pass() {
        let steps = r#"{ route = "large", when = "value.n > 1" }, { mask = "n" }, { route = "vip", when = "key == 'vip'" }"#;
        let rules = Rules::parse(&format!(r#"producer = [{{ topic = "t", before = [{steps}] }}]"#)).unwrap();
        for (key, topic) in [("vip", "vip"), (r#""vip""#, "vip"), ("other", "t")] {
            let mut draft = Draft { key: Some(key.into()), ..Draft::default() };
            assert_eq!((apply(&rules, "t", &mut draft, Time(0)), draft.value), (Ok(topic), None));
        }
    }
}
