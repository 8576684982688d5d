//! Questions about a record's bytes, which CEL's own functions cannot ask: `mentions`, `mentionsAnyCase` and `keyIs`.
//! Each call becomes a variable, whose value is worked out here.

use cel::common::ast::{CallExpr, Expr, LiteralValue};
use regex::bytes::{Regex, RegexBuilder};

use crate::record::{Header, Record};

const PROBES_MAX: usize = 50;

pub enum Probe {
    /// In the key, the value, or a header's name or value.
    Text(Regex),
    Key(Vec<u8>),
}

/// No filter can spell this.
pub fn variable(index: usize) -> String {
    format!("@probe{index}")
}

pub fn index(variable: &str) -> Option<usize> {
    variable.strip_prefix("@probe")?.parse().ok()
}

/// What stands for the call, if it is one of these.
pub fn take(call: &CallExpr, probes: &mut Vec<Probe>) -> Result<Option<Expr>, String> {
    let name = call.func_name.as_str();
    if !["mentions", "mentionsAnyCase", "keyIs"].contains(&name) {
        return Ok(None);
    }
    let literal = match (&call.target, &call.args[..]) {
        (None, [only]) => Some(&only.expr),
        _ => None,
    };
    let probe = match (name, literal) {
        ("keyIs", Some(Expr::Literal(LiteralValue::Bytes(bytes)))) => Probe::Key(bytes.inner().to_vec()),
        ("keyIs", Some(Expr::Literal(LiteralValue::String(text)))) => Probe::Key(text.inner().into()),
        (_, Some(Expr::Literal(LiteralValue::String(text)))) => {
            let regex =
                RegexBuilder::new(&regex::escape(text.inner())).case_insensitive(name != "mentions").build();
            Probe::Text(regex.map_err(|_| "the text is too long")?)
        }
        _ => return Err(format!("write it as {name}('text')")),
    };
    if probes.len() == PROBES_MAX {
        return Err(format!("it has more than {PROBES_MAX} calls of this kind"));
    }
    probes.push(probe);
    Ok(Some(Expr::Ident(variable(probes.len() - 1))))
}

impl Probe {
    #[inline]
    pub fn holds<'a>(&self, record: &Record<'a>, mut headers: impl Iterator<Item = Header<'a>>) -> bool {
        match self {
            Self::Key(key) => record.key == Some(key),
            Self::Text(text) => {
                let has = |bytes: Option<&[u8]>| bytes.is_some_and(|bytes| text.is_match(bytes));
                has(record.value)
                    || has(record.key)
                    || headers.any(|header| has(header.value) || has(Some(header.name)))
            }
        }
    }
}
