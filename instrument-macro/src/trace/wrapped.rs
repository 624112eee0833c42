//! Finds the user's own body inside one that another attribute macro has already wrapped.
//!
//! `#[async_trait]` and `#[tracing::instrument]` put branches, closures and async blocks of their own
//! around it. Those are in no source file, so they must not be steps. The user's tokens are known by
//! their spans, which still lie between the braces of the body in the source.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use std::cell::OnceCell;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Item};

/// Calls `trace` with the innermost block that has all the code that was written between these
/// braces, and was not itself written there. That is `body` itself, unless a macro has wrapped it.
pub fn with_own_body(body: &mut Block, braces: Span, mut trace: impl FnMut(&mut Block)) {
    let whole = body.to_token_stream();
    let mut search = Search {
        braces: braces.unwrap(),
        whole,
        own_tokens: OnceCell::new(),
        trace: &mut trace,
        is_done: false,
    };
    // A macro that writes a whole function may give every token one span, which tells nothing.
    if braces.source_text().is_some_and(|text| text.starts_with('{')) {
        visit_mut::visit_block_mut(&mut search, body);
    }
    if !search.is_done {
        trace(body);
    }
}

struct Search<'a> {
    braces: proc_macro::Span,
    whole: TokenStream,
    /// How many tokens of the whole were written between the braces. Few bodies need the count.
    own_tokens: OnceCell<usize>,
    trace: &'a mut dyn FnMut(&mut Block),
    is_done: bool,
}

impl Search<'_> {
    /// Whether this was written between the braces.
    fn is_own(&self, span: Span) -> bool {
        let (span, braces) = (span.unwrap(), self.braces);
        start(span) > start(braces)
            && start(span.end()) < start(braces.end())
            && span.file() == braces.file()
    }

    fn count_own(&self, tokens: TokenStream) -> usize {
        let count = |token| match token {
            TokenTree::Group(group) => {
                usize::from(self.is_own(group.span())) + self.count_own(group.stream())
            }
            token => usize::from(self.is_own(token.span())),
        };
        tokens.into_iter().map(count).sum()
    }

    fn wraps_all(&self, block: &Block) -> bool {
        let braces = block.brace_token.span.join();
        if self.is_own(braces) {
            return false;
        }
        match *self.own_tokens.get_or_init(|| self.count_own(self.whole.clone())) {
            // An empty body can be known only by its braces.
            0 => block.stmts.is_empty() && start(braces.unwrap()) == start(self.braces),
            all => self.count_own(block.to_token_stream()) == all,
        }
    }
}

impl VisitMut for Search<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        if !self.is_done && self.wraps_all(block) {
            (self.trace)(block);
            self.is_done = true;
        }
    }

    // No probe can run in these, or they are functions of their own.
    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
    fn visit_item_mut(&mut self, _: &mut Item) {}
}

fn start(span: proc_macro::Span) -> (usize, usize) {
    (span.line(), span.column())
}
