//! Answers the usual filters, which compare a few fields with literals, without building CEL's values. Wherever it is
//! not sure of CEL's answer it gives none, and CEL is asked.

use std::cell::OnceCell;
use std::cmp::Ordering;

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};

use super::probe;
use crate::record::{Field, Fields, Projection, Slot};

const FIELDS_MAX: usize = 32;
/// Up to here a float holds every whole number.
const EXACT_MAX: u64 = 1 << 53;

pub struct Shortcut {
    root: Node,
    projection: Projection,
}

enum Node {
    /// `&&` is decided by a false on either side, and `||` by a true, whatever becomes of the other.
    DecidedBy(bool, Box<[Node; 2]>),
    Not(Box<Node>),
    Probe(usize),
    OneOf(Slot, Vec<LiteralValue>),
    Compare(Slot, fn(Ordering) -> bool, LiteralValue),
    Other,
}

impl Shortcut {
    pub fn new(expression: &IdedExpr) -> Self {
        let mut builder = Builder { projection: Projection::exact(), fields: 0 };
        Self { root: builder.node(expression).unwrap_or(Node::Other), projection: builder.projection }
    }

    #[inline]
    pub fn answer(&self, value: Option<&[u8]>, probe: &impl Fn(usize) -> bool) -> Option<bool> {
        let read = || {
            let mut fields = Fields::default();
            self.projection.read(value, &mut fields).ok().map(|()| fields)
        };
        let fields = OnceCell::new();
        self.root.answer(&|slot| Some(&fields.get_or_init(read).as_ref()?[slot]), probe)
    }
}

impl Node {
    fn answer<'a>(
        &self,
        field: &impl Fn(Slot) -> Option<&'a Field<'a>>,
        probe: &impl Fn(usize) -> bool,
    ) -> Option<bool> {
        match self {
            Self::DecidedBy(decisive, sides) => match sides[0].answer(field, probe) {
                Some(left) if left == *decisive => Some(left),
                left => sides[1].answer(field, probe).filter(|right| right == decisive || left.is_some()),
            },
            Self::Not(inner) => inner.answer(field, probe).map(|answer| !answer),
            Self::Probe(index) => Some(probe(*index)),
            Self::OneOf(slot, literals) => {
                let field = field(*slot)?;
                literals.iter().try_fold(false, |is, literal| Some(is || equals(field, literal)?))
            }
            Self::Compare(slot, holds, literal) => order(field(*slot)?, literal).map(holds),
            Self::Other => None,
        }
    }
}

fn equals(field: &Field<'_>, literal: &LiteralValue) -> Option<bool> {
    match (field, literal) {
        (Field::Bool(is), LiteralValue::Boolean(wanted)) => Some(is == wanted.inner()),
        (Field::Number(_), LiteralValue::String(_)) | (Field::Text(_), LiteralValue::Int(_)) => Some(false),
        _ => order(field, literal).map(Ordering::is_eq),
    }
}

fn order(field: &Field<'_>, literal: &LiteralValue) -> Option<Ordering> {
    let digits = match (field, literal) {
        (Field::Text(text), LiteralValue::String(wanted)) => {
            return Some((**text).cmp(wanted.inner().as_bytes()));
        }
        (Field::Number(digits), _) => str::from_utf8(digits).ok()?,
        _ => return None,
    };
    let wanted = match (digits.parse::<i64>(), literal) {
        (Ok(whole), LiteralValue::Int(wanted)) => return Some(whole.cmp(wanted.inner())),
        (_, LiteralValue::Int(wanted)) if wanted.inner().unsigned_abs() < EXACT_MAX => *wanted.inner() as f64,
        (_, LiteralValue::Double(wanted)) => *wanted.inner(),
        _ => return None,
    };
    digits.parse::<f64>().ok().filter(|number| number.abs() < EXACT_MAX as f64)?.partial_cmp(&wanted)
}

struct Builder {
    projection: Projection,
    fields: usize,
}

