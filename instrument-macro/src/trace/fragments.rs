//! Keeps the meaning of `macro_rules!` fragments through a parse and a print.
//!
//! A fragment arrives as an invisible group. rustc ignores such groups in what a macro returns,
//! and syn understands them only around expressions and types.

use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};
use quote::quote;
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Lifetime, Pat, Stmt, Type};

/// Spells out the labels, statements and patterns among the fragments.
pub fn make_parsable(tokens: TokenStream) -> TokenStream {
    spell_out(tokens.clone(), false).unwrap_or(tokens)
}

/// Returns `None` if nothing changes, since rebuilding a group blurs the spans of its delimiters.
fn spell_out(tokens: TokenStream, in_braces: bool) -> Option<TokenStream> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut output: Vec<TokenTree> = Vec::new();
    let mut changed = false;
    for (index, token) in tokens.iter().enumerate() {
        let replacement = match token {
            TokenTree::Group(_) if is_opaque(&tokens[..index]) => None,
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                let at_start = in_braces && output.last().is_none_or(may_end_statement);
                spell_out_fragment(group, at_start, tokens.get(index + 1))
            }
            TokenTree::Group(group) => {
                spell_out(group.stream(), group.delimiter() == Delimiter::Brace)
                    .map(|stream| regroup(group, group.delimiter(), stream))
            }
            _ => None,
        };
        changed |= replacement.is_some();
        output.extend(replacement.unwrap_or_else(|| token.clone().into()));
    }
    changed.then(|| output.into_iter().collect())
}

fn spell_out_fragment(
    group: &Group,
    at_statement_start: bool,
    next: Option<&TokenTree>,
) -> Option<TokenStream> {
    let inner = spell_out(group.stream(), at_statement_start);
    let content = inner.clone().unwrap_or_else(|| group.stream());
    if syn::parse2::<Lifetime>(content.clone()).is_ok() {
        return Some(content);
    }
    match Pat::parse_multi.parse2(content.clone()) {
        Ok(Pat::Or(_)) => return Some(regroup(group, Delimiter::Parenthesis, content)),
        Ok(Pat::Range(range)) if range.start.is_some() => {
            return Some(regroup(group, Delimiter::Parenthesis, content));
        }
        _ => {}
    }
    if at_statement_start {
        let semicolon = Punct::new(';', Spacing::Alone);
        let terminated = quote!(#content #semicolon);
        let has_semicolon = next.is_some_and(|next| is_punct(next, ';'));
        match syn::parse2::<Stmt>(terminated.clone()) {
            Ok(Stmt::Local(_)) if has_semicolon => return Some(content),
            Ok(Stmt::Local(_)) => return Some(terminated),
            // Statement fragments need nothing between them, unless they are a block already.
            Ok(Stmt::Expr(..) | Stmt::Macro(_)) if next.is_some_and(starts_statement) => {
                let is_whole = syn::parse2::<Stmt>(content.clone()).is_ok();
                return Some(if is_whole { content } else { terminated });
            }
            _ => {}
        }
    }
    inner.map(|stream| regroup(group, Delimiter::None, stream))
}

/// Whether a group that follows these tokens belongs to an attribute or a macro.
fn is_opaque(before: &[TokenTree]) -> bool {
    match before {
        [.., hash] if is_punct(hash, '#') => true,
        [.., hash, bang] if is_punct(hash, '#') && is_punct(bang, '!') => true,
        [.., TokenTree::Ident(rules), bang, _] if rules == "macro_rules" => is_punct(bang, '!'),
        // Keywords, as in `if !(...)`, do not parse as identifiers.
        [.., name, bang] if is_punct(bang, '!') => {
            syn::parse2::<syn::Ident>(name.clone().into()).is_ok()
        }
        _ => false,
    }
}

fn may_end_statement(token: &TokenTree) -> bool {
    is_punct(token, ';')
        || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn starts_statement(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::None,
        TokenTree::Ident(word) => word != "as" && word != "if",
        TokenTree::Literal(_) => true,
        TokenTree::Punct(_) => false,
    }
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

fn regroup(old: &Group, delimiter: Delimiter, stream: TokenStream) -> TokenStream {
    let mut group = Group::new(delimiter, stream);
    group.set_span(match delimiter == old.delimiter() {
        true => old.span(),
        false => super::generated_at(old.span()),
    });
    TokenTree::Group(group).into()
}

/// Removes the invisible groups from a tree. syn then prints the parentheses that it needs.
pub struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(group) = expr {
            let attributes = &group.attrs;
            let inner = &group.expr;
            *expr = match attributes.is_empty() {
                true => std::mem::replace(&mut group.expr, Expr::PLACEHOLDER),
                false => syn::parse_quote!(#(#attributes)* (#inner)),
            };
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::Group(group) = ty {
            let bounds = match &*group.elem {
                Type::TraitObject(object) => object.bounds.len(),
                Type::ImplTrait(opaque) => opaque.bounds.len(),
                _ => 0,
            };
            if bounds > 1 {
                let inner = &group.elem;
                *ty = syn::parse_quote!((#inner));
            }
        }
    }
}
