//! Chances too small to sample, by the multilevel splitting of `p2vlmc-search`.
//!
//! A run's cost is how near it came to its goal: for `n >= 30`, the greatest `n - 30`.

use super::observers::{Formula, Greatest};
use super::plan::Plan;
use super::{Checker, Estimate, Tally};
use crate::Settings;
use crate::code::{Expr, Operator, Relation};
use crate::error::{Error, Result, Site};
use crate::machine::Line;
use crate::simulator::{Experiment, Interest, Observer, Simulator, Watch};
use crate::syntax::query::{Path, Scope};
use p2vlmc::RunRng;
use p2vlmc_search::{End, Score, Subject, Tail, split};

/// Without a number of runs, it makes this many, or those that take this many steps.
const RUNS: u64 = 3_000_000;
const STEPS: u64 = 500_000_000;
/// A first search, with one part in this many, finds out how many levels the second must share its runs among.
const TRIAL_PARTS: u64 = 6;
/// It looks no further than this.
const LEAST_CHANCE: f64 = 1e-30;
/// The second search plans for a chance this many times smaller, since the first one's is rough.
const ROOM: f64 = 30.0;
/// The same after a search that stopped short of the goal.
const ROOM_SHORT_OF_GOAL: f64 = 1e6;
/// The cost of a run that meets the goal.
const GOAL: u64 = u64::MAX >> 1;

/// A chance that was found by splitting.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rare {
    /// All the runs that were made.
    pub runs: u64,
    /// The chance, with its 95% interval.
    pub estimate: Estimate,
}

/// A number that rises as a condition comes nearer to having this truth. `None` if it compares nothing.
fn nearness(condition: &Expr, truth: bool, site: Site) -> Option<Expr> {
    let of_two = |operator, a: &Expr, b: &Expr| {
        Expr::Arithmetic(operator, site, Box::new([a.clone(), b.clone()]))
    };
    match condition {
        Expr::Not(operand) => nearness(operand, !truth, site),
        Expr::Compare(relation, sides) | Expr::Race(relation, sides) => {
            let [a, b] = &**sides;
            Some(
                match [Relation::LESS, Relation::GREATER]
                    .map(|outcome| relation.allows(outcome) == truth)
                {
                    [false, true] => of_two(Operator::Subtract, a, b),
                    [true, false] => of_two(Operator::Subtract, b, a),
                    [false, false] => of_two(
                        Operator::Subtract,
                        &Expr::Const(0.0),
                        &of_two(Operator::Distance, a, b),
                    ),
                    [true, true] => return None,
                },
            )
        }
        Expr::All(parts) | Expr::Any(parts) => {
            let needs_all = matches!(condition, Expr::All(_)) == truth;
            let (mut levels, mut flags) = (Vec::new(), Vec::new());
            for part in parts {
                match nearness(part, truth, site) {
                    Some(level) => levels.push(level),
                    None if truth => flags.push(part.clone()),
                    None => flags.push(Expr::Not(Box::new(part.clone()))),
                }
            }
            // Joining them in pairs keeps the tree shallow.
            let operator = if needs_all { Operator::Min } else { Operator::Max };
            while levels.len() > 1 {
                levels = levels
                    .chunks(2)
                    .map(|pair| {
                        pair.get(1).map_or(pair[0].clone(), |b| of_two(operator, &pair[0], b))
                    })
                    .collect();
            }
            // A level counts only while the parts that have none are as they must be.
            let gated = |level| {
                Expr::Choose(Box::new([Expr::All(flags.into()), level, Expr::Const(f64::MIN)]))
            };
            if needs_all { levels.pop().map(gated) } else { levels.pop() }
        }
        _ => None,
    }
}

/// Whole numbers in the order of the floats, all below [`GOAL`].
fn rank(number: f64) -> u64 {
    let bits = (number.max(f64::MIN) + 0.0).to_bits();
    (if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }) >> 2
}

#[derive(Clone, Copy)]
struct Climb {
    formula: Formula,
    /// The last watch is the level.
    level_watch: usize,
    greatest: Greatest,
}

impl Observer for Climb {
    fn see(&mut self, watch: usize, now: f64, line: Line) -> bool {
        if watch == self.level_watch {
            self.greatest.see(watch, now, line)
        } else {
            self.formula.see(watch, now, line)
        }
    }

    fn is_done(&mut self, now: f64) -> bool {
        self.formula.is_done(now)
    }
}

struct Climber<'a> {
    experiment: Experiment<'a>,
    fresh: Climb,
    /// The truth of the formula that is rare.
    goal: bool,
}

