//! Puts a probe in front of each basic block of one body, and builds its graph on the way.
//!
//! Two rules keep the meaning of the code. The user's blocks are edited in place, since the span of
//! their braces decides their drop order. And a probe only ever goes in front of something: binding
//! a value to probe after it would change coercions and the lives of temporaries. So a block that
//! begins in the middle of an expression gets its probe at the next statement, if there is one.

use super::graph::{self, Blocks, Graph, Kind};
use super::{generated_at, hash, items::Items};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use std::mem::{replace, take};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, ExprBlock, Label, Lifetime, Pat, Stmt, UnOp, parse_quote_spanned};

/// Traces the body of a function, closure or async block that is named or starts at `at`.
pub fn instrument(runtime: &TokenStream, block: &mut Block, at: Span) {
    let body_hash = hash(block.to_token_stream());
    let mut body = Body {
        runtime,
        graph: Graph::new(block.brace_token.span.join()),
        open: Blocks::new(),
        has_branched: false,
        targets: Vec::new(),
    };
    body.begin(Kind::Entry, at);
    body.visit_block_mut(block);
    body.graph.mark_exits(&body.open);

    let span = generated_at(at);
    let ids = graph::all_ids(span);
    let items = body.graph.into_items(runtime, body_hash);
    let prologue: Block = parse_quote_spanned!(span=> {
        #items
        let _frame = #runtime::Frame::enter(#ids);
    });
    put_in_front(block, prologue.stmts);
}

struct Body<'a> {
    runtime: &'a TokenStream,
    graph: Graph,
    /// The blocks from which control reaches the point being visited.
    open: Blocks,
    /// Whether a branch lies between those blocks' probes and this point.
    has_branched: bool,
    /// The loops and labelled blocks around this point, innermost last.
    targets: Vec<Target>,
}

struct Target {
    label: Option<Lifetime>,
    /// `None` for a labelled block.
    loop_head: Option<u32>,
    breaks: Blocks,
}

/// The blocks from which a condition turns out true, and false.
struct Outcomes {
    yes: Blocks,
    no: Blocks,
}

