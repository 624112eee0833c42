//! Statistical model checking: from a query to its answer.

mod answer;
mod mitl;
mod observers;
mod plan;
mod rare;
mod statistics;
mod trajectory;

pub use answer::Answer;
pub use rare::Rare;
pub use statistics::{Estimate, Tally};
pub use trajectory::Trajectory;

use crate::code::{Expr, Operator, Relation};
use crate::compile::Compiler;
use crate::error::{Error, Fallible, Result, Text, fail};
use crate::machine::{Machine, nudge};
use crate::network::Network;
use crate::runs::Runs;
use crate::simulator::{Experiment, Interest, Simulator, Watch};
use crate::syntax::Node;
use crate::syntax::query::{self, Chance, Filter, Path, Question, Scope};
use crate::{Settings, limits};
use observers::Greatest;
use plan::{Plan, count};
use statistics::{Moments, Precision, Wald};
use std::ops::ControlFlow;
use trajectory::Recorder;

/// The runs of an `E` query that names no number.
const EXPECTATION_RUNS: u64 = 1000;
/// A comparison may err when the odds of its sides are within this ratio.
const ODDS_RATIO: f64 = 1.1;

pub fn check(
    network: &Network,
    compiler: Compiler,
    text: &Text,
    settings: &Settings,
) -> Result<Answer> {
    let mut checker = Checker { network, compiler, settings };
    match checker.explaining(|_| query::question(text))? {
        Question::Probability(chance, condition) => {
            checker.probability(&chance, condition.as_ref())
        }
        Question::Hypothesis { chance, relation, threshold } => {
            checker.hypothesis(&chance, relation, &threshold)
        }
        Question::Comparison(chances) => checker.comparison(&chances),
        Question::Expectation { scope, is_max, value } => {
            checker.expectation(&scope, is_max, &value)
        }
        Question::Simulation { scope, values, filter } => {
            checker.simulation(&scope, &values, filter.as_ref())
        }
        Question::Skipped(reason) => Ok(Answer::Skipped(reason)),
    }
}

pub fn check_rare(
    network: &Network,
    compiler: Compiler,
    text: &Text,
    settings: &Settings,
) -> Result<Option<Rare>> {
    let mut checker = Checker { network, compiler, settings };
    match checker.explaining(|_| query::question(text))? {
        Question::Probability(Chance::Bounded(scope, path), None) => {
            checker.rare(&scope, &path).map(Some)
        }
        _ => Ok(None),
    }
}

struct Checker<'a> {
    network: &'a Network,
    compiler: Compiler,
    settings: &'a Settings,
}

