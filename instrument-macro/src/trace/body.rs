//! Puts a probe in front of each basic block of one body, and follows its flow on the way.
//!
//! Two rules keep the meaning of the code. The user's blocks are edited in place, since the span of
//! their braces decides their drop order. And a probe only ever goes in front of something: binding
//! a value to probe after it would change coercions and the lives of temporaries. So a block that
//! begins in the middle of an expression gets its probe at the next statement, if there is one.

use super::flow::Flow;
use super::graph::{self, Blocks, Kind};
use super::syntax::{self, Start, as_block, first_span, put_in_front, take_operand};
use super::{hash, members, reborrow, unsafety};
use crate::tokens::generated_at;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use std::mem::{replace, take};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, ExprBlock, Pat, Stmt, UnOp, parse_quote_spanned};

/// Traces the body of a function, closure or async block that is named or starts at `at`.
///
/// `braces` are those that it has in the source. `is_unsafe` says that all of it may do unsafe things,
/// with no `unsafe` block of its own.
pub fn instrument(
    runtime: &TokenStream,
    block: &mut Block,
    braces: Span,
    at: Span,
    is_unsafe: bool,
) {
    let body_hash = hash::of(runtime, block.to_token_stream());
    let flow = Flow::new(braces, at);
    let mut body = Body { runtime, flow, is_unsafe, is_held: is_unsafe };
    body.visit_block_mut(block);

    let span = generated_at(at);
    let ids = graph::all_ids(span);
    let hold = is_unsafe.then(|| body.hold(at));
    let items = body.flow.finish().into_items(runtime, body_hash);
    let prologue: Block = parse_quote_spanned!(span=> {
        #items
        #hold
        let __p2vlmc_frame = #runtime::Frame::enter(#ids);
    });
    put_in_front(block, prologue.stmts);
}

struct Body<'a> {
    runtime: &'a TokenStream,
    flow: Flow,
    /// Whether this point is in an `unsafe` block or function, as a closure made here then is too.
    is_unsafe: bool,
    /// Whether this body holds a forecast's callbacks back at this point.
    is_held: bool,
}

/// The blocks from which a condition turns out true, and false.
struct Outcomes {
    yes: Blocks,
    no: Blocks,
}

