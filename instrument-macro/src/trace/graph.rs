//! One function's control-flow graph while it is being built, and its static form.

use super::conditions::Conditions;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use std::collections::BTreeSet;

/// The static whose bytes' addresses are a function's events: exit, resume, then each block.
pub const IDS: &str = "__P2VLMC_IDS";
const FIRST_BLOCK_ID: usize = 2;

/// Blocks, by index.
pub type Blocks = BTreeSet<u32>;

/// Mirrors `p2vlmc_protocol::BlockKind`, by name.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Entry,
    Loop,
    Body,
    Then,
    Else,
    Arm,
    Guard,
    Operand,
    Join,
}

struct Block {
    kind: Kind,
    /// Elements of arrays, each under the `#[cfg]` of its statement.
    starts: Vec<TokenStream>,
    statement_lines: Vec<TokenStream>,
    enclosing_loop: Option<u32>,
    successors: Blocks,
    exits: bool,
}

pub struct Graph {
    braces: proc_macro::Span,
    blocks: Vec<Block>,
}

impl Graph {
    pub fn new(braces: Span) -> Self {
        Self { braces: braces.unwrap(), blocks: Vec::new() }
    }

    pub fn add(&mut self, kind: Kind, at: Span, enclosing_loop: Option<u32>) -> u32 {
        self.blocks.push(Block {
            kind,
            starts: vec![self.start(&Conditions::default(), at)],
            statement_lines: Vec::new(),
            enclosing_loop,
            successors: Blocks::new(),
            exits: false,
        });
        self.blocks.len() as u32 - 1
    }

    /// Moves a block to the first of these places whose conditions hold. The last must have none.
    pub fn start_at_first_of(&mut self, block: u32, places: &[(Conditions, Span)]) {
        let starts = places.iter().map(|(conditions, at)| self.start(conditions, *at)).collect();
        self.blocks[block as usize].starts = starts;
    }

    fn start(&self, conditions: &Conditions, at: Span) -> TokenStream {
        let (attributes, at) = (conditions.attributes(), self.in_this_file(at));
        let (line, column) = (at.line() as u32, at.column() as u32);
        quote!(#attributes (#line, #column))
    }

    pub fn add_statement(&mut self, block: u32, conditions: &Conditions, at: Span) {
        let (attributes, line) = (conditions.attributes(), self.in_this_file(at).line() as u32);
        self.blocks[block as usize].statement_lines.push(quote!(#attributes #line));
    }

    pub fn connect(&mut self, from: &Blocks, to: u32) {
        for &block in from {
            self.blocks[block as usize].successors.insert(to);
        }
    }

    pub fn mark_exits(&mut self, blocks: &Blocks) {
        for &block in blocks {
            self.blocks[block as usize].exits = true;
        }
    }

    /// A macro's arguments may come from another file, where their lines would mislead.
    fn in_this_file(&self, span: Span) -> proc_macro::Span {
        let span = span.unwrap();
        match span.file() == self.braces.file() {
            true => span,
            false => self.braces,
        }
    }

    /// The items that go inside the function: its ids, and its graph for the catalogue.
    pub fn into_items(self, runtime: &TokenStream, hash: TokenStream) -> TokenStream {
        let ids = Ident::new(IDS, Span::mixed_site());
        let count = FIRST_BLOCK_ID + self.blocks.len();
        let file = self.braces.file();
        let last_line = self.braces.end().line() as u32;
        let blocks = self.blocks.iter().map(|block| {
            let Block { starts, statement_lines, successors, exits, .. } = block;
            let kind = format_ident!("{}", format!("{:?}", block.kind));
            let enclosing_loop = match block.enclosing_loop {
                Some(head) => quote!(#runtime::Some(#head)),
                None => quote!(#runtime::None),
            };
            quote!(#runtime::Block {
                kind: #runtime::BlockKind::#kind,
                starts: &[#(#starts),*],
                statement_lines: &[#(#statement_lines),*],
                enclosing_loop: #enclosing_loop,
                successors: &[#(#successors),*],
                exits: #exits,
            })
        });
        quote! {
            static #ids: [#runtime::Id; #count] = [0; #count];
            struct __P2vlmcHere;
            #runtime::register! {
                #runtime::Entry::Function(&#runtime::Function {
                    marker: #runtime::type_name::<__P2vlmcHere>,
                    file: #file,
                    last_line: #last_line,
                    hash: #hash,
                    ids: &#ids,
                    blocks: &[#(#blocks),*],
                })
            }
        }
    }
}

pub fn all_ids(span: Span) -> TokenStream {
    let ids = Ident::new(IDS, span);
    quote_spanned!(span=> &#ids)
}

pub fn block_id(block: u32, span: Span) -> TokenStream {
    let (ids, index) = (all_ids(span), FIRST_BLOCK_ID + block as usize);
    quote_spanned!(span=> #ids[#index])
}
