//! What the attributes take, and what they ask of the function under them.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Error, Expr, FnArg, Ident, LitStr, Pat, Path, Result};
use syn::{Signature, Token, Type, Visibility};

/// The arguments of `#[trace_locations(...)]`.
#[derive(Default)]
pub struct TraceArguments {
    pub skip: bool,
    pub runtime: Option<Path>,
    pub inputs: Vec<Input>,
}

/// `name = range or distribution`.
pub struct Input {
    pub name: Ident,
    pub source: Expr,
}

impl Parse for TraceArguments {
    fn parse(stream: ParseStream) -> Result<Self> {
        let mut arguments = Self::default();
        while !stream.is_empty() {
            let name = Ident::parse_any(stream)?;
            if stream.parse::<Option<Token![=]>>()?.is_none() {
                if name != "skip" {
                    let message = "expected `skip`, `crate = path` or `argument = distribution`";
                    return Err(Error::new(name.span(), message));
                }
                arguments.skip = true;
            } else if name == "crate" {
                arguments.runtime = Some(stream.parse()?);
            } else if arguments.inputs.iter().any(|input| input.name == name) {
                let message = format!("`{name}` has two distributions");
                return Err(Error::new(name.span(), message));
            } else {
                let source = stream.parse()?;
                arguments.inputs.push(Input { name, source });
            }
            if !stream.is_empty() {
                stream.parse::<Token![,]>()?;
            }
        }
        match arguments.inputs.first() {
            Some(input) if arguments.skip => {
                Err(Error::new(input.name.span(), "a skipped function takes no distributions"))
            }
            _ => Ok(arguments),
        }
    }
}

/// The arguments of `#[workload(...)]`.
#[derive(Default)]
pub struct WorkloadArguments {
    pub runtime: Option<Path>,
    pub files: Option<LitStr>,
}

impl WorkloadArguments {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut arguments = Self::default();
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("files") && arguments.files.is_none() {
                arguments.files = Some(meta.value()?.parse()?);
            } else if meta.path.is_ident("crate") {
                arguments.runtime = Some(meta.value()?.parse()?);
            } else {
                return Err(meta.error("expected one `files = \"pattern\"`, or `crate = path`"));
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(arguments)
    }

    /// Checks that the harness can call the function.
    pub fn check(&self, signature: &Signature) -> Result<()> {
        let message = match (&self.files, signature.inputs.len()) {
            (None, 0 | 1) | (Some(_), 1) => return Ok(()),
            (None, _) => "a workload takes one argument, `&mut RunRng`",
            (Some(_), _) => "a workload over files takes one argument, `&[u8]` or `&str`",
        };
        Err(Error::new(signature.ident.span(), message))
    }
}

/// Reads the signature of a function that the harness will call, and leaves its body unparsed.
pub fn workload_signature(item: TokenStream) -> Result<Signature> {
    let parser = |stream: ParseStream| {
        Attribute::parse_outer(stream)?;
        stream.parse::<Visibility>()?;
        let signature = stream
            .parse::<Signature>()
            .map_err(|error| Error::new(error.span(), "only a function can define a workload"))?;
        stream.parse::<TokenTree>()?;
        Ok(signature)
    };
    let signature = parser.parse2(item)?;
    let problem = if signature.receiver().is_some() {
        "a method cannot define a workload; call it from a `#[workload]` function"
    } else if signature.asyncness.is_some() {
        "an async function cannot define a workload; block on it in a `#[workload]` function"
    } else if matches!(signature.safety, syn::Safety::Unsafe(_)) {
        "an unsafe function cannot define a workload; call it from a `#[workload]` function"
    } else {
        return Ok(signature);
    };
    Err(Error::new(signature.ident.span(), problem))
}

/// The name and type of each parameter, once every one is known to have exactly one input.
pub fn parameters<'a>(
    signature: &'a Signature,
    inputs: &[Input],
) -> Result<Vec<(&'a Ident, &'a Type)>> {
    let mut parameters = Vec::new();
    for parameter in &signature.inputs {
        match parameter {
            FnArg::Typed(typed) if matches!(*typed.pat, Pat::Ident(_)) => {
                if let Pat::Ident(pattern) = &*typed.pat {
                    parameters.push((&pattern.ident, &*typed.ty));
                }
            }
            _ => {
                let message = "give this argument a plain name, so that it can take a distribution";
                return Err(Error::new_spanned(parameter, message));
            }
        }
    }
    for Input { name, .. } in inputs {
        if !parameters.iter().any(|(known, _)| *known == name) {
            let message = format!("`{}` has no argument `{name}`", signature.ident);
            return Err(Error::new(name.span(), message));
        }
    }
    for (name, _) in &parameters {
        if !inputs.iter().any(|input| input.name == **name) {
            let message = format!(
                "`{name}` has no distribution; add `{name} = ...` to the attribute, \
                 or make the input in a `#[workload]` function"
            );
            return Err(Error::new(name.span(), message));
        }
    }
    Ok(parameters)
}

/// Whether the parameters' types can be written outside the function.
pub fn has_plain_types(signature: &Signature) -> bool {
    let is_opaque = |parameter: &FnArg| matches!(parameter, FnArg::Typed(typed) if matches!(*typed.ty, Type::ImplTrait(_)));
    signature.generics.params.is_empty() && !signature.inputs.iter().any(is_opaque)
}