impl VisitMut for Body<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        let was_held = self.is_held;
        for mut statement in take(&mut block.stmts) {
            if let Stmt::Item(item) = &mut statement {
                members::mark(item, self.runtime);
            } else if let Some(start) = Start::of(&statement) {
                // A macro after the end of the code may hold only items.
                let may_be_items = self.flow.open.is_empty() && matches!(statement, Stmt::Macro(_));
                let can_be_preceded = !start.may_be_unreachable && !may_be_items;
                let is_conditional = !start.conditions.is_empty();
                if can_be_preceded && self.flow.has_branched && !is_conditional {
                    block.stmts.push(self.probe(Kind::Join, start.span));
                }
                if can_be_preceded && !self.is_held && unsafety::starts_hold(&mut statement) {
                    block.stmts.push(self.hold(start.span));
                    self.is_held = true;
                }
                let inner_conditions = self.flow.conditions.and(&start.conditions);
                let outer_conditions = replace(&mut self.flow.conditions, inner_conditions);
                self.flow.add_statement(start.span);
                let (before, had_branched) = (self.flow.open.clone(), self.flow.has_branched);
                self.visit_stmt_mut(&mut statement);
                self.flow.conditions = outer_conditions;
                if is_conditional {
                    self.flow.open.extend(before);
                    self.flow.has_branched |= had_branched;
                }
            }
            block.stmts.push(statement);
        }
        self.is_held = was_held;
    }

    fn visit_expr_unsafe_mut(&mut self, unchecked: &mut syn::ExprUnsafe) {
        let was_unsafe = replace(&mut self.is_unsafe, true);
        self.visit_block_mut(&mut unchecked.block);
        self.is_unsafe = was_unsafe;
    }

    fn visit_local_init_mut(&mut self, init: &mut syn::LocalInit) {
        self.visit_expr_mut(&mut init.expr);
        if let Some((_, otherwise)) = &mut init.diverge {
            let matched = self.flow.open.clone();
            self.otherwise(otherwise);
            self.flow.continue_from(matched);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Binary(binary) if syntax::is_lazy(&binary.op) => {
                let Outcomes { yes, no } = self.condition(expr, None);
                self.flow.continue_from(&yes | &no);
            }
            Expr::Binary(binary) if syntax::is_assignment(&binary.op) => {
                self.visit_expr_mut(&mut binary.right);
                self.visit_expr_mut(&mut binary.left);
            }
            Expr::While(looped) => *expr = self.while_loop(looped),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_expr_assign_mut(&mut self, assign: &mut syn::ExprAssign) {
        self.visit_expr_mut(&mut assign.right);
        self.visit_expr_mut(&mut assign.left);
    }

    fn visit_expr_if_mut(&mut self, branch: &mut syn::ExprIf) {
        let Outcomes { yes, no } = self.condition(&mut branch.cond, None);
        self.flow.open = yes;
        self.branch(Kind::Then, &mut branch.then_branch);
        let after_then = replace(&mut self.flow.open, no);
        if let Some((_, otherwise)) = &mut branch.else_branch {
            self.otherwise(otherwise);
        }
        self.flow.continue_from(&after_then | &self.flow.open);
    }

    fn visit_expr_match_mut(&mut self, choice: &mut syn::ExprMatch) {
        self.visit_expr_mut(&mut choice.expr);
        let mut unmatched = take(&mut self.flow.open);
        let mut after = Blocks::new();
        for mut arm in take(&mut choice.arms) {
            self.flow.open = unmatched.clone();
            if let Pat::Guard(guarded) = &mut arm.pat {
                unmatched.extend(self.guard(guarded));
            }
            if !choice.arms.is_empty() && reborrow::is_possible(&arm) {
                let at = first_span(&arm.body);
                let probe = self.probe(Kind::Arm, at);
                self.flow.add_statement(at);
                choice.arms.extend(reborrow::probe_in_guard(&mut arm, &probe, generated_at(at)));
            } else {
                self.branch(Kind::Arm, as_block(&mut arm.body, Span::mixed_site()));
            }
            after.append(&mut self.flow.open);
            choice.arms.push(arm);
        }
        self.flow.continue_from(after);
    }

    fn visit_expr_loop_mut(&mut self, looped: &mut syn::ExprLoop) {
        let at = looped.loop_token.span;
        let head = self.flow.begin_loop(&looped.label, at);
        self.visit_block_mut(&mut looped.body);
        put_in_front(&mut looped.body, [self.probe_of(head, at)]);
        self.flow.end_loop(head, Blocks::new());
    }

    fn visit_expr_for_loop_mut(&mut self, looped: &mut syn::ExprForLoop) {
        self.visit_expr_mut(&mut looped.expr);
        let head = self.flow.begin_loop(&looped.label, looped.for_token.span);
        self.branch(Kind::Body, &mut looped.body);
        self.flow.end_loop(head, Blocks::from([head]));

        let span = generated_at(first_span(&looped.expr));
        let (runtime, id) = (self.runtime, graph::block_id(head, span));
        let items = take_operand(&mut looped.expr);
        *looped.expr = Expr::Verbatim(quote_spanned!(span=> #runtime::Iterate::new(#items, #id)));
    }

    fn visit_expr_block_mut(&mut self, block: &mut ExprBlock) {
        if block.label.is_none() {
            return self.visit_block_mut(&mut block.block);
        }
        self.flow.begin_labelled_block(&block.label);
        self.visit_block_mut(&mut block.block);
        self.flow.end_labelled_block();
    }

    fn visit_expr_break_mut(&mut self, jump: &mut syn::ExprBreak) {
        visit_mut::visit_expr_break_mut(self, jump);
        self.flow.break_to(&jump.label);
    }

    fn visit_expr_continue_mut(&mut self, jump: &mut syn::ExprContinue) {
        self.flow.continue_to(&jump.label);
    }

    fn visit_expr_return_mut(&mut self, jump: &mut syn::ExprReturn) {
        visit_mut::visit_expr_return_mut(self, jump);
        self.flow.exit();
    }

    fn visit_expr_try_mut(&mut self, attempt: &mut syn::ExprTry) {
        self.visit_expr_mut(&mut attempt.expr);
        self.flow.may_exit();
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if syntax::always_panics(call) {
            self.flow.exit();
        }
    }

    fn visit_expr_await_mut(&mut self, wait: &mut syn::ExprAwait) {
        self.visit_expr_mut(&mut wait.base);
        let span = generated_at(wait.await_token.span);
        let (runtime, ids) = (self.runtime, graph::all_ids(span));
        let is_held = self.is_held;
        let future = take_operand(&mut wait.base);
        *wait.base =
            Expr::Verbatim(quote_spanned!(span=> #runtime::Await::new(#future, #ids, #is_held)));
    }

    fn visit_expr_async_mut(&mut self, future: &mut syn::ExprAsync) {
        let braces = future.block.brace_token.span.join();
        instrument(
            self.runtime,
            &mut future.block,
            braces,
            future.async_token.span,
            self.is_unsafe,
        );
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        if closure.constness.is_none() {
            let at = closure.inputs_begin.span;
            let body = as_block(&mut closure.body, at);
            instrument(self.runtime, body, body.brace_token.span.join(), at, self.is_unsafe);
        }
    }

    fn visit_expr_repeat_mut(&mut self, repeat: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut repeat.expr);
    }

    // The expressions in these are evaluated by the compiler, where no probe can run.
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
    fn visit_pat_mut(&mut self, _: &mut Pat) {}
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
}

impl Body<'_> {
    fn probe(&mut self, kind: Kind, at: Span) -> Stmt {
        let block = self.flow.begin(kind, at);
        self.probe_of(block, at)
    }

    fn probe_of(&self, block: u32, at: Span) -> Stmt {
        let span = generated_at(at);
        let (runtime, id) = (self.runtime, graph::block_id(block, span));
        parse_quote_spanned!(span=> #runtime::probe(#id);)
    }

    fn hold(&self, at: Span) -> Stmt {
        let runtime = self.runtime;
        parse_quote_spanned!(generated_at(at)=> let __p2vlmc_hold = #runtime::Hold::begin();)
    }

    fn branch(&mut self, kind: Kind, block: &mut Block) {
        let starts = Start::candidates(block);
        let at = starts[0].1;
        let number = self.flow.begin(kind, at);
        self.flow.graph.start_at_first_of(number, &starts);
        let probe = self.probe_of(number, at);
        self.visit_block_mut(block);
        put_in_front(block, [probe]);
    }

    fn otherwise(&mut self, branch: &mut Expr) {
        if let Expr::Block(braces) = branch {
            return self.branch(Kind::Else, &mut braces.block);
        }
        // Our braces around an `else if` would give an `if let` before it our edition's drop order.
        let at = first_span(branch);
        let probe = self.probe(Kind::Else, at);
        self.flow.add_statement(at);
        self.visit_expr_mut(branch);
        let mut never: syn::ExprIf =
            parse_quote_spanned!(generated_at(at)=> if { #probe false } { loop {} });
        let keyword = syn::Token![else](generated_at(at));
        never.else_branch = Some((keyword, take_operand(branch).into()));
        *branch = Expr::If(never);
    }

    /// Leaves open the blocks where the guard holds, and returns those where it fails.
    fn guard(&mut self, guarded: &mut syn::PatGuard) -> Blocks {
        let guard = self.flow.begin(Kind::Guard, guarded.if_token.span);
        let Outcomes { yes, no } = self.condition(&mut guarded.guard, Some(guard));
        // A guard runs again for each alternative that matches.
        if syntax::has_alternatives(&guarded.pat) {
            self.flow.graph.connect(&no, guard);
        }
        self.flow.open = yes;
        no
    }

    /// Follows `&&`, `||` and `!`. The probe of `block` goes on the first operand alone, because
    /// braces around a compound condition would hide from rustc what it initialises or binds.
    fn condition(&mut self, expr: &mut Expr, block: Option<u32>) -> Outcomes {
        match expr {
            Expr::Binary(binary) if syntax::is_lazy(&binary.op) => {
                let left = self.condition(&mut binary.left, block);
                let is_and = matches!(binary.op, BinOp::And(_));
                self.flow.open = if is_and { &left.yes } else { &left.no }.clone();
                let operand = self.flow.begin(Kind::Operand, first_span(&binary.right));
                let Outcomes { yes, no } = self.condition(&mut binary.right, Some(operand));
                syntax::flatten_let_chain(binary);
                match is_and {
                    true => Outcomes { yes, no: &no | &left.no },
                    false => Outcomes { yes: &yes | &left.yes, no },
                }
            }
            Expr::Paren(inner) if syntax::is_compound(&inner.expr) => {
                self.condition(&mut inner.expr, block)
            }
            Expr::Unary(not)
                if matches!(not.op, UnOp::Not(_)) && syntax::is_compound(&not.expr) =>
            {
                let Outcomes { yes, no } = self.condition(&mut not.expr, block);
                Outcomes { yes: no, no: yes }
            }
            _ => {
                let at = first_span(expr);
                self.visit_expr_mut(expr);
                match (block.map(|block| self.probe_of(block, at)), &*expr) {
                    (Some(probe), Expr::Let(_)) => {
                        let span = generated_at(at);
                        let probe = parse_quote_spanned!(span=> { #probe true });
                        *expr = syntax::and(probe, take_operand(expr), span);
                    }
                    (Some(probe), _) => put_in_front(as_block(expr, generated_at(at)), [probe]),
                    (None, _) => {}
                }
                Outcomes { yes: self.flow.open.clone(), no: self.flow.open.clone() }
            }
        }
    }

    /// Lowers the loop as rustc does, since `while let` has no place for a probe before its test.
    fn while_loop(&mut self, looped: &mut syn::ExprWhile) -> Expr {
        let at = looped.while_token.span;
        let head = self.flow.begin_loop(&looped.label, at);
        let Outcomes { yes, no } = self.condition(&mut looped.cond, None);
        self.flow.open = yes;
        self.branch(Kind::Body, &mut looped.body);
        self.flow.end_loop(head, no);

        let span = generated_at(at);
        let mut test: syn::ExprIf = parse_quote_spanned!(span=> if true {} else { break });
        std::mem::swap(&mut test.cond, &mut looped.cond);
        std::mem::swap(&mut test.then_branch, &mut looped.body);
        let mut lowered: syn::ExprLoop = parse_quote_spanned!(span=> loop {});
        lowered.attrs = take(&mut looped.attrs);
        lowered.label = looped.label.take();
        lowered.body.stmts = vec![self.probe_of(head, at), Stmt::Expr(Expr::If(test), None)];
        Expr::Loop(lowered)
    }
}
