//! The expansions with recording off: the user's own tokens, untouched.
//!
//! What only a workload uses would be dead code, so a constant that compiles to nothing refers to it.

use crate::arguments::{self, Input, TraceArguments, WorkloadArguments};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Result, Signature};

pub fn trace_locations(arguments: TokenStream, mut item: TokenStream) -> Result<TokenStream> {
    let TraceArguments { inputs, .. } = syn::parse2(arguments)?;
    if !inputs.is_empty() {
        let signature = arguments::workload_signature(item.clone())?;
        item.extend([mention_inputs(&signature, &inputs)?]);
    }
    Ok(item)
}

pub fn workload(arguments: TokenStream, mut item: TokenStream) -> Result<TokenStream> {
    let signature = arguments::workload_signature(item.clone())?;
    WorkloadArguments::parse(arguments)?.check(&signature)?;
    item.extend([mention_function(&signature)]);
    Ok(item)
}

pub fn mention_function(signature: &Signature) -> TokenStream {
    let name = &signature.ident;
    match arguments::has_plain_types(signature) {
        true => quote!(const _: () = { let _ = #name; };),
        false => TokenStream::new(),
    }
}

pub fn mention_inputs(signature: &Signature, inputs: &[Input]) -> Result<TokenStream> {
    let parameters = arguments::parameters(signature, inputs)?;
    let plain = arguments::has_plain_types(signature);
    // An input may use earlier ones, so they are all in scope. Generic ones have no type to give.
    let in_scope = parameters.iter().filter(|_| plain);
    let bindings = in_scope.clone().map(|(name, ty)| quote!(#name: #ty));
    let mentions = inputs.iter().map(|Input { name, source }| {
        let Some((_, ty)) = in_scope.clone().find(|(known, _)| *known == name) else {
            return quote!(let _ = #source;);
        };
        // Bare literals in a range need the argument's type, or they may overflow an `i32`.
        let typed = match source {
            Expr::Range(range) => range.start.iter().chain(&range.end).collect(),
            _ => Vec::new(),
        };
        match typed.is_empty() {
            true => quote!(let _ = (&#name, #source);),
            false => quote!(let _ = &#name; #(let _: #ty = #typed;)*),
        }
    });
    let function = mention_function(signature);
    Ok(quote!(#function const _: () = { let _ = |#(#bindings),*| { #(#mentions)* }; };))
}
