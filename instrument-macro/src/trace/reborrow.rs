//! Probes an arm without putting braces around its value.
//!
//! Where a `match` has no expected type, `None => fallback` reborrows a `&mut` from the first arm's
//! type, but `None => { fallback }` moves it. So the probe of such an arm goes in a guard.

use super::syntax::{self, is_variable, take_operand};
use crate::tokens::{self, generated_at, has_word, is_punct};
use proc_macro2::Span;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, Expr, Pat, Stmt, parse_quote_spanned};

/// Ends the arm's guard with the probe. If it has none, returns an arm to put before it, which has
/// the probe for a guard and is never taken.
pub fn probe_in_guard(arm: &mut Arm, probe: &Stmt, span: Span) -> Option<Arm> {
    if let Pat::Guard(guarded) = &mut arm.pat {
        let guard = take_operand(&mut guarded.guard);
        *guarded.guard = syntax::and(guard, parse_quote_spanned!(span=> { #probe true }), span);
        return None;
    }
    let mut copy: Arm = parse_quote_spanned!(span=> _ if { #probe false } => loop {},);
    copy.attrs.clone_from(&arm.attrs);
    if let Pat::Guard(guarded) = &mut copy.pat {
        *guarded.pat = unbound_pattern(arm);
    }
    Some(copy)
}

/// Whether the arm's value may be a `&mut` that lives on, which the arm reborrows and braces would
/// move; and whether a guard can hold its probe, which must run once.
pub fn is_possible(arm: &Arm) -> bool {
    let mut root = &*arm.body;
    while let Expr::Field(field) = root {
        root = &field.base;
    }
    let Expr::Path(syn::ExprPath { path, .. }) = root else { return false };
    let is_own = matches!(*arm.body, Expr::Path(_))
        && !matches!(arm.pat, Pat::Guard(_))
        && has_word(arm.pat.to_token_stream(), &path.to_token_stream().to_string());
    is_variable(path) && !is_own && (matches!(arm.pat, Pat::Guard(_)) || matches_once(&arm.pat))
}

/// Whether no value can match two of the pattern's alternatives.
fn matches_once(pattern: &Pat) -> bool {
    let is_any = |pattern: &Pat| matches!(pattern, Pat::Wild(_) | Pat::Rest(_));
    match pattern {
        Pat::Or(alternatives) => alternatives.cases.iter().all(|case| match case {
            Pat::Struct(variant) => variant.fields.is_empty(),
            Pat::TupleStruct(variant) => variant.elems.iter().all(is_any),
            _ => matches!(case, Pat::Ident(_) | Pat::Lit(_) | Pat::Path(_)),
        }),
        // A macro may hide alternatives.
        _ => !tokens::any(pattern.to_token_stream(), &|t| is_punct(t, '|') || is_punct(t, '!')),
    }
}

/// The arm's pattern with `_` for the names that it binds: its value's, and those marked as unused.
fn unbound_pattern(arm: &Arm) -> Pat {
    struct Unbind<'a>(&'a Expr);
    impl VisitMut for Unbind<'_> {
        fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
            field.colon_token.get_or_insert_default();
            self.visit_pat_mut(&mut field.pat);
        }

        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            visit_mut::visit_pat_mut(self, pattern);
            if let Pat::Ident(syn::PatIdent { ident, subpat, .. }) = pattern
                && (ident.to_string().starts_with('_') || starts_with(self.0, ident))
            {
                let wildcard = parse_quote_spanned!(generated_at(ident.span())=> _);
                *pattern = subpat.take().map_or(wildcard, |(_, inner)| *inner);
            }
        }
    }
    let mut pattern = arm.pat.clone();
    Unbind(&arm.body).visit_pat_mut(&mut pattern);
    pattern
}

fn starts_with(expr: &Expr, name: &syn::Ident) -> bool {
    expr.to_token_stream().into_iter().next().is_some_and(|first| *name == first.to_string())
}
