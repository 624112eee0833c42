//! Statements under `#[cfg]`.
//!
//! rustc evaluates those after this macro, so the macro cannot know which lines are compiled. It
//! puts the same conditions on the graph's static data instead.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Meta, Token};

/// Predicates of `cfg` that must all hold.
#[derive(Clone, Default)]
pub struct Conditions(Vec<TokenStream>);

impl Conditions {
    /// Takes in what an attribute asks for, if it is a `cfg` or a `cfg_attr` with one inside.
    pub fn add(&mut self, attribute: &Meta) {
        let Meta::List(list) = attribute else { return };
        if list.path.is_ident("cfg") {
            let predicates = &list.tokens;
            self.0.push(quote!(all(#predicates)));
        } else if list.path.is_ident("cfg_attr") {
            let mut tokens = list.tokens.clone().into_iter();
            let guard: TokenStream =
                tokens.by_ref().take_while(|token| !crate::tokens::is_punct(token, ',')).collect();
            let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
            let mut inner = Self::default();
            syn::parse::Parser::parse2(parser, tokens.collect())
                .iter()
                .flatten()
                .for_each(|meta| inner.add(meta));
            self.0.extend(inner.0.iter().map(|predicate| quote!(any(not(#guard), #predicate))));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn and(&self, others: &Self) -> Self {
        Self([&self.0[..], &others.0].concat())
    }

    /// The attributes that remove an element of an array unless the conditions hold.
    pub fn attributes(&self) -> TokenStream {
        let predicates = &self.0;
        quote!(#(#[cfg(#predicates)])*)
    }
}
