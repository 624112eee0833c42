//! The `#[test]` function through which `cargo p2vlmc` reaches a workload.

use crate::arguments::Input;
use crate::subject::{self, Parameter};
use crate::tokens::generated_at;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, LitStr, Signature};

/// For `#[trace_locations(a = ..., b = ...)]`.
pub fn for_inputs(
    runtime: &TokenStream,
    name: &Ident,
    inputs: &[Input],
    parameters: &[Parameter<'_>],
    hash: TokenStream,
) -> TokenStream {
    let (run, function) = (local("run"), local("function"));
    let draws = inputs.iter().map(|input @ Input { name, source }| {
        let ty = subject::type_of(input, parameters).map_or(quote!(_), |ty| quote!(#ty));
        let label = name.to_string();
        quote_spanned! {generated_at(source.span())=>
            #run.parameter_being_drawn = #runtime::Some(#label);
            let #name = #runtime::Source::<#ty, _>::draw(#source, #run.rng());
            #run.show_input(#label, (&#runtime::Shown(&#name)).as_debug());
        }
    });
    let names = parameters.iter().map(|parameter| parameter.name);
    // An argument may have the function's own name.
    let prepare = quote! {
        use #runtime::{IsDebug as _, IsNotDebug as _};
        let #function = #name;
        #(#draws)*
        #run.parameter_being_drawn = #runtime::None;
    };
    let call = quote!(#function(#(#names),*));
    entry_point(runtime, name, None, hash, prepare, call)
}

/// For `#[workload]`.
pub fn for_function(
    runtime: &TokenStream,
    signature: &Signature,
    files: Option<LitStr>,
    hash: TokenStream,
) -> TokenStream {
    let (name, run, input) = (&signature.ident, local("run"), local("input"));
    let span = generated_at(signature.inputs.span());
    let (prepare, call) = match (&files, signature.inputs.len()) {
        (Some(_), _) => (quote_spanned!(span=> let #input = #run.file();), quote!(#name(#input))),
        (None, 0) => (quote!(), quote!(#name())),
        (None, _) => {
            // A parameter of another type is then blamed, and not the attribute.
            let rng = Ident::new("__p2vlmc_rng", span);
            (quote_spanned!(span=> let #rng = #run.rng();), quote!(#name(#rng)))
        }
    };
    entry_point(runtime, name, files, hash, prepare, call)
}

fn entry_point(
    runtime: &TokenStream,
    name: &Ident,
    files: Option<LitStr>,
    hash: TokenStream,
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

/// Hygiene hides the user's variables from it, but not their constants and statics.
fn local(name: &str) -> Ident {
    format_ident!("__p2vlmc_{name}", span = Span::mixed_site())
}
