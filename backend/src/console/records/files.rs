//! Records as files: JSON Lines, which lose nothing and can be read back, and CSV for a spreadsheet. Pure.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use weir_shared::console::{HeaderView, RecordView, Shown};

use crate::gateway::produce::Draft;
use crate::record::{Decimal, Header, Partition, Time};
use crate::view::inert;

pub const CSV_HEADER: &str = "partition,offset,timestamp,key,value,headers\r\n";

/// Null and empty look the same here.
pub fn csv_row(record: &RecordView, out: &mut Vec<u8>) {
    let text = |part: &Option<Shown>| part.as_ref().map(ToString::to_string).unwrap_or_default();
    let headers = (!record.headers.is_empty())
        .then(|| serde_json::to_string(&record.headers).expect("they are plain data"));
    let cells = [
        record.partition.to_string(),
        record.offset.to_string(),
        record.timestamp.clone().unwrap_or_default(),
        text(&record.key),
        text(&record.value),
        headers.unwrap_or_default(),
    ];
    let mut csv =
        csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).buffer_capacity(256).from_writer(out);
    csv.write_record(cells.iter().map(|cell| inert(cell).into_owned())).expect("a buffer takes anything");
}

/// What is taken over from the lines, beside their keys, values and headers.
#[derive(Clone, Copy)]
pub struct Keep {
    pub partitions: bool,
    pub timestamps: bool,
}

/// A line of an export. Only `value` is needed, so that no other file is taken for a list of tombstones.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Given<'a> {
    #[serde(borrow)]
    partition: Option<&'a RawValue>,
    timestamp: Option<&'a RawValue>,
    key: Option<&'a RawValue>,
    value: &'a RawValue,
    headers: Option<Vec<HeaderView>>,
    #[serde(default)]
    truncated: bool,
    #[serde(default, rename = "type")]
    _type: IgnoredAny,
    #[serde(default, rename = "offset")]
    _offset: IgnoredAny,
    #[serde(default, rename = "timestampType")]
    _timestamp_type: IgnoredAny,
    #[serde(default, rename = "keySize")]
    _key_size: IgnoredAny,
    #[serde(default, rename = "valueSize")]
    _value_size: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Binary {
    base64: String,
}

#[derive(Deserialize)]
struct Kind {
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// Objects one after another, or a list of them. The error names the first that cannot be read.
pub fn read(text: &str, keep: Keep, most: usize) -> Result<Vec<Draft>, String> {
    let (text, mut drafts) = (text.trim_start_matches('\u{feff}'), Vec::new());
    let mut add = |json: &RawValue| {
        let start = json.get().as_ptr() as usize - text.as_ptr() as usize;
        let at_line = |cause: String| format!("line {}: {cause}", text[..start].matches('\n').count() + 1);
        drafts.extend(draft(json.get(), keep).map_err(at_line)?);
        if drafts.len() > most { Err(format!("there are more than {most} records")) } else { Ok(()) }
    };
    for json in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        match json.map_err(|error| error.to_string())? {
            list if list.get().starts_with('[') => serde_json::from_str::<Vec<&RawValue>>(list.get())
                .map_err(|error| error.to_string())?
                .into_iter()
                .try_for_each(&mut add)?,
            one => add(one)?,
        }
    }
    if drafts.is_empty() { Err("there are no records".into()) } else { Ok(drafts) }
}

