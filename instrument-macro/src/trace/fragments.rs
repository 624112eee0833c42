//! Keeps the meaning of `macro_rules!` fragments through a parse and a print.
//!
//! A fragment arrives as an invisible group. rustc ignores such groups in what a macro returns,
//! and syn understands them only around expressions and types. They survive only inside a group
//! that is never taken apart.

use super::syntax;
use crate::tokens::{generated_at, is_punct};
use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Lifetime, Pat, Stmt, Type};

/// Starts the arguments of a macro call that have been put in a group, where syn leaves them whole.
const SEAL: &str = "__p2vlmc_sealed";

/// Spells out the fragments that syn would misread, and seals those that go on to another macro.
pub fn make_parsable(tokens: TokenStream) -> TokenStream {
    spell_out(tokens.clone(), false).unwrap_or(tokens)
}

/// Returns `None` if nothing changes, since rebuilding a group blurs the spans of its delimiters.
fn spell_out(tokens: TokenStream, among_statements: bool) -> Option<TokenStream> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let mut output: Vec<TokenTree> = Vec::new();
    let mut changed = false;
    for (index, token) in tokens.iter().enumerate() {
        let replacement = match token {
            TokenTree::Group(group) if is_fragment(token) => {
                let at_start = among_statements && output.last().is_none_or(may_end_statement);
                spell_out_fragment(group, at_start, output.last(), tokens.get(index + 1))
            }
            TokenTree::Group(_) if opens_attribute(&tokens[..index]) => None,
            TokenTree::Group(group) if opens_macro(&tokens[..index]) => seal(group),
            TokenTree::Group(group) => spell_out(group.stream(), holds_statements(group))
                .map(|stream| regroup(group, group.delimiter(), stream)),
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
    previous: Option<&TokenTree>,
    next: Option<&TokenTree>,
) -> Option<TokenStream> {
    let inner = spell_out(group.stream(), at_statement_start);
    let content = inner.clone().unwrap_or_else(|| group.stream());
    if syn::parse2::<Lifetime>(content.clone()).is_ok() {
        return Some(content);
    }
    if let [TokenTree::Group(block)] = &Vec::from_iter(content.clone())[..]
        && block.delimiter() == Delimiter::Brace
    {
        return with_second_statement(block).or(Some(content));
    }
    if let Some(path) = with_turbofish(content.clone()) {
        return Some(regroup(group, Delimiter::None, path));
    }
    let needs_parentheses = match Pat::parse_multi.parse2(content.clone()) {
        Ok(Pat::Or(_)) => true,
        Ok(Pat::Range(range)) => range.start.is_some(),
        // `&mut x` is not `&(mut x)`.
        Ok(Pat::Ident(binding)) => {
            binding.mutability.is_some() && previous.is_some_and(|token| is_punct(token, '&'))
        }
        _ => false,
    };
    if needs_parentheses {
        return Some(regroup(group, Delimiter::Parenthesis, content));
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

/// A path fragment such as `Vec<u8>::new` may be used as a value or a pattern.
fn with_turbofish(tokens: TokenStream) -> Option<TokenStream> {
    let mut path: syn::Path = syn::parse2(tokens).ok()?;
    let mut changed = false;
    for segment in &mut path.segments {
        if let syn::PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
            let colons = syn::Token![::](arguments.lt_token.span);
            changed |= arguments.colon2_token.replace(colons).is_none();
        }
    }
    changed.then(|| quote!(#path))
}

/// Once it is no fragment, a block of one expression would be reported for its needless braces.
fn with_second_statement(block: &Group) -> Option<TokenStream> {
    let value: Expr = syn::parse2(block.stream()).ok()?;
    // As a generic argument, `{ N }` can be nothing else.
    let is_constant = matches!(&value, Expr::Path(path) if !syntax::is_variable(&path.path));
    let (span, value) = (generated_at(block.span()), block.stream());
    (!is_constant)
        .then(|| regroup(block, Delimiter::Brace, quote_spanned!(span=> let () = (); #value)))
}

/// Braces may also hold the arms of a `match`.
fn holds_statements(group: &Group) -> bool {
    let tokens = Vec::from_iter(group.stream());
    group.delimiter() == Delimiter::Brace
        && !tokens.windows(2).any(|pair| is_punct(&pair[0], '=') && is_punct(&pair[1], '>'))
}

fn seal(arguments: &Group) -> Option<TokenStream> {
    let seal = Ident::new(SEAL, arguments.span());
    let has_fragment = arguments.stream().into_iter().any(|token| is_fragment(&token));
    has_fragment.then(|| regroup(arguments, arguments.delimiter(), quote!(#seal #arguments)))
}

fn opens_attribute(before: &[TokenTree]) -> bool {
    match before {
        [.., hash, bang] if is_punct(bang, '!') => is_punct(hash, '#'),
        [.., hash] => is_punct(hash, '#'),
        [] => false,
    }
}

fn opens_macro(before: &[TokenTree]) -> bool {
    match before {
        [.., TokenTree::Ident(rules), bang, _] if rules == "macro_rules" => is_punct(bang, '!'),
        // As in `break 'label !(...)`.
        [.., quote, _, _] if is_punct(quote, '\'') => false,
        // Keywords, as in `if !(...)`, do not parse as identifiers.
        [.., TokenTree::Ident(name), bang] if is_punct(bang, '!') => {
            name == "try" || syn::parse2::<Ident>(quote!(#name)).is_ok()
        }
        _ => false,
    }
}

fn is_fragment(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::None)
}

fn may_end_statement(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) if is_fragment(token) => {
            group.stream().into_iter().last().is_some_and(|last| may_end_statement(&last))
        }
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        token => is_punct(token, ';'),
    }
}

fn starts_statement(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(_) => is_fragment(token),
        TokenTree::Ident(word) => word != "as",
        TokenTree::Literal(_) => true,
        TokenTree::Punct(punct) => matches!(punct.as_char(), '#' | '\''),
    }
}

fn regroup(old: &Group, delimiter: Delimiter, stream: TokenStream) -> TokenStream {
    let mut group = Group::new(delimiter, stream);
    group.set_span(match delimiter == old.delimiter() {
        true => old.span(),
        false => generated_at(old.span()),
    });
    TokenTree::Group(group).into()
}

/// Removes the seals and invisible groups from a tree. syn then prints the parentheses it needs.
pub struct Restore;

impl VisitMut for Restore {
    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let tokens: Vec<TokenTree> = call.tokens.clone().into_iter().collect();
        if let [TokenTree::Ident(seal), TokenTree::Group(arguments)] = &tokens[..]
            && seal == SEAL
        {
            call.tokens = arguments.stream();
        }
    }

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
