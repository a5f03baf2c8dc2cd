//! Expresses what Kubernetes adds to CEL in terms that the interpreter has.

use kube_cel::cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, ListExpr, MapExpr, operators};

pub fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args,
    }))
}

/// `cel.bind(name, value, body)`, as a loop over nothing whose accumulator is the name.
pub fn as_binding(expression: &Expr) -> Option<Expr> {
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
pub fn with_default_domain(expression: &Expr) -> Option<Expr> {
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
