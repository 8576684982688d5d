//! JSON as Confluent's server writes it to Kafka, which is as Jackson does.
//!
//! A key must be the same to the byte, since its bytes choose the partition. A value differs in one way: its numbers
//! and repeated members stay as they were written.

use std::io::Write;

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use super::Side;

/// Jackson's own limit.
const DEPTH_MAX: usize = 1000;
/// For what is taken apart level by level, each of which reads the levels below it again.
pub const WALK_DEPTH_MAX: usize = 32;

/// Taken apart, a key needs many times its size.
const COMPOUND_KEY_BYTES_MAX: usize = 64 << 10;

/// Of a repeated name, the first place and the last value.
pub type Members<V> = IndexMap<String, V>;

/// `json` must be valid.
pub fn compact(json: &str, side: Side) -> Result<Vec<u8>, String> {
    let mut out = Vec::with_capacity(json.len());
    rewrite(json, side, &mut out)?;
    // Only now, when the depth is known to be small.
    if side == Side::Key && matches!(out[0], b'{' | b'[') {
        if out.len() > COMPOUND_KEY_BYTES_MAX {
            return Err(format!("is an object or a list of more than {COMPOUND_KEY_BYTES_MAX} bytes"));
        }
        let single = serde_json::from_str(json)
            .and_then(without_repeats)
            .map_err(|error| format!("is not JSON: {error}"))?;
        out.clear();
        rewrite(single.get(), side, &mut out)?;
    }
    Ok(out)
}

/// Appends the first JSON value in `bytes`. Whatever follows it is passed over.
pub fn write_first(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    match serde_json::Deserializer::from_slice(bytes).into_iter::<&RawValue>().next() {
        Some(Ok(json)) => rewrite(json.get(), Side::Value, out),
        Some(Err(error)) => Err(format!("is not JSON: {error}")),
        None => Err("is empty, which is not JSON".into()),
    }
}

fn without_repeats(json: &RawValue) -> serde_json::Result<Box<RawValue>> {
    match json.get().as_bytes()[0] {
        b'{' => {
            let members = serde_json::from_str::<Members<&RawValue>>(json.get())?.into_iter();
            let members = members.map(|(name, value)| Ok((name, without_repeats(value)?)));
            to_raw_value(&members.collect::<serde_json::Result<Members<_>>>()?)
        }
        b'[' => {
            let items = serde_json::from_str::<Vec<&RawValue>>(json.get())?.into_iter().map(without_repeats);
            to_raw_value(&items.collect::<serde_json::Result<Vec<_>>>()?)
        }
        _ => Ok(json.to_owned()),
    }
}

/// Copies valid JSON in runs, which end only where something has to change.
fn rewrite(json: &str, side: Side, out: &mut Vec<u8>) -> Result<(), String> {
    let depth_max = if side == Side::Key { WALK_DEPTH_MAX } else { DEPTH_MAX };
    let bytes = json.as_bytes();
    let (mut at, mut copied, mut depth) = (0, 0, 0);
    let mut replace = |from: usize, write: &dyn Fn(&mut Vec<u8>) -> usize| {
        out.extend_from_slice(&bytes[copied..from]);
        copied = from + write(out);
        copied
    };
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => {
                at += 1;
                loop {
                    at +=
                        bytes[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | 0xf0..)).count();
                    if bytes[at] == b'"' {
                        break;
                    }
                    at = replace(at, &|out| write_character(&json[at..], out));
                }
                at += 1;
            }
            b' ' | b'\n' | b'\r' | b'\t' => at = replace(at, &|_| 1),
            b'-' | b'0'..=b'9' if side == Side::Key => {
                at = replace(at, &|out| write_number(&json[at..], out))
            }
            b'{' | b'[' if depth == depth_max => return Err(format!("is nested more than {depth_max} deep")),
            b'{' | b'[' => (at, depth) = (at + 1, depth + 1),
            b'}' | b']' => (at, depth) = (at + 1, depth - 1),
            _ => at += 1,
        }
    }
    replace(at, &|_| 0);
    Ok(())
}

/// `text` starts with an escape or with a character above U+FFFF. Returns the length of that.
fn write_character(text: &str, out: &mut Vec<u8>) -> usize {
    let mut write = |unit: u16| match char::from_u32(unit.into()) {
        Some(plain @ ('"' | '\\')) => out.extend([b'\\', plain as u8]),
        Some('\u{8}') => out.extend(br"\b"),
        Some('\t') => out.extend(br"\t"),
        Some('\n') => out.extend(br"\n"),
        Some('\u{c}') => out.extend(br"\f"),
        Some('\r') => out.extend(br"\r"),
        Some(plain @ ' '..) => out.extend(plain.encode_utf8(&mut [0; 4]).as_bytes()),
        // Half of a surrogate pair too, whether or not the other half is there.
        _ => _ = write!(out, "\\u{unit:04X}"),
    };
    match text.as_bytes() {
        [b'\\', b'u', ..] => {
            write(u16::from_str_radix(&text[2..6], 16).expect("the JSON is valid"));
            6
        }
        [b'\\', b'/', ..] => {
            write(b'/'.into());
            2
        }
        &[b'\\', short, ..] => {
            out.extend([b'\\', short]);
            2
        }
        _ => {
            text[..4].encode_utf16().for_each(write);
            4
        }
    }
}

