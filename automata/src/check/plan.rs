//! A query's bound and formulas, compiled.

use super::mitl::{Monitor, Timed};
use super::observers::{Conditional, Formula, Temporal};
use crate::compile::Compiler;
use crate::error::{Fallible, Result, fail};
use crate::simulator::{Bound, Interest, Simulator, Watch};
use crate::syntax::Node;
use crate::syntax::query::{Chance, Measure, Path, Scope};

/// A compiled scope, and what is watched within it.
pub struct Plan {
    pub bound: Bound,
    pub runs: Option<u64>,
    pub watches: Vec<Watch>,
}

/// What a `Pr` asks of each run.
pub enum Claim {
    /// With a condition or not.
    Simple(Formula, Option<Formula>),
    /// With the number of its watches.
    Timed(Timed, usize),
}

impl Claim {
    /// Whether it holds in a run, and when it was met. Nothing if the run misses the condition.
    #[inline]
    pub fn outcome(
        &self,
        simulator: &mut Simulator,
        run: u64,
    ) -> Result<Option<(bool, Option<f64>)>> {
        let formula = match *self {
            Self::Simple(mut formula, None) => {
                simulator.run(run, &mut formula).map(|()| Some(formula))?
            }
            Self::Simple(formula, Some(condition)) => {
                let mut both = Conditional { formula, condition };
                simulator.run(run, &mut both)?;
                both.condition.holds().then_some(both.formula)
            }
            Self::Timed(ref formula, watches) => {
                let mut monitor = Monitor::new(formula, watches);
                return simulator.run(run, &mut monitor).map(|()| Some((monitor.holds(), None)));
            }
        };
        Ok(formula.map(|formula| (formula.holds(), formula.time())))
    }

    pub fn holds(&self, simulator: &mut Simulator, run: u64) -> Result<bool> {
        Ok(matches!(self.outcome(simulator, run)?, Some((true, _))))
    }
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
            Measure::Cost(cost) => {
                Bound::Cost(Watch::number(compiler, cost, Interest::Extremes)?, value)
            }
        };
        let runs = runs.as_ref().map(|runs| count(compiler, runs)).transpose()?;
        Ok(Self { bound, runs, watches: Vec::new() })
    }

    pub fn of_chance(
        compiler: &mut Compiler,
        chance: &Chance,
        condition: Option<&Path>,
    ) -> Fallible<(Self, Claim)> {
        match chance {
            Chance::Bounded(scope, path) => {
                let mut plan = Self::new(compiler, scope)?;
                let formula = plan.formula(compiler, path)?;
                let condition = condition.map(|path| plan.formula(compiler, path)).transpose()?;
                Ok((plan, Claim::Simple(formula, condition)))
            }
            Chance::Timed(node) => {
                let mut watches = Vec::new();
                let formula = Timed::new(compiler, node, &mut watches)?;
                let bound = Bound::Time(formula.reach());
                let claim = Claim::Timed(formula, watches.len());
                Ok((Self { bound, runs: None, watches }, claim))
            }
        }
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
