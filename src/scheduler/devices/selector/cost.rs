//! The most work that an expression can take on one device, worked out from its tree.

use kube_cel::cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators};

use super::{
    SelectorError,
    rewrite::{as_binding, with_default_domain},
};

/// A function takes a step for each so many bytes of its operands.
const BYTES_PER_STEP: u64 = 64;
/// A device has at most 32 attributes and capacities, each of at most 64 bytes.
const DEVICE: Bounds = Bounds { items: 32, bytes: 64 };
/// Their results are no larger than their operands together.
const FUNCTIONS: [&str; 39] = [
    "add",
    "asApproximateFloat",
    "asInteger",
    "charAt",
    "compareTo",
    "contains",
    "double",
    "endsWith",
    "find",
    "hasValue",
    "indexOf",
    "int",
    "isGreaterThan",
    "isInteger",
    "isLessThan",
    "isQuantity",
    "isSemver",
    "lastIndexOf",
    "lowerAscii",
    "major",
    "matches",
    "max",
    "min",
    "minor",
    "or",
    "orValue",
    "patch",
    "quantity",
    "semver",
    "sign",
    "size",
    "split",
    "startsWith",
    "string",
    "sub",
    "substring",
    "trim",
    "uint",
    "upperAscii",
];
/// Each call compiles its regular expression.
const STEPS_PER_REGEX: u64 = 200;

/// The most that a value can hold: entries if it is a list or a map, and bytes in each.
#[derive(Clone, Copy, Default)]
struct Bounds {
    items: u64,
    bytes: u64,
}

impl Bounds {
    fn plus(self, other: Self) -> Self {
        Self {
            items: self.items.saturating_add(other.items),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    fn steps_to_read(self) -> u64 {
        1 + self.items.max(1).saturating_mul(self.bytes) / BYTES_PER_STEP
    }
}

type Scope = Vec<(String, Bounds)>;

/// Makes a selector ready for the interpreter, and returns the most steps that it takes.
pub fn prepare_selector(expression: &mut IdedExpr) -> Result<u64, SelectorError> {
    Ok(prepare(expression, &mut vec![("device".to_owned(), DEVICE)])?.0)
}

/// Rewrites what Kubernetes adds to CEL, and returns the most steps that the expression takes and the bounds of its value.
fn prepare(node: &mut IdedExpr, scope: &mut Scope) -> Result<(u64, Bounds), SelectorError> {
    if let Some(rewritten) = as_binding(&node.expr) {
        node.expr = rewritten;
    }
    let (steps, bounds) = match &mut node.expr {
        Expr::Literal(literal) => (
            0,
            Bounds {
                items: 0,
                bytes: size_of_literal(literal),
            },
        ),
        Expr::Ident(name) => {
            let known = scope.iter().rev().find(|(own, _)| own == name);
            let (_, bounds) = known.ok_or_else(|| SelectorError::Unsupported(format!("the name {name}")))?;
            (0, *bounds)
        }
        Expr::Select(select) => prepare(&mut select.operand, scope)?,
        Expr::List(list) => prepare_collection(list.elements.iter_mut(), scope)?,
        Expr::Map(map) => {
            let parts = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            });
            prepare_collection(parts, scope)?
        }
        Expr::Call(call) => prepare_call(call, scope)?,
        Expr::Comprehension(comprehension) => prepare_loop(comprehension, scope)?,
        Expr::Struct(_) | Expr::Unspecified => return Err(SelectorError::Unsupported("a message".to_owned())),
    };
    if let Some(rewritten) = with_default_domain(&node.expr) {
        node.expr = rewritten;
    }
    Ok((steps.saturating_add(1), bounds))
}

fn size_of_literal(literal: &LiteralValue) -> u64 {
    match literal {
        LiteralValue::String(text) => text.inner().len() as u64,
        LiteralValue::Bytes(bytes) => bytes.inner().len() as u64,
        _ => 8,
    }
}

fn prepare_collection<'e>(
    parts: impl Iterator<Item = &'e mut IdedExpr>,
    scope: &mut Scope,
) -> Result<(u64, Bounds), SelectorError> {
    let (mut steps, mut bounds) = (0_u64, Bounds::default());
    for part in parts {
        let (own_steps, own) = prepare(part, scope)?;
        steps = steps.saturating_add(own_steps).saturating_add(own.steps_to_read());
        // An entry that is a collection itself counts with all of its own, so that the bounds hold for it too.
        bounds.items = bounds.items.saturating_add(own.items.max(1));
        bounds.bytes = bounds.bytes.max(own.bytes);
    }
    Ok((steps, bounds))
}

fn prepare_call(call: &mut CallExpr, scope: &mut Scope) -> Result<(u64, Bounds), SelectorError> {
    // The interpreter fails `a.?b` for a missing key, and gets `a[?'b']` right.
    if call.func_name == operators::OPT_SELECT {
        call.func_name = operators::OPT_INDEX.to_owned();
    }
    let name = call.func_name.as_str();
    let is_operator = name.contains(['_', '@']) && !name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_operator && !FUNCTIONS.contains(&name) {
        return Err(SelectorError::Unsupported(format!("the function {name}")));
    }
    let (mut steps, mut operands) = (0_u64, Vec::new());
    for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
        let (own_steps, own) = prepare(operand, scope)?;
        steps = steps.saturating_add(own_steps);
        operands.push(own);
    }
    let sum = operands.iter().copied().fold(Bounds::default(), Bounds::plus);
    let is_access = [operators::INDEX, operators::OPT_INDEX].contains(&name);
    let is_test = name.contains(['=', '<', '>', '!', '&', '|', '@']);
    let bounds = match name {
        _ if is_access => operands.first().copied().unwrap_or_default(),
        _ if is_test => Bounds::default(),
        "split" => Bounds {
            items: sum.bytes.saturating_add(1),
            ..sum
        },
        _ => sum,
    };
    // Only a list or a map that is searched or built is read in full.
    let work = match name {
        "matches" | "find" => STEPS_PER_REGEX.saturating_mul(1 + sum.bytes / BYTES_PER_STEP),
        operators::ADD | operators::IN | "split" => sum.steps_to_read(),
        _ => sum.items.saturating_add(sum.bytes) / BYTES_PER_STEP,
    };
    Ok((steps.saturating_add(work), bounds))
}

fn prepare_loop(own: &mut ComprehensionExpr, scope: &mut Scope) -> Result<(u64, Bounds), SelectorError> {
    let ((to_range, range), (to_start, start)) = (
        prepare(&mut own.iter_range, scope)?,
        prepare(&mut own.accu_init, scope)?,
    );
    let outer = scope.len();
    scope.extend([(own.accu_var.clone(), start), (own.iter_var.clone(), range)]);
    let ((to_test, _), (to_step, step)) = (prepare(&mut own.loop_cond, scope)?, prepare(&mut own.loop_step, scope)?);
    scope.truncate(outer);
    // `map` and `filter` add to their result in each round, and copy it.
    let gathered = match range.items {
        0 => start,
        rounds => Bounds {
            items: step.items.saturating_mul(rounds),
            ..step
        }
        .plus(start),
    };
    scope.push((own.accu_var.clone(), gathered));
    let (to_end, result) = prepare(&mut own.result, scope)?;
    scope.truncate(outer);
    let round = to_test
        .saturating_add(to_step)
        .saturating_add(gathered.items / BYTES_PER_STEP);
    let parts = [
        to_range,
        to_start,
        start.steps_to_read(),
        range.items.saturating_mul(round),
        to_end,
    ];
    Ok((parts.into_iter().fold(0, u64::saturating_add), result))
}