impl Builder {
    fn node(&mut self, node: &IdedExpr) -> Option<Node> {
        use operators::*;
        let call = match &node.expr {
            Expr::Ident(name) => return probe::index(name).map(Node::Probe),
            Expr::Call(call) => call,
            _ => return None,
        };
        let literal = |node: &IdedExpr| {
            if let Expr::Literal(literal) = &node.expr { Some(literal.clone()) } else { None }
        };
        Some(match (call.func_name.as_str(), &call.args[..]) {
            (name @ (LOGICAL_AND | LOGICAL_OR), [left, right]) => Node::DecidedBy(
                name == LOGICAL_OR,
                [left, right].map(|side| self.node(side).unwrap_or(Node::Other)).into(),
            ),
            (LOGICAL_NOT, [inner]) => Node::Not(self.node(inner)?.into()),
            (IN, [field, IdedExpr { expr: Expr::List(list), .. }]) if !list.elements.is_empty() => {
                Node::OneOf(self.slot(field)?, list.elements.iter().map(literal).collect::<Option<_>>()?)
            }
            (EQUALS, [field, wanted]) => Node::OneOf(self.slot(field)?, vec![literal(wanted)?]),
            (NOT_EQUALS, [field, wanted]) => {
                Node::Not(Node::OneOf(self.slot(field)?, vec![literal(wanted)?]).into())
            }
            (name, [field, bound]) => {
                let holds = match name {
                    LESS => Ordering::is_lt,
                    LESS_EQUALS => Ordering::is_le,
                    GREATER => Ordering::is_gt,
                    GREATER_EQUALS => Ordering::is_ge,
                    _ => return None,
                };
                Node::Compare(self.slot(field)?, holds, literal(bound)?)
            }
            _ => return None,
        })
    }

    /// For `value.a.b`.
    fn slot(&mut self, mut node: &IdedExpr) -> Option<Slot> {
        let mut names = Vec::new();
        while let Expr::Select(select) = &node.expr
            && !select.test
            && !select.field.contains('.')
        {
            names.insert(0, select.field.as_str());
            node = &select.operand;
        }
        self.fields += 1;
        let is_field = matches!(&node.expr, Expr::Ident(name) if name == "value") && !names.is_empty();
        (is_field && self.fields <= FIELDS_MAX).then(|| self.projection.want(&names.join(".")))
    }
}

#[cfg(test)]
mod tests {
    use crate::record::{Filter, Offset, Partition, Record};

    #[test]
    fn every_answer_is_cels() {
        let literals = [
            "0",
            "7",
            "-7",
            "7.0",
            "7.5",
            "'7'",
            "'a'",
            "'é'",
            "''",
            "true",
            "null",
            "7u",
            "9007199254740993",
            "9007199254740992.0",
        ];
        let values = [
            "0",
            "-0",
            "7",
            "7.0",
            "7e0",
            "7.5",
            "-7",
            r#""7""#,
            r#""\u0061""#,
            r#""z""#,
            "true",
            "false",
            "null",
            "[7]",
            r#"{"b":7}"#,
            "9007199254740993",
            "9007199254740992.0",
            "18446744073709551615",
            "1e999",
        ];
        let (mut dice, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            let mut pick = |choices: &[&'static str]| choices[dice.usize(..choices.len())];
            let mut term = || match pick(&["==", "!=", "<", "<=", ">", ">=", "in", "probe", "other"]) {
                "in" => format!("value.a in [{}, {}]", pick(&literals), pick(&literals)),
                "probe" => pick(&["mentions('7')", "!keyIs('k')"]).into(),
                "other" => pick(&["has(value.b)", "offset > 0", "value.b"]).into(),
                operator => format!(
                    "{}(value.{} {operator} {})",
                    pick(&["", "", "!"]),
                    pick(&["a", "a", "b", "a.b"]),
                    pick(&literals)
                ),
            };
            let source = [term(), term(), term()];
            let source = format!(
                "{} {} {} {} {}",
                source[0],
                pick(&["&&", "||"]),
                source[1],
                pick(&["&&", "||"]),
                source[2]
            );
            let filter = Filter::compile(&source).unwrap();
            for _ in 0..100 {
                let value = format!(
                    r#"{{"{}":{},"{}":{}{}"#,
                    pick(&["a", "a", "A"]),
                    pick(&values),
                    pick(&["b", "b", "a"]),
                    pick(&values),
                    pick(&["}", "}", "}", "}x"])
                );
                let record = Record {
                    partition: Partition(0),
                    offset: Offset(0),
                    timestamp: None,
                    key: None,
                    value: Some(value.as_bytes()),
                };
                let probe = |index: usize| filter.uses.probes[index].holds(&record, std::iter::empty());
                if let Some(answer) = filter.shortcut.answer(record.value, &probe) {
                    assert_eq!(filter.ask_cel(record, std::iter::empty()), Ok(answer), "{source} on {value}");
                    answered += 1;
                }
            }
        }
        assert!(answered > 5000, "{answered}");
    }
}
