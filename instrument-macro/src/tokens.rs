//! Questions that tokens answer without being parsed.

use proc_macro2::{Span, TokenStream, TokenTree};

/// A span for new tokens: errors land on the user's line, but lints know the code is not theirs.
pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// Whether a token at any depth passes the test.
pub fn any(tokens: TokenStream, test: &impl Fn(&TokenTree) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => any(group.stream(), test),
        token => test(&token),
    })
}

pub fn has_word(tokens: TokenStream, word: &str) -> bool {
    any(tokens, &|token| matches!(token, TokenTree::Ident(ident) if ident == word))
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}
