//! A quick way through records that are laid out alike, as those of one producer are.
//!
//! An outline is an earlier record with its values cut out. A record that has the same bytes around its own values has
//! the same names in the same places, so only the values need reading. Whatever is unusual goes to the parser.

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, Peek};

use super::{Field, Fields, Passed, Projection, Slot, Unreadable, read_value};

/// Learning costs more than reading, so among records of many layouts it is done seldom.
const MISSES_BEFORE_LEARNING: u32 = 32;
const EVERY_BYTE: u64 = u64::MAX / 255;

/// Of one projection.
#[derive(Default)]
pub struct Outline {
    /// The record that it was learned from. Empty if there is none.
    model: Vec<u8>,
    gaps: Vec<Gap>,
    /// The wanted objects whose members are among the gaps.
    objects: Vec<Slot>,
    /// Where the model goes on after the last gap.
    tail: usize,
    misses_left: u32,
}

struct Gap {
    /// The model's bytes before it.
    lead: Range<usize>,
    slot: Option<Slot>,
    has_members: bool,
}

impl Outline {
    /// Gives exactly what [`Projection::read`] does.
    #[inline]
    pub fn read<'a>(
        &mut self,
        projection: &Projection,
        value: Option<&'a [u8]>,
        fields: &mut Fields<'a>,
    ) -> Result<(), Unreadable> {
        projection.reset(fields);
        if value.is_some_and(|json| self.follow(json, fields).is_some()) {
            return Ok(());
        }
        match self.misses_left.checked_sub(1) {
            Some(fewer) => {
                self.misses_left = fewer;
                projection.read(value, fields)
            }
            None => self.learn(projection, value, fields),
        }
    }

    #[cold]
    fn learn<'a>(
        &mut self,
        projection: &Projection,
        value: Option<&'a [u8]>,
        fields: &mut Fields<'a>,
    ) -> Result<(), Unreadable> {
        let (mut new, mut slots) = (Self::default(), Vec::new());
        self.misses_left = MISSES_BEFORE_LEARNING;
        projection.read_noting(value, fields, &mut |Passed { bytes, slot, has_members }| {
            slots.extend(slot.map(|slot| slot.0));
            if bytes.is_empty() {
                new.objects.extend(slot);
            } else {
                new.gaps.push(Gap {
                    lead: std::mem::replace(&mut new.tail, bytes.end)..bytes.start,
                    slot,
                    has_members,
                });
            }
        })?;
        // Which of two fields counts is the parser's to say, and its places are those after a byte order mark.
        slots.sort_unstable();
        let is_plain = slots.windows(2).all(|pair| pair[0] != pair[1]) && !new.gaps.is_empty();
        if let Some(json) = value.filter(|json| is_plain && json[0].is_ascii()) {
            *self = Self { model: json.into(), misses_left: self.misses_left, ..new };
        }
        Ok(())
    }

    /// `None` if the record does not fit, or is not valid.
    #[inline]
    fn follow<'a>(&self, json: &'a [u8], fields: &mut Fields<'a>) -> Option<()> {
        let mut rest = json;
        for gap in &self.gaps {
            rest = after(rest, &self.model[gap.lead.clone()])?;
            let (field, length) = match *rest.first()? {
                b'"' => plain_text(&rest[1..]).map(|text| (Field::Text(Cow::Borrowed(text)), text.len() + 2)),
                _ => plain_number(rest).map(|digits| (Field::Number(digits), digits.len())),
            }
            .unzip();
            let length = match (field, gap.slot) {
                (Some(field), Some(slot)) => {
                    fields.0[slot.0] = field;
                    length?
                }
                (Some(_), None) => length?,
                (None, _) => gap.parse(rest, fields)?,
            };
            rest = &rest[length..];
        }
        self.objects.iter().for_each(|slot| fields.0[slot.0] = Field::Nested);
        (!self.gaps.is_empty() && rest == &self.model[self.tail..]).then_some(())
    }
}

impl Gap {
    /// Returns how many bytes the value takes.
    #[inline(never)]
    fn parse<'a>(&self, json: &'a [u8], fields: &mut Fields<'a>) -> Option<usize> {
        let mut jiter = Jiter::new(json);
        let peek = jiter.peek().ok().filter(|&peek| !(self.has_members && peek == Peek::Object))?;
        read_value(self.slot, peek, json, &mut jiter, fields).ok().map(|()| jiter.current_index())
    }
}

/// A name with its punctuation is mostly one or two words long, which are compared without a call.
#[inline]
fn after<'a>(bytes: &'a [u8], lead: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = bytes.split_at_checked(lead.len())?;
    let is_same = match lead.len() {
        8..=16 => {
            start.first_chunk::<8>() == lead.first_chunk() && start.last_chunk::<8>() == lead.last_chunk()
        }
        _ => start == lead,
    };
    is_same.then_some(rest)
}

/// The length of the run before the first byte that `stops` marks by its top bit. Eight bytes are judged at once, and past
/// the end come zeros, which must stop it. Marks above the first may be wrong.
#[inline]
fn run(bytes: &[u8], stops: impl Fn(u64) -> u64) -> usize {
    let mut length = 0;
    loop {
        let rest = &bytes[length..];
        let padded = || rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        match stops(rest.first_chunk().map_or_else(padded, |word| u64::from_le_bytes(*word)))
            & (EVERY_BYTE * 0x80)
        {
            0 => length += 8,
            marks => return length + marks.trailing_zeros() as usize / 8,
        }
    }
}

