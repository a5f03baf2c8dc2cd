//! The CEL expressions by which classes and requests select devices.
//!
//! Any tenant can write one, and the interpreter has no limit of its own. So an expression is admitted only if it keeps
//! to functions whose cost is known, and if the work that it can take at worst is small.

use std::{collections::HashMap, sync::Arc};

use kube_cel::{
    KubeCelExt,
    cel::{
        Context, Value,
        common::ast::{
            CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, ListExpr, LiteralValue, MapExpr, operators,
        },
        parser::Parser,
    },
};

use crate::cluster::{
    Sym,
    devices::{Attribute, Device},
    wire,
};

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

impl Selector {
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        if text.len() > MAX_BYTES || count_operators(text) > MAX_OPERATORS {
            return Err(SelectorError::TooCostly);
        }
        let parser = Parser::new()
            .enable_optional_syntax(true)
            .max_recursion_depth(MAX_NESTING);
        let mut expression = stacker::grow(STACK_BYTES, || parser.parse(text)).map_err(|_| SelectorError::Syntax)?;
        let (steps, _) = prepare(&mut expression, &mut vec![("device".to_owned(), DEVICE)])?;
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

type Scope = Vec<(String, Bounds)>;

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

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args,
    }))
}

/// `cel.bind(name, value, body)`, as a loop over nothing whose accumulator is the name.
fn as_binding(expression: &Expr) -> Option<Expr> {
    let Expr::Call(CallExpr {
        func_name,
        target: Some(target),
        args,
    }) = expression
    else {
        return None;
    };
    let (
        [
            IdedExpr {
                expr: Expr::Ident(name),
                ..
            },
            value,
            body,
        ],
        Expr::Ident(library),
    ) = (&args[..], &target.expr)
    else {
        return None;
    };
    let nothing = || node(Expr::List(ListExpr::default()));
    (library == "cel" && func_name == "bind").then(|| {
        Expr::Comprehension(Box::new(ComprehensionExpr {
            iter_range: nothing(),
            accu_var: name.clone(),
            accu_init: value.clone(),
            loop_cond: nothing(),
            loop_step: nothing(),
            result: body.clone(),
            ..ComprehensionExpr::default()
        }))
    })
}

/// In Kubernetes, `device.attributes[domain]` is an empty map for a domain that the device lacks. So is its capacity.
fn with_default_domain(expression: &Expr) -> Option<Expr> {
    let Expr::Call(CallExpr { func_name, args, .. }) = expression else {
        return None;
    };
    let [
        domains @ IdedExpr {
            expr: Expr::Select(select),
            ..
        },
        domain,
    ] = &args[..]
    else {
        return None;
    };
    // Only plain operands are copied, so that nesting cannot double the tree again and again.
    let is_plain =
        matches!(select.operand.expr, Expr::Ident(_)) && matches!(domain.expr, Expr::Literal(_) | Expr::Ident(_));
    (func_name == operators::INDEX && is_plain && matches!(&*select.field, "attributes" | "capacity")).then(|| {
        let has_domain = call(operators::IN, vec![domain.clone(), domains.clone()]);
        let branches = [node(expression.clone()), node(Expr::Map(MapExpr::default()))];
        call(
            operators::CONDITIONAL,
            [has_domain].into_iter().chain(branches).collect(),
        )
        .expr
    })
}

