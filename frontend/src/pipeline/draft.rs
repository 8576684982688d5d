//! The form's fields as they are typed, and the definition that they make. Pure.

use std::collections::BTreeMap;

use weir_shared::Problem;
use weir_shared::pipeline::{Definition, LatePolicy, OneOrMany};

use crate::api::problem;
use crate::form::{BoundDraft, count, given, needed};
use crate::format;

const NAME_CHARS_MAX: usize = 40;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    pub name: String,
    pub topic: String,
    pub time: String,
    pub timezone: String,
    pub window: String,
    pub grace: String,
    pub filter: String,
    /// Fields, with commas between.
    pub key: String,
    /// Formulas with commas between, each with or without `name =` before it.
    pub measures: String,
    pub late: LatePolicy,
    pub emit: String,
    pub from: BoundDraft,
    pub rate: String,
    pub retain: String,
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';', '\n']).map(str::trim).filter(|item| !item.is_empty())
}

/// Adds the item, or takes it out if it is there.
pub fn toggle(list: &mut String, item: &str) {
    let others = items(list).filter(|other| *other != item);
    *list = others.chain((!has(list, item)).then_some(item)).collect::<Vec<_>>().join(", ");
}

pub fn has(list: &str, item: &str) -> bool {
    items(list).any(|other| other == item)
}

/// With nothing that a name cannot have.
fn plain(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_").chars().take(NAME_CHARS_MAX).collect()
}

impl Draft {
    /// The same under another name, and so with tables of its own.
    pub fn like(definition: &Definition) -> Self {
        let text = |value: &Option<String>| value.clone().unwrap_or_default();
        let measures: Vec<_> = definition
            .measures
            .iter()
            .map(
                |(name, formula)| {
                    if *name == plain(formula) { formula.clone() } else { format!("{name} = {formula}") }
                },
            )
            .collect();
        Self {
            name: format!("{}_2", definition.name),
            topic: definition.topic.clone(),
            time: text(&definition.time),
            timezone: text(&definition.timezone),
            window: text(&definition.window),
            grace: text(&definition.grace),
            filter: text(&definition.filter),
            key: definition.key.as_ref().map(|key| key.as_slice().join(", ")).unwrap_or_default(),
            measures: measures.join(", "),
            late: definition.late,
            emit: text(&definition.emit),
            retain: text(&definition.retain),
            from: definition.from.as_ref().map(BoundDraft::of).unwrap_or_default(),
            rate: definition.rate.map(format::grouped).unwrap_or_default(),
        }
    }

    pub fn definition(&self) -> Result<Definition, Problem> {
        let topic = needed("topic", &self.topic, "the topic to count")?;
        let mut measures = BTreeMap::new();
        for item in items(&self.measures) {
            let (name, formula) = item
                .split_once('=')
                .map_or((plain(item), item), |(name, formula)| (name.trim().into(), formula.trim()));
            if measures.insert(name.clone(), formula.into()).is_some() {
                return Err(problem(Some("measures"), format!("Two measures are called {name}.")));
            }
        }
        let key = match items(&self.key).map(String::from).collect::<Vec<_>>() {
            fields if fields.len() > 1 => Some(OneOrMany::Many(fields)),
            mut fields => fields.pop().map(OneOrMany::One),
        };
        Ok(Definition {
            name: given(&self.name).unwrap_or_else(|| plain(&topic)),
            time: given(&self.time),
            timezone: given(&self.timezone),
            window: given(&self.window),
            grace: given(&self.grace),
            filter: given(&self.filter).map(|_| self.filter.clone()),
            late: self.late,
            emit: given(&self.emit),
            retain: given(&self.retain),
            from: self.from.bound("from")?,
            rate: count("rate", &self.rate)?,
            names: Default::default(),
            topic,
            key,
            measures,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_as_people_fill_it_in_makes_a_clean_definition() {
        let mut draft = Draft {
            topic: " shop.sales ".into(),
            measures: "sum(price.net);\r\n most = max(qty),".into(),
            ..Draft::default()
        };
        ["a", "b", "c", "a"].into_iter().for_each(|field| toggle(&mut draft.key, field));
        let clean = r#"{"name":"shop_sales","topic":"shop.sales","key":["b","c"],"measures":{"sum_price_net":"sum(price.net)","most":"max(qty)"}}"#;
        let clean: Definition = serde_json::from_str(clean).unwrap();
        assert_eq!(draft.definition().unwrap(), clean);
        assert_eq!(
            Draft::like(&clean).definition().unwrap(),
            Definition { name: "shop_sales_2".into(), ..clean }
        );
    }
}
