//! Finds the functions to trace inside a marked item.

use super::{body, graph};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, ImplItem, Item, Signature, Stmt, TraitItem};

pub struct Items<'a> {
    pub runtime: &'a TokenStream,
}

impl Items<'_> {
    /// Traces the item that bears the attribute, even a workload.
    pub fn trace_marked(&mut self, item: &mut Item) {
        match item {
            Item::Fn(function) => {
                self.function(&function.attrs, &function.sig, &mut function.block)
            }
            _ => self.visit_item_mut(item),
        }
    }

    fn function(&self, attributes: &[Attribute], signature: &Signature, block: &mut Block) {
        let takes_probes = signature.constness.is_none()
            && !any_says(attributes, &["unsafe", "naked"])
            && !any_says(attributes, SKIP);
        if takes_probes && !is_traced(block) {
            body::instrument(self.runtime, block, signature.ident.span());
        }
    }
}

// Only these items are entered: the others hold constant expressions, where no probe can run.
impl VisitMut for Items<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        let attributes = match item {
            Item::Fn(function) if !any_says(&function.attrs, &["workload"]) => {
                return self.trace_marked(item);
            }
            Item::Impl(item) => &item.attrs,
            Item::Mod(item) => &item.attrs,
            Item::Trait(item) => &item.attrs,
            _ => return,
        };
        if !any_says(attributes, SKIP) {
            visit_mut::visit_item_mut(self, item);
        }
    }

    fn visit_impl_item_mut(&mut self, item: &mut ImplItem) {
        if let ImplItem::Fn(function) = item {
            self.function(&function.attrs, &function.sig, &mut function.block);
        }
    }

    fn visit_trait_item_mut(&mut self, item: &mut TraitItem) {
        if let TraitItem::Fn(function) = item
            && let Some(block) = &mut function.default
        {
            self.function(&function.attrs, &function.sig, block);
        }
    }
}

/// Whether an outer attribute has been here already.
pub fn is_traced(block: &Block) -> bool {
    let mut statements = block.stmts.iter();
    statements.any(|s| matches!(s, Stmt::Item(Item::Static(item)) if item.ident == graph::IDS))
}

const SKIP: &[&str] = &["trace_locations", "skip"];

/// Whether an attribute has these words in a row. This sees through paths and `cfg_attr`.
fn any_says(attributes: &[Attribute], phrase: &[&str]) -> bool {
    fn collect(tokens: TokenStream, words: &mut Vec<String>) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => collect(group.stream(), words),
                TokenTree::Ident(word) => words.push(word.to_string()),
                // `skip = 0..9` is an input that happens to have this name.
                TokenTree::Punct(punct) if punct.as_char() == '=' => drop(words.pop()),
                _ => {}
            }
        }
    }
    attributes.iter().any(|attribute| {
        let mut words = Vec::new();
        collect(attribute.meta.to_token_stream(), &mut words);
        words.windows(phrase.len()).any(|window| window == phrase)
    })
}
