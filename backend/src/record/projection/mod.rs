//! Picks a few fields out of a JSON object in one pass, without building the rest.

mod outline;

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};
pub use outline::Outline;
use smallvec::SmallVec;

use super::{Field, Unreadable};

/// Where a wanted field lands in [`Fields`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(usize);

#[derive(Default)]
pub struct Fields<'a>(SmallVec<[Field<'a>; 8]>);

impl<'a> std::ops::Index<Slot> for Fields<'a> {
    type Output = Field<'a>;

    fn index(&self, slot: Slot) -> &Field<'a> {
        &self.0[slot.0]
    }
}

/// The wanted fields, as a tree of names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Projection {
    members: Vec<Member>,
    slots: usize,
    is_exact: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Member {
    name: Box<[u8]>,
    slot: Slot,
    members: Vec<Member>,
    is_exact: bool,
}

impl Projection {
    /// One in which no name in other letter case stands in.
    pub fn exact() -> Self {
        Self { is_exact: true, ..Self::default() }
    }

    /// Adds a field, named as `totalAmt` or `customer.id`.
    pub fn want(&mut self, path: &str) -> Slot {
        let mut members = &mut self.members;
        let mut slot = Slot(0);
        for name in path.split('.').map(str::as_bytes) {
            let at = members.iter().position(|member| *member.name == *name).unwrap_or_else(|| {
                assert!(members.len() < u64::BITS as usize, "an object's members are tracked in one word");
                members.push(Member {
                    name: name.into(),
                    slot: Slot(self.slots),
                    members: Vec::new(),
                    is_exact: self.is_exact,
                });
                self.slots += 1;
                members.len() - 1
            });
            slot = members[at].slot;
            members = &mut members[at].members;
        }
        slot
    }

    /// The whole value must be valid JSON. Of a repeated name the last counts, as in most parsers; a name in
    /// other letter case stands in when the exact one is absent.
    pub fn read<'a>(&self, value: Option<&'a [u8]>, fields: &mut Fields<'a>) -> Result<(), Unreadable> {
        self.read_noting(value, fields, &mut |_| {})
    }

    fn reset(&self, fields: &mut Fields<'_>) {
        fields.0.clear();
        fields.0.resize_with(self.slots, Field::default);
    }

    /// `note` hears of each value that is passed, in order.
    fn read_noting<'a>(
        &self,
        value: Option<&'a [u8]>,
        fields: &mut Fields<'a>,
        note: &mut impl FnMut(Passed),
    ) -> Result<(), Unreadable> {
        self.reset(fields);
        if self.members.is_empty() {
            return Ok(());
        }
        let value = value.ok_or_else(|| Unreadable("the record has no value (a tombstone)".into()))?;
        let json = value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(value);
        let mut jiter = Jiter::new(json);
        if !matches!(jiter.peek(), Ok(Peek::Object)) {
            return Err(Unreadable("the value is not a JSON object".into()));
        }
        read_object(&self.members, json, &mut jiter, fields, note)
            .and_then(|()| jiter.finish())
            .map_err(|error| Unreadable(format!("the value is not valid JSON: {error}")))
    }
}

/// A value, and where it lies in the record.
struct Passed {
    bytes: Range<usize>,
    /// `None` if it is not wanted.
    slot: Option<Slot>,
    /// Fields inside it are wanted. If it is an object, they are passed next, and it takes no bytes itself.
    has_members: bool,
}

fn read_object<'a>(
    members: &[Member],
    json: &'a [u8],
    jiter: &mut Jiter<'a>,
    fields: &mut Fields<'a>,
    note: &mut impl FnMut(Passed),
) -> Result<(), JiterError> {
    let mut seen_exactly = 0u64;
    let mut next = jiter.known_object()?;
    while let Some(name) = next.map(str::as_bytes) {
        let mut wanted = None;
        for (index, member) in members.iter().enumerate() {
            if member.name.len() != name.len() {
                continue;
            }
            if *member.name == *name {
                seen_exactly |= 1 << index;
                wanted = Some(member);
                break;
            }
            if !member.is_exact && seen_exactly & 1 << index == 0 && member.name.eq_ignore_ascii_case(name) {
                wanted = wanted.or(Some(member));
            }
        }
        let (peek, start) = (jiter.peek()?, jiter.current_index());
        let (slot, inner) = wanted.map_or((None, &[][..]), |member| (Some(member.slot), &member.members));
        let passed = |end| Passed { bytes: start..end, slot, has_members: !inner.is_empty() };
        forget(inner, fields);
        if let Some(slot) = slot.filter(|_| peek == Peek::Object && !inner.is_empty()) {
            note(passed(start));
            fields.0[slot.0] = Field::Nested;
            read_object(inner, json, jiter, fields, note)?;
        } else {
            read_value(slot, peek, json, jiter, fields)?;
            note(passed(jiter.current_index()));
        }
        next = jiter.next_key()?;
    }
    Ok(())
}

