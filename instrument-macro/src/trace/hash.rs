//! Hashes by which stored results recognise the code that they are of.
//!
//! Layout, comments and what rustfmt does to commas must make no difference.

use crate::tokens::is_punct;
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::quote;

const FNV_START: u64 = 0xcbf2_9ce4_8422_2325;
/// No byte has these values, so they cannot be taken for a token's text.
const END_OF_TOKEN: u64 = 0x100;
const JOINED_TO_NEXT: u64 = 0x101;

/// An expression for the `CodeHash` of these tokens.
pub fn of(runtime: &TokenStream, tokens: TokenStream) -> TokenStream {
    let (loose, exact) = (loose(tokens.clone()), exact(tokens, Delimiter::None, false));
    quote!(#runtime::CodeHash { loose: #loose, exact: #runtime::Some(#exact) })
}

/// One round of FNV-1a.
fn mix(state: u64, value: u64) -> u64 {
    (state ^ value).wrapping_mul(0x0100_0000_01b3)
}

fn mix_text(state: u64, token: &TokenTree) -> u64 {
    token.to_string().bytes().map(u64::from).fold(state, mix)
}

/// Files of format version 1 have only this hash, so it must never change.
fn loose(tokens: TokenStream) -> u64 {
    tokens.into_iter().fold(FNV_START, |state, token| match token {
        TokenTree::Group(group) => mix(mix(state, group.delimiter() as u64), loose(group.stream())),
        _ if is_punct(&token, ',') => state,
        _ => mix_text(state, &token),
    })
}

/// `may_be_tuple` says that these tokens are in parentheses which are not those of a call.
fn exact(tokens: TokenStream, delimiter: Delimiter, may_be_tuple: bool) -> u64 {
    let tokens = Vec::from_iter(tokens);
    // `(a,)` is a tuple, and `(a)` is not.
    let is_tuple_of_one =
        may_be_tuple && tokens.iter().filter(|token| is_punct(token, ',')).count() == 1;
    let mut state = FNV_START;
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (at.checked_sub(1).map(|at| &tokens[at]), tokens.get(at + 1));
        let is_optional = || match after {
            None => !is_tuple_of_one,
            Some(after) if is_punct(after, '>') => true,
            // After an arm that is a block, or at the end of a `where` clause.
            Some(_) => {
                delimiter == Delimiter::Brace && before.into_iter().chain(after).any(is_braces)
            }
        };
        state = match token {
            TokenTree::Group(group) => {
                let delimiter = group.delimiter();
                let may_be_tuple =
                    delimiter == Delimiter::Parenthesis && !before.is_some_and(can_be_called);
                mix(mix(state, delimiter as u64), exact(group.stream(), delimiter, may_be_tuple))
            }
            _ if is_punct(token, ',') && is_optional() => continue,
            // `a && b` is not `a & &b`. No other operator can be read as two.
            TokenTree::Punct(punct)
                if punct.as_char() == '&'
                    && punct.spacing() == Spacing::Joint
                    && after.is_some_and(|after| is_punct(after, '&')) =>
            {
                mix(mix_text(state, token), JOINED_TO_NEXT)
            }
            _ => mix_text(state, token),
        };
        state = mix(state, END_OF_TOKEN);
    }
    state
}

fn is_braces(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Whether parentheses after this token are likely to hold arguments.
fn can_be_called(token: &TokenTree) -> bool {
    const BEFORE_VALUES: [&str; 9] =
        ["break", "for", "if", "in", "let", "match", "mut", "return", "while"];
    match token {
        TokenTree::Ident(word) => !BEFORE_VALUES.iter().any(|keyword| word == keyword),
        TokenTree::Punct(punct) => matches!(punct.as_char(), '!' | '>' | '?'),
        TokenTree::Group(_) | TokenTree::Literal(_) => !is_braces(token),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_same(pair: &str) -> bool {
        let hash =
            |code: &str| exact(format!("{{ {code} }}").parse().unwrap(), Delimiter::None, false);
        let (a, b) = pair.split_once(" VS ").unwrap();
        hash(a) == hash(b)
    }

    #[test]
    fn other_code_has_another_hash() {
        for pair in [
            "f(1, 23) VS f(12, 3)",
            "f(ab, c) VS f(a, bc)",
            "[a, -1] VS [a - 1]",
            "f(a, (b)) VS f(a(b))",
            "let x = (a,); VS let x = (a);",
            "return (a,) VS return (a)",
            "a && b VS a & &b",
            "return x VS returnx",
        ] {
            assert!(!are_same(pair), "{pair}");
        }
    }

    #[test]
    fn formatting_makes_no_difference() {
        for pair in [
            "f(a,b) VS f(\n a, // one\n b,\n)",
            "f(a,) VS f(a)",
            "f::<u8>(a,); m!(a,) VS f::<u8>(a); m!(a)",
            "let x = (a, b,); VS let x = (a, b);",
            "x=-1; y=&-z VS x = -1; y = & - z",
            "match x { 1 => { a }, _ => b } VS match x { 1 => { a } _ => b, }",
            "let x: Map<A, B,> = S { a, b, }; VS let x: Map<A, B> = S { a, b };",
            "fn f<T>() where T: Ord, {} VS fn f<T>() where T: Ord {}",
        ] {
            assert!(are_same(pair), "{pair}");
        }
    }

    /// The function in `tests/fixtures/formats/1`, whose files hold this number.
    #[test]
    fn the_loose_hash_is_that_of_format_version_1() {
        let body = "{ while b != 0 { (a, b) = (b, a % b); } a }";
        assert_eq!(loose(body.parse().unwrap()), 0x5694_6ff8_b391_d396);
    }
}
