//! The expansions with recording on.

mod body;
mod conditions;
mod edition2015;
mod flow;
mod fragments;
mod graph;
mod harness;
mod hash;
mod library;
mod members;
mod reborrow;
mod syntax;
mod unsafety;
mod wrapped;

use crate::arguments::{TraceArguments, WorkloadArguments};
use crate::dormant;
use crate::subject::{self, Subject};
use crate::tokens::has_word;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Error, Item, Result};

pub fn trace_locations(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    with_workload(arguments, item, |runtime, item| trace(runtime, item, None))
}

pub fn unprobed_trace_locations(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    with_workload(arguments, item, |_, item| Subject::of(item.clone()).map(|_| item))
}

/// The item as `rewrite` leaves it, and the workload that its distributions define.
fn with_workload(
    arguments: TokenStream,
    item: TokenStream,
    rewrite: fn(&TokenStream, TokenStream) -> Result<TokenStream>,
) -> Result<TokenStream> {
    let TraceArguments { skip, runtime, mut inputs } = syn::parse2(arguments.clone())?;
    if skip {
        return Subject::of(item.clone()).map(|_| members::unmark(item));
    }
    let runtime = library::hidden_module(runtime);
    let traced = rewrite(&runtime, item.clone())?;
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
        harness::for_inputs(
            &runtime,
            &signature.ident,
            &inputs,
            &parameters,
            hash::of(&runtime, arguments),
        ),
    ]);
    Ok(tokens)
}

pub fn workload(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let signature = subject::workload_signature(item.clone())?;
    let arguments = WorkloadArguments::parse(arguments)?;
    arguments.check(&signature)?;
    let runtime = library::hidden_module(arguments.runtime);
    let body_hash = hash::of(&runtime, item.clone().into_iter().last().into_token_stream());
    let mut tokens = dormant::keep_alive(members::unmark(item), &signature);
    tokens.extend([harness::for_function(&runtime, &signature, arguments.files, body_hash)]);
    Ok(tokens)
}

pub fn member(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let (runtime, braces) = members::read_arguments(arguments);
    trace(&runtime, item, braces)
}

/// Traces a function, or marks the members of a container.
///
/// `braces` are those that the function had when it was marked, before other attributes had their turn.
fn trace(runtime: &TokenStream, tokens: TokenStream, braces: Option<Span>) -> Result<TokenStream> {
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
            let (name, body) = (function.sig.ident.span(), &mut function.block);
            let braces = braces.unwrap_or(body.brace_token.span.join());
            let is_unsafe = matches!(function.sig.safety, syn::Safety::Unsafe(_));
            wrapped::with_own_body(body, braces, |own| {
                body::instrument(runtime, own, braces, name, is_unsafe)
            });
        }
        container => members::mark_inside(container, runtime),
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