/// CEL with the functions that Kubernetes adds.
pub struct Interpreter(Context<'static>);

impl Default for Interpreter {
    fn default() -> Self {
        Self(Context::default().with_all())
    }
}

impl Interpreter {
    pub fn selects(&self, selector: &Selector, driver: &Sym, device: &Device) -> Result<bool, Arc<str>> {
        let attribute = |value: &Attribute| match value {
            Attribute::Int(number) => Ok(Value::Int(*number)),
            Attribute::Bool(flag) => Ok(Value::Bool(*flag)),
            Attribute::Text(text) => Ok(text.as_str().into()),
            Attribute::Version(text) => self.construct("semver", text),
        };
        let described = HashMap::from([
            ("driver", driver.as_str().into()),
            ("attributes", by_domain(&device.attributes, attribute)?),
            (
                "capacity",
                by_domain(&device.capacity, |amount| {
                    self.construct("quantity", &amount.to_string())
                })?,
            ),
            ("allowMultipleAllocations", Value::Bool(false)),
        ]);
        let mut scope = self.0.new_inner_scope();
        scope.add_variable_from_value("device", described);
        match stacker::grow(STACK_BYTES, || scope.resolve(&selector.expression)) {
            Ok(Value::Bool(selects)) => Ok(selects),
            Ok(_) => Err("its value is not true or false".into()),
            Err(error) => Err(wire::truncate(&error.to_string()).into()),
        }
    }

    /// The library does not export its types, only the functions that make them.
    fn construct(&self, function: &str, text: &str) -> Result<Value, Arc<str>> {
        let text = node(Expr::Literal(LiteralValue::String(text.into())));
        (self.0.resolve(&call(function, vec![text]))).map_err(|error| wire::truncate(&error.to_string()).into())
    }
}

fn by_domain<T>(entries: &[(Sym, T)], value_of: impl Fn(&T) -> Result<Value, Arc<str>>) -> Result<Value, Arc<str>> {
    let mut domains = HashMap::<&str, HashMap<&str, Value>>::new();
    for (name, value) in entries {
        let (domain, name) = name.split_once('/').unwrap_or_default();
        domains.entry(domain).or_default().insert(name, value_of(value)?);
    }
    Ok(domains.into())
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    fn evaluate(expression: &str) -> Result<bool, String> {
        let attributes = [
            ("gpu.example.com/model", Attribute::Text("A100-SXM4".into())),
            ("gpu.example.com/index", Attribute::Int(3)),
            ("gpu.example.com/driverVersion", Attribute::Version("550.54.15".into())),
            ("resource.kubernetes.io/shared", Attribute::Bool(false)),
        ];
        let device = Device {
            name: "gpu-3".into(),
            attributes: attributes.map(|(name, value)| (name.into(), value)).into(),
            capacity: [("gpu.example.com/memory".into(), 40 << 30)].into(),
            taints: Box::default(),
            unmodelled: None,
        };
        let selector = Selector::parse(expression).map_err(|error| error.to_string())?;
        selector.check_cost(1000).map_err(|error| error.to_string())?;
        (Interpreter::default().selects(&selector, &"gpu.example.com".into(), &device))
            .map_err(|error| error.to_string())
    }

    const SELECTORS: [(&str, bool); 14] = [
        ("device.driver == 'gpu.example.com'", true),
        (
            "device.attributes['gpu.example.com'].model.lowerAscii().matches('^a100')",
            true,
        ),
        ("device.attributes[\"gpu.example.com\"].index in [0, 1]", false),
        (
            "device.capacity['gpu.example.com'].memory.compareTo(quantity('40Gi')) >= 0",
            true,
        ),
        (
            "device.capacity['gpu.example.com'].memory.isGreaterThan(quantity('80G'))",
            false,
        ),
        ("device.capacity['gpu.example.com'].memory == quantity('40960Mi')", true),
        (
            "device.attributes['gpu.example.com'].driverVersion.isLessThan(semver('560.0.0'))",
            true,
        ),
        ("!device.attributes['resource.kubernetes.io'].shared", true),
        ("has(device.attributes['nic.example.com'].speed)", false),
        ("'nic.example.com' in device.attributes", false),
        (
            "device.attributes['gpu.example.com'].?mig.orValue('none') == 'none'",
            true,
        ),
        (
            "cel.bind(gpu, device.attributes['gpu.example.com'], gpu.index > 2 && gpu.model.contains('A100'))",
            true,
        ),
        (
            "['H100', 'A100'].exists(m, device.attributes['gpu.example.com'].model.startsWith(m))",
            true,
        ),
        (
            "device.driver == 'nic.example.com' && device.attributes['nic.example.com'].speed > 10",
            false,
        ),
    ];

    #[test]
    fn evaluates_what_drivers_and_users_write() {
        for (expression, expected) in SELECTORS {
            assert_eq!(evaluate(expression), Ok(expected), "{expression}");
        }
        let uuids = vec!["'GPU-0a1b2c3d-0000-1111-2222-333344445555'"; 100].join(", ");
        assert_eq!(
            evaluate(&format!("device.attributes['gpu.example.com'].model in [{uuids}]")),
            Ok(false)
        );
    }

    #[test]
    fn refuses_what_fails_or_could_take_long() {
        let digits = "[0,1,2,3,4,5,6,7,8,9]";
        let nested = (0..6).fold("true".to_owned(), |inner, _| format!("{digits}.all(i, {inner})"));
        let doubled = (0..8).fold("size(a) > 0".to_owned(), |inner, _| {
            format!("cel.bind(a, a+a+a+a+a+a+a+a, {inner})")
        });
        for (expression, cause) in [
            ("device.attributes['nic.example.com'].speed > 10", "speed"),
            ("device.driver", "not true or false"),
            ("device.driver ==", "not valid CEL"),
            ("lists.range(1000000000).size() > 0", "the function range"),
            ("Device{}.driver == ''", "a message"),
            (&nested, "costs too much"),
            (&format!("cel.bind(a, 'x', {doubled})"), "costs too much"),
            (&format!("1{} > 0", "+1".repeat(4000)), "costs too much"),
            (&format!("true{}", " in[]".repeat(1000)), "costs too much"),
            (&format!("{}true{}", "(".repeat(100), ")".repeat(100)), "not valid CEL"),
        ] {
            let error = evaluate(expression).unwrap_err();
            assert!(error.contains(cause), "{expression:.60}: {error}");
        }
        assert_eq!(evaluate(&format!("1{} > 0", "+1".repeat(MAX_OPERATORS - 1))), Ok(true));
    }

    #[test]
    fn a_damaged_expression_gives_an_answer_or_an_error() {
        let mut random = StdRng::seed_from_u64(1);
        let refused = (0..400).filter(|round| {
            let mut text = SELECTORS[round % SELECTORS.len()].0.to_owned();
            let start = random.random_range(0..text.len());
            let end = (start + random.random_range(0..6)).min(text.len());
            let marks = ["", "(", ")", "[", "]", ".", "'", "?", "{", ",", "-", "é"];
            text.replace_range(start..end, marks[random.random_range(0..marks.len())]);
            evaluate(&text).is_err()
        });
        assert!((100..400).contains(&refused.count()));
    }
}
