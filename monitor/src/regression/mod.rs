//! A number's distribution, given the very numbers and labels of some other variables.
//!
//! A table knows only which bin its parents are in, and has room for few of them. So where all of a
//! regression's inputs are known, it answers in the table's place. On a plain or a log scale, the number is
//!
//! - a sum of terms such as `3 × size`, `log rows` or `rows × columns`, and of an amount or a slope for each label,
//! - with small trees for what that leaves, such as a threshold,
//! - and a residual, whose quantiles are those of the training runs in the same leaf of one more tree.

mod curve;

pub(crate) use curve::{Curve, LEVELS, Sharpened};

use crate::error::{ensure, quoted};
use crate::{Evidence, Network, Result, VariableId};
use serde::{Deserialize, Serialize};

/// What trees can split on: zero, the prediction so far, and then each input.
pub(crate) const SLOTS: usize = 32;
pub(crate) const PREDICTION: usize = 1;
pub(crate) const FIRST_INPUT: usize = 2;
/// Each input can be a factor in two ways.
const MAX_FACTORS: usize = 2 * SLOTS;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Regression {
    pub target: String,
    /// Whether it was given the target's parents alone. Other evidence then still counts, through the network.
    pub is_of_parents: bool,
    pub inputs: Vec<Input>,
    pub scale: Scale,
    pub intercept: f64,
    pub factors: Vec<Factor>,
    pub terms: Vec<Term>,
    pub effects: Vec<Effect>,
    pub trees: Vec<Tree>,
    /// Its leaves are positions in `residuals`.
    pub spread: Tree,
    /// The quantiles at [`LEVELS`].
    pub residuals: Vec<Vec<f64>>,
    /// The target is never outside these.
    pub bounds: [f64; 2],
    /// Its values, ascending, if it has few.
    pub values: Vec<f64>,
    #[serde(skip)]
    pub is_whole: bool,
    /// Where each of the target's bins but the last ends, on the scale.
    #[serde(skip)]
    pub edges: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    pub name: String,
    /// For each label, the number that stands for it in its slot. Empty for a number.
    pub ranks: Vec<u16>,
    #[serde(skip)]
    pub position: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scale {
    Plain,
    /// The logarithm of the number plus this.
    Log(f64),
}

/// An input, kept within a range, on a scale, less its usual value there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Factor {
    pub slot: usize,
    pub range: [f64; 2],
    pub scale: Scale,
    pub centre: f64,
}

/// A coefficient, a factor, and perhaps a second one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Term(pub f64, pub usize, pub Option<usize>);

/// What each label in a slot adds, by its rank: that amount, or so many times a factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Effect {
    pub slot: usize,
    pub factor: Option<usize>,
    pub amounts: Vec<f64>,
}

/// A complete binary tree, level by level. A row goes right where its slot is above the threshold.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tree {
    pub splits: Vec<(u8, f64)>,
    pub leaves: Vec<f32>,
}

impl Scale {
    #[inline]
    pub fn apply(self, number: f64) -> f64 {
        match self {
            Self::Plain => number,
            Self::Log(shift) => (number + shift).max(0.0).ln(),
        }
    }

    pub fn undo(self, scaled: f64) -> f64 {
        match self {
            Self::Plain => scaled,
            Self::Log(shift) => scaled.exp() - shift,
        }
    }
}

impl Factor {
    #[inline]
    pub fn of(&self, number: f64) -> f64 {
        self.scale.apply(number.max(self.range[0]).min(self.range[1])) - self.centre
    }
}

impl Effect {
    #[inline]
    pub fn of(&self, rank: f64) -> f64 {
        self.amounts.get(rank as usize).copied().unwrap_or(0.0)
    }
}

impl Tree {
    #[inline]
    pub fn leaf(&self, slots: &[f64; SLOTS]) -> f32 {
        let mut node = 0;
        while let Some(&(slot, threshold)) = self.splits.get(node) {
            node = 2 * node + 1 + usize::from(slots[usize::from(slot) % SLOTS] > threshold);
        }
        self.leaves[node - self.splits.len()]
    }
}

