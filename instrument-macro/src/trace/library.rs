//! Finds out what the crate that is being compiled calls the library `p2vlmc`.
//!
//! A macro runs inside the compiler, whose command line names each dependency. That holds however
//! the manifest renames it, and needs no TOML parser, whose version users would have to agree with.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use std::path::Path;
use std::sync::LazyLock;

/// The path of the library's hidden module. `given` is from `crate = path`.
pub fn hidden_module(given: Option<syn::Path>) -> TokenStream {
    static NAME: LazyLock<Option<String>> = LazyLock::new(|| name_among(&compiler_arguments()));
    if let Some(path) = given {
        return quote!(#path::__private);
    }
    let name = Ident::new(NAME.as_deref().unwrap_or("p2vlmc"), Span::mixed_site());
    quote!(::#name::__private)
}

/// `@FILE` stands for the lines of that file, which cargo and rustdoc use for long command lines.
fn compiler_arguments() -> Vec<String> {
    let expand = |argument: String| match argument.strip_prefix('@').map(std::fs::read_to_string) {
        Some(Ok(lines)) => lines.lines().map(str::to_owned).collect(),
        _ => vec![argument],
    };
    std::env::args_os()
        .filter_map(|argument| argument.into_string().ok())
        .flat_map(expand)
        .collect()
}

/// Reads `--extern NAME=FOLDER/libp2vlmc-HASH.rlib`, whose name may come after options and a colon.
fn name_among(arguments: &[String]) -> Option<String> {
    arguments.windows(2).find_map(|pair| {
        let dependency =
            if pair[0] == "--extern" { &pair[1] } else { pair[1].strip_prefix("--extern=")? };
        let (name, file) = dependency.split_once('=')?;
        let stem = Path::new(file).file_stem()?.to_str()?;
        (stem.split('-').next()? == "libp2vlmc")
            .then(|| name.rsplit(':').next().map(str::to_owned))?
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_name_is_read_from_each_form_of_the_flag() {
        let name =
            |line: &str| super::name_among(&Vec::from_iter(line.split(' ').map(str::to_owned)));
        let others = "rustc --extern a=/t/libp2vlmc_learner-1f.rmeta --extern proc_macro";
        assert_eq!(name(others), None);
        for flag in ["--extern own=/t/libp2vlmc-2e.rmeta", "--extern=priv:own=/t=1/libp2vlmc.rlib"]
        {
            assert_eq!(name(&format!("{others} {flag}")).as_deref(), Some("own"));
        }
    }
}
