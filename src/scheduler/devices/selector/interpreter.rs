//! Evaluates a selector on a device.

use std::{collections::HashMap, sync::Arc};

use kube_cel::{
    KubeCelExt,
    cel::{
        Context, Value,
        common::ast::{Expr, LiteralValue},
    },
};

use super::{
    STACK_BYTES, Selector,
    rewrite::{call, node},
};
use crate::cluster::{
    Sym,
    devices::{Attribute, Device},
    wire,
};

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