impl Regression {
    /// The middle of the target on its scale, and the position of its residuals. `None` unless each input is known exactly.
    pub fn locate(&self, network: &Network, evidence: &[Option<Evidence>]) -> Option<(f64, usize)> {
        let mut slots = [0.0; SLOTS];
        for (input, slot) in self.inputs.iter().zip(&mut slots[FIRST_INPUT..]) {
            let (known, variable) =
                (evidence[input.position]?, &network.variables()[input.position]);
            *slot = match input.ranks.is_empty() {
                true => variable.number_in(known)?,
                false => input.ranks[variable.state_in(known).ok()??].into(),
            };
        }
        let mut factors = [0.0; MAX_FACTORS];
        factors
            .iter_mut()
            .zip(&self.factors)
            .for_each(|(value, own)| *value = own.of(slots[own.slot]));
        let times = |factor: Option<usize>| factor.map_or(1.0, |own| factors[own]);
        let terms =
            self.terms.iter().map(|&Term(own, first, second)| own * factors[first] * times(second));
        let effects = self.effects.iter().map(|own| own.of(slots[own.slot]) * times(own.factor));
        slots[PREDICTION] = self.intercept + terms.chain(effects).sum::<f64>();
        slots[PREDICTION] +=
            self.trees.iter().map(|tree| f64::from(tree.leaf(&slots))).sum::<f64>();
        self.scale
            .undo(slots[PREDICTION])
            .is_finite()
            .then(|| (slots[PREDICTION], self.spread.leaf(&slots) as usize))
    }

    /// Checks what a file held, and works out the rest. Returns the target.
    pub fn prepare(&mut self, network: &Network) -> Result<VariableId> {
        let (target, mut fits) = (network.id(&self.target)?, true);
        for input in &mut self.inputs {
            let id = network.id(&input.name)?;
            let labels = if network[id].bins().is_some() { 0 } else { network[id].states().len() };
            (input.position, fits) =
                (id.index(), fits && id != target && input.ranks.len() == labels);
        }
        let is_whole_tree = |tree: &Tree| tree.leaves.len() == tree.splits.len() + 1;
        let ascends =
            |numbers: &[f64]| numbers.is_sorted() && numbers.iter().all(|own| own.abs() <= 1e300);
        let bins = network[target].bins();
        ensure!(
            fits && bins.is_some()
                && self.inputs.len() <= SLOTS - FIRST_INPUT
                && self.factors.len() <= MAX_FACTORS
                && self.factors.iter().all(|own| own.slot < SLOTS)
                && self.terms.iter().all(|own| own.1.max(own.2.unwrap_or(0)) < self.factors.len())
                && self
                    .effects
                    .iter()
                    .all(|own| own.slot < SLOTS && own.factor < Some(self.factors.len()))
                && self.trees.iter().chain([&self.spread]).all(is_whole_tree)
                && self.spread.leaves.iter().all(|&leaf| (leaf as usize) < self.residuals.len())
                && self.residuals.iter().all(|own| own.len() == LEVELS.len() && ascends(own))
                && ascends(&self.values)
                && self.bounds.is_sorted(),
            "a regression of {} is damaged",
            quoted(&self.target)
        );
        self.is_whole = bins.is_some_and(|bins| bins.whole);
        self.edges = bins.iter().flat_map(|bins| &bins.edges).map(|&edge| self.cut(edge)).collect();
        Ok(target)
    }

    /// The place on the scale up to which the target comes out as at most `number`.
    #[inline]
    fn cut(&self, number: f64) -> f64 {
        let below = self.values.partition_point(|&value| value <= number);
        match self.values.len() {
            _ if number < self.bounds[0] => f64::NEG_INFINITY,
            _ if number >= self.bounds[1] => f64::INFINITY,
            0 => self.scale.apply(if self.is_whole { number.floor() + 0.5 } else { number }),
            _ if below == 0 => f64::NEG_INFINITY,
            _ => self.values.get(below).map_or(f64::INFINITY, |next| {
                self.scale.apply(next.midpoint(self.values[below - 1]))
            }),
        }
    }

    /// What the target comes out as, at a place on the scale.
    fn value(&self, scaled: f64) -> f64 {
        let number = self.scale.undo(scaled).clamp(self.bounds[0], self.bounds[1]);
        let nearest =
            self.values.windows(2).take_while(|pair| pair[0].midpoint(pair[1]) < number).count();
        self.values.get(nearest).copied().unwrap_or(if self.is_whole {
            (number - 0.5).ceil() + 0.0
        } else {
            number
        })
    }
}
