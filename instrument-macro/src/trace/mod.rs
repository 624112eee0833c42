//! The expansions with recording on.

mod body;
mod fragments;
mod graph;
mod harness;
mod items;

use crate::arguments::{self, TraceArguments, WorkloadArguments};
use crate::dormant;
use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Error, Item, Path, Result};

pub fn trace_locations(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let written = arguments.clone();
    let mut arguments: TraceArguments = syn::parse2(arguments)?;
    if arguments.skip {
        return Ok(item);
    }
    let runtime = runtime_path(arguments.runtime.take());
    let mut tokens = rewrite(item.clone(), &runtime)?;
    if !arguments.inputs.is_empty() {
        for input in &mut arguments.inputs {
            fragments::Ungroup.visit_expr_mut(&mut input.source);
        }
        let signature = arguments::workload_signature(item)?;
        tokens.extend([
            dormant::mention_inputs(&signature, &arguments.inputs)?,
            harness::for_inputs(&runtime, &signature, &arguments.inputs, hash(written))?,
        ]);
    }
    Ok(tokens)
}

pub fn workload(arguments: TokenStream, mut item: TokenStream) -> Result<TokenStream> {
    let signature = arguments::workload_signature(item.clone())?;
    let mut arguments = WorkloadArguments::parse(arguments)?;
    arguments.check(&signature)?;
    let runtime = runtime_path(arguments.runtime.take());
    let body_hash = hash(item.clone().into_iter().last().into_token_stream());
    item.extend([
        dormant::mention_function(&signature),
        harness::for_function(&runtime, &signature, arguments.files, body_hash),
    ]);
    Ok(item)
}

fn rewrite(tokens: TokenStream, runtime: &TokenStream) -> Result<TokenStream> {
    let mut item: Item = syn::parse2(fragments::make_parsable(tokens.clone()))?;
    match &item {
        Item::Fn(function) if items::is_traced(&function.block) => return Ok(tokens),
        Item::Fn(_) | Item::Impl(_) | Item::Trait(_) => {}
        Item::Mod(module) if module.content.is_some() => {}
        // A function with no body, for one.
        Item::Verbatim(_) => return Ok(tokens),
        _ => {
            let message = "`#[trace_locations]` goes on a function, an impl block, a trait \
                           or an inline module";
            return Err(Error::new(Span::call_site(), message));
        }
    }
    fragments::Ungroup.visit_item_mut(&mut item);
    items::Items { runtime }.trace_marked(&mut item);
    Ok(item.into_token_stream())
}

/// The path of the runtime's hidden module, under the name that the user's manifest gives it.
fn runtime_path(given: Option<Path>) -> TokenStream {
    if let Some(path) = given {
        return quote!(#path::__private);
    }
    let name = match crate_name("p2vlmc") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "p2vlmc".to_owned(),
    };
    let name = Ident::new(&name, Span::mixed_site());
    quote!(::#name::__private)
}

/// A span for new tokens: errors land on the user's line, but lints know the code is not theirs.
fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// FNV-1a over the tokens, so that layout, comments and trailing commas make no difference.
fn hash(tokens: TokenStream) -> u64 {
    let mix = |state: u64, value: u64| (state ^ value).wrapping_mul(0x0100_0000_01b3);
    let mut state = 0xcbf2_9ce4_8422_2325;
    for token in tokens {
        state = match token {
            TokenTree::Punct(punct) if punct.as_char() == ',' => state,
            TokenTree::Group(group) => {
                mix(mix(state, group.delimiter() as u64), hash(group.stream()))
            }
            token => token.to_string().bytes().map(u64::from).fold(state, mix),
        };
    }
    state
}