/// Marks the bytes that are less than this, and those beyond ASCII.
#[inline]
fn below(word: u64, byte: u8) -> u64 {
    word.wrapping_sub(EVERY_BYTE * u64::from(byte)) | word
}

/// What lies before the closing quote, if that is ASCII without an escape.
#[inline]
fn plain_text(bytes: &[u8]) -> Option<&[u8]> {
    let equal = |word: u64, byte: u8| below(word ^ (EVERY_BYTE * u64::from(byte)), 1);
    let length = run(bytes, |word| below(word, b' ') | equal(word, b'"') | equal(word, b'\\'));
    (bytes.get(length) == Some(&b'"')).then(|| &bytes[..length])
}

/// A number of usual length without an exponent, at the start of these.
#[inline]
fn plain_number(bytes: &[u8]) -> Option<&[u8]> {
    let digits = |from: usize| {
        run(&bytes[from..], |word| below(word, b'0') | word.wrapping_add(EVERY_BYTE * u64::from(0x7f - b'9')))
    };
    let first = usize::from(bytes[0] == b'-');
    let mut end = first + digits(first);
    if end == first || bytes[first] == b'0' && end > first + 1 {
        return None;
    }
    if bytes.get(end) == Some(&b'.') {
        end += 1 + Some(digits(end + 1)).filter(|&decimals| decimals > 0)?;
    }
    (end <= 64 && !matches!(bytes.get(end), Some(b'e' | b'E'))).then(|| &bytes[..end])
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const NAMES: [&str; 6] = ["a", "b", "A", "longer_name", r"\u0061", "a name that takes three words"];
    const VALUES: [&str; 26] = [
        "0",
        "-0",
        "7",
        "-12.50",
        "12345678",
        "123456789012345678.25",
        "1e5",
        "1.5E-3",
        "null",
        "true",
        "[]",
        "[1,{\"a\":2}]",
        "{}",
        r#"{"b":3}"#,
        r#""""#,
        r#""x""#,
        r#""2019-09-10 00:09:08""#,
        r#""eight ch""#,
        r#""é""#,
        r#""\"\n""#,
        " 5",
        "01",
        "1.",
        "-",
        "\"\t\"",
        "\"open",
    ];
    const NOISE: &[u8] = b"\"\\{}[],:.-+e09/: \n\0\x1f\x7f\x80\xb0\xff";

    /// With `@` for each value.
    fn layout(dice: &mut fastrand::Rng, depth: u32) -> String {
        let member = |_| {
            let value = if depth < 2 && dice.u32(..3) == 0 { layout(dice, depth + 1) } else { "@".into() };
            format!("\"{}\":{}{value}", NAMES[dice.usize(..NAMES.len())], ["", " "][dice.usize(..2)])
        };
        format!("{{{}}}", Vec::from_iter((0..=depth as usize % 2 + 1).map(member)).join(","))
    }

    #[test]
    fn it_agrees_with_the_parser_and_with_serde_json_on_valid_and_broken_records() {
        let mut projection = Projection::default();
        let [_, inner, _] = ["b", "a.b", "longer_name"].map(|path| projection.want(path));
        let (mut dice, mut followed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1500 {
            let (layout, mut outline) = (layout(&mut dice, 0), Outline::default());
            for round in 0..100 {
                // The first is valid, so that there is something to follow.
                let most = if round == 0 { VALUES.len() - 5 } else { VALUES.len() };
                let pieces = layout
                    .split('@')
                    .enumerate()
                    .map(|(index, piece)| [if index > 0 { VALUES[dice.usize(..most)] } else { "" }, piece]);
                let mut json = String::from_iter(pieces.flatten()).into_bytes();
                let (at, noise) = (dice.usize(..json.len()), NOISE[dice.usize(..NOISE.len())]);
                match dice.u32(..8) {
                    _ if round == 0 => {}
                    0 => json[at] = noise,
                    1 => json.insert(at + 1, noise),
                    2 => drop(json.remove(at)),
                    3 => json.truncate(at),
                    _ => {}
                }

                let (mut quick, mut slow, shown) =
                    (Fields::default(), Fields::default(), String::from_utf8_lossy(&json));
                let read = outline.read(&projection, Some(&json), &mut quick).map(|()| quick.0.clone());
                assert_eq!(read, projection.read(Some(&json), &mut slow).map(|()| slow.0.clone()), "{shown}");
                if outline.follow(&json, &mut slow).is_none() {
                    continue;
                }
                followed += 1;
                // Like the parser, it passes over text that is not wanted without decoding it.
                let whole = serde_json::from_str::<&serde_json::value::RawValue>(&shown)
                    .unwrap_or_else(|error| panic!("{shown}: {error}"));
                let whole = serde_json::from_str::<Value>(whole.get()).unwrap_or_default();
                match (&quick[inner], whole.pointer("/a/b")) {
                    (Field::Number(digits), Some(number)) => {
                        assert_eq!(&serde_json::from_slice::<Value>(digits).unwrap(), number)
                    }
                    (Field::Text(text), Some(Value::String(whole))) => assert_eq!(&**text, whole.as_bytes()),
                    _ => {}
                }
            }
        }
        assert!(followed > 20_000, "{followed}");
    }
}
