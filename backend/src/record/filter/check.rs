//! Goes through a parsed filter: refuses names that mean nothing, and notes which parts of a record it reads.

use cel::common::ast::{CallExpr, Expr};
use cel::{Env, IdedExpr};

use super::tree::{Mistake, parts};
use super::{growth, probe, rewrite};

/// Evaluation recurses as deep as the filter is, on an ordinary stack.
pub const DEPTH_MAX: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variable {
    Key,
    Value,
    Headers,
    Partition,
    Offset,
    Timestamp,
    /// The timestamp where it is compared with a number.
    Millis,
}

impl Variable {
    const ALL: [Self; 7] =
        [Self::Key, Self::Value, Self::Headers, Self::Partition, Self::Offset, Self::Timestamp, Self::Millis];

    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
            Self::Headers => "headers",
            Self::Partition => "partition",
            Self::Offset => "offset",
            Self::Timestamp => "timestamp",
            Self::Millis => "@millis", // No filter can spell this.
        }
    }
}

pub struct Uses {
    pub variables: Vec<Variable>,
    /// The members of the value that are read, unless it is used whole.
    pub members: Option<Vec<String>>,
    pub patterns: Vec<regex::Regex>,
    pub probes: Vec<probe::Probe>,
}

/// It also rewrites the filter, as [`rewrite`] says.
pub fn check(env: &Env, expression: &mut IdedExpr) -> Result<Uses, Mistake> {
    // First, so that no other walk can go too deep.
    depth(expression, 0)?;
    growth::check(expression)?;
    let uses =
        Uses { variables: Vec::new(), members: Some(Vec::new()), patterns: Vec::new(), probes: Vec::new() };
    let mut walk =
        Walk { env, uses, bound: Vec::new(), asks_for_types: expression.references().has_function("type") };
    walk.node(expression)?;
    Ok(walk.uses)
}

fn depth(node: &mut IdedExpr, above: usize) -> Result<(), Mistake> {
    if above == DEPTH_MAX {
        return Err((node.id, format!("it is nested more than {DEPTH_MAX} deep")));
    }
    parts(node).into_iter().try_for_each(|part| depth(part, above + 1))
}

struct Walk<'a> {
    env: &'a Env,
    uses: Uses,
    /// The names that enclosing macros have bound.
    bound: Vec<String>,
    /// If not, `type` or `list` is a field that lacks its `value.`, and would never equal anything.
    asks_for_types: bool,
}

impl Walk<'_> {
    fn variable(&self, node: &IdedExpr) -> Option<Variable> {
        let Expr::Ident(name) = &node.expr else { return None };
        Variable::ALL.into_iter().find(|variable| variable.name() == name && !self.bound.contains(name))
    }

    fn note(&mut self, variable: Variable) {
        if !self.uses.variables.contains(&variable) {
            self.uses.variables.push(variable);
        }
    }

    fn node(&mut self, node: &mut IdedExpr) -> Result<(), Mistake> {
        if let Some(variable) = self.variable(node) {
            self.note(variable);
            self.uses.members.take_if(|_| variable == Variable::Value);
            return Ok(());
        }
        let (id, outer) = (node.id, self.bound.len());
        if let Expr::Call(call) = &node.expr
            && let Some(variable) = probe::take(call, &mut self.uses.probes).map_err(|cause| (id, cause))?
        {
            node.expr = variable;
            return Ok(());
        }
        match &mut node.expr {
            Expr::Ident(name) if self.bound.contains(name) => {}
            Expr::Ident(name) if self.asks_for_types && self.env.types().find_type(name).is_some() => {}
            Expr::Ident(name) => {
                let known = "key, value, headers, partition, offset and timestamp";
                return Err((
                    id,
                    format!("`{name}` is unknown. There are {known}, and a field is value.{name}"),
                ));
            }
            Expr::Struct(message) => return Err((id, format!("there is no type `{}`", message.type_name))),
            Expr::Select(select) if self.variable(&select.operand) == Some(Variable::Value) => {
                self.note(Variable::Value);
                self.uses.members.iter_mut().for_each(|members| members.push(select.field.clone()));
                return Ok(());
            }
            Expr::Call(call) => self.call(id, call)?,
            Expr::Comprehension(each) => {
                // Its range is outside the scope of its own names, and is the first of its parts.
                self.node(&mut each.iter_range)?;
                self.bound
                    .extend([&each.accu_var, &each.iter_var].into_iter().chain(&each.iter_var2).cloned());
            }
            _ => {}
        }
        let seen = usize::from(self.bound.len() > outer);
        parts(node).into_iter().skip(seen).try_for_each(|part| self.node(part))?;
        self.bound.truncate(outer);
        rewrite::equality(node);
        Ok(())
    }

    fn call(&mut self, id: u64, call: &mut CallExpr) -> Result<(), Mistake> {
        let name = call.func_name.as_str();
        let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_operator && (self.env.function(name).is_none() || growth::FUNCTIONS.contains(&name)) {
            return Err((id, format!("there is no function `{name}`")));
        }
        if let Some(side) = call.args.iter().position(|side| self.variable(side) == Some(Variable::Timestamp))
        {
            rewrite::timestamp(call, side)?;
        }
        rewrite::pattern(call, &mut self.uses.patterns)
    }
}
