//! Small questions about the user's syntax, and small edits of it.

use super::conditions::Conditions;
use crate::tokens::{self, has_word, is_punct};
use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use std::mem::replace;
use syn::{BinOp, Block, Expr, ExprBinary, ExprBlock, Pat, Stmt, UnOp, parse_quote_spanned};

/// How a statement begins.
pub struct Start {
    /// Of its first token after any attributes.
    pub span: Span,
    /// What its `#[cfg]` attributes ask for.
    pub conditions: Conditions,
    /// Whether an attribute allows it to be unreachable, which would not cover a statement before it.
    pub may_be_unreachable: bool,
}

impl Start {
    /// `None` for a lone semicolon.
    pub fn of(statement: &Stmt) -> Option<Self> {
        let mut tokens = statement.to_token_stream().into_iter();
        let (mut conditions, mut may_be_unreachable) = (Conditions::default(), false);
        loop {
            let token = tokens.next().filter(|token| !is_punct(token, ';'))?;
            if !is_punct(&token, '#') {
                return Some(Self { span: token.span(), conditions, may_be_unreachable });
            }
            let attribute = tokens.next()?;
            let says = |word| has_word(attribute.to_token_stream(), word);
            may_be_unreachable |= ["unreachable_code", "unused", "warnings"].into_iter().any(says);
            if let TokenTree::Group(brackets) = &attribute
                && let Ok(meta) = syn::parse2(brackets.stream())
            {
                conditions.add(&meta);
            }
        }
    }

    /// Where a block with these statements starts: at the first that `#[cfg]` leaves, or else at its brace.
    pub fn candidates(block: &Block) -> Vec<(Conditions, Span)> {
        let mut candidates = Vec::new();
        for start in block.stmts.iter().filter_map(Self::of) {
            let is_certain = start.conditions.is_empty();
            candidates.push((start.conditions, start.span));
            if is_certain {
                return candidates;
            }
        }
        candidates.push((Conditions::default(), block.brace_token.span.open()));
        candidates
    }
}

/// Inserts statements before the first that does anything, leaving leading items first.
pub fn put_in_front(block: &mut Block, statements: impl IntoIterator<Item = Stmt>) {
    let is_item = |statement: &&Stmt| matches!(statement, Stmt::Item(_));
    let at = block.stmts.iter().take_while(is_item).count();
    block.stmts.splice(at..at, statements);
}

/// The block that `expr` is, after putting braces around it if it had none.
///
/// The braces take the hygiene and edition of `author`. Where they end a closure, that edition
/// decides what it captures, so it must be the user's.
pub fn as_block(expr: &mut Expr, author: Span) -> &mut Block {
    let is_removable =
        |attribute: &syn::Attribute| matches!(attribute.style, syn::AttrStyle::Outer);
    if !matches!(expr, Expr::Block(block) if block.label.is_none() && !block.attrs.iter().any(is_removable))
    {
        let mut braces: ExprBlock = parse_quote_spanned!(first_span(expr).resolved_at(author)=> {});
        let inner = take_operand(expr);
        braces.block.stmts.push(Stmt::Expr(inner, None));
        *expr = Expr::Block(braces);
    }
    match expr {
        Expr::Block(block) => &mut block.block,
        _ => unreachable!("the expression was just made a block"),
    }
}

/// Takes an expression for our braces or call, where its parentheses would be reported as needless.
pub fn take_operand(expr: &mut Expr) -> Expr {
    match replace(expr, Expr::PLACEHOLDER) {
        Expr::Paren(inner) if inner.attrs.is_empty() => *inner.expr,
        expr => expr,
    }
}

pub fn first_span(syntax: &impl ToTokens) -> Span {
    let first = syntax.to_token_stream().into_iter().next();
    first.map_or_else(Span::call_site, |token| token.span())
}

pub fn is_lazy(operator: &BinOp) -> bool {
    matches!(operator, BinOp::And(_) | BinOp::Or(_))
}

pub fn is_compound(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(binary) => is_lazy(&binary.op),
        Expr::Paren(inner) => is_compound(&inner.expr),
        Expr::Unary(not) => matches!(not.op, UnOp::Not(_)) && is_compound(&not.expr),
        _ => false,
    }
}

pub fn is_assignment(operator: &BinOp) -> bool {
    let text = operator.to_token_stream().to_string();
    text.ends_with('=') && !["==", "!=", "<=", ">="].contains(&text.as_str())
}

pub fn and(left: Expr, right: Expr, span: Span) -> Expr {
    let op = BinOp::And(syn::Token![&&](span));
    Expr::Binary(ExprBinary { attrs: Vec::new(), left: left.into(), op, right: right.into() })
}

/// Turns `a && (b && let ...)` into `a && b && let ...`, since a `let` cannot be in parentheses.
pub fn flatten_let_chain(outer: &mut ExprBinary) {
    if let Expr::Binary(inner) = &mut *outer.right
        && matches!(*inner.right, Expr::Let(_))
    {
        let left = replace(&mut *outer.left, Expr::PLACEHOLDER);
        *outer.left = and(left, take_operand(&mut inner.left), first_span(&inner.op));
        *outer.right = take_operand(&mut inner.right);
    }
}

pub fn has_alternatives(pattern: &Pat) -> bool {
    tokens::any(pattern.to_token_stream(), &|token| is_punct(token, '|'))
}

/// Only the case of its name tells a variable from a constant or a variant.
pub fn is_variable(path: &syn::Path) -> bool {
    path.get_ident().is_some_and(|name| !name.to_string().starts_with(char::is_uppercase))
}

pub fn always_panics(call: &syn::Macro) -> bool {
    let words: Vec<String> = call.path.segments.iter().map(|part| part.ident.to_string()).collect();
    words.split_last().is_some_and(|(name, path)| {
        ["panic", "unreachable", "todo", "unimplemented"].contains(&name.as_str())
            && path.iter().all(|part| part == "std" || part == "core")
    })
}

/// Whether its body must be nothing but assembly.
pub fn is_naked(function: &syn::ItemFn) -> bool {
    function.attrs.iter().any(|attribute| {
        attribute.path().is_ident("unsafe") && has_word(attribute.to_token_stream(), "naked")
    })
}
