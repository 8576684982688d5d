//! A definition, checked and made ready to run.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::tz::TimeZone;
use weir_shared::pipeline::{Definition, LatePolicy, OneOrMany};
use weir_shared::replay::Bound;

use super::windowing::Windowing;
use crate::kafka::is_topic_name;
use crate::record::{Aggregate, Filter, Millis, Projection, Slot};
use crate::refusal::Refusal;
use crate::store::results::{Layout, split_key};

const KEY_FIELDS_MAX: usize = 8;
const MEASURES_MAX: usize = 32;
/// With Weir's prefixes, a name still fits PostgreSQL's 63 bytes.
const NAME_BYTES_MAX: usize = 50;
/// No quoting frees these in PostgreSQL, in InnoDB, or in an upsert. A definition must work on every database.
const RESERVED: [&str; 11] = [
    "xmin",
    "xmax",
    "cmin",
    "cmax",
    "ctid",
    "tableoid",
    "db_row_id",
    "db_trx_id",
    "db_roll_ptr",
    "fts_doc_id",
    "excluded",
];

/// Two definitions with equal plans give the same results, however they are spelled.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub name: String,
    pub topic: String,
    pub from: Option<Bound>,
    pub filter: Option<String>,
    pub projection: Projection,
    pub time: Option<Wanted>,
    pub key: Vec<Wanted>,
    /// The field behind each of the layout's measures.
    pub measured: Vec<Wanted>,
    pub windowing: Windowing,
    pub late: LatePolicy,
    pub emit: Emit,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Emit {
    /// Tables only.
    Never,
    /// Each window also goes to the result topics, once it has closed.
    Close,
    /// And before that its running values, at most this often.
    Every(Millis),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub path: String,
    pub slot: Slot,
}

impl Plan {
    /// For a definition that has just been sent, whose author is to be told of a mistake.
    pub fn checked(definition: &Definition) -> Result<Self, Refusal> {
        Self::new(definition).map_err(|error| {
            let error = format!("{error:#}");
            let (setting, cause) = error.split_once(": ").unwrap_or(("definition", &error));
            Refusal::invalid(setting, cause)
        })
    }

    /// Every error begins with the setting that it is about.
    pub fn new(definition: &Definition) -> Result<Self> {
        let Definition { name, topic, .. } = definition;
        ensure!(
            is_name(name, &['-']),
            "name: use letters, digits, - and _, up to {NAME_BYTES_MAX}, not `{name}`"
        );
        ensure!(is_topic_name(topic), "topic: `{topic}` is no topic name");
        let filter = definition.filter.clone().filter(|filter| !filter.trim().is_empty());
        filter.as_deref().map(Filter::compile).transpose().context("filter")?;

        let mut projection = Projection::default();
        let mut want = |setting: &str, path: &str| {
            let path = path.trim();
            ensure!(
                !path.split('.').any(str::is_empty),
                "{setting}: `{path}` is not a field such as `customer.id`"
            );
            Ok(Wanted { path: path.into(), slot: projection.want(path) })
        };
        let time = definition.time.as_deref().map(|path| want("time", path)).transpose()?;
        let key_paths = definition.key.as_ref().map_or(&[][..], OneOrMany::as_slice);
        ensure!(key_paths.len() <= KEY_FIELDS_MAX, "key: at most {KEY_FIELDS_MAX} fields");
        let key = key_paths.iter().map(|path| want("key", path)).collect::<Result<Vec<_>>>()?;
        ensure!(definition.measures.len() <= MEASURES_MAX, "measures: at most {MEASURES_MAX}");
        let (mut aggregates, mut measured) = (Vec::new(), Vec::new());
        for (name, formula) in &definition.measures {
            let (aggregate, path) = parse_formula(formula).with_context(|| format!("measures.{name}"))?;
            aggregates.push(aggregate);
            measured.push(want("measures", path)?);
        }

        let layout = layout(definition, &key, aggregates)?;
        let (name, topic, windowing) = (name.clone(), topic.clone(), windowing(definition)?);
        let (from, late, emit) = (definition.from.clone(), definition.late, emit(definition)?);
        retain(definition)?;
        let marks = matches!(emit, Emit::Every(_));

        ensure!(
            !(marks && layout.columns().any(|column| column == "final")),
            "names: `final` is what marks the running values"
        );
        let plan = Self {
            name,
            topic,
            from,
            filter,
            projection,
            time,
            key,
            measured,
            windowing,
            late,
            emit,
            layout,
        };
        ensure!(!plan.result_topics().contains(&plan.topic), "topic: a pipeline cannot read its own results");
        Ok(plan)
    }

