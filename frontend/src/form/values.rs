//! What is typed into a form, read as values. Pure.

use std::num::NonZeroU64;

use weir_shared::Problem;
use weir_shared::replay::{Bound, Moment};

use crate::api::problem;
use crate::format;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BoundDraft {
    pub kind: BoundKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BoundKind {
    /// The beginning, or the end.
    #[default]
    Edge,
    Time,
    Offsets,
    Group,
    Replay,
}

pub fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn needed(field: &str, text: &str, what: &str) -> Result<String, Problem> {
    given(text).ok_or_else(|| problem(Some(field), format!("Give {what}.")))
}

pub fn count<T: TryFrom<NonZeroU64>>(field: &str, text: &str) -> Result<Option<T>, Problem> {
    let read = |text: String| {
        let count = format::parse_count(&text).and_then(|count| count.try_into().ok());
        count.ok_or_else(|| problem(Some(field), format!("`{text}` is not a whole number above 0.")))
    };
    given(text).map(read).transpose()
}

impl BoundDraft {
    pub fn bound(&self, field: &str) -> Result<Option<Bound>, Problem> {
        let text = |what| needed(field, &self.text, what);
        Ok(Some(match self.kind {
            BoundKind::Edge => return Ok(None),
            BoundKind::Time => Bound::Time(Moment::Text(text("a time")?)),
            BoundKind::Group => Bound::Group(text("a consumer group")?),
            BoundKind::Replay => Bound::Replay(text("a replay's number")?),
            BoundKind::Offsets => match self.text.parse().map_err(|cause| problem(Some(field), cause))? {
                offsets @ Bound::Offsets(_) => offsets,
                _ => {
                    return Err(problem(
                        Some(field),
                        "Give offsets by partition, as in 0=500, 1=900.".into(),
                    ));
                }
            },
        }))
    }

    pub fn of(bound: &Bound) -> Self {
        let (kind, text) = match bound {
            Bound::Time(_) => (BoundKind::Time, bound.to_string()),
            Bound::Offsets(_) => (BoundKind::Offsets, bound.to_string()),
            Bound::Group(name) => (BoundKind::Group, name.clone()),
            Bound::Replay(name) => (BoundKind::Replay, name.clone()),
        };
        Self { kind, text }
    }
}
