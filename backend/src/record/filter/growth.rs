//! Keeps a filter's memory within a few times the size of its record.
//!
//! The library bounds iterations and not bytes, and `['a'].map(a, a + a).map(a, a + a)…` doubles at each link. So
//! nothing that a macro goes through or collects may be larger than what it was made of.

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};

use super::tree::{Mistake, parts};

/// Those of the string library that can multiply a text's length.
pub const FUNCTIONS: [&str; 3] = ["replace", "join", "format"];
/// Each can hold one more copy of the record.
const JOINS_MAX: usize = 40;
const COLLECTED_LITERAL_BYTES_MAX: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Place<'a> {
    /// The value is looked at and dropped.
    Passing,
    /// A macro goes through it.
    Range,
    /// `map` collects it once for each element, which has this name.
    Collected(&'a str),
}

pub fn check(expression: &mut IdedExpr) -> Result<(), Mistake> {
    walk(expression, Place::Passing, &mut 0)
}

fn walk(node: &mut IdedExpr, place: Place<'_>, joins: &mut usize) -> Result<(), Mistake> {
    let is_built = |part: &&mut IdedExpr| !matches!(part.expr, Expr::Literal(_));
    let (id, joined) = match &node.expr {
        Expr::Call(call) => (node.id, usize::from(call.func_name == operators::ADD)),
        Expr::List(_) | Expr::Map(_) => (node.id, parts(node).into_iter().filter(is_built).count()),
        _ => (node.id, 0),
    };
    *joins += joined;
    let is_foreign = match (&node.expr, place) {
        (Expr::Ident(name), Place::Collected(element)) => name != element,
        (Expr::Literal(LiteralValue::String(text)), Place::Collected(_)) => {
            text.inner().len() > COLLECTED_LITERAL_BYTES_MAX
        }
        (
            Expr::Literal(LiteralValue::Bytes(_)) | Expr::List(_) | Expr::Map(_) | Expr::Comprehension(_),
            Place::Collected(_),
        ) => true,
        _ => false,
    };
    if is_foreign || joined > 0 && place != Place::Passing {
        return Err((id, "a macro can take parts of a record, but cannot go through or collect values that are put together".into()));
    }
    if *joins > JOINS_MAX {
        return Err((id, format!("it has more than {JOINS_MAX} additions and computed list items")));
    }
    let Expr::Comprehension(each) = &mut node.expr else {
        return parts(node).into_iter().try_for_each(|part| walk(part, place, joins));
    };
    walk(&mut each.iter_range, Place::Range, joins)?;
    step(&mut each.loop_step, &each.iter_var, joins)
}

/// A macro's step is the author's expression inside the macro's own, in which `@result + […]` collects.
fn step(node: &mut IdedExpr, element: &str, joins: &mut usize) -> Result<(), Mistake> {
    let is_result = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name.starts_with('@'));
    match &mut node.expr {
        Expr::Call(call) if call.func_name == operators::ADD && is_result(&call.args[0]) => {
            parts(&mut call.args[1])
                .into_iter()
                .try_for_each(|item| walk(item, Place::Collected(element), joins))
        }
        Expr::Call(call) if call.args.iter().any(is_result) => {
            call.args.iter_mut().try_for_each(|part| step(part, element, joins))
        }
        _ => walk(node, Place::Passing, joins),
    }
}