    pub fn zone_name(&self) -> &str {
        self.windowing.zone.iana_name().unwrap_or("UTC")
    }

    pub fn window_seconds(&self) -> u32 {
        (self.windowing.size.0 / Millis::SECOND.0) as u32
    }

    /// A joined key as the API shows it.
    pub fn shown_key(&self, key: &str) -> OneOrMany {
        match self.key.len() {
            1 => OneOrMany::One(key.into()),
            _ => OneOrMany::Many(split_key(key).map(String::from).collect()),
        }
    }

    pub fn corrections_topic(&self) -> String {
        format!("{}.corrections", self.name)
    }

    pub fn result_topics(&self) -> Vec<String> {
        let topics = self.layout.tables().cloned().chain([self.corrections_topic()]);
        topics.filter(|_| self.emit != Emit::Never).collect()
    }

    /// Those that someone must be allowed. Its results tell only of its source, but a change reaches its result topics.
    pub fn topics(&self, for_change: bool) -> Vec<String> {
        self.result_topics().into_iter().filter(|_| for_change).chain([self.topic.clone()]).collect()
    }
}

/// No part of the plan, since it may change.
pub fn retain(definition: &Definition) -> Result<Option<Millis>> {
    let Some(text) = &definition.retain else { return Ok(None) };
    let keep: Millis = text.parse().map_err(|cause| anyhow!("retain: {cause}"))?;
    // Whoever writes 6m or 0 is more likely to mean half a year or for ever.
    ensure!(
        keep >= Millis::MINUTE.times(60),
        "retain: at least 1h, not `{text}`. Give months in days, and leave it out to keep everything"
    );
    Ok(Some(keep))
}

fn emit(definition: &Definition) -> Result<Emit> {
    let text = definition.emit.as_deref().unwrap_or("never").trim();
    match (text.to_ascii_lowercase().as_str(), text.parse()) {
        ("never", _) => Ok(Emit::Never),
        ("close", _) => Ok(Emit::Close),
        (_, Ok(every)) if every >= Millis(100) => Ok(Emit::Every(every)),
        _ => bail!("emit: give never, close, or a duration of at least 100ms, not `{text}`"),
    }
}

fn parse_formula(formula: &str) -> Result<(Aggregate, &str)> {
    let call = formula.trim().strip_suffix(')').and_then(|call| call.split_once('('));
    let (function, path) =
        call.ok_or_else(|| anyhow!("`{formula}` is not a formula such as `sum(amount)`"))?;
    let aggregate = match function.trim().to_ascii_lowercase().as_str() {
        "sum" => Aggregate::Sum,
        "min" => Aggregate::Min,
        "max" => Aggregate::Max,
        "avg" => Aggregate::Avg,
        other => bail!("`{other}` is not one of sum, min, max and avg"),
    };
    Ok((aggregate, path))
}

fn windowing(definition: &Definition) -> Result<Windowing> {
    let duration = |setting: &str, text: &Option<String>, default: &str| {
        text.as_deref().unwrap_or(default).parse::<Millis>().map_err(|cause| anyhow!("{setting}: {cause}"))
    };
    let (size, grace) =
        (duration("window", &definition.window, "1m")?, duration("grace", &definition.grace, "10s")?);
    ensure!(
        size >= Millis::SECOND && size.0 % Millis::SECOND.0 == 0 && Millis::DAY.0 % size.0 == 0,
        "window: it must be whole seconds and divide a day evenly, as 10s, 5m and 1h do"
    );
    ensure!(grace <= Millis::DAY.times(366), "grace: at most a year");
    let name = definition.timezone.as_deref().unwrap_or("UTC").trim();
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    let zone =
        zone.ok_or_else(|| anyhow!("timezone: `{name}` is not a zone such as UTC or Europe/Berlin"))?;
    Ok(Windowing { size, grace, zone })
}

