//! A key's or a value's bytes, in the forms that the panel offers. Pure.

use std::fmt::Write;

use indexmap::IndexMap;
use serde_json::value::RawValue;
use weir_shared::console::cel_text;

/// Deeper than this, a part is shown as one line of text.
const DEPTH_MAX: usize = 16;
const LINES_MAX: usize = 2000;
const LINE_BYTES_MAX: usize = 2000;
const HEX_BYTES_MAX: usize = 16 << 10;
const KEYWORDS: [&str; 21] = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

/// UTF-8 that has no control characters but line ends and tabs.
pub fn readable(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(|c: char| c.is_control() && !"\t\r\n".contains(c)))
}

/// Big-endian and signed, as Java's serializers write it.
pub fn integer(bytes: &[u8]) -> Option<i64> {
    let first = i64::from(*bytes.first().filter(|_| [1, 2, 4, 8].contains(&bytes.len()))? as i8);
    Some(bytes[1..].iter().fold(first, |number, &byte| number << 8 | i64::from(byte)))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

/// With positions and the readable characters.
pub fn hex_dump(bytes: &[u8]) -> String {
    let mut dump = String::new();
    for (row, at) in bytes[..bytes.len().min(HEX_BYTES_MAX)].chunks(8).zip((0..).step_by(8)) {
        let letters: String =
            row.iter().map(|&byte| if byte.is_ascii_graphic() { char::from(byte) } else { '·' }).collect();
        let _ = writeln!(dump, "{at:04x}  {:23}  {letters}", hex(row));
    }
    dump + if bytes.len() > HEX_BYTES_MAX { "…" } else { "" }
}

/// For a cell of the list.
pub fn brief(bytes: &[u8]) -> String {
    match (readable(bytes), integer(bytes).filter(|_| bytes.len() >= 4)) {
        (Some(text), _) => text.into(),
        (None, Some(number)) => format!("{number} (0x{})", hex(bytes).replace(' ', "")),
        (None, None) => format!(
            "0x{}{}",
            hex(&bytes[..bytes.len().min(400)]).replace(' ', ""),
            if bytes.len() > 400 { "…" } else { "" }
        ),
    }
}

/// One line of indented JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonLine {
    pub depth: usize,
    pub name: Option<String>,
    /// As it is written, so that every digit is there.
    pub text: String,
    /// The filter that this field's value passes.
    pub filter: Option<String>,
}

/// `root` is its name in a filter. `None` if it is not JSON.
pub fn json_lines(bytes: &[u8], root: &str) -> Option<Vec<JsonLine>> {
    let (json, mut lines) =
        (serde_json::from_str(str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}')).ok()?, Vec::new());
    walk(json, root, None, 0, &mut lines);
    // To a filter, only a key that is an object is JSON.
    if root == "key" && !bytes.starts_with(b"{") {
        lines.iter_mut().for_each(|line| line.filter = None);
    }
    Some(lines)
}

fn walk(json: &RawValue, path: &str, name: Option<String>, depth: usize, lines: &mut Vec<JsonLine>) {
    let text = json.get();
    let member = |(name, value): (String, _)| {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !KEYWORDS.contains(&&*name);
        (
            if is_plain { format!("{path}.{name}") } else { format!("{path}[{}]", cel_text(&name)) },
            Some(name),
            value,
        )
    };
    let parts: Vec<(String, Option<String>, &RawValue)> = match text.as_bytes()[0] {
        _ if depth == DEPTH_MAX => Vec::new(),
        b'{' => serde_json::from_str::<IndexMap<String, _>>(text)
            .unwrap_or_default()
            .into_iter()
            .take(LINES_MAX)
            .map(member)
            .collect(),
        b'[' => serde_json::from_str::<Vec<_>>(text)
            .unwrap_or_default()
            .into_iter()
            .take(LINES_MAX)
            .zip(0..)
            .map(|(item, index)| (format!("{path}[{index}]"), None, item))
            .collect(),
        _ => Vec::new(),
    };
    if parts.is_empty() {
        let shown = &text[..text.floor_char_boundary(LINE_BYTES_MAX)];
        let filter = literal(text)
            .filter(|_| shown == text && (depth > 0 || text != "null"))
            .map(|literal| format!("{path} == {literal}"));
        return lines.push(JsonLine {
            depth,
            name,
            text: format!("{shown}{}", if shown == text { "" } else { "…" }),
            filter,
        });
    }
    lines.push(JsonLine { depth, name, text: text[..1].into(), filter: None });
    for (path, name, part) in parts {
        if lines.len() >= LINES_MAX {
            lines.push(JsonLine { depth: depth + 1, name: None, text: "…".into(), filter: None });
            break;
        }
        walk(part, &path, name, depth + 1, lines);
    }
    lines.push(JsonLine { depth, name: None, text: text[text.len() - 1..].into(), filter: None });
}

/// In CEL.
fn literal(json: &str) -> Option<String> {
    match json.as_bytes()[0] {
        b'"' => serde_json::from_str::<String>(json).ok().map(|text| cel_text(&text)),
        b'{' | b'[' => None,
        b't' | b'f' | b'n' => Some(json.into()),
        _ if json.parse::<i64>().is_ok() => Some(json.into()),
        _ if json.parse::<u64>().is_ok() => Some(format!("{json}u")),
        _ => json.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| format!("{number:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_keeps_its_digits_and_has_a_filter() {
        let json = br#"{"id":9007199254740993,"a b":[1.10,"it's"],"in":{"x":18446744073709551615},"e":{}}"#;
        let lines = json_lines(json, "value").unwrap();
        let texts: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
        assert_eq!(
            texts,
            [
                "{",
                "9007199254740993",
                "[",
                "1.10",
                r#""it's""#,
                "]",
                "{",
                "18446744073709551615",
                "}",
                "{}",
                "}"
            ]
        );
        let filters: Vec<_> = lines.iter().filter_map(|line| line.filter.as_deref()).collect();
        assert_eq!(
            filters,
            [
                "value.id == 9007199254740993",
                "value['a b'][0] == 1.1",
                r"value['a b'][1] == 'it\'s'",
                "value['in'].x == 18446744073709551615u"
            ]
        );
    }

    #[test]
    fn depth_and_length_are_bounded() {
        let (deep, long) = ("[".repeat(10_000) + &"]".repeat(10_000), format!("[{}0]", "0,".repeat(100_000)));
        assert_eq!(
            [deep, long].map(|json| json_lines(json.as_bytes(), "value").unwrap().len()),
            [2 * DEPTH_MAX + 1, LINES_MAX + 2]
        );
        assert_eq!(json_lines(b"{\"cut\":", "value"), None);
    }

    #[test]
    fn binary_is_told_from_text() {
        assert_eq!(
            [&b"\0\0\0\x05"[..], b"\xff\xff\xff\xfe", b"abcd", b"\xff"].map(brief),
            ["5 (0x00000005)", "-2 (0xfffffffe)", "abcd", "0xff"]
        );
    }
}
