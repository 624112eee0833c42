//! Turns recorded events into locations.

use super::unwind::Unwinder;
use super::{ENDINGS, Location, LocationId, Locations, START, Scheme};
use crate::edge_map::EdgeMap;
use crate::{Cost, Error, Runs};
use foldhash::HashMap;
use p2vlmc_traces::{Chunk, Event, Events, Outcome, Part, Symbol, Value};
use std::ops::ControlFlow;

/// Finds the locations of runs, and numbers them in order of appearance.
#[derive(Clone)]
pub struct Locator<'a> {
    runs: &'a Runs<'a>,
    scheme: Scheme,
    cost: Cost,
    limit: usize,
    unwinder: Unwinder<'a>,
    table: Vec<Location>,
    numbers: HashMap<Location, LocationId>,
    /// Each place's latest amount and location. Sparing the hash table saves 15% of an unwound fit.
    by_place: Vec<(u64, LocationId)>,
    /// When stepwise, the latest location after each location and place. It saves 8% of such a fit.
    by_transition: EdgeMap<LocationId>,
    /// Each symbol's location, for [`Self::locate_blocks`].
    by_symbol: Vec<LocationId>,
}

const NO_STEP: LocationId = LocationId::new(u32::MAX);
const UNSEEN: LocationId = LocationId::new(u32::MAX - 1);

/// Where a run has got to.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The unwinder's state.
    scope: u32,
    /// The visit whose cost is still being added up.
    place: u32,
    amount: u64,
    before: u64,
    previous: LocationId,
}

impl<'a> Locator<'a> {
    pub fn new(runs: &'a Runs<'a>, scheme: Scheme, cost: Cost, limit: usize) -> Self {
        let location = |event: &Event| match *event {
            Event::End(outcome) => LocationId::ending(outcome),
            Event::Block { .. } | Event::Label(_) => UNSEEN,
            _ => NO_STEP,
        };
        Self {
            runs,
            scheme,
            cost,
            limit,
            unwinder: Unwinder::new(runs),
            table: Vec::new(),
            numbers: HashMap::default(),
            by_place: Vec::new(),
            by_transition: EdgeMap::default(),
            by_symbol: runs.alphabet.events.iter().map(location).collect(),
        }
    }

    /// Passes the locations of `chunks` to `visit` until it breaks. Returns whether it saw them all.
    pub fn read(
        &mut self,
        chunks: &[Chunk],
        mut visit: impl FnMut(&[LocationId], &Self) -> Result<ControlFlow<()>, Error>,
    ) -> Result<bool, Error> {
        let (mut progress, mut found) = (Progress::default(), Vec::new());
        let mut hand_over = |locator: &Self, found: &mut Vec<LocationId>| {
            locator.check_size()?;
            let flow = visit(found, locator);
            found.clear();
            flow
        };
        match self.cost {
            Cost::Steps | Cost::BuiltIn(_) => self.runs.read_symbols(chunks, |symbols| {
                match self.scheme {
                    Scheme::Folded => self.locate_blocks(symbols, &mut found),
                    _ => self.locate(symbols, &mut progress, &mut found),
                }
                hand_over(self, &mut found)
            }),
            Cost::Named(cost) => self.runs.read(chunks, |events| {
                self.locate_with_amounts(events, Event::Cost(cost), &mut progress, &mut found);
                hand_over(self, &mut found)
            }),
        }
    }

    /// The case of [`Self::locate`] in which a step's symbol alone gives its location.
    ///
    /// It saves about 15% of a folded fit.
    fn locate_blocks(&mut self, symbols: &[Symbol], found: &mut Vec<LocationId>) {
        let mut count = 0;
        found.resize(symbols.len(), NO_STEP);
        let (found_so_far, mut by_symbol) = (&mut found[..], std::mem::take(&mut self.by_symbol));
        for &symbol in symbols {
            let location = &mut by_symbol[symbol.index()];
            if *location == UNSEEN {
                *location = self.remember(symbol.get(), 1);
            }
            found_so_far[count] = *location;
            count += usize::from(*location != NO_STEP);
        }
        self.by_symbol = by_symbol;
        found.truncate(count);
    }

    /// As [`Self::locate`], and adds the amount of each `cost` event to the visit that it is in.
    fn locate_with_amounts(
        &mut self,
        events: &mut Events<'_>,
        cost: Event,
        progress: &mut Progress,
        found: &mut Vec<LocationId>,
    ) {
        let mut run = *progress;
        for part in events {
            match part {
                Part::Plain(symbols) => self.locate(symbols, &mut run, found),
                Part::Valued(symbol, Value::Amount(amount))
                    if self.runs.alphabet[symbol] == cost =>
                {
                    run.amount = run.amount.saturating_add(amount);
                }
                Part::Valued(..) => {}
                Part::End(outcome) => self.end_run(outcome, &mut run, found),
            }
        }
        *progress = run;
    }

