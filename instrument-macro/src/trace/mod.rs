//! The expansions with recording on.

mod body;
mod edition2015;
mod flow;
mod fragments;
mod graph;
mod harness;
mod members;
mod reborrow;
mod syntax;

use crate::arguments::{TraceArguments, WorkloadArguments};
use crate::dormant;
use crate::subject::{self, Subject};
use crate::tokens::has_word;
use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Error, Item, Path, Result};

pub fn trace_locations(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let inputs_hash = hash(arguments.clone());
    let TraceArguments { skip, runtime, mut inputs } = syn::parse2(arguments)?;
    if skip {
        return Subject::of(item.clone()).map(|_| members::unmark(item));
    }
    let runtime = runtime_path(runtime);
    let traced = member(runtime.clone(), item.clone())?;
    if inputs.is_empty() {
        return Ok(traced);
    }
    for input in &mut inputs {
        fragments::Restore.visit_expr_mut(&mut input.source);
    }
    let signature = subject::workload_signature(item)?;
    let parameters = subject::parameters(&signature, &inputs)?;
    let mut tokens = dormant::keep_alive(traced, &signature);
    tokens.extend([
        dormant::mention_inputs(&inputs, &parameters),
        harness::for_inputs(&runtime, &signature.ident, &inputs, &parameters, inputs_hash),
    ]);
    Ok(tokens)
}

pub fn workload(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let signature = subject::workload_signature(item.clone())?;
    let arguments = WorkloadArguments::parse(arguments)?;
    arguments.check(&signature)?;
    let runtime = runtime_path(arguments.runtime);
    let body_hash = hash(item.clone().into_iter().last().into_token_stream());
    let mut tokens = dormant::keep_alive(members::unmark(item), &signature);
    tokens.extend([harness::for_function(&runtime, &signature, arguments.files, body_hash)]);
    Ok(tokens)
}

/// Traces a function, or marks the members of a container.
pub fn member(runtime: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    match Subject::of(tokens.clone())? {
        Subject::UntraceableFunction => return Ok(tokens),
        // It is marked twice.
        Subject::Function if has_word(tokens.clone(), graph::IDS) => return Ok(tokens),
        Subject::Function | Subject::Container => {}
    }
    let mut item = parse(tokens.clone())?;
    match &mut item {
        Item::Fn(function) if syntax::is_naked(function) => return Ok(tokens),
        Item::Fn(function) => {
            body::instrument(&runtime, &mut function.block, function.sig.ident.span());
        }
        container => members::mark_inside(container, &runtime),
    }
    Ok(item.into_token_stream())
}

fn parse(tokens: TokenStream) -> Result<Item> {
    let tokens = fragments::make_parsable(tokens);
    let mut item = syn::parse2(tokens.clone())
        .or_else(|error| syn::parse2(edition2015::modernise(tokens)).map_err(|_| error))
        // rustc has parsed it already, so the fault is not the user's.
        .map_err(|error| {
            let advice = "leave the item unmarked, or mark it `#[trace_locations(skip)]`";
            Error::new(error.span(), format!("p2vlmc cannot parse this ({error}); {advice}"))
        })?;
    fragments::Restore.visit_item_mut(&mut item);
    Ok(item)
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
