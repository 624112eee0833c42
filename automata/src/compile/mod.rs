//! From syntax trees to code.
//!
//! Everything is compiled where it is used: a template once for each process, an edge once for each
//! value of its `select`, and a function once for each set of constant arguments. So parameters and
//! constants fold away, and most array elements become cells with fixed addresses.

mod builtins;
mod condition;
mod declare;
mod expression;
mod fold;
mod function;
mod scope;
mod statement;
mod system;
mod template;
mod types;

pub use system::compile;

use crate::code::Expr;
use crate::error::{Fallible, Site, Sources, fail};
use crate::limits;
use crate::machine::Machine;
use crate::syntax::Node;
use foldhash::HashMap;
use scope::Scopes;
use std::ops::BitOrAssign;
use std::sync::Arc;
use types::Type;

/// It outlives the model's compilation, and each query is compiled by a copy of it.
#[derive(Clone)]
pub struct Compiler {
    /// The initial state.
    pub machine: Machine,
    pub sources: Sources,
    scopes: Scopes,
    families: HashMap<String, system::Family>,
    functions: function::Functions,
    /// New values for global constants, until they are used.
    overrides: HashMap<String, Arc<Node>>,
    /// For each of the functions that start a run, the calls of those that processes have of their own.
    own_hooks: [Vec<Expr>; 2],
    /// Of the code compiled so far.
    uses: Uses,
    size: usize,
    depth: usize,
    deepest: usize,
}

/// What keeps some code from being a constant.
#[derive(Clone, Copy, Default, PartialEq)]
struct Uses {
    state: bool,
    locals: bool,
    clocks: bool,
    chance: bool,
}

impl BitOrAssign for Uses {
    fn bitor_assign(&mut self, other: Self) {
        self.state |= other.state;
        self.locals |= other.locals;
        self.clocks |= other.clocks;
        self.chance |= other.chance;
    }
}

/// A compiled expression with its type.
#[derive(Clone)]
struct Value {
    expr: Expr,
    ty: Type,
    access: Access,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// The expression gives a number. In the other cases it gives an address.
    Computed,
    ReadOnly,
    Writable,
}

impl Value {
    fn computed(expr: Expr, ty: Type) -> Self {
        Self { expr, ty, access: Access::Computed }
    }

    fn whole(number: f64) -> Self {
        Self::computed(Expr::Const(number), Type::Int { low: number, high: number })
    }
}

impl Compiler {
    fn new(sources: Sources) -> Self {
        Self {
            machine: Machine::new(),
            sources,
            scopes: Scopes::default(),
            families: HashMap::default(),
            functions: function::Functions::default(),
            overrides: HashMap::default(),
            own_hooks: Default::default(),
            uses: Uses::default(),
            size: 0,
            depth: 0,
            deepest: 0,
        }
    }

    /// The value of an expression that must be the same in every state.
    pub fn constant(&mut self, node: &Node) -> Fallible<f64> {
        self.constant_of(node, Self::number)
    }

    fn whole_constant(&mut self, node: &Node) -> Fallible<f64> {
        self.constant_of(node, Self::integer)
    }

    fn constant_of(
        &mut self,
        node: &Node,
        compile: fn(&mut Self, &Node) -> Fallible<Expr>,
    ) -> Fallible<f64> {
        let (expr, uses) = self.noting_uses(|compiler| compile(compiler, node))?;
        if uses != Uses::default() && expr.constant().is_none() {
            fail!(node.site, "this must be a constant");
        }
        self.evaluate(&expr)
    }

    /// Runs code on the initial state.
    fn evaluate(&mut self, expr: &Expr) -> Fallible<f64> {
        let value = self.machine.value(expr);
        self.machine.fault().map(|()| value)
    }

    fn noting_uses<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<(T, Uses)> {
        let before = std::mem::take(&mut self.uses);
        let (result, uses) = (work(self)?, self.uses);
        self.uses |= before;
        Ok((result, uses))
    }

    /// Counts code towards the limit on its size.
    fn grow(&mut self, size: usize, site: Site) -> Fallible<()> {
        self.size += size;
        if self.size > limits::CODE_SIZE {
            let (limit, causes) = (limits::CODE_SIZE, "processes, `select` and quantifiers");
            fail!(
                site,
                "with {causes} written out, the model passes the limit of {limit} operations"
            );
        }
        Ok(())
    }

    /// Whether there is room for copies of code that only make it faster.
    fn has_room(&self) -> bool {
        self.size < limits::CODE_SIZE / 8
    }

    /// Notes that code will run this much deeper than here.
    fn reach(&mut self, height: usize, site: Site) -> Fallible<()> {
        self.deepest = self.deepest.max(self.depth + height);
        if self.deepest > limits::CODE_DEPTH {
            fail!(site, "code and calls nest deeper than the limit of {}", limits::CODE_DEPTH);
        }
        Ok(())
    }

    #[inline]
    fn nested<T>(
        &mut self,
        site: Site,
        work: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<T> {
        self.grow(1, site)?;
        self.reach(1, site)?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }
}