impl VisitMut for Body<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        for mut statement in take(&mut block.stmts) {
            if let Stmt::Item(item) = &mut statement {
                Items { runtime: self.runtime }.visit_item_mut(item);
            } else if let Some(start) = Start::of(&statement) {
                // An attribute may remove its statement or allow it to be unreachable, and a macro
                // after the end of the code may hold only items.
                let may_be_nothing = start.has_attribute
                    || (self.open.is_empty() && matches!(statement, Stmt::Macro(_)));
                if self.has_branched && !may_be_nothing {
                    block.stmts.push(self.probe(Kind::Join, start.span));
                }
                if let (false, Some(&current)) = (self.has_branched, self.open.first()) {
                    self.graph.add_statement(current, start.span);
                }
                let before = self.open.clone();
                self.visit_stmt_mut(&mut statement);
                if start.is_conditional {
                    self.open.extend(before);
                }
            }
            block.stmts.push(statement);
        }
    }

    fn visit_local_init_mut(&mut self, init: &mut syn::LocalInit) {
        self.visit_expr_mut(&mut init.expr);
        if let Some((_, otherwise)) = &mut init.diverge {
            let matched = self.open.clone();
            self.branch_expr(Kind::Else, otherwise);
            self.continue_from(matched);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Binary(binary) if is_lazy(&binary.op) => {
                let Outcomes { yes, no } = self.condition(expr, None);
                self.continue_from(&yes | &no);
            }
            Expr::Binary(binary) if is_assignment(&binary.op) => {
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
        self.open = yes;
        self.branch(Kind::Then, &mut branch.then_branch);
        let after_then = replace(&mut self.open, no);
        if let Some((_, otherwise)) = &mut branch.else_branch {
            self.branch_expr(Kind::Else, otherwise);
        }
        self.continue_from(&after_then | &self.open);
    }

    fn visit_expr_match_mut(&mut self, choice: &mut syn::ExprMatch) {
        self.visit_expr_mut(&mut choice.expr);
        let mut unmatched = take(&mut self.open);
        let mut after = Blocks::new();
        for arm in &mut choice.arms {
            self.open = unmatched.clone();
            if let Pat::Guard(guarded) = &mut arm.pat {
                let guard = self.begin(Kind::Guard, guarded.if_token.span);
                let Outcomes { yes, no } = self.condition(&mut guarded.guard, Some(guard));
                // A guard runs again for each alternative that matches.
                if has_alternatives(guarded.pat.to_token_stream()) {
                    self.graph.connect(&no, guard);
                }
                unmatched.extend(no);
                self.open = yes;
            }
            self.branch_expr(Kind::Arm, &mut arm.body);
            after.append(&mut self.open);
        }
        self.continue_from(after);
    }

    fn visit_expr_loop_mut(&mut self, looped: &mut syn::ExprLoop) {
        let at = looped.loop_token.span;
        let head = self.begin_loop(&looped.label, at);
        self.visit_block_mut(&mut looped.body);
        put_in_front(&mut looped.body, [self.probe_of(head, at)]);
        self.end_loop(head, Blocks::new());
    }

    fn visit_expr_for_loop_mut(&mut self, looped: &mut syn::ExprForLoop) {
        self.visit_expr_mut(&mut looped.expr);
        let head = self.begin_loop(&looped.label, looped.for_token.span);
        self.branch(Kind::Body, &mut looped.body);
        self.end_loop(head, Blocks::from([head]));

        let span = generated_at(first_span(&looped.expr));
        let (runtime, id) = (self.runtime, graph::block_id(head, span));
        let items = without_parentheses(replace(&mut looped.expr, Expr::PLACEHOLDER));
        *looped.expr = Expr::Verbatim(quote_spanned!(span=> #runtime::Iterate::new(#items, #id)));
    }

    fn visit_expr_block_mut(&mut self, block: &mut ExprBlock) {
        if block.label.is_none() {
            return self.visit_block_mut(&mut block.block);
        }
        self.push_target(&block.label, None);
        self.visit_block_mut(&mut block.block);
        let breaks = self.pop_target();
        self.continue_from(&breaks | &self.open);
    }

    fn visit_expr_break_mut(&mut self, jump: &mut syn::ExprBreak) {
        visit_mut::visit_expr_break_mut(self, jump);
        let from = self.leave();
        if let Some(target) = self.target(&jump.label) {
            target.breaks.extend(from);
        }
    }

    fn visit_expr_continue_mut(&mut self, jump: &mut syn::ExprContinue) {
        let from = self.leave();
        if let Some(head) = self.target(&jump.label).and_then(|target| target.loop_head) {
            self.graph.connect(&from, head);
        }
    }

    fn visit_expr_return_mut(&mut self, jump: &mut syn::ExprReturn) {
        visit_mut::visit_expr_return_mut(self, jump);
        let from = self.leave();
        self.graph.mark_exits(&from);
    }

    fn visit_expr_try_mut(&mut self, attempt: &mut syn::ExprTry) {
        self.visit_expr_mut(&mut attempt.expr);
        self.graph.mark_exits(&self.open);
        self.has_branched = true;
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let panics = ["panic", "unreachable", "todo", "unimplemented"];
        if panics.iter().any(|name| call.path.is_ident(name)) {
            let from = self.leave();
            self.graph.mark_exits(&from);
        }
    }

    fn visit_expr_await_mut(&mut self, wait: &mut syn::ExprAwait) {
        self.visit_expr_mut(&mut wait.base);
        let span = generated_at(wait.await_token.span);
        let (runtime, ids) = (self.runtime, graph::all_ids(span));
        let future = without_parentheses(replace(&mut wait.base, Expr::PLACEHOLDER));
        *wait.base = Expr::Verbatim(quote_spanned!(span=> #runtime::Await::new(#future, #ids)));
    }

    fn visit_expr_async_mut(&mut self, future: &mut syn::ExprAsync) {
        instrument(self.runtime, &mut future.block, future.async_token.span);
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        if closure.constness.is_none() {
            let at = closure.inputs_begin.span;
            instrument(self.runtime, as_block(&mut closure.body), at);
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
    /// Starts a block here. The caller places its probe.
    fn begin(&mut self, kind: Kind, at: Span) -> u32 {
        let enclosing_loop = self.targets.iter().rev().find_map(|target| target.loop_head);
        let block = self.graph.add(kind, at, enclosing_loop);
        self.graph.connect(&self.open, block);
        self.open = Blocks::from([block]);
        self.has_branched = false;
        block
    }

    fn probe(&mut self, kind: Kind, at: Span) -> Stmt {
        let block = self.begin(kind, at);
        self.probe_of(block, at)
    }

    fn probe_of(&self, block: u32, at: Span) -> Stmt {
        let span = generated_at(at);
        let (runtime, id) = (self.runtime, graph::block_id(block, span));
        parse_quote_spanned!(span=> #runtime::probe(#id);)
    }

    fn continue_from(&mut self, blocks: Blocks) {
        self.open = blocks;
        self.has_branched = true;
    }

    /// Control jumps away. Returns the blocks that it jumps from.
    fn leave(&mut self) -> Blocks {
        self.has_branched = false;
        take(&mut self.open)
    }

    fn branch(&mut self, kind: Kind, block: &mut Block) {
        let at = match block.stmts.first() {
            Some(statement) => first_span(statement),
            None => block.brace_token.span.open(),
        };
        let probe = self.probe(kind, at);
        self.visit_block_mut(block);
        put_in_front(block, [probe]);
    }

    fn branch_expr(&mut self, kind: Kind, expr: &mut Expr) {
        self.branch(kind, as_block(expr));
    }

    /// Follows `&&`, `||` and `!`. The probe of `block` goes on the first operand alone, because
    /// braces around a compound condition would hide from rustc what it initialises or binds.
    fn condition(&mut self, expr: &mut Expr, block: Option<u32>) -> Outcomes {
        match expr {
            Expr::Binary(binary) if is_lazy(&binary.op) => {
                let left = self.condition(&mut binary.left, block);
                let is_and = matches!(binary.op, BinOp::And(_));
                self.open = if is_and { &left.yes } else { &left.no }.clone();
                let operand = self.begin(Kind::Operand, first_span(&binary.right));
                let Outcomes { yes, no } = self.condition(&mut binary.right, Some(operand));
                match is_and {
                    true => Outcomes { yes, no: &no | &left.no },
                    false => Outcomes { yes: &yes | &left.yes, no },
                }
            }
            Expr::Paren(inner) if is_compound(&inner.expr) => {
                self.condition(&mut inner.expr, block)
            }
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) && is_compound(&not.expr) => {
                let Outcomes { yes, no } = self.condition(&mut not.expr, block);
                Outcomes { yes: no, no: yes }
            }
            _ => {
                let at = first_span(expr);
                self.visit_expr_mut(expr);
                match (block.map(|block| self.probe_of(block, at)), &*expr) {
                    (Some(probe), Expr::Let(binding)) => {
                        let span = generated_at(at);
                        *expr = Expr::Verbatim(quote_spanned!(span=> { #probe true } && #binding));
                    }
                    (Some(probe), _) => put_in_front(as_block(expr), [probe]),
                    (None, _) => {}
                }
                Outcomes { yes: self.open.clone(), no: self.open.clone() }
            }
        }
    }

    /// Lowers the loop as rustc does, since `while let` has no place for a probe before its test.
    fn while_loop(&mut self, looped: &mut syn::ExprWhile) -> Expr {
        let at = looped.while_token.span;
        let head = self.begin_loop(&looped.label, at);
        let Outcomes { yes, no } = self.condition(&mut looped.cond, None);
        self.open = yes;
        self.branch(Kind::Body, &mut looped.body);
        self.end_loop(head, no);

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

    fn begin_loop(&mut self, label: &Option<Label>, at: Span) -> u32 {
        let head = self.begin(Kind::Loop, at);
        self.push_target(label, Some(head));
        head
    }

    fn end_loop(&mut self, head: u32, finished: Blocks) {
        self.graph.connect(&self.open, head);
        let breaks = self.pop_target();
        self.continue_from(&breaks | &finished);
    }

    fn push_target(&mut self, label: &Option<Label>, loop_head: Option<u32>) {
        self.targets.push(Target {
            label: label.as_ref().map(|label| label.name.clone()),
            loop_head,
            breaks: Blocks::new(),
        });
    }

    fn pop_target(&mut self) -> Blocks {
        self.targets.pop().map(|target| target.breaks).unwrap_or_default()
    }

    fn target(&mut self, label: &Option<Lifetime>) -> Option<&mut Target> {
        self.targets.iter_mut().rev().find(|target| match label {
            Some(_) => target.label == *label,
            None => target.loop_head.is_some(),
        })
    }
}

/// How a statement begins.
struct Start {
    span: Span,
    has_attribute: bool,
    /// Under `#[cfg]`, which is evaluated after this macro.
    is_conditional: bool,
}

impl Start {
    /// `None` for a lone semicolon.
    fn of(statement: &Stmt) -> Option<Self> {
        let mut tokens = statement.to_token_stream().into_iter();
        let (mut has_attribute, mut is_conditional) = (false, false);
        loop {
            match tokens.next()? {
                TokenTree::Punct(punct) if punct.as_char() == ';' => return None,
                TokenTree::Punct(punct) if punct.as_char() == '#' => {
                    has_attribute = true;
                    is_conditional |= tokens.next()?.to_string().starts_with("[cfg");
                }
                token => return Some(Self { span: token.span(), has_attribute, is_conditional }),
            }
        }
    }
}

/// Inserts statements before the first that does anything, leaving leading items first.
fn put_in_front(block: &mut Block, statements: impl IntoIterator<Item = Stmt>) {
    let is_item = |statement: &&Stmt| matches!(statement, Stmt::Item(_));
    let at = block.stmts.iter().take_while(is_item).count();
    block.stmts.splice(at..at, statements);
}

/// The block that `expr` is, after putting braces around it if it had none.
fn as_block(expr: &mut Expr) -> &mut Block {
    let is_removable =
        |attribute: &syn::Attribute| matches!(attribute.style, syn::AttrStyle::Outer);
    if !matches!(expr, Expr::Block(block) if block.label.is_none() && !block.attrs.iter().any(is_removable))
    {
        let mut braces: ExprBlock = parse_quote_spanned!(generated_at(first_span(expr))=> {});
        let inner = without_parentheses(replace(expr, Expr::PLACEHOLDER));
        braces.block.stmts.push(Stmt::Expr(inner, None));
        *expr = Expr::Block(braces);
    }
    match expr {
        Expr::Block(block) => &mut block.block,
        _ => unreachable!("the expression was just made a block"),
    }
}

/// Inside our braces or call, the user's parentheses would be reported as unnecessary.
fn without_parentheses(expr: Expr) -> Expr {
    match expr {
        Expr::Paren(inner) if inner.attrs.is_empty() => *inner.expr,
        expr => expr,
    }
}

fn first_span(syntax: &impl ToTokens) -> Span {
    let first = syntax.to_token_stream().into_iter().next();
    first.map_or_else(Span::call_site, |token| token.span())
}

fn is_lazy(operator: &BinOp) -> bool {
    matches!(operator, BinOp::And(_) | BinOp::Or(_))
}

fn is_compound(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(binary) => is_lazy(&binary.op),
        Expr::Paren(inner) => is_compound(&inner.expr),
        Expr::Unary(not) => matches!(not.op, UnOp::Not(_)) && is_compound(&not.expr),
        _ => false,
    }
}

fn is_assignment(operator: &BinOp) -> bool {
    let text = operator.to_token_stream().to_string();
    text.ends_with('=') && !["==", "!=", "<=", ">="].contains(&text.as_str())
}

fn has_alternatives(pattern: TokenStream) -> bool {
    pattern.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_alternatives(group.stream()),
        TokenTree::Punct(punct) => punct.as_char() == '|',
        _ => false,
    })
}
