//! Passes a mark on to the items inside a marked one.
//!
//! Each gets an attribute after its own, which `skip` and `#[workload]` take off again. So rustc
//! decides what those are called here, and whether a `cfg_attr` holds.

use crate::tokens::has_word;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use syn::{Attribute, Block, ImplItem, Item, TraitItem, parse_quote};

const MARK: &str = "__p2vlmc_member";

pub fn mark(item: &mut Item, runtime: &TokenStream) {
    let attributes = match item {
        Item::Fn(item) => return item.attrs.push(attribute(runtime, Some(&item.block))),
        Item::Impl(item) => &mut item.attrs,
        Item::Mod(item) if item.content.is_some() => &mut item.attrs,
        Item::Trait(item) => &mut item.attrs,
        _ => return,
    };
    attributes.push(attribute(runtime, None));
}

pub fn mark_inside(container: &mut Item, runtime: &TokenStream) {
    match container {
        Item::Impl(block) => {
            for item in &mut block.items {
                if let ImplItem::Fn(function) = item {
                    function.attrs.push(attribute(runtime, Some(&function.block)));
                }
            }
        }
        Item::Trait(definition) => {
            for item in &mut definition.items {
                if let TraitItem::Fn(function) = item {
                    function.attrs.push(attribute(runtime, function.default.as_ref()));
                }
            }
        }
        Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) => {
            items.iter_mut().for_each(|item| mark(item, runtime));
        }
        _ => {}
    }
}

pub fn unmark(item: TokenStream) -> TokenStream {
    // Taking the tokens apart would lose the invisible groups of an item that has not been parsed.
    if !has_word(item.clone(), MARK) {
        return item;
    }
    let mut kept = Vec::new();
    for token in item {
        match &token {
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Bracket && has_word(group.stream(), MARK) =>
            {
                kept.pop();
            }
            _ => kept.push(token),
        }
    }
    kept.into_iter().collect()
}

/// Its arguments are the runtime's path and, for a function, empty braces where those of its body are.
fn attribute(runtime: &TokenStream, body: Option<&Block>) -> Attribute {
    let mark = Ident::new(MARK, Span::call_site());
    let braces = body.map(|body| {
        let mut braces = Group::new(Delimiter::Brace, TokenStream::new());
        braces.set_span(body.brace_token.span.join());
        braces
    });
    parse_quote!(#[#runtime::#mark(#runtime #braces)])
}

/// Takes apart the arguments of a mark.
pub fn read_arguments(arguments: TokenStream) -> (TokenStream, Option<Span>) {
    let mut tokens = Vec::from_iter(arguments);
    let braces = tokens.pop_if(
        |last| matches!(last, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace),
    );
    (tokens.into_iter().collect(), braces.map(|braces| braces.span()))
}