    /// Appends the locations of the visits that these symbols complete. It passes over those with values.
    #[inline(always)]
    fn locate(&mut self, symbols: &[Symbol], progress: &mut Progress, found: &mut Vec<LocationId>) {
        let alphabet = &self.runs.alphabet;
        let step_amount = u64::from(self.cost == Cost::Steps);
        let unwinds = self.scheme == Scheme::Unwound;
        let mut run = *progress;
        for &symbol in symbols {
            if symbol >= alphabet.first_step {
                self.complete_visit(&mut run, found);
                run.place = symbol.get();
                run.amount = step_amount;
                if unwinds {
                    run.scope = self.unwinder.next(run.scope, symbol);
                    run.place = run.scope;
                }
                continue;
            }
            match alphabet[symbol] {
                Event::End(outcome) => self.end_run(outcome, &mut run, found),
                Event::UnitCost(cost) if self.cost == Cost::Named(cost) => {
                    run.amount = run.amount.saturating_add(1);
                }
                Event::Exit(_) | Event::Resume(_) if unwinds => {
                    run.scope = self.unwinder.next(run.scope, symbol);
                }
                _ => {}
            }
        }
        *progress = run;
    }

    #[inline(always)]
    fn end_run(&mut self, outcome: Outcome, run: &mut Progress, found: &mut Vec<LocationId>) {
        self.complete_visit(run, found);
        found.push(LocationId::ending(outcome));
        *run = Progress::default();
    }

    #[inline(always)]
    fn complete_visit(&mut self, run: &mut Progress, found: &mut Vec<LocationId>) {
        let Progress { place, amount, before, previous, .. } = *run;
        if place == START && amount == 0 {
            return;
        }
        if self.scheme != Scheme::Stepwise {
            return found.push(self.location_at(place, amount));
        }
        run.previous = match self.by_transition.get(previous, place) {
            Some(known) if self.amount(known) == amount => known,
            _ => {
                let location = self.number(Location { place, amount, before });
                self.by_transition.insert(previous, place, location);
                location
            }
        };
        run.before = before.saturating_add(amount);
        found.push(run.previous);
    }

    #[inline(always)]
    fn location_at(&mut self, place: u32, amount: u64) -> LocationId {
        match self.by_place.get(place as usize) {
            Some(&(known, location)) if known == amount && !location.is_ending() => location,
            _ => self.remember(place, amount),
        }
    }

    #[cold]
    fn remember(&mut self, place: u32, amount: u64) -> LocationId {
        let location = self.number(Location { place, amount, before: 0 });
        if self.by_place.len() <= place as usize {
            self.by_place.resize(place as usize + 1, Default::default());
        }
        self.by_place[place as usize] = (amount, location);
        location
    }

    fn number(&mut self, location: Location) -> LocationId {
        *self.numbers.entry(location).or_insert_with(|| {
            self.table.push(location);
            LocationId::of_visit(self.table.len() - 1)
        })
    }

    #[inline]
    pub fn amount(&self, location: LocationId) -> u64 {
        let location = self.table.get(location.visit());
        location.map_or(0, |location| location.amount)
    }

    /// One more than the largest location's number.
    pub fn bound(&self) -> usize {
        ENDINGS as usize + self.table.len()
    }

    /// Takes in what another locator has found, and returns our number for each of its locations.
    pub fn absorb(&mut self, other: &Self) -> Result<Vec<LocationId>, Error> {
        let places = self.unwinder.absorb(&other.unwinder);
        let mut numbers: Vec<LocationId> = LocationId::first(ENDINGS as usize).collect();
        for &(mut location) in &other.table {
            if self.scheme == Scheme::Unwound {
                location.place = places[location.place as usize];
            }
            numbers.push(self.number(location));
        }
        self.check_size().map(|()| numbers)
    }

    fn check_size(&self) -> Result<(), Error> {
        // Deep recursion makes places without making locations.
        match self.table.len().max(self.unwinder.places.len() / 4) > self.limit {
            true => Err(Error::TooManyLocations(self.limit)),
            false => Ok(()),
        }
    }

    pub fn into_locations(self) -> Locations {
        Locations { scheme: self.scheme, table: self.table, places: self.unwinder.places }
    }
}