impl Checker<'_> {
    fn explaining<T>(&mut self, compile: impl FnOnce(&mut Compiler) -> Fallible<T>) -> Result<T> {
        compile(&mut self.compiler).map_err(|fault| self.compiler.sources.explain(fault))
    }

    fn experiment<'a>(&'a self, plan: &'a Plan) -> Experiment<'a> {
        Experiment::new(self.network, &self.compiler, &plan.watches, &plan.bound, self.settings)
    }

    fn probability(&mut self, chance: &Chance, condition: Option<&Path>) -> Result<Answer> {
        let (plan, claim) =
            self.explaining(|compiler| Plan::of_chance(compiler, chance, condition))?;
        let (experiment, Settings { alpha, epsilon, .. }) =
            (self.experiment(&plan), *self.settings);
        let fixed = self.settings.runs.or(plan.runs);

        let (mut runs, mut tally, mut times) = (0, Tally::default(), Moments::default());
        let (mut precision, mut missed) = (Precision::new(epsilon, alpha), 0);
        let run = |simulator: &mut Simulator, run| claim.outcome(simulator, run);
        Runs::up_to(fixed.unwrap_or(u64::MAX)).until(
            || Simulator::new(experiment),
            run,
            |outcome| {
                runs += 1;
                missed = if outcome.is_some() { 0 } else { missed + 1 };
                if let Some((holds, time)) = outcome {
                    tally.add(holds);
                    time.into_iter().for_each(|time| times.add(time));
                }
                fixed.is_none()
                    && (precision.is_reached(tally) || missed == limits::RUNS_WITHOUT_CONDITION)
            },
        )?;
        if tally.trials == 0 {
            return Err(Error::new(format!(
                "the condition held in none of {runs} runs: it is impossible, or needs more"
            )));
        }
        let mean_time = (times.count > 1).then(|| times.estimate(alpha));
        let estimate = tally.estimate(if fixed.is_some() { alpha } else { precision.alpha });
        Ok(Answer::Probability { runs, tally, estimate, mean_time })
    }

    fn hypothesis(
        &mut self,
        chance: &Chance,
        relation: Relation,
        threshold: &Node,
    ) -> Result<Answer> {
        let (plan, claim) = self.explaining(|compiler| Plan::of_chance(compiler, chance, None))?;
        let threshold = self.explaining(|compiler| match compiler.constant(threshold)? {
            value @ 0.0..=1.0 => Ok(value),
            value => fail!(threshold.site, "a probability is between 0 and 1, and this is {value}"),
        })?;
        let (experiment, Settings { alpha, delta, .. }) = (self.experiment(&plan), *self.settings);
        let fixed = self.settings.runs.or(plan.runs);

        // The zone in which the test may err shrinks with a threshold near 0 or 1.
        let edge = threshold.min(1.0 - threshold);
        let [below, above] = [self.settings.lower_delta, self.settings.upper_delta]
            .map(|own| own.unwrap_or(delta))
            .map(|zone| if edge > 0.0 { zone.min(edge / 4.0) } else { zone });
        // Alpha is the chance to refute a true claim, and beta the chance to confirm a false one.
        let beta = self.settings.beta.unwrap_or(alpha);
        let errors = if relation.allows(Relation::GREATER) { [alpha, beta] } else { [beta, alpha] };
        let mut wald =
            Wald::new((threshold - below).max(0.0), (threshold + above).min(1.0), errors);
        let (mut tally, mut is_high) = (Tally::default(), None);
        let run = |simulator: &mut Simulator, run| claim.holds(simulator, run);
        Runs::up_to(fixed.unwrap_or(u64::MAX)).until(
            || Simulator::new(experiment),
            run,
            |holds| {
                tally.add(holds);
                is_high = fixed.is_none().then(|| wald.add(holds)).flatten();
                is_high.is_some()
            },
        )?;
        let estimate = tally.estimate(alpha);
        let holds = match [0.0, 1.0].map(|probability| relation.holds(probability, threshold)) {
            // No probability could decide `>= 0` or `> 1` otherwise.
            [at_zero, at_one] if at_zero == at_one => Some(at_zero),
            [_, at_one] => is_high
                .or(is_above(estimate.interval, [threshold; 2]))
                // No number of runs shows that something always happens, or never does.
                .filter(|&is_high| threshold != f64::from(is_high))
                .map(|is_high| is_high == at_one),
        };
        Ok(Answer::Test { runs: tally.trials, holds, estimate, against: None })
    }

    /// Wald's test on the pairs of independent runs in which the two sides differ.
    fn comparison(&mut self, [first, second]: &[Chance; 2]) -> Result<Answer> {
        let sides = self.explaining(|compiler| {
            Ok([Plan::of_chance(compiler, first, None)?, Plan::of_chance(compiler, second, None)?])
        })?;
        let experiments = sides.each_ref().map(|(plan, _)| self.experiment(plan));
        let Settings { alpha, beta, delta, runs, .. } = *self.settings;
        let fixed = runs.or(sides[0].0.runs.max(sides[1].0.runs));

        let mut which = Wald::new(
            1.0 / (1.0 + ODDS_RATIO),
            ODDS_RATIO / (1.0 + ODDS_RATIO),
            [alpha, beta.unwrap_or(alpha)],
        );
        // Two sides that never differ would keep that test waiting.
        let patience = (-libm::log(alpha) / (delta * (ODDS_RATIO - 1.0))) as u64;
        let (mut tallies, mut holds, mut agreed) = ([Tally::default(); 2], None, 0);
        let run = |[a, b]: &mut [Simulator; 2], run: u64| {
            Ok([sides[0].1.holds(a, 2 * run)?, sides[1].1.holds(b, 2 * run + 1)?])
        };
        let start = || experiments.map(Simulator::new);
        Runs::up_to(fixed.unwrap_or(u64::MAX)).until(start, run, |[a, b]| {
            tallies[0].add(a);
            tallies[1].add(b);
            agreed = if a == b { agreed + 1 } else { 0 };
            holds = (fixed.is_none() && a != b).then(|| which.add(a)).flatten();
            holds.is_some() || (fixed.is_none() && agreed > patience)
        })?;
        let [estimate, against] = tallies.map(|tally| tally.estimate(alpha));
        let holds = holds.or(is_above(estimate.interval, against.interval));
        Ok(Answer::Test { runs: tallies[0].trials, holds, estimate, against: Some(against) })
    }

    fn expectation(&mut self, scope: &Scope, is_max: bool, value: &Node) -> Result<Answer> {
        let mut plan = self.explaining(|compiler| Plan::new(compiler, scope))?;
        let mut watch =
            self.explaining(|compiler| Watch::number(compiler, value, Interest::Extremes))?;
        let range = range_of(&watch.expr, &self.compiler.machine);
        if !is_max {
            watch.expr = Expr::Arithmetic(
                Operator::Subtract,
                value.site,
                Box::new([Expr::Const(0.0), watch.expr]),
            );
        }
        plan.watches.push(watch);
        let (experiment, mut moments) = (self.experiment(&plan), Moments::default());
        let runs = self.settings.runs.or(plan.runs).unwrap_or(EXPECTATION_RUNS);
        let run = |simulator: &mut Simulator, run| {
            let mut greatest = Greatest::NONE;
            simulator.run(run, &mut greatest)?;
            let greatest = greatest.until(simulator.machine.now);
            let extreme = if is_max { greatest } else { 0.0 - greatest };
            match extreme.is_finite() {
                true => Ok((extreme, simulator.machine.rng.words_drawn() > 0)),
                false => Err(simulator
                    .explain(value.site.fault(format_args!("the value is {extreme}")), run)),
            }
        };
        // If the first run draws nothing, every run is the same.
        let (first, has_chance) = run(&mut Simulator::new(experiment), 0)?;
        if !has_chance && runs > 1 {
            return Ok(Answer::Expectation {
                runs,
                estimate: Estimate { value: first, interval: [first; 2] },
                sd: 0.0,
            });
        }
        Runs::up_to(runs).until(
            || Simulator::new(experiment),
            run,
            |(extreme, _)| {
                moments.add(extreme);
                false
            },
        )?;
        let mut estimate = moments.estimate(self.settings.alpha);
        if moments.sd() <= nudge(estimate.value) {
            // The runs agree, but a share of others that they could have missed may have any value in the range.
            let missed =
                Tally { successes: 0, trials: runs }.estimate(self.settings.alpha).interval[1];
            estimate.interval = range.map(|end| estimate.value + missed * (end - estimate.value));
        }
        Ok(Answer::Expectation { runs, estimate, sd: moments.sd() })
    }

    fn simulation(
        &mut self,
        scope: &Scope,
        values: &[(String, Node)],
        filter: Option<&Filter>,
    ) -> Result<Answer> {
        let (plan, most) = self.explaining(|compiler| {
            if let Some((_, extra)) = values.get(limits::CURVES) {
                fail!(extra.site, "the limit is {} expressions", limits::CURVES);
            }
            let mut plan = Plan::new(compiler, scope)?;
            for (_, value) in values {
                plan.watches.push(Watch::number(compiler, value, Interest::Drawing)?);
            }
            plan.watches
                .extend(filter.map(|filter| Watch::truth(compiler, &filter.goal)).transpose()?);
            let most =
                filter.and_then(|filter| filter.most.as_ref()).map(|most| count(compiler, most));
            Ok((plan, most.transpose()?))
        })?;
        let (experiment, limit) = (self.experiment(&plan), limits::TRAJECTORY_POINTS);
        let run = |simulator: &mut Simulator, run, kept: &mut Vec<Trajectory>| {
            let mut recorder = Recorder::new(values.len());
            simulator.run(run, &mut recorder)?;
            if filter.is_none() || recorder.has_met_goal {
                kept.push(recorder.finish(run, simulator.machine.now));
            }
            Ok(())
        };
        let mut runs = plan.runs.or(self.settings.runs).unwrap_or(1);
        let (mut trajectories, mut points) = (Vec::new(), 0);
        Runs { count: runs, batch: 256 }.in_batches(
            || Simulator::new(experiment),
            run,
            |batch| {
                for trajectory in batch.drain(..) {
                    points += trajectory.curves.iter().map(Vec::len).sum::<usize>();
                    let made = trajectory.run + 1;
                    trajectories.push(trajectory);
                    if points > limit {
                        return Err(Error::new(format!(
                            "the runs pass the limit of {limit} points; ask for fewer"
                        )));
                    } else if Some(trajectories.len() as u64) == most {
                        runs = made;
                        return Ok(ControlFlow::Break(()));
                    }
                }
                Ok(ControlFlow::Continue(()))
            },
        )?;
        let expressions = values.iter().map(|(text, _)| text.clone()).collect();
        let tally = Tally { successes: trajectories.len() as u64, trials: runs };
        let chance = filter.map(|_| tally.estimate(self.settings.alpha));
        Ok(Answer::Simulation { runs, expressions, trajectories, chance })
    }
}

/// The least and the greatest value that an expression can have, as far as is plain to see.
fn range_of(expr: &Expr, machine: &Machine) -> [f64; 2] {
    match *expr {
        Expr::Const(value) => [value; 2],
        Expr::Cell(address) => machine.range(address),
        Expr::Not(_) | Expr::Compare(..) | Expr::Race(..) | Expr::All(_) | Expr::Any(_) => {
            [0.0, 1.0]
        }
        _ => [f64::NEG_INFINITY, f64::INFINITY],
    }
}

/// Whether one interval lies above another, unless they overlap.
fn is_above([low, high]: [f64; 2], [other_low, other_high]: [f64; 2]) -> Option<bool> {
    (low > other_high || high < other_low).then_some(low > other_high)
}
