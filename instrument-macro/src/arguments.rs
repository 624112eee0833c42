//! What the attributes take.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Expr, Ident, LitStr, Path, Result, Signature, Token};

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
