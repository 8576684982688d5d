//! One window of a pipeline's tables against its recount, row by row.

use std::collections::BTreeMap;

use anyhow::Result;
use compact_str::{CompactString, ToCompactString};
use weir_shared::replay::{Difference, Finding};

use crate::pipeline::fold::WindowDelta;
use crate::pipeline::ledger::Ledger;
use crate::record::{Decimal, Tally, Time};
use crate::store::Tx;
use crate::store::pipelines::{self, Version};
use crate::store::replays::audits::DIFFERENCES_KEPT;
use crate::store::results::{KeyedTable, Tables, Texts, WindowRow};

/// A window of any width is gone through this many keys at a time.
const PAGE: usize = 4096;

/// How a window stands.
pub struct Verdict {
    pub start: Time,
    pub differences: u64,
    pub is_verified: bool,
    /// The first of the differences, or why the window could not be verified.
    pub listed: Vec<Difference>,
    /// How many were looked at.
    pub(super) rows: u64,
}

impl Verdict {
    pub(super) fn unverifiable(start: Time, reason: String) -> Self {
        let finding = Finding::Unverifiable { reason };
        let listed = vec![Difference { number: 0, start: start.timestamp(), key: None, finding }];
        Self { start, differences: 0, is_verified: false, listed, rows: 0 }
    }
}

pub(super) struct Comparison<'a> {
    pub tx: &'a Tx<'a>,
    pub ledger: &'a Ledger,
    pub recount: &'a Tables,
    pub late: Option<&'a WindowDelta>,
    pub start: Time,
    pub is_compacted: bool,
    /// If given, each row that differs is set right and stamped with it.
    pub repair: Option<Version>,
}

/// By key: what the table has, and what it should have. A tally of no records stands for no row.
type Page = BTreeMap<CompactString, (Option<Texts>, Tally)>;

