//! Respells what only edition 2015 allows, for an item that syn cannot parse.

use crate::tokens::{has_word, is_punct};
use proc_macro2::{Delimiter, Group, Ident, Spacing, TokenStream, TokenTree};
use quote::quote;

/// Makes raw the names that later became keywords, and gives each anonymous parameter a pattern.
pub fn modernise(tokens: TokenStream) -> TokenStream {
    let mut tokens: Vec<TokenTree> = tokens.into_iter().collect();
    for index in 0..tokens.len() {
        let (before, rest) = tokens.split_at_mut(index);
        let [token, after @ ..] = rest else { break };
        match token {
            TokenTree::Ident(word) if is_later_keyword(word, after.first()) => {
                *word = Ident::new_raw(&word.to_string(), word.span());
            }
            // A macro's arguments are not parsed.
            TokenTree::Group(_) if before.last().is_some_and(|last| is_punct(last, '!')) => {}
            TokenTree::Group(group) => {
                let mut stream = modernise(group.stream());
                if group.delimiter() == Delimiter::Parenthesis && opens_parameters(before) {
                    stream = name_parameters(stream);
                }
                let span = group.span();
                *group = Group::new(group.delimiter(), stream);
                group.set_span(span);
            }
            _ => {}
        }
    }
    tokens.into_iter().collect()
}

fn is_later_keyword(word: &Ident, next: Option<&TokenTree>) -> bool {
    let starts_type = matches!(next, Some(TokenTree::Ident(next)) if next != "as" && next != "in");
    word == "async" || word == "await" || word == "try" || (word == "dyn" && !starts_type)
}

/// Whether the tokens end with `fn name` or `fn name<...>`.
fn opens_parameters(before: &[TokenTree]) -> bool {
    let is_fn = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == "fn");
    match before.iter().rposition(is_fn).map(|at| &before[at + 1..]) {
        Some([TokenTree::Ident(_)]) => true,
        Some([TokenTree::Ident(_), generics @ ..]) => {
            let mut angles = Angles::default();
            generics.iter().position(|token| angles.is_outside_after(token))
                == Some(generics.len() - 1)
                && is_punct(&generics[0], '<')
        }
        _ => false,
    }
}

fn name_parameters(parameters: TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = parameters.into_iter().collect();
    let mut angles = Angles::default();
    let name = |parameter: &[TokenTree]| {
        let tokens = quote!(#(#parameter)*);
        let colons = parameter.iter().filter(|token| is_punct(token, ':')).count();
        // Those of paths come in pairs.
        match colons % 2 == 1 || has_word(tokens.clone(), "self") {
            true => tokens,
            false => quote!(_: #tokens),
        }
    };
    let ends = |token: &TokenTree| angles.is_outside_after(token) && is_punct(token, ',');
    tokens.split_inclusive(ends).map(name).collect()
}

/// Follows the depth of `<` and `>`, which make no groups.
#[derive(Default)]
struct Angles {
    depth: i32,
    is_in_arrow: bool,
}

impl Angles {
    fn is_outside_after(&mut self, token: &TokenTree) -> bool {
        self.depth += i32::from(is_punct(token, '<'));
        self.depth -= i32::from(is_punct(token, '>') && !self.is_in_arrow);
        self.is_in_arrow = matches!(token, TokenTree::Punct(p) if p.as_char() == '-' && p.spacing() == Spacing::Joint);
        self.depth == 0
    }
}
