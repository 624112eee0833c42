//! The locations that a model is over.

mod locator;
mod names;
mod unwind;

pub use locator::Locator;

use p2vlmc_traces::{Outcome, Symbol, id_type};
use serde::{Deserialize, Serialize};
use unwind::Place;

id_type! {
    /// A location's number. The first six are the ends of runs, in the order of their outcomes.
    #[derive(Serialize, Deserialize, bytemuck::TransparentWrapper)]
    LocationId
}

/// The outcomes come first among symbols, locations and states alike.
pub const ENDINGS: u32 = Outcome::ALL.len() as u32;

impl LocationId {
    /// The location that ends a run with this outcome.
    #[inline]
    pub const fn ending(outcome: Outcome) -> Self {
        Self::new(outcome as u32)
    }

    /// How the run ended, if this is a location that ends one.
    #[inline]
    pub fn outcome(self) -> Option<Outcome> {
        Outcome::ALL.get(self.index()).copied()
    }

    #[inline]
    pub(crate) fn is_ending(self) -> bool {
        self.get() < ENDINGS
    }

    /// The location at this position among those that are not endings.
    #[inline]
    pub(crate) fn of_visit(position: usize) -> Self {
        Self::new(ENDINGS + position as u32)
    }

    /// The inverse of [`Self::of_visit`]. For an ending, it is past the end of any table.
    #[inline]
    pub(crate) fn visit(self) -> usize {
        self.get().wrapping_sub(ENDINGS) as usize
    }
}

/// What makes two visits the same location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scheme {
    /// The block, the iteration of each loop around it, and the chain of calls.
    Unwound,
    /// The block.
    Folded,
    /// The block and the cost so far.
    Stepwise,
    /// There are no visits: the model is the histogram of the runs' totals.
    Histogram,
}

impl Scheme {
    /// Its name in flags and output.
    pub fn name(self) -> &'static str {
        ["unwound", "folded", "stepwise", "histogram"][self as usize]
    }
}

/// The place of a cost that comes before a run's first step.
const START: u32 = 0;

/// A visit, as far as the model tells visits apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Location {
    /// An unwound place, or else the block's symbol.
    place: u32,
    /// What the visit costs, up to the next one.
    amount: u64,
    /// The cost so far if the scheme is stepwise, or else zero.
    before: u64,
}

/// The locations of one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Locations {
    /// How they were derived.
    pub scheme: Scheme,
    table: Vec<Location>,
    places: Vec<Place>,
}

impl Locations {
    /// A location for each of these totals, in order.
    pub(crate) fn of_totals(totals: impl Iterator<Item = u64>) -> Self {
        let table = totals.map(|amount| Location { place: START, amount, before: 0 }).collect();
        Self { scheme: Scheme::Histogram, table, places: Vec::new() }
    }

    /// The stepwise locations for these visits: each a cost so far, and one of our folded locations.
    pub(crate) fn at_costs(&self, visits: &[(u64, LocationId)]) -> Self {
        let location = |&(before, folded): &(u64, LocationId)| Location {
            before,
            ..self.table[folded.visit()]
        };
        Self {
            scheme: Scheme::Stepwise,
            table: visits.iter().map(location).collect(),
            places: Vec::new(),
        }
    }

    /// How many there are, apart from the endings.
    pub fn count(&self) -> usize {
        self.table.len()
    }

    /// What a visit adds to the model's cost.
    #[inline]
    pub fn amount(&self, location: LocationId) -> u64 {
        self.get(location).map_or(0, |location| location.amount)
    }

    /// The symbol of a location's block, if it has one.
    pub fn block(&self, location: LocationId) -> Option<Symbol> {
        let place = self.get(location)?.place;
        match self.scheme {
            Scheme::Unwound => self.places[place as usize].block(),
            _ => (place != START).then_some(Symbol::new(place)),
        }
    }

    #[inline]
    fn get(&self, location: LocationId) -> Option<&Location> {
        self.table.get(location.visit())
    }
}
