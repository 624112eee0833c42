//! What the attributes ask of the item under them. Its body is left unparsed.

use crate::arguments::Input;
use crate::tokens::{has_word, is_punct};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, FnArg, GenericParam, Ident, Pat, Result};
use syn::{Signature, Token, Type, Visibility};

/// An item that `#[trace_locations]` accepts.
pub enum Subject {
    Function,
    /// A `const fn`, or a function with no body.
    UntraceableFunction,
    /// An impl block, a trait or a module.
    Container,
}

impl Subject {
    pub fn of(item: TokenStream) -> Result<Self> {
        let parser = |stream: ParseStream| {
            Attribute::parse_outer(stream)?;
            stream.parse::<Visibility>()?;
            stream.parse::<TokenStream>()
        };
        let tokens: Vec<TokenTree> = parser.parse2(item)?.into_iter().collect();
        let mut is_const = false;
        for token in tokens.iter().filter(|token| matches!(token, TokenTree::Ident(_))) {
            match token.to_string().as_str() {
                "const" => is_const = true,
                "async" | "auto" | "default" | "extern" | "safe" | "unsafe" => {}
                "fn" if is_const || tokens.last().is_some_and(|last| is_punct(last, ';')) => {
                    return Ok(Self::UntraceableFunction);
                }
                "fn" => return Ok(Self::Function),
                "impl" | "mod" | "trait" => return Ok(Self::Container),
                _ => break,
            }
        }
        let message = "`#[trace_locations]` goes on a function, an impl block, a trait \
                       or an inline module";
        Err(Error::new(Span::call_site(), message))
    }
}

/// Reads the signature of a function that the harness will call.
pub fn workload_signature(item: TokenStream) -> Result<Signature> {
    let parser = |stream: ParseStream| {
        Attribute::parse_outer(stream)?;
        stream.parse::<Visibility>()?;
        let signature = (stream.parse::<Signature>())
            .map_err(|_| Error::new(Span::call_site(), "only a function can define a workload"))?;
        let has_body = !stream.peek(Token![;]);
        stream.parse::<TokenStream>()?;
        Ok((signature, has_body))
    };
    let (signature, has_body) = parser.parse2(item)?;
    let problem = if signature.receiver().is_some() {
        "a method cannot define a workload; call it from a `#[workload]` function"
    } else if !has_body {
        "a function with no body cannot define a workload"
    } else if signature.asyncness.is_some() {
        "an async function cannot define a workload; block on it in a `#[workload]` function"
    } else if matches!(signature.safety, syn::Safety::Unsafe(_)) {
        "an unsafe function cannot define a workload; call it from a `#[workload]` function"
    } else {
        return Ok(signature);
    };
    Err(Error::new(signature.ident.span(), problem))
}

/// A parameter that takes its value from an [`Input`].
pub struct Parameter<'a> {
    pub name: &'a Ident,
    /// `None` if it is generic, and so cannot be written outside the function.
    pub ty: Option<&'a Type>,
}

/// The function's parameters, once every one is known to have exactly one input.
pub fn parameters<'a>(signature: &'a Signature, inputs: &[Input]) -> Result<Vec<Parameter<'a>>> {
    let mut parameters = Vec::new();
    for parameter in &signature.inputs {
        if let FnArg::Typed(typed) = parameter
            && let Pat::Ident(pattern) = &*typed.pat
        {
            let ty = Some(&*typed.ty).filter(|ty| !is_generic_type(ty, signature));
            parameters.push(Parameter { name: &pattern.ident, ty });
        } else {
            let message = "give this argument a plain name, so that it can take a distribution";
            return Err(Error::new_spanned(parameter, message));
        }
    }
    for Input { name, .. } in inputs {
        if !parameters.iter().any(|parameter| parameter.name == name) {
            let message = format!("`{}` has no argument `{name}`", signature.ident);
            return Err(Error::new(name.span(), message));
        }
    }
    for Parameter { name, .. } in &parameters {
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

/// The type of the parameter that an input is for, unless it is generic.
pub fn type_of<'a>(input: &Input, parameters: &[Parameter<'a>]) -> Option<&'a Type> {
    parameters.iter().find(|parameter| *parameter.name == input.name)?.ty
}

/// Whether the function can be named only with arguments that say what its types are.
pub fn is_generic(signature: &Signature) -> bool {
    signature.generics.lifetimes().count() < signature.generics.params.len()
        || has_word(signature.inputs.to_token_stream(), "impl")
}

fn is_generic_type(ty: &Type, signature: &Signature) -> bool {
    let names = signature.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Const(constant) => constant.ident.to_string(),
        GenericParam::Lifetime(lifetime) => lifetime.lifetime.ident.to_string(),
        GenericParam::Type(ty) => ty.ident.to_string(),
    });
    names.chain(["impl".to_owned()]).any(|name| has_word(ty.to_token_stream(), &name))
}
