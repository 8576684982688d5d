//! Goes through a parsed filter: refuses names that mean nothing, and notes which parts of a record it reads.

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Env, IdedExpr};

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
}

/// The id of the node at fault, and the cause.
type Mistake = (u64, String);

pub fn check(env: &Env, expression: &mut IdedExpr) -> Result<Uses, Mistake> {
    let uses = Uses { variables: Vec::new(), members: Some(Vec::new()) };
    let mut walk = Walk { env, uses, bound: Vec::new(), depth: 0 };
    walk.node(expression)?;
    Ok(walk.uses)
}

struct Walk<'a> {
    env: &'a Env,
    uses: Uses,
    /// The names that enclosing macros have bound.
    bound: Vec<String>,
    depth: usize,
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
        if self.depth == DEPTH_MAX {
            return Err((node.id, format!("it is nested more than {DEPTH_MAX} deep")));
        }
        self.depth += 1;
        self.parts(node)?;
        self.depth -= 1;
        Ok(())
    }

    fn parts(&mut self, node: &mut IdedExpr) -> Result<(), Mistake> {
        if let Some(variable) = self.variable(node) {
            self.note(variable);
            self.uses.members.take_if(|_| variable == Variable::Value);
            return Ok(());
        }
        match &mut node.expr {
            Expr::Ident(name) if self.bound.contains(name) || self.env.types().find_type(name).is_some() => {
                Ok(())
            }
            Expr::Ident(name) => Err((
                node.id,
                format!(
                    "`{name}` is unknown. There are key, value, headers, partition, offset and timestamp, and a field is value.{name}"
                ),
            )),
            Expr::Select(select) if self.variable(&select.operand) == Some(Variable::Value) => {
                self.note(Variable::Value);
                self.uses.members.iter_mut().for_each(|members| members.push(select.field.clone()));
                Ok(())
            }
            Expr::Select(select) => self.node(&mut select.operand),
            Expr::Call(call) => self.call(node.id, call),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.node(element)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => {
                    self.node(&mut entry.key).and_then(|()| self.node(&mut entry.value))
                }
                EntryExpr::StructField(field) => self.node(&mut field.value),
            }),
            Expr::Comprehension(each) => {
                self.node(&mut each.iter_range)?;
                self.node(&mut each.accu_init)?;
                let outer = self.bound.len();
                self.bound
                    .extend([&each.accu_var, &each.iter_var].into_iter().chain(&each.iter_var2).cloned());
                [&mut each.loop_cond, &mut each.loop_step, &mut each.result]
                    .into_iter()
                    .try_for_each(|part| self.node(part))?;
                self.bound.truncate(outer);
                Ok(())
            }
            Expr::Struct(message) => Err((node.id, format!("there is no type `{}`", message.type_name))),
            Expr::Literal(_) | Expr::Unspecified => Ok(()),
        }
    }

    fn call(&mut self, id: u64, call: &mut CallExpr) -> Result<(), Mistake> {
        use operators::{EQUALS, GREATER, GREATER_EQUALS, LESS, LESS_EQUALS, NOT_EQUALS};
        let name = call.func_name.as_str();
        let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_operator && self.env.function(name).is_none() {
            return Err((id, format!("there is no function `{name}`")));
        }
        // Other tools show a timestamp as a number. In plain CEL it would never equal one, and no error would say so.
        if [EQUALS, NOT_EQUALS, LESS, LESS_EQUALS, GREATER, GREATER_EQUALS].contains(&name)
            && call.args.iter().any(|side| matches!(side.expr, Expr::Literal(LiteralValue::Int(_))))
            && let Some(side) =
                call.args.iter_mut().find(|side| self.variable(side) == Some(Variable::Timestamp))
        {
            side.expr = Expr::Ident(Variable::Millis.name().into());
        }
        call.target.as_deref_mut().into_iter().chain(&mut call.args).try_for_each(|part| self.node(part))
    }
}
