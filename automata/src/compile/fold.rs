//! Constructors of code that work out what is already known.
//!
//! What would fail, such as `a[9]` in an array of three, is left for a run to meet: it may lie in a
//! branch that is never taken.

use crate::code::{Element, Expr, Operator, Relation};
use crate::error::Site;
use crate::syntax::Joint;

pub fn not(operand: Expr) -> Expr {
    match operand {
        Expr::Const(value) => Expr::Const(f64::from(value == 0.0)),
        other => Expr::Not(Box::new(other)),
    }
}

/// 1 for anything but 0.
pub fn truth(operand: Expr) -> Expr {
    match operand {
        Expr::Not(_) | Expr::Compare(..) | Expr::Race(..) | Expr::All(_) | Expr::Any(_) => operand,
        other => compare(Relation::UNEQUAL, other, Expr::Const(0.0)),
    }
}

pub fn compare(relation: Relation, a: Expr, b: Expr) -> Expr {
    match (a, b) {
        (Expr::Const(a), Expr::Const(b)) => Expr::Const(f64::from(relation.holds(a, b))),
        (a, b) => Expr::Compare(relation, Box::new([a, b])),
    }
}

pub fn arithmetic(operator: Operator, a: Expr, b: Expr, site: Site) -> Expr {
    match a.constant().zip(b.constant()).map(|(a, b)| operator.apply(a, b)) {
        Some(Ok(value)) => Expr::Const(value),
        _ if operator == Operator::Add && b.constant() == Some(0.0) => a,
        _ => Expr::Arithmetic(operator, site, Box::new([a, b])),
    }
}

pub fn choose(condition: Expr, yes: Expr, no: Expr) -> Expr {
    match condition {
        Expr::Const(0.0) => no,
        Expr::Const(_) => yes,
        _ => Expr::Choose(Box::new([condition, yes, no])),
    }
}

pub fn element(element: Element) -> Expr {
    let Element { low, high, stride, site, .. } = element;
    match element.index {
        Expr::Const(index) if (low..=high).contains(&index) => {
            offset(element.base, (index - low) * stride, site)
        }
        _ => Expr::Element(Box::new(element)),
    }
}

/// The address of a field, or of an element with a known index.
pub fn offset(address: Expr, by: f64, site: Site) -> Expr {
    match address {
        Expr::Element(mut element) => {
            element.base = offset(element.base, by, site);
            Expr::Element(element)
        }
        other => arithmetic(Operator::Add, other, Expr::Const(by), site),
    }
}

pub fn join(joint: Joint, parts: Vec<Expr>) -> Expr {
    let is_neutral = |value: f64| (value != 0.0) == (joint == Joint::All);
    let mut kept = Vec::new();
    for part in parts {
        match (joint, part) {
            (_, Expr::Const(value)) if is_neutral(value) => {}
            (Joint::All, Expr::All(inner)) | (Joint::Any, Expr::Any(inner)) => kept.extend(inner),
            (Joint::Sum, Expr::Sum(inner)) => kept.extend(inner),
            (Joint::Sum, part) => kept.push(part),
            // Nothing after a part that decides is evaluated.
            (_, Expr::Const(value)) => {
                kept.push(Expr::Const(value));
                break;
            }
            (_, part) => kept.push(part),
        }
    }
    match (joint, &kept[..]) {
        (Joint::Sum, _) if kept.iter().all(|part| part.constant().is_some()) => {
            Expr::Const(kept.iter().filter_map(Expr::constant).fold(0.0, |sum, part| sum + part))
        }
        (Joint::Sum, _) => Expr::Sum(kept.into()),
        (_, []) => Expr::Const(f64::from(joint == Joint::All)),
        (_, [_]) => truth(kept.remove(0)),
        (Joint::All, _) => Expr::All(kept.into()),
        (Joint::Any, _) => Expr::Any(kept.into()),
    }
}
