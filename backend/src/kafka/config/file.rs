//! Java's `.properties` syntax.

use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs::{UTF_8, WINDOWS_1252};
use java_properties::{LineContent, PropertiesIter};

pub struct Line {
    pub number: usize,
    pub name: String,
    pub value: String,
}

pub fn read(path: &Path) -> Result<Vec<Line>> {
    let read = || parse(&std::fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Values are trimmed, as Kafka's clients trim them.
fn parse(bytes: &[u8]) -> Result<Vec<Line>> {
    // Editors write the first, and Java the second. A byte order mark overrules both.
    let (text, ..) = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 }.decode(bytes);
    // A space after a continuation's backslash cannot be seen, and is never meant.
    let lines: Vec<_> = text.lines().flat_map(|line| line.split('\r')).map(str::trim_end).collect();
    let is_comment = |number: usize| lines[number - 1].trim_start().starts_with(['#', '!']);
    // The parser drops a last line that ends in a backslash.
    let (text, mut found) = (lines.join("\n") + "\n", Vec::new());
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        match line.map(|line| (line.line_number(), line.consume_content())) {
            Ok((number, LineContent::KVPair(name, value))) => {
                found.push(Line { number, name, value: value.trim().into() })
            }
            Ok(_) => {}
            Err(error) => match error.line_number().unwrap_or(1) {
                // Unlike Java, it reads escapes in comments too.
                number if is_comment(number) => {}
                number => bail!(r"line {number} has a \u that is no character; write a backslash as \\"),
            },
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(bytes: &[u8]) -> Vec<String> {
        parse(bytes)
            .unwrap()
            .iter()
            .map(|line| format!("{} {}={}", line.number, line.name, line.value))
            .collect()
    }

    #[test]
    fn a_file_is_read_however_it_was_saved() {
        let text = "# C:\\users\\me\n a = pä#ss  \nb:one \\ \n    two\n\n! note\nc \\u00e9\\=\\\\\nd=last\\";
        let expected = ["2 a=pä#ss", "3 b=one two", "7 c=é=\\", "8 d=last"];
        let utf_16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [
            text.into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            WINDOWS_1252.encode(text).0.into_owned(),
            utf_16,
        ] {
            assert_eq!(pairs(&saved), expected);
        }
    }

    #[test]
    fn a_bad_escape_is_found_without_being_repeated() {
        let error = parse(b"a=1\nsasl.password=hun\\uter2").err().unwrap().to_string();
        assert_eq!(error, r"line 2 has a \u that is no character; write a backslash as \\");
    }
}