fn layout(definition: &Definition, key: &[Wanted], aggregates: Vec<Aggregate>) -> Result<Layout> {
    let names = &definition.names;
    let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let or = |name: &Option<String>, default: &str| name.clone().unwrap_or_else(|| plain(default));
    let layout = Layout {
        totals: or(&names.totals, &format!("{}_totals", definition.name)),
        keyed: or(&names.keyed, &format!("{}_keyed", definition.name)),
        window: or(&names.window, "window_start"),
        key: match &names.key {
            Some(columns) => columns.as_slice().to_vec(),
            None => key.iter().map(|field| plain(&field.path)).collect(),
        },
        count: or(&names.count, "count"),
        keys: or(&names.keys, "keys"),
        measures: definition.measures.keys().cloned().collect(),
        aggregates,
    };
    ensure!(
        layout.key.len() == key.len(),
        "names.key: give one name for each of the {} key fields",
        key.len()
    );

    check_names([&layout.totals, &layout.keyed].into_iter())?;
    check_names(layout.columns())?;
    Ok(layout)
}

/// These names go into SQL and JSON as they are, so they are held to what is safe in both.
fn check_names<'a>(names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        let lower = name.to_ascii_lowercase();
        ensure!(is_name(name, &[]), "names: use letters, digits and _, up to {NAME_BYTES_MAX}, not `{name}`");
        ensure!(
            !lower.starts_with("weir_") && !lower.starts_with("sqlite_"),
            "names: `{name}` has a reserved prefix"
        );
        ensure!(
            !RESERVED.contains(&lower.as_str()),
            "names: `{name}` has a meaning of its own to a database; choose another"
        );
        ensure!(seen.insert(lower), "names: `{name}` is used twice");
    }
    Ok(())
}

fn is_name(name: &str, also: &[char]) -> bool {
    (1..=NAME_BYTES_MAX).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || also.contains(&c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(settings: &str) -> Result<Plan> {
        Plan::new(&toml::from_str(&format!("name = 'web-hits'\ntopic = 'hits'\n{settings}"))?)
    }

    #[test]
    fn a_name_and_a_topic_are_enough() {
        let plan = plan("key = ['page.url', 'country']").unwrap();
        assert_eq!(
            (plan.layout.totals.as_str(), plan.layout.keyed.as_str()),
            ("web_hits_totals", "web_hits_keyed")
        );
        assert_eq!(plan.layout.key, ["page_url", "country"]);
        assert_eq!(
            (plan.windowing.size, plan.windowing.grace, plan.zone_name()),
            (Millis::MINUTE, Millis::seconds(10), "UTC")
        );
        assert!(plan.result_topics().is_empty());
    }

    #[test]
    fn spelling_makes_no_difference() {
        let respelled =
            plan("window = '60s'\ntimezone = 'utc'\nkey = ['id']\nmeasures.total = ' SUM( a.b ) '");
        assert_eq!(respelled.unwrap(), plan("key = 'id'\nmeasures.total = 'sum(a.b)'").unwrap());
    }

    #[test]
    fn a_mistake_is_named_by_its_setting() {
        let cases = [
            ("window = '7m'", "window:"),
            ("grace = 'soon'", "grace:"),
            ("timezone = 'Berlin'", "timezone: `Berlin` is not a zone"),
            ("filter = 'value.a ='", "filter: line 1, column 9"),
            ("emit = 'often'", "emit:"),
            ("retain = '6m'", "retain: at least 1h"),
            ("retain = '6M'", "retain: `6M` is not a duration"),
            ("emit = '5s'\nmeasures.final = 'max(x)'", "names: `final`"),
            ("time = 'a..b'", "time:"),
            ("measures.p = 'median(x)'", "measures.p: `median`"),
            ("measures.Count = 'sum(x)'", "names: `Count` is used twice"),
            ("names.totals = 'x\"; DROP TABLE y'", "names: use letters"),
            ("names.totals = 'weir_pipeline'", "names: `weir_pipeline` has a reserved prefix"),
            ("measures.xmin = 'min(x)'", "names: `xmin` has a meaning"),
            ("names.keyed = 'Excluded'", "names: `Excluded` has a meaning"),
            ("key = ['a', 'b']\nnames.key = 'a'", "names.key:"),
            ("emit = 'close'\nnames.totals = 'hits'", "topic: a pipeline cannot read its own results"),
        ];
        for (settings, start) in cases {
            let error = format!("{:#}", plan(settings).unwrap_err());
            assert!(error.starts_with(start), "{settings}: {error}");
        }
    }
}