#[inline]
fn read_value<'a>(
    slot: Option<Slot>,
    peek: Peek,
    json: &'a [u8],
    jiter: &mut Jiter<'a>,
    fields: &mut Fields<'a>,
) -> Result<(), JiterError> {
    let Some(slot) = slot else { return jiter.known_skip(peek) };
    let start = jiter.current_index();
    fields.0[slot.0] = match peek {
        Peek::String => {
            let (text, unquoted) = (jiter.known_str()?.as_bytes(), &json[start + 1..]);
            // The parser lends from the record itself unless it had escapes to resolve.
            let in_place = text.as_ptr() == unquoted.as_ptr();
            Field::Text(if in_place {
                Cow::Borrowed(&unquoted[..text.len()])
            } else {
                Cow::Owned(text.into())
            })
        }
        _ => {
            jiter.known_skip(peek)?;
            match peek {
                Peek::Null => Field::Null,
                Peek::True | Peek::False => Field::Bool(peek == Peek::True),
                Peek::Object | Peek::Array => Field::Nested,
                _ => Field::Number(jiter.slice_to_current(start)),
            }
        }
    };
    Ok(())
}

/// A repeated object replaces the earlier one, members and all.
fn forget(members: &[Member], fields: &mut Fields<'_>) {
    for member in members {
        fields.0[member.slot.0] = Field::Missing;
        forget(&member.members, fields);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn pick<'a>(path: &str, json: &'a str) -> Result<Field<'a>, String> {
        let mut projection = Projection::default();
        let slot = projection.want(path);
        let mut fields = Fields::default();
        projection
            .read(Some(json.as_bytes()), &mut fields)
            .map(|()| fields[slot].clone())
            .map_err(|reason| reason.0)
    }

    #[test]
    fn layout_does_not_matter() {
        let layouts = [
            r#"{"a":{"id":7}}"#,
            "\u{feff}{\r\n  \"x\": [1, {\"id\": 2}],\r\n  \"a\" : { \"id\" : 7 }\r\n}\r\n",
            r#"{"\u0061":{"id":7}}"#,
            r#"{"A":{"ID":7}}"#,
            r#"{"a":{"ID":1,"id":7,"Id":2}}"#,
            r#"{"a":{"id":1},"a":{"id":7}}"#,
        ];
        for json in layouts {
            assert_eq!(pick("a.id", json), Ok(Field::Number(b"7")), "{json}");
        }
    }

    #[test]
    fn a_value_must_be_one_whole_object() {
        let deep = format!(r#"{{"id":1,"x":{}{}}}"#, "[".repeat(10_000), "]".repeat(10_000));
        for json in [r#"{"id":1"#, r#"{"id":1}{"id":2}"#, r#"{"id":NaN}"#, &deep] {
            assert!(pick("id", json).unwrap_err().starts_with("the value is not valid JSON"));
        }
        for json in ["", "null", "[]", "id=1"] {
            assert_eq!(pick("id", json).unwrap_err(), "the value is not a JSON object");
        }
    }

    fn document() -> impl Strategy<Value = String> {
        let leaves =
            vec!["null", "true", "0", "-1.50", "2e3", r#""""#, r#""é""#, r#""\n\u00e9\"""#, "[]", "[1,{}]"];
        let object = |value: BoxedStrategy<String>| {
            prop::collection::vec(("[ab]", value), 0..4).prop_map(|members| {
                let members: Vec<_> =
                    members.iter().map(|(name, value)| format!("\"{name}\": {value}")).collect();
                format!("{{{}}}", members.join(","))
            })
        };
        object(prop::sample::select(leaves).prop_map(String::from).prop_recursive(3, 16, 4, object).boxed())
    }

    proptest! {
        #![proptest_config(crate::record::seeded(2000))]

        #[test]
        fn agrees_with_a_whole_parse(json in document(), cut in prop::option::of(any::<prop::sample::Index>())) {
            let mut chars: Vec<char> = json.chars().collect();
            if let Some(cut) = cut {
                chars.remove(cut.index(chars.len()));
            }
            let json: String = chars.into_iter().collect();
            let whole = serde_json::from_str::<Value>(&json).ok().filter(Value::is_object);
            let expected = whole.as_ref().map(|whole| whole.pointer("/a/b"));
            match (pick("a.b", &json).ok(), expected) {
                (None, None)
                | (Some(Field::Missing), Some(None))
                | (Some(Field::Null), Some(Some(Value::Null)))
                | (Some(Field::Bool(true)), Some(Some(Value::Bool(true))))
                | (Some(Field::Nested), Some(Some(Value::Array(_) | Value::Object(_)))) => {}
                (Some(Field::Text(text)), Some(Some(Value::String(whole)))) => prop_assert_eq!(&*text, whole.as_bytes()),
                (Some(Field::Number(digits)), Some(Some(whole))) => {
                    prop_assert_eq!(&serde_json::from_slice::<Value>(digits).unwrap(), whole);
                }
                (picked, expected) => prop_assert!(false, "{json}: {picked:?}, not {expected:?}"),
            }
        }
    }
}
