//! Where a filter is not run quite as it is written.
//!
//! In CEL, values of different types are unequal, and no error says so. A record has no schema, so its author cannot
//! know the types, and a plain `==` would miss records in silence.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, ListExpr, LiteralValue, operators};
use operators::{EQUALS, GREATER, GREATER_EQUALS, IN, LESS, LESS_EQUALS, LOGICAL_NOT, NOT_EQUALS};
use regex::Regex;

use super::check::Variable;
use super::tree::Mistake;
use crate::record::Time;

/// Takes a text and the index of a pattern.
pub const MATCHES: &str = "@matches";
const PATTERNS_MAX: usize = 50;

fn call(id: u64, name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    IdedExpr { id, expr: Expr::Call(CallExpr { func_name: name.into(), target: None, args }) }
}

fn int(number: i64) -> Expr {
    Expr::Literal(LiteralValue::Int(number.into()))
}

/// The other way in which a record may hold this literal: `997` as `"997"`, and bytes as the text that they are.
fn twin(node: &IdedExpr) -> Option<IdedExpr> {
    let text = |text: String| Expr::Literal(LiteralValue::String(text.into()));
    let expr = match &node.expr {
        Expr::Literal(LiteralValue::Int(number)) => text(number.inner().to_string()),
        Expr::Literal(LiteralValue::Bytes(bytes)) => text(std::str::from_utf8(bytes.inner()).ok()?.into()),
        // `007` is a code, and no number.
        Expr::Literal(LiteralValue::String(digits)) => {
            int(digits.inner().parse().ok().filter(|number: &i64| number.to_string() == digits.inner())?)
        }
        _ => return None,
    };
    Some(IdedExpr { id: node.id, expr })
}

/// `x == 997` becomes `x in [997, '997']`.
pub fn equality(node: &mut IdedExpr) {
    let (id, Expr::Call(CallExpr { func_name, args, .. })) = (node.id, &mut node.expr) else { return };
    if let (IN, [_, IdedExpr { expr: Expr::List(list), .. }]) = (func_name.as_str(), &mut args[..]) {
        list.elements.extend(list.elements.iter().filter_map(twin).collect::<Vec<_>>());
    } else if [EQUALS, NOT_EQUALS].contains(&func_name.as_str())
        && let Some((side, twin)) = args.iter().enumerate().find_map(|(side, arg)| Some((side, twin(arg)?)))
    {
        let either = IdedExpr { id, expr: Expr::List(ListExpr::new(vec![args.remove(side), twin])) };
        let is_either = call(id, IN, vec![args.remove(0), either]);
        *node = if func_name == EQUALS { is_either } else { call(id, LOGICAL_NOT, vec![is_either]) };
    }
}

/// The timestamp, which is this side of the call, may be compared with milliseconds or with a time as text.
pub fn timestamp(call: &mut CallExpr, side: usize) -> Result<(), Mistake> {
    if ![EQUALS, NOT_EQUALS, LESS, LESS_EQUALS, GREATER, GREATER_EQUALS].contains(&call.func_name.as_str()) {
        return Ok(());
    }
    let other = &mut call.args[1 - side];
    match &other.expr {
        Expr::Literal(LiteralValue::Int(_)) => {}
        Expr::Literal(LiteralValue::String(text)) => {
            let time = Time::parse(text.inner().as_bytes())
                .map_err(|cause| (other.id, format!("`{}` {cause}", text.inner())))?;
            other.expr = int(time.0);
        }
        _ => return Ok(()),
    }
    call.args[side].expr = Expr::Ident(Variable::Millis.name().into());
    Ok(())
}

/// The library would compile a pattern again for each record, and only then find a mistake in it.
pub fn pattern(call: &mut CallExpr, patterns: &mut Vec<Regex>) -> Result<(), Mistake> {
    if call.func_name != "matches" {
        return Ok(());
    }
    let Some(IdedExpr { id, expr: Expr::Literal(LiteralValue::String(pattern)) }) = call.args.last() else {
        return Ok(());
    };
    if patterns.len() == PATTERNS_MAX {
        return Err((*id, format!("it has more than {PATTERNS_MAX} patterns")));
    }
    let mistake = |error: regex::Error| {
        (
            *id,
            format!(
                "the pattern is wrong: {}",
                error.to_string().rsplit("error: ").next().unwrap_or_default()
            ),
        )
    };
    let (regex, index) = (
        Regex::new(pattern.inner()).map_err(mistake)?,
        IdedExpr { id: *id, expr: int(patterns.len() as i64) },
    );
    patterns.push(regex);
    call.args.pop();
    call.args =
        call.target.take().map(|text| *text).into_iter().chain(call.args.drain(..)).chain([index]).collect();
    call.func_name = MATCHES.into();
    Ok(())
}
