//! CEL filters over a record's `key`, `value`, `headers`, `partition`, `offset` and `timestamp`.

mod check;
mod growth;
mod probe;
mod rewrite;
mod shortcut;
mod tree;
mod values;

use std::sync::Arc;

use cel::common::types::{CelBool, CelInt, CelNull, CelString, CelTimestamp, INT_TYPE, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value};
use check::{Uses, Variable};
use probe::Probe;
use shortcut::Shortcut;
use values::Boxed;

use super::{Header, Record};

const SOURCE_BYTES_MAX: usize = 8192;
/// The parser recurses with large frames, for a long chain of operators too. This holds the longest, and only what
/// is touched of it takes memory.
const PARSER_STACK_BYTES: usize = 256 << 20;
/// For one record, over all its `exists`, `all`, `map` and `filter`.
const ITERATIONS_MAX: u64 = 100_000;

/// Why a filter does not compile. Lines and columns count from 1.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct FilterError {
    line: usize,
    column: usize,
    cause: String,
}

pub struct Filter {
    env: Arc<Env>,
    expression: IdedExpr,
    uses: Uses,
    shortcut: Shortcut,
}

impl Filter {
    pub fn compile(source: &str) -> Result<Self, FilterError> {
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new()
                .stack_size(PARSER_STACK_BYTES)
                .spawn_scoped(scope, || Self::parse(source));
            parser
                .expect("the system can start a thread")
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn parse(source: &str) -> Result<Self, FilterError> {
        let error = |line: isize, column: isize, cause| FilterError {
            line: line.max(1) as usize,
            column: column.max(1) as usize,
            cause,
        };
        if source.len() > SOURCE_BYTES_MAX {
            return Err(error(1, 1, format!("it is longer than {SOURCE_BYTES_MAX} bytes")));
        }
        let mut env = Env::stdlib();
        env.add_extension(cel::extensions::strings).expect("the extension goes with the standard library");
        env.set_options(RuntimeOptions::default().with_max_iterations(ITERATIONS_MAX));
        let (mut expression, places) = env.parser().parse_with_source_info(source).map_err(|errors| {
            let first = errors.errors.into_iter().next();
            first.map_or_else(
                || error(1, 1, "it is not CEL".into()),
                |first| match first.msg.contains("error at: '=") {
                    true => error(first.pos.0, first.pos.1, "write == to compare".into()),
                    false => error(first.pos.0, first.pos.1, first.msg),
                },
            )
        })?;
        let mut uses = check::check(&env, &mut expression).map_err(|(id, cause)| {
            let start = places.offset_for(id).map_or(0, |(start, _)| start as usize);
            let before = &source[..source.floor_char_boundary(start)];
            let line = before.split('\n').next_back().unwrap_or_default();
            FilterError { line: before.split('\n').count(), column: line.chars().count() + 1, cause }
        })?;
        let patterns = std::mem::take(&mut uses.patterns);
        env.add_overload_with(rewrite::MATCHES, rewrite::MATCHES, vec![STRING_TYPE, INT_TYPE], move |args| {
            let given = args[0].downcast_ref::<CelString>().zip(args[1].downcast_ref::<CelInt>());
            let (text, index) = given.expect("an overload is called with its own types");
            Ok(CowVal::owned(CelBool::from(patterns[*index.inner() as usize].is_match(text.inner()))))
        })
        .expect("the name is Weir's own");
        Ok(Self { env: env.into(), shortcut: Shortcut::new(&expression), expression, uses })
    }

    /// If not, [`Self::matches`] need not be given any.
    pub fn reads_headers(&self) -> bool {
        self.uses.variables.contains(&Variable::Headers)
            || self.uses.probes.iter().any(|probe| matches!(probe, Probe::Text(_)))
    }

    /// The error says why there is no answer for this record.
    #[inline]
    pub fn matches<'a>(
        &self,
        record: Record<'a>,
        headers: impl Iterator<Item = Header<'a>> + Clone,
    ) -> Result<bool, String> {
        let answer = self
            .shortcut
            .answer(record.value, &|index| self.uses.probes[index].holds(&record, headers.clone()));
        answer.map_or_else(|| self.ask_cel(record, headers), Ok)
    }