/// `text` starts with a number, whose length is returned. An integer is exact; the rest is Java's `Double.toString`.
fn write_number(text: &str, out: &mut Vec<u8>) -> usize {
    let digits =
        &text[..text.find(|c| !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')).unwrap_or(text.len())];
    let written = match digits.parse::<f64>().expect("the JSON is valid") {
        _ if digits == "-0" => "0".into(),
        _ if !digits.contains(['.', 'e', 'E']) => digits.into(),
        f64::INFINITY => r#""Infinity""#.into(),
        f64::NEG_INFINITY => r#""-Infinity""#.into(),
        number if number == 0.0 || (1e-3..1e7).contains(&number.abs()) => format!("{number:?}"),
        number => match format!("{number:E}") {
            written if written.contains('.') => written,
            written => written.replace('E', ".0E"),
        },
    };
    out.extend(written.as_bytes());
    digits.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn written(json: &str, side: Side) -> String {
        String::from_utf8(compact(json, side).unwrap()).unwrap()
    }

    #[test]
    fn a_key_is_written_as_jackson_writes_it() {
        let pairs = [
            (
                "[1.10, 1e3, 12345678.9, 0.0001, 1e999, -0, -0.0, 1e7, 0.001]",
                r#"[1.1,1000.0,1.23456789E7,1.0E-4,"Infinity",0,-0.0,1.0E7,0.001]"#,
            ),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            (
                r#""\/ \u00e9 \u001f \u000a \u0022 😀 \ud83d\ude00 \ud83d 1.10""#,
                r#""/ é \u001F \n \" \uD83D\uDE00 \uD83D\uDE00 \uD83D 1.10""#,
            ),
            (r#"{ "b": 1, "a": [{"x": 1, "\u0078": 2}], "b": 3 }"#, r#"{"b":3,"a":[{"x":2}]}"#),
        ];
        for (given, expected) in pairs {
            assert_eq!(written(given, Side::Key), expected);
        }
    }

    #[test]
    fn a_value_keeps_its_digits() {
        let json = "{\r\n \"a\": [1.10, 1e3, -0, 9007199254740993, 0.1234567890123456789012] }";
        assert_eq!(
            written(json, Side::Value),
            r#"{"a":[1.10,1e3,-0,9007199254740993,0.1234567890123456789012]}"#
        );
    }

    #[test]
    fn depth_is_bounded() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        for (side, most) in [(Side::Key, WALK_DEPTH_MAX), (Side::Value, DEPTH_MAX)] {
            assert!(compact(&nested(most), side).is_ok());
            assert!(compact(&nested(most + 1), side).unwrap_err().contains("nested"));
        }
        assert!(write_first(nested(1_000_000).as_bytes(), &mut Vec::new()).unwrap_err().contains("nested"));
    }

    proptest! {
        #![proptest_config(crate::record::seeded(20_000))]

        /// Mostly not JSON at all, which must be refused and nothing worse.
        #[test]
        fn means_the_same_to_a_whole_parse(
            pieces in prop::collection::vec(prop::sample::select(vec![
                "[", "]", ",", "{\"a\":", "}", " ", "\n", "\"", "\"x y\"", "\"\\u00e9\\/\\\\\\\"😀\\n\"", "\\", "\\u", "\"\\u12\"",
                "\"\\ud83d\\ude00\"", "-", "15", "0.25", "2.5e-7", "true", "null", "é",
            ]), 1..7),
        ) {
            let (text, mut out) = (pieces.concat(), Vec::new());
            let outcome = write_first(text.as_bytes(), &mut out);
            if let Ok(whole) = serde_json::from_str::<Value>(&text) {
                prop_assert_eq!(outcome, Ok(()));
                for out in [out, compact(text.trim(), Side::Key).unwrap()] {
                    prop_assert_eq!(&serde_json::from_slice::<Value>(&out).unwrap(), &whole);
                    prop_assert!(!out.contains(&b'\n'));
                }
            } else if outcome.is_ok() {
                prop_assert!(serde_json::from_slice::<&RawValue>(&out).is_ok());
            }
        }
    }
}
