//! The static descriptions that the macros register, and their form for the recorder.

use super::buffer::Id;
use p2vlmc_protocol::{self as protocol, BlockId, BlockKind, CodeHash, ProbeId};
use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock, PoisonError};

/// Adds an [`Entry`] to the catalogue before `main`.
///
/// The crate `inventory` does the same, but with an `#[allow]` that clashes with a user's `forbid`.
#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    ($entry:expr) => {
        const _: () = {
            static NODE: $crate::__private::Node = $crate::__private::Node::new($entry);
            extern "C" fn register() {
                NODE.register();
            }
            #[used]
            #[cfg_attr(
                target_vendor = "apple",
                unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
            )]
            #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
            static CONSTRUCTOR: extern "C" fn() = register;
        };
    };
}

pub enum Entry {
    Function(&'static Function),
    Site(&'static Site),
}

/// The entries form a linked list, since the user's allocator may not be ready before `main`.
pub struct Node {
    entry: Entry,
    previous: OnceLock<Option<&'static Node>>,
}

static LAST: Mutex<Option<&'static Node>> = Mutex::new(None);

impl Node {
    pub const fn new(entry: Entry) -> Self {
        Self { entry, previous: OnceLock::new() }
    }

    pub fn register(&'static self) {
        self.previous
            .get_or_init(|| LAST.lock().unwrap_or_else(PoisonError::into_inner).replace(self));
    }
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    let last = *LAST.lock().unwrap_or_else(PoisonError::into_inner);
    std::iter::successors(last, |node| *node.previous.get()?).map(|node| &node.entry)
}

/// See [`protocol::Function`].
pub struct Function {
    /// The name of a type declared in the body, which unlike `module_path!` includes any `impl`.
    pub marker: fn() -> &'static str,
    pub file: &'static str,
    pub last_line: u32,
    pub hash: CodeHash,
    pub ids: &'static [Id],
    pub blocks: &'static [Block],
}

/// See [`protocol::Block`].
pub struct Block {
    pub kind: BlockKind,
    /// Lines and columns, of which the first counts. `#[cfg]` may have removed any but the last.
    pub starts: &'static [(u32, u32)],
    /// In any order, and with repeats.
    pub statement_lines: &'static [u32],
    pub enclosing_loop: Option<u32>,
    pub successors: &'static [u32],
    pub exits: bool,
}

/// One use of `cost!` or `observe!`.
pub struct Site {
    name: &'static str,
    is_cost: bool,
    file: &'static str,
    line: u32,
    /// The event for a cost of one, which is most costs and needs no value.
    pub(super) unit: Id,
    pub(super) valued: Id,
}

impl Site {
    pub const fn new(name: &'static str, is_cost: bool, file: &'static str, line: u32) -> Self {
        Self { name, is_cost, file, line, unit: 0, valued: 0 }
    }
}

pub fn functions() -> Vec<(protocol::Function, ProbeId)> {
    let describe = |entry: &Entry| {
        let Entry::Function(function) = entry else { return None };
        let marker = (function.marker)();
        let description = protocol::Function {
            path: marker.rsplit_once("::").map_or(marker, |(path, _)| path).to_owned(),
            file: function.file.to_owned(),
            last_line: function.last_line,
            hash: function.hash,
            blocks: function.blocks.iter().map(describe_block).collect(),
        };
        Some((description, ProbeId::of(&function.ids[0])))
    };
    entries().filter_map(describe).collect()
}

fn describe_block(block: &Block) -> protocol::Block {
    let (line, column) = block.starts[0];
    protocol::Block {
        kind: block.kind,
        line,
        column,
        statement_lines: BTreeSet::from_iter(block.statement_lines).into_iter().copied().collect(),
        enclosing_loop: block.enclosing_loop.map(BlockId::new),
        successors: block.successors.iter().copied().map(BlockId::new).collect(),
        exits: block.exits,
    }
}

pub fn sites() -> Vec<protocol::Site> {
    let describe = |entry: &Entry| {
        let Entry::Site(site) = entry else { return None };
        Some(protocol::Site {
            name: site.name.to_owned(),
            position: format!("{}:{}", site.file, site.line),
            unit: site.is_cost.then(|| ProbeId::of(&site.unit)),
            valued: ProbeId::of(&site.valued),
        })
    };
    entries().filter_map(describe).collect()
}
