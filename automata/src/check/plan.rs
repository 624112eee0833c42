//! A query's bound and formulas, compiled.

use super::observers::{Formula, Temporal};
use crate::compile::Compiler;
use crate::error::{Fallible, fail};
use crate::simulator::{Bound, Watch};
use crate::syntax::Node;
use crate::syntax::query::{Chance, Measure, Path, Scope};

/// A compiled scope, and what is watched within it.
pub struct Plan {
    pub bound: Bound,
    pub runs: Option<u64>,
    pub watches: Vec<Watch>,
}

impl Plan {
    pub fn new(compiler: &mut Compiler, Scope { measure, limit, runs }: &Scope) -> Fallible<Self> {
        let value = compiler.constant(limit)?;
        if !value.is_finite() || (value < 0.0 && !matches!(measure, Measure::Cost(_))) {
            fail!(limit.site, "the bound cannot be {value}");
        }
        let bound = match measure {
            Measure::Time => Bound::Time(value),
            Measure::Steps => Bound::Steps(value as u64),
            Measure::Cost(cost) => Bound::Cost(Watch::number(compiler, cost)?, value),
        };
        let runs = runs.as_ref().map(|runs| count(compiler, runs)).transpose()?;
        Ok(Self { bound, runs, watches: Vec::new() })
    }

    pub fn of_chance(
        compiler: &mut Compiler,
        Chance { scope, path }: &Chance,
    ) -> Fallible<(Self, Formula)> {
        let mut plan = Self::new(compiler, scope)?;
        plan.formula(compiler, path).map(|formula| (plan, formula))
    }

    pub fn formula(&mut self, compiler: &mut Compiler, path: &Path) -> Fallible<Formula> {
        let (temporal, states) = match path {
            Path::Eventually(state) => (Temporal::Eventually, vec![state]),
            Path::Always(state) => (Temporal::Always, vec![state]),
            Path::Until(before, goal) => (Temporal::Until, vec![before, goal]),
        };
        let formula = Formula::new(temporal, self.watches.len());
        for state in states {
            self.watches.push(Watch::truth(compiler, state)?);
        }
        Ok(formula)
    }
}

/// A number of runs.
pub fn count(compiler: &mut Compiler, node: &Node) -> Fallible<u64> {
    match compiler.constant(node)? {
        count if count >= 1.0 && count.fract() == 0.0 => Ok(count as u64),
        count => fail!(node.site, "the number of runs cannot be {count}"),
    }
}
