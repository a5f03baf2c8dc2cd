//! The CEL expressions by which classes and requests select devices.
//!
//! Any tenant can write one, and the interpreter has no limit of its own. So an expression is admitted only if it keeps
//! to functions whose cost is known, and if the work that it can take at worst is small.

mod cost;
mod interpreter;
mod rewrite;
#[cfg(test)]
mod tests;

use kube_cel::cel::{common::ast::IdedExpr, parser::Parser};

pub use self::interpreter::Interpreter;

/// The API server's own limit.
const MAX_BYTES: usize = 10 << 10;
/// The parser and the interpreter recurse, on a chain such as `a + b + c` too. These keep them within `STACK_BYTES`,
/// even unoptimised. That stack is only reserved, and takes memory as far as it is used.
const MAX_NESTING: u16 = 12;
const MAX_OPERATORS: usize = 120;
const STACK_BYTES: usize = 64 << 20;
/// How many steps an expression may take on one device, and on all of a cluster's.
const MAX_STEPS: u64 = 20_000;
const MAX_STEPS_ON_ALL_DEVICES: u64 = 20_000_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SelectorError {
    #[error("is not valid CEL")]
    Syntax,
    #[error("uses {0}, which reseat does not evaluate")]
    Unsupported(String),
    #[error("costs too much to evaluate")]
    TooCostly,
}

pub struct Selector {
    expression: IdedExpr,
    steps: u64,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        if text.len() > MAX_BYTES || count_operators(text) > MAX_OPERATORS {
            return Err(SelectorError::TooCostly);
        }
        let parser = Parser::new()
            .enable_optional_syntax(true)
            .max_recursion_depth(MAX_NESTING);
        let mut expression = stacker::grow(STACK_BYTES, || parser.parse(text)).map_err(|_| SelectorError::Syntax)?;
        let steps = cost::prepare_selector(&mut expression)?;
        Ok(Self { expression, steps })
    }

    pub fn check_cost(&self, devices: usize) -> Result<(), SelectorError> {
        let is_cheap = self.steps <= MAX_STEPS && self.steps.saturating_mul(devices as u64) <= MAX_STEPS_ON_ALL_DEVICES;
        is_cheap.then_some(()).ok_or(SelectorError::TooCostly)
    }
}

/// An upper bound on the depth of the expression's tree. What stands in quotes is not counted.
fn count_operators(text: &str) -> usize {
    // With escapes, long strings or comments, it takes a parser to tell where a string ends.
    let may_skip_strings = !["\\", "//", "'''", "\"\"\""].iter().any(|mark| text.contains(mark));
    let mut quote = None;
    let is_code = |c: &char| match quote {
        Some(open) => {
            quote = quote.filter(|_| *c != open);
            false
        }
        None => {
            quote = Some(*c).filter(|c| may_skip_strings && matches!(c, '\'' | '"'));
            true
        }
    };
    let code: String = text.chars().filter(is_code).collect();
    code.matches(|c| "+-*/%<>=!?.[({".contains(c)).count() + code.matches("in").count()
}