/// `None` for a line that tells of the read.
fn draft(json: &str, keep: Keep) -> Result<Option<Draft>, String> {
    if !json.starts_with('{') {
        return Err(r#"a record is an object such as {"key":"a","value":"b"}"#.into());
    }
    let given: Given<'_> = match serde_json::from_str(json) {
        Ok(given) => given,
        Err(error) => {
            return match serde_json::from_str::<Kind>(json).ok().and_then(|line| line.kind).as_deref() {
                Some("progress" | "end") => Ok(None),
                Some("error") => Err("the export broke off here, and so is not whole".into()),
                // Its position is within the line.
                _ => Err(format!("{:.300}", error.to_string().split(" at line ").next().unwrap_or_default())),
            };
        }
    };
    if given.truncated {
        return Err("the record was cut short when it was read".into());
    }
    let decode = |shown: Shown| shown.into_bytes().ok_or_else(|| "`base64` is not base64".to_owned());
    let bytes = |json: &RawValue| match json.get().as_bytes()[0] {
        b'n' => Ok(None),
        b'"' => serde_json::from_str::<String>(json.get())
            .map(|text| Some(text.into()))
            .map_err(|error| error.to_string()),
        b'{' if let Ok(Binary { base64 }) = serde_json::from_str(json.get()) => {
            decode(Shown::Binary { base64 }).map(Some)
        }
        // Any other JSON stands for its own text.
        _ => Ok(Some(json.get().into())),
    };
    let time = |json: &RawValue| {
        let text = json.get().trim_matches('"').trim();
        let time = text
            .parse()
            .map(Time)
            .or_else(|_| Time::parse(text.as_bytes()))
            .map_err(|cause| format!("the timestamp `{text:.40}` {cause}"))?;
        if time.0 < 0 { Err("the timestamp is before 1970".to_owned()) } else { Ok(time) }
    };
    let partition = |json: &RawValue| {
        let number = Decimal::parse(json.get().trim_matches('"').trim().as_bytes())
            .ok()
            .and_then(|number| number.to_integer());
        let number = number.and_then(|number| i32::try_from(number).ok()).filter(|&number| number >= 0);
        number.map(Partition).ok_or_else(|| format!("{:.40} is no partition's number", json.get()))
    };
    let mut draft = Draft {
        partition: given.partition.filter(|_| keep.partitions).map(partition).transpose()?,
        timestamp: given.timestamp.filter(|_| keep.timestamps).map(time).transpose()?,
        key: given.key.map(bytes).transpose()?.flatten(),
        value: bytes(given.value)?,
        ..Draft::default()
    };
    for HeaderView { name, value } in given.headers.into_iter().flatten() {
        draft.headers.push(Header { name: &decode(name)?, value: value.map(decode).transpose()?.as_deref() });
    }
    Ok(Some(draft))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Result<Vec<Option<String>>, String> {
        let drafts = read(text, Keep { partitions: true, timestamps: true }, 3)?;
        Ok(drafts
            .into_iter()
            .map(|draft| draft.value.map(|value| String::from_utf8(value).unwrap()))
            .collect())
    }

    #[test]
    fn a_file_is_read_however_it_was_saved() {
        let expected = [Some("a".into()), None, Some(r#"{"n":1.10}"#.into())];
        for text in [
            "{\"value\":\"a\"}\n{\"value\":null}\n{\"value\":{\"n\":1.10}}\n",
            "\u{feff}{\"type\":\"progress\",\"scanned\":0}\r\n\r\n{\"value\":{\"base64\":\"YQ==\"}}\r\n{\"value\": null}{\"value\":{\"n\":1.10}}",
            "[\n {\n  \"value\": \"a\"\n },\n {\"value\":null},{\"value\":{\"n\":1.10},\"timestamp\":5,\"partition\":\"1.0\"}\n]",
        ] {
            assert_eq!(values(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_line_that_is_no_record_is_named() {
        for (line, mention) in [
            (r#"{"orderId":1}"#, "line 3: unknown field `orderId`"),
            (r#"{"value":1,"partition":1.5}"#, "line 3: 1.5 is no partition's"),
            (r#"{"key":"a"}"#, "line 3: missing field `value`"),
            (r#"{"value":"a","truncated":true}"#, "line 3: the record was cut short"),
            (r#"{"value":{"base64":"?"}}"#, "line 3: `base64`"),
            (r#"{"value":"a","timestamp":"02/01/2027 10:00"}"#, "line 3: the timestamp"),
            (r#"{"type":"error","detail":""}"#, "line 3: the export broke off"),
            (r#"{"value":"a"#, "line 3 column"),
            (r#"[{"value":1},{"value":1},{"value":1}]"#, "more than 3"),
        ] {
            let error = values(&format!("{{\"value\":1}}\n\n{line}")).unwrap_err();
            assert!(error.contains(mention), "{line}: {error}");
        }
    }
}
