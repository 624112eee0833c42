//! Says where a forecast's callback must not run, because unsafe code may not be ready for it.
//!
//! An `unsafe` block often leaves something behind for the statements after it, such as a reference
//! made from a pointer, or a `Vec` with a false length. So a statement that has one holds callbacks
//! back until the end of its block. A loop's body and a closure answer for themselves, which lets a
//! callback run between the rounds of a loop.

use crate::tokens::has_word;
use syn::visit_mut::{self, VisitMut};
use syn::{Item, Stmt};

/// It changes nothing, and takes `&mut` only because syn's other visitor would have to be compiled too.
pub fn starts_hold(statement: &mut Stmt) -> bool {
    let mut search = Search { has_found: false };
    search.visit_stmt_mut(statement);
    search.has_found
}

struct Search {
    has_found: bool,
}

impl VisitMut for Search {
    fn visit_expr_unsafe_mut(&mut self, _: &mut syn::ExprUnsafe) {
        self.has_found = true;
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.has_found |= has_word(call.tokens.clone(), "unsafe");
    }

    fn visit_expr_for_loop_mut(&mut self, looped: &mut syn::ExprForLoop) {
        visit_mut::visit_expr_mut(self, &mut looped.expr);
    }

    fn visit_expr_while_mut(&mut self, looped: &mut syn::ExprWhile) {
        visit_mut::visit_expr_mut(self, &mut looped.cond);
    }

    fn visit_expr_loop_mut(&mut self, _: &mut syn::ExprLoop) {}
    fn visit_expr_async_mut(&mut self, _: &mut syn::ExprAsync) {}
    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}
    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
    fn visit_item_mut(&mut self, _: &mut Item) {}
}
