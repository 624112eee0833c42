//! The expansions with recording off: the user's own tokens, untouched.
//!
//! What only a workload uses would be dead code, so a constant that compiles to nothing refers to it.

use crate::arguments::{Input, TraceArguments, WorkloadArguments};
use crate::subject::{self, Parameter, Subject};
use crate::tokens::{generated_at, has_word};
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Result, Signature, Type};

pub fn trace_locations(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let TraceArguments { inputs, .. } = syn::parse2(arguments)?;
    Subject::of(item.clone())?;
    if inputs.is_empty() {
        return Ok(item);
    }
    let signature = subject::workload_signature(item.clone())?;
    let mut tokens = keep_alive(item, &signature);
    tokens.extend([mention_inputs(&inputs, &subject::parameters(&signature, &inputs)?)]);
    Ok(tokens)
}

pub fn workload(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let signature = subject::workload_signature(item.clone())?;
    WorkloadArguments::parse(arguments)?.check(&signature)?;
    Ok(keep_alive(item, &signature))
}

/// The function, and what it takes for it not to be dead code.
pub fn keep_alive(function: TokenStream, signature: &Signature) -> TokenStream {
    let mut name = signature.ident.clone();
    name.set_span(generated_at(name.span()));
    // An `allow` clashes with a `forbid`, so it is the last resort.
    match subject::is_generic(signature) {
        true => quote!(#[allow(dead_code)] #function),
        false => quote!(#function const _: () = { let _ = #name; };),
    }
}

pub fn mention_inputs(inputs: &[Input], parameters: &[Parameter<'_>]) -> TokenStream {
    // An input may use earlier ones. A generic one has no type here, so its users are left out.
    let (typed, generic): (Vec<_>, Vec<_>) = parameters.iter().partition(|p| p.ty.is_some());
    let uses_generic = |input: &Input| {
        generic.iter().any(|p| has_word(input.source.to_token_stream(), &p.name.to_string()))
    };
    let mentions = (inputs.iter().filter(|input| !uses_generic(input)))
        .map(|input| mention(&input.source, subject::type_of(input, parameters)));
    let names: Vec<_> = typed.iter().map(|parameter| parameter.name).collect();
    let types = typed.iter().map(|parameter| parameter.ty);
    quote!(const _: () = { let _ = |#(#names: #types),*| { #(let _ = &#names;)* #(#mentions)* }; };)
}

fn mention(source: &Expr, ty: Option<&Type>) -> TokenStream {
    if let (Expr::Range(range), Some(ty)) = (source, ty) {
        let bounds = range.start.iter().chain(&range.end);
        return quote!(#(let _: #ty = #bounds;)*);
    }
    let source = without_literal_lints(source.to_token_stream());
    quote!(let _ = &(#source,);)
}

/// Nothing here gives a bare literal its type, so a large one would seem to overflow an `i32`.
fn without_literal_lints(tokens: TokenStream) -> TokenStream {
    let disown = |mut token| {
        match &mut token {
            TokenTree::Literal(literal) if literal.to_string().starts_with(char::is_numeric) => {
                literal.set_span(generated_at(literal.span()));
            }
            TokenTree::Group(group) => {
                let span = group.span();
                *group = Group::new(group.delimiter(), without_literal_lints(group.stream()));
                group.set_span(span);
            }
            _ => {}
        }
        token
    };
    tokens.into_iter().map(disown).collect()
}
