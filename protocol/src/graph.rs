//! The control-flow graph of a traced function.

crate::id_type! {
    /// A block's position in its [`Function`].
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    BlockId
}

impl BlockId {
    /// Where every call starts. Nothing jumps to it.
    pub const ENTRY: Self = Self(0);
}

/// A traced function, closure or async block.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Function {
    /// Its path, as `std::any::type_name` writes it. The closures of one function share a path.
    pub path: String,
    /// Its source file, relative to the workspace if it is inside.
    pub file: String,
    /// Its blocks in source order. The first is the entry, which nothing jumps to.
    pub blocks: Vec<Block>,
    /// The line of its closing brace.
    pub last_line: u32,
    /// What its body is recognised by.
    pub hash: CodeHash,
}

/// Hashes of some code's tokens, which moving or reformatting the code does not change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CodeHash {
    /// Of the tokens' letters alone, so it cannot tell `f(1, 23)` from `f(12, 3)`.
    pub loose: u64,
    /// Also of where each token ends, and of the commas. Files of format version 1 lack it.
    pub exact: Option<u64>,
}

impl CodeHash {
    /// Whether the two are of the same code, as far as the hashes that both have can tell.
    pub fn matches(self, other: Self) -> bool {
        self.loose == other.loose && self.exact.zip(other.exact).is_none_or(|(a, b)| a == b)
    }
}

/// A basic block: code that runs from its start to its end without a branch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Block {
    /// The line where it starts, from 1.
    pub line: u32,
    /// The column where it starts, from 1.
    pub column: u32,
    /// Why a block starts here.
    pub kind: BlockKind,
    /// The lines on which its statements start.
    pub statement_lines: Vec<u32>,
    /// The head of the innermost loop around it. A head is not inside its own loop.
    pub enclosing_loop: Option<BlockId>,
    /// The blocks that the source shows can follow it. A macro may hide a jump to others.
    pub successors: Vec<BlockId>,
    /// Whether the source shows that the function can end after it.
    pub exits: bool,
}

/// The construct that starts a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum BlockKind {
    /// The start of the function.
    Entry,
    /// The head of a loop, visited before each test of its condition.
    Loop,
    /// The body of a `while` or a `for`.
    Body,
    /// The first branch of an `if`.
    Then,
    /// The `else` of an `if` or a `let`.
    Else,
    /// An arm of a `match`.
    Arm,
    /// An arm's guard.
    Guard,
    /// The right side of `&&` or `||`.
    Operand,
    /// The first statement after a branch or a loop.
    Join,
}

impl BlockKind {
    /// Every kind, in the order of their numbers.
    pub const ALL: [Self; 9] = {
        use BlockKind::*;
        [Entry, Loop, Body, Then, Else, Arm, Guard, Operand, Join]
    };
}

impl Function {
    /// The path without the crate and modules of a free function, as in `sort::{{closure}}`.
    pub fn short_name(&self) -> &str {
        Self::shortened(&self.path)
    }

    /// As [`Self::short_name`], for any path.
    pub fn shortened(path: &str) -> &str {
        let own = path.trim_end_matches("::{{closure}}");
        &path[own.rfind("::").map_or(0, |at| at + 2)..]
    }

    /// The lines from its name to its closing brace.
    pub fn lines(&self) -> std::ops::Range<u32> {
        self.blocks[0].line..self.last_line.max(self.blocks[0].line) + 1
    }

    /// A block's position, as `file:line`.
    pub fn position(&self, block: BlockId) -> String {
        format!("{}:{}", self.file, self[block].line)
    }
}

impl std::ops::Index<BlockId> for Function {
    type Output = Block;

    #[inline]
    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}