impl Comparison<'_> {
    pub fn run(&self) -> Result<Verdict> {
        let Self { tx, start, ledger: Ledger { plan, tables, .. }, .. } = *self;
        let mut verdict = Verdict { start, differences: 0, is_verified: true, listed: Vec::new(), rows: 1 };
        let (label, mut tally) = (plan.windowing.label(start), Tally::default());
        if let Some(recounted) = self.recount.totals.look_up(tx, [start])?.remove(&start) {
            tally = recounted.tally;
        }
        let aggregates = &plan.layout.aggregates;
        self.late.iter().for_each(|late| tally.merge(&late.rows.total(aggregates), aggregates));
        // Compaction, now or once, and a log that was cut short all leave the partition's start where it was.
        match pipelines::given(tx, &self.ledger.id, start)? {
            Some(given) if tally.count < given => {
                return Ok(Verdict::unverifiable(
                    start,
                    format!("the topic has only {} of the {given} records that were counted", tally.count),
                ));
            }
            None if self.is_compacted => {
                return Ok(Verdict::unverifiable(start, "the topic is compacted".into()));
            }
            _ => {}
        }
        let keys = match tables.keyed.as_ref().zip(self.recount.keyed.as_ref()) {
            Some((keyed, recount)) => self.keyed_rows(keyed, recount, &label, &mut verdict)?,
            None => 0,
        };

        let stored = tables.totals.stored(tx, start)?;
        let expected = (tally.count > 0).then(|| {
            let mut texts = tables.texts(&tally);
            texts.push(keys.to_compact_string());
            texts
        });
        self.note(None, stored.as_ref().map(|stored| &stored.texts), expected.as_ref(), &mut verdict);
        // Whichever row has changed, the window's version is what tells the publisher and the dashboard.
        match self.repair.filter(|_| verdict.differences > 0) {
            None => {}
            Some(_) if tally.count == 0 && stored.is_none() => {}
            Some(version) if tally.count == 0 => {
                tables.totals.delete(tx, start)?;
                pipelines::note_removal(tx, &self.ledger.id, version, start, None)?;
            }
            Some(version) => {
                let late = stored.as_ref().map_or(0, |stored| stored.late);
                let closed = Some(stored.and_then(|stored| stored.closed).unwrap_or(Version::BEFORE_ALL));
                tables.totals.put(tx, &[WindowRow { start, label, tally, keys, late, version, closed }])?;
            }
        }
        Ok(verdict)
    }

    /// Returns how many keys there should be.
    fn keyed_rows(
        &self,
        keyed: &KeyedTable,
        recount: &KeyedTable,
        label: &str,
        verdict: &mut Verdict,
    ) -> Result<u64> {
        let (mut from, mut keys) = (Some(CompactString::default()), 0);
        let mut writer = keyed.writer(self.tx, self.repair.unwrap_or_default());
        while let Some(first) = from {
            let page;
            (page, from) = self.page(keyed, recount, label, &first)?;
            for (key, (stored, tally)) in &page {
                verdict.rows += 1;
                keys += u64::from(tally.count > 0);
                let expected = (tally.count > 0).then(|| self.ledger.tables.texts(tally));
                let differs = self.note(Some(key), stored.as_ref(), expected.as_ref(), verdict);
                let Some(version) = self.repair.filter(|_| differs) else { continue };
                if expected.is_some() {
                    writer.put(label, key, tally)?;
                } else {
                    keyed.delete(self.tx, label, key)?;
                    pipelines::note_removal(self.tx, &self.ledger.id, version, self.start, Some(key))?;
                }
            }
        }
        writer.finish().map(|()| keys)
    }

    /// Both sides from the key `from` on, and the first key of the next page.
    fn page(
        &self,
        keyed: &KeyedTable,
        recount: &KeyedTable,
        label: &str,
        from: &str,
    ) -> Result<(Page, Option<CompactString>)> {
        let mut page = Page::new();
        for (key, texts) in keyed.stored(self.tx, label, from, PAGE + 1)? {
            page.entry(key).or_default().0 = Some(texts);
        }
        recount.scan(self.tx, label, from, Version(-1), PAGE + 1, |key, tally| {
            page.entry(key.into()).or_default().1 = tally.clone();
            Ok(())
        })?;
        for (key, late) in
            self.late.iter().flat_map(|late| late.rows.iter()).filter(|(key, _)| key.as_str() >= from)
        {
            page.entry(key).or_default().1.merge(&late, &self.ledger.plan.layout.aggregates);
        }
        // Each side is whole up to this key, since it has given one more row than a page has.
        let next = page.keys().nth(PAGE).cloned();
        next.iter().for_each(|next| _ = page.split_off(next));
        Ok((page, next))
    }

    /// Returns whether the two differ.
    fn note(
        &self,
        key: Option<&str>,
        stored: Option<&Texts>,
        expected: Option<&Texts>,
        verdict: &mut Verdict,
    ) -> bool {
        let Ledger { tables, plan, .. } = self.ledger;
        let cells = |texts: &Texts| {
            tables.columns().map(String::from).zip(texts.iter().map(|text| text.to_string())).collect()
        };
        let finding = match (stored, expected) {
            (None, None) => return false,
            (Some(stored), Some(expected))
                if stored.iter().zip(expected).all(|(a, b)| is_same_number(a, b)) =>
            {
                return false;
            }
            (Some(stored), Some(expected)) => {
                Finding::Changed { stored: cells(stored), expected: cells(expected) }
            }
            (Some(stored), None) => Finding::Extra { stored: cells(stored) },
            (None, Some(expected)) => Finding::Missing { expected: cells(expected) },
        };
        verdict.differences += 1;
        if verdict.differences <= DIFFERENCES_KEPT {
            let key = key.map(|key| plan.shown_key(key));
            verdict.listed.push(Difference { number: 0, start: self.start.timestamp(), key, finding });
        }
        true
    }
}

/// `5.0` and `5.00` are one amount, and which of them a minimum keeps depends on the order of reading.
fn is_same_number(a: &str, b: &str) -> bool {
    let number = |text: &str| Decimal::parse_sum(text.as_bytes()).ok();
    a == b || number(a).zip(number(b)).is_some_and(|(a, b)| a.compare(&b).is_eq())
}
