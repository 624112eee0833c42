//! The attribute macros of p2vlmc. Depend on the package `p2vlmc`, which documents them.
//!
//! Each attribute comes in several forms, and `p2vlmc` exports one of them. The choice cannot be
//! a feature of this crate, which is built once for the host even if `p2vlmc` is built twice.

mod arguments;
mod dormant;
mod subject;
mod tokens;
#[cfg(feature = "trace")]
mod trace;

use proc_macro::TokenStream;

/// Marks a function, impl block, trait or inline module for tracing.
#[proc_macro_attribute]
pub fn dormant_trace_locations(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(dormant::trace_locations, arguments, item)
}

/// Marks a function whose every call is one run.
#[proc_macro_attribute]
pub fn dormant_workload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(dormant::workload, arguments, item)
}

/// Marks a function, impl block, trait or inline module for tracing.
#[cfg(feature = "trace")]
#[proc_macro_attribute]
pub fn trace_locations(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(trace::trace_locations, arguments, item)
}

/// Marks a function whose every call is one run.
#[cfg(feature = "trace")]
#[proc_macro_attribute]
pub fn workload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(trace::workload, arguments, item)
}

/// Defines a workload if it has distributions, and puts no probe in the item.
#[cfg(feature = "trace")]
#[proc_macro_attribute]
pub fn unprobed_trace_locations(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(trace::unprobed_trace_locations, arguments, item)
}

/// What a marked item puts on each item inside it.
#[cfg(feature = "trace")]
#[proc_macro_attribute]
pub fn __p2vlmc_member(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(trace::member, arguments, item)
}

type Tokens = proc_macro2::TokenStream;

/// Keeps the item beside any error, so that its users do not fail to compile as well.
fn expand(
    expander: fn(Tokens, Tokens) -> syn::Result<Tokens>,
    arguments: TokenStream,
    mut item: TokenStream,
) -> TokenStream {
    match expander(arguments.into(), item.clone().into()) {
        Ok(tokens) => tokens.into(),
        Err(error) => {
            item.extend([TokenStream::from(error.into_compile_error())]);
            item
        }
    }
}
