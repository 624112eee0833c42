//! The `#[test]` function through which `cargo p2vlmc` reaches a workload.

use super::generated_at;
use crate::arguments::{self, Input};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, LitStr, Result, Signature};

/// For `#[trace_locations(a = ..., b = ...)]`.
pub fn for_inputs(
    runtime: &TokenStream,
    signature: &Signature,
    inputs: &[Input],
    hash: u64,
) -> Result<TokenStream> {
    let parameters = arguments::parameters(signature, inputs)?;
    let (run, function) = (local("run"), local("function"));
    let draws = inputs.iter().map(|Input { name, source }| {
        let ty = (parameters.iter())
            .find(|(known, _)| *known == name && arguments::has_plain_types(signature))
            .map_or(quote!(_), |(_, ty)| quote!(#ty));
        let label = name.to_string();
        quote_spanned! {generated_at(source.span())=>
            let #name: #ty = #runtime::Input::draw(#source, #run.rng());
            #run.show_input(#label, (&#runtime::Shown(&#name)).as_debug());
        }
    });
    let name = &signature.ident;
    let names = parameters.iter().map(|(name, _)| name);
    // An argument may have the function's own name.
    let prepare = quote! {
        use #runtime::{IsDebug as _, IsNotDebug as _};
        let #function = #name;
        #(#draws)*
    };
    let call = quote!(#function(#(#names),*));
    Ok(entry_point(runtime, name, None, hash, prepare, call))
}

/// For `#[workload]`.
pub fn for_function(
    runtime: &TokenStream,
    signature: &Signature,
    files: Option<LitStr>,
    hash: u64,
) -> TokenStream {
    let (name, run, input) = (&signature.ident, local("run"), local("input"));
    let span = generated_at(signature.inputs.span());
    let (prepare, call) = match (&files, signature.inputs.len()) {
        (Some(_), _) => (quote_spanned!(span=> let #input = #run.file();), quote!(#name(#input))),
        (None, 0) => (quote!(), quote!(#name())),
        (None, _) => (quote!(), quote_spanned!(span=> #name(&mut #run.rng().clone()))),
    };
    entry_point(runtime, name, files, hash, prepare, call)
}

fn entry_point(
    runtime: &TokenStream,
    name: &Ident,
    files: Option<LitStr>,
    hash: u64,
    prepare: TokenStream,
    call: TokenStream,
) -> TokenStream {
    // `cargo p2vlmc` looks for this prefix, in executables and in their lists of tests.
    let test = format_ident!("__p2vlmc_workload_{}", name, span = Span::call_site());
    let (run, result) = (local("run"), local("result"));
    let files = match files {
        Some(pattern) => quote!(#runtime::Some(#pattern)),
        None => quote!(#runtime::None),
    };
    let file = name.span().unwrap().file();
    quote! {
        #[#runtime::test]
        fn #test() {
            #runtime::serve(#runtime::Workload {
                file: #file,
                files: #files,
                hash: #hash,
                run: |#run| {
                    use #runtime::{IsNotResult as _, IsResult as _};
                    #prepare
                    let #result = #runtime::record(|| #call);
                    (&#runtime::Returned(&#result)).is_error()
                },
            });
        }
    }
}

fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