impl Subject for Climber<'_> {
    type Error = Error;

    fn score(&self, tapes: &[&[u64]]) -> Result<Vec<Score>> {
        let mut simulator = Simulator::new(self.experiment);
        let score = |&tape: &&[u64]| {
            let mut climb = self.fresh;
            let ended = simulator.run_on(RunRng::from_tape(tape), &mut climb);
            ended.map_err(|fault| Error { run: None, ..simulator.explain(fault, 0) })?;
            let is_met = climb.formula.holds() == self.goal;
            let cost =
                if is_met { GOAL } else { rank(climb.greatest.until(simulator.machine.now)) };
            Ok(Score {
                cost,
                words: simulator.machine.rng.words_drawn() as usize,
                work: 1 + simulator.steps,
            })
        };
        tapes.iter().map(score).collect()
    }
}

impl Checker<'_> {
    pub(super) fn rare(&mut self, scope: &Scope, path: &Path) -> Result<Rare> {
        let mut plan = self.explaining(|compiler| Plan::new(compiler, scope))?;
        let formula = self.explaining(|compiler| plan.formula(compiler, path))?;
        // Of `[] p`, it is a failure that is rare.
        let goal = !matches!(path, Path::Always(_));
        let (level_watch, Watch { expr, site, .. }) =
            (plan.watches.len(), plan.watches.last().expect("a formula has a watch"));
        let level = nearness(expr, goal, *site);
        let has_level = level.is_some();
        plan.watches.push(Watch {
            expr: level.unwrap_or(Expr::Const(0.0)),
            site: *site,
            interest: Interest::Extremes,
        });

        let fresh = Climb { formula, level_watch, greatest: Greatest::NONE };
        let climber = Climber { experiment: self.experiment(&plan), fresh, goal };
        let (runs, work) =
            self.settings.runs.or(plan.runs).map_or((RUNS, STEPS), |runs| (runs, u64::MAX));
        let search = |seed, to, parts: u64| {
            let share = |whole: u64| (whole / TRIAL_PARTS * parts).max(1);
            split(
                &climber,
                &p2vlmc_search::Plan { seed, to, runs: share(runs), work: share(work) },
                |_| (),
            )
        };
        let mut tail = search(!self.settings.seed, LEAST_CHANCE, 1)?;
        let (mut runs, mut to) = (tail.runs.0, 1.0);
        while to > LEAST_CHANCE {
            let room = if tail.curve.above(GOAL - 1).is_some() { ROOM } else { ROOM_SHORT_OF_GOAL };
            to = (tail.curve.reached().min(to) / room).max(LEAST_CHANCE);
            tail = search(self.settings.seed, to, TRIAL_PARTS - 1)?;
            runs += tail.runs.0;
            if tail.end != End::Reached || tail.curve.above(GOAL - 1).is_some() {
                break;
            }
        }
        let Estimate { value, interval: [low, high] } = match tail.curve.above(GOAL - 1) {
            Some(point) => Estimate { value: point.chance, interval: point.interval.into() },
            // A curve starts at the least cost, so there is none if every plain run has met the goal.
            None if tail.curve.points().is_empty()
                && tail.examples.iter().all(|own| own.cost == GOAL) =>
            {
                Tally { successes: tail.runs.1, trials: tail.runs.1 }
                    .estimate(Settings::default().alpha)
            }
            None => return Err(no_answer(&tail, has_level, runs)),
        };
        let estimate = match goal {
            true => Estimate { value, interval: [low, high] },
            false => Estimate { value: 1.0 - value, interval: [1.0 - high, 1.0 - low] },
        };
        Ok(Rare { runs, estimate })
    }
}

fn no_answer(tail: &Tail, has_level: bool, runs: u64) -> Error {
    let why = match tail.end {
        _ if !has_level => {
            "the query gives nothing to climb; compare a number that rises on the way to the goal, as in `<> queue >= 30`"
        }
        End::Ceiling | End::NotMixing => {
            "there is nothing more to climb: no small change to the nearest runs brings them nearer"
        }
        End::Reached => "the chance is smaller than the search goes",
        End::Disagreement | End::Budget => {
            "the search has too few runs; give more, or compare a number that rises in smaller steps"
        }
    };
    let last = tail.curve.points().last().filter(|point| point.chance > 0.0 && point.cost < GOAL);
    let bound = last
        .map(|point| format!(". The chance is below {:.0e}", point.interval.1))
        .unwrap_or_default();
    Error::new(format!("after {runs} runs the chance is unknown, since {why}{bound}"))
}