    fn ask_cel<'a>(
        &self,
        record: Record<'a>,
        headers: impl Iterator<Item = Header<'a>> + Clone,
    ) -> Result<bool, String> {
        let mut context = Context::with_env(self.env.clone());
        let int = |number: i64| Box::new(CelInt::from(number)) as Boxed<'_>;
        let null = || Box::new(CelNull) as Boxed<'_>;
        for &variable in &self.uses.variables {
            let value = match variable {
                Variable::Key => values::key(record.key),
                Variable::Value => values::value(record.value, self.uses.members.as_deref()),
                Variable::Headers => values::headers(headers.clone()),
                Variable::Partition => int(record.partition.0.into()),
                Variable::Offset => int(record.offset.0),
                Variable::Millis => record.timestamp.map_or_else(null, |time| int(time.0)),
                Variable::Timestamp => {
                    let time =
                        record.timestamp.and_then(|time| chrono::DateTime::from_timestamp_millis(time.0));
                    time.map_or_else(null, |time| Box::new(CelTimestamp::from(time.fixed_offset())))
                }
            };
            context.add_variable_as_val(variable.name(), value);
        }
        for (index, probe) in self.uses.probes.iter().enumerate() {
            context.add_variable_as_val(
                probe::variable(index),
                Box::new(CelBool::from(probe.holds(&record, headers.clone()))),
            );
        }
        match context.resolve(&self.expression) {
            Ok(Value::Bool(answer)) => Ok(answer),
            Ok(other) => Err(format!("the result is a {}, not true or false", other.type_of())),
            Err(ExecutionError::NoSuchKey(name)) => Err(format!("there is no field `{name}`")),
            Err(error) => Err(match record.value {
                _ if !self.uses.variables.contains(&Variable::Value) => error.to_string(),
                None => format!("the record has no value (a tombstone): {error}"),
                Some(value) if !values::is_json(value) => format!("the value is not JSON: {error}"),
                Some(_) => error.to_string(),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Offset, Partition, Time};

    fn on(value: Option<&[u8]>, filter: &str) -> Result<bool, String> {
        let timestamp = Some(Time(1_798_884_000_000));
        let record =
            Record { partition: Partition(3), offset: Offset(70), timestamp, key: Some(b"997"), value };
        let headers = [("try", Some(&b"1"[..])), ("try", Some(b"2")), ("none", None), ("raw", Some(b"\xff"))];
        let headers = headers.map(|(name, value)| Header { name: name.as_bytes(), value });
        Filter::compile(filter).unwrap().matches(record, headers.into_iter())
    }

    #[test]
    fn every_part_of_a_record_can_be_asked_about() {
        let spellings = [
            r#"{"status":"failed","amount":12.50,"id":9007199254740993,"who":{"tags":["a","é"]},"none":null}"#,
            "\u{feff}{\r\n \"none\": null, \"who\": {\"tags\": [\"a\", \"\\u00e9\"]}, \"more\": [{}],\r\n \
             \"id\": 9007199254740993, \"amount\": 1.25e1, \"status\": \"x\", \"st\\u0061tus\": \"failed\"}\r\n",
        ];
        let truths = [
            "value.status == 'failed' && value['status'].upperAscii().startsWith('FAIL')",
            "value.amount > 12 && value.amount == 12.5 && value.id == 9007199254740993 && value.id != 9007199254740992",
            "value.who.tags.exists(tag, tag == 'é') && [1].all(value, value == 1)",
            "has(value.none) && value.none == null && !has(value.absent)",
            "size(value) >= 5 && 'who' in value && type(value) == map",
            "mentions('failed') && mentions('99') && mentions('raw') && !mentions('FAILED') && mentionsAnyCase('FAILED')",
            "keyIs('997') && keyIs(b'\\x3997') && !keyIs('99') && [1].all(n, mentions('.')) && !mentions('f.iled')",
            "key == '997' && int(key) == 997 && partition == 3 && offset in [70]",
            "headers.try == '2' && headers['none'] == null && headers.raw == b'\\xff' && !('x' in headers)",
            "timestamp == timestamp('2027-01-02T10:00:00Z') && timestamp.getHours() == 10",
            "timestamp >= 1798884000000 && 1798884000001 > timestamp",
            "value.status.matches('^f.*d$') && !matches(key, 'x')",
            "key == 997 && 3 != key && headers.try in [1, 2] && partition == '3' && key == b'997' && key != '0997'",
            "value.id == '9007199254740993' && value.amount != 12 && timestamp == '2027-01-02 11:00+01:00'",
            "value.who.tags.filter(t, t != 'a').map(t, t.size()).exists_one(n, n + 1 > 1) && offset + 1 == 71",
        ];
        for (value, truth) in spellings.iter().flat_map(|value| truths.map(|truth| (value, truth))) {
            assert_eq!(on(Some(value.as_bytes()), truth), Ok(true), "{truth}");
            assert_eq!(on(Some(value.as_bytes()), &format!("!({truth})")), Ok(false), "{truth}");
        }
        assert_eq!(
            [None, Some(&b"null"[..]), Some(b"")].map(|value| on(value, "value == null")),
            [true, false, false].map(Ok)
        );
        assert_eq!(
            on(Some(br#"{"code":"12","price":12.0}"#), "value.code == 12 && value.price == 12"),
            Ok(true)
        );
        assert_eq!(on(Some(b"plain words"), "value.contains('words')"), Ok(true));
        assert_eq!(on(Some(b"\xff\x01"), "value == b'\\xff\\x01'"), Ok(true));
    }

    #[test]
    fn no_answer_is_not_a_no() {
        let deep = "[".repeat(100_000);
        let cases: [(Option<&[u8]>, &str); 6] = [
            (Some(b"{}"), "there is no field `status`"),
            (None, "the record has no value"),
            (Some(br#"{"status":"ok","#), "the value is not JSON"),
            (Some(br#"{"status":"ok"} and more"#), "the value is not JSON"),
            (Some(b""), "the value is not JSON"),
            (Some(deep.as_bytes()), "the value is not JSON"),
        ];
        for (value, start) in cases {
            let reason = on(value, "value.status == 'failed'").unwrap_err();
            assert!(reason.starts_with(start), "{reason}");
        }
        assert!(on(Some(br#"{"a":1}"#), "value.a").unwrap_err().contains("not true or false"));
        assert!(on(Some(br#"{"a":"1"}"#), "value.a > 0").is_err());
        let long = format!("[{}0]", "0,".repeat(1000));
        assert!(
            on(Some(long.as_bytes()), "value.all(a, value.all(b, a == b))").unwrap_err().contains("budget")
        );
    }

    #[test]
    fn a_mistake_is_refused_with_its_position() {
        let cases = [
            ("value.status == ", "line 1, column 17: "),
            ("value.status = 'x'", "line 1, column 14: "),
            ("key == 'é' &&\n  status == 'x'", "line 2, column 3: `status` is unknown"),
            ("key == 'é' && Value.a", "line 1, column 15: `Value` is unknown"),
            ("type == 'refund'", "line 1, column 1: `type` is unknown"),
            ("key.matches('a(')", "line 1, column 13: the pattern is wrong: unclosed group"),
            (
                "timestamp > '03/04/2027 10:00'",
                "line 1, column 13: `03/04/2027 10:00` does not start with the year",
            ),
            ("['a'].map(a, a + a) == []", "line 1, column 16: a macro can take parts"),
            ("[key + key].exists(a, true)", "line 1, column 1: a macro can take parts"),
            ("value.map(a, value) == []", "line 1, column 14: a macro can take parts"),
            ("key.replace('', key) == ''", "line 1, column 12: there is no function `replace`"),
            ("key.startswith('a')", "line 1, column 15: there is no function `startswith`"),
        ];
        for (source, start) in cases {
            let error = Filter::compile(source).err().unwrap().to_string();
            assert!(error.starts_with(start), "{source}: {error}");
        }
        for source in [
            "(".repeat(4000),
            "[".repeat(4000),
            "1+".repeat(4000) + "1",
            "key".to_owned() + &".a".repeat(4000),
            "x".repeat(9000),
        ] {
            assert!(Filter::compile(&source).is_err(), "{}", &source[..9]);
        }
        let deepest = format!("{}1 > 0", "1 + ".repeat(check::DEPTH_MAX - 2));
        assert_eq!(on(None, &deepest), Ok(true));
        let wide = (0..300).map(|offset| format!("offset == {offset}")).collect::<Vec<_>>().join(" || ");
        assert_eq!(on(None, &wide), Ok(true));
    }
}
