//! The static descriptions that the macros register, and their form for the command.

use super::buffer::Id;
use p2vlmc_traces::protocol::{self, event_id};
use p2vlmc_traces::{self as traces, BlockKind};

/// See [`traces::Function`].
pub struct Function {
    /// The name of a type declared in the body, which unlike `module_path!` includes any `impl`.
    pub marker: fn() -> &'static str,
    pub file: &'static str,
    pub last_line: u32,
    pub hash: u64,
    pub ids: &'static [Id],
    pub blocks: &'static [Block],
}

/// See [`traces::Block`].
pub struct Block {
    pub kind: BlockKind,
    pub line: u32,
    pub column: u32,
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

pub struct SiteEntry(pub &'static Site);

inventory::collect!(Function);
inventory::collect!(SiteEntry);

impl Site {
    pub const fn new(name: &'static str, is_cost: bool, file: &'static str, line: u32) -> Self {
        Self { name, is_cost, file, line, unit: 0, valued: 0 }
    }
}

pub fn functions() -> Vec<(traces::Function, u32)> {
    let describe = |function: &Function| {
        let marker = (function.marker)();
        let description = traces::Function {
            path: marker.rsplit_once("::").map_or(marker, |(path, _)| path).to_owned(),
            file: function.file.to_owned(),
            last_line: function.last_line,
            hash: function.hash,
            blocks: function.blocks.iter().map(describe_block).collect(),
        };
        (description, event_id(&function.ids[0]))
    };
    inventory::iter::<Function>().map(describe).collect()
}

fn describe_block(block: &Block) -> traces::Block {
    traces::Block {
        kind: block.kind,
        line: block.line,
        column: block.column,
        statement_lines: block.statement_lines.to_vec(),
        enclosing_loop: block.enclosing_loop,
        successors: block.successors.to_vec(),
        exits: block.exits,
    }
}

pub fn sites() -> Vec<protocol::Site> {
    let describe = |SiteEntry(site): &SiteEntry| protocol::Site {
        name: site.name.to_owned(),
        position: format!("{}:{}", site.file, site.line),
        unit: site.is_cost.then(|| event_id(&site.unit)),
        valued: event_id(&site.valued),
    };
    inventory::iter::<SiteEntry>().map(describe).collect()
}
