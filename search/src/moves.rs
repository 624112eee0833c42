//! Small changes to a tape, under which uniform words stay uniform.
//!
//! A tape is taken to go on for ever with fresh words. Each move is as likely as the one that undoes
//! it, and where it strikes does not depend on the tape itself. So a move needs no test but whether the
//! run is still costly enough.

use crate::shuffles::Packings;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use std::mem::discriminant;
use std::sync::Arc;

/// Nudges come in this many sizes, each [`NUDGE_BITS`] smaller than the last. A float has no more bits than that covers.
const NUDGES: usize = 13;
const NUDGE_BITS: u32 = 4;
/// The most words that are put in or taken out at once.
const LONGEST_SHIFT: usize = 32;
/// So many tapes show well enough which words matter.
const LOOKED_AT: usize = 512;
/// This share of the moves is tried whether or not such moves have helped, since some help only later ones.
const EXPLORATION: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Redraw,
    /// Draws one word in so many again.
    RedrawShare(usize),
    /// Draws everything from near the end again, as suits a loop that goes on at random.
    RedrawEnd,
    Swap,
    /// Puts fresh words in, or takes some out.
    Shift,
    /// Changes one index of a `shuffle` that starts at this word, or at any.
    Shuffle(Option<usize>),
    /// Adds the difference between two other tapes' words there, which is about as far as that word may go.
    Stride,
    Nudge(u32),
}

const KINDS: usize = 13 + NUDGES;

fn kind(number: usize) -> Kind {
    use Kind::*;
    let plain = [
        Redraw,
        RedrawShare(4),
        RedrawShare(16),
        RedrawShare(64),
        RedrawEnd,
        Swap,
        Shift,
        Shuffle(None),
        Shuffle(Some(0)),
        Shuffle(Some(1)),
        Shuffle(Some(2)),
        Shuffle(Some(3)),
        Stride,
    ];
    plain.get(number).copied().unwrap_or_else(|| Nudge((number - plain.len()) as u32))
}

/// For each kind of move: how many were tried, and how far they moved the cost.
#[derive(Clone, Copy, Default)]
pub struct Record([[f64; 2]; KINDS]);

impl Record {
    pub fn add(&mut self, kind: usize, gain: f64) {
        self.0[kind] = [self.0[kind][0] + 1.0, self.0[kind][1] + gain];
    }

    /// Takes in a newer record, beside which this one counts half.
    pub fn update(&mut self, newer: impl Iterator<Item = Self>) {
        self.0.as_flattened_mut().iter_mut().for_each(|sum| *sum /= 2.0);
        for newer in newer {
            self.0
                .as_flattened_mut()
                .iter_mut()
                .zip(newer.0.as_flattened())
                .for_each(|(sum, own)| *sum += own);
        }
    }
}

/// How to choose moves. It must not change while the tapes that it moves are being counted.
pub struct Moves<'a> {
    /// The running sum of the kinds' weights.
    weights: [f64; KINDS],
    crowd: &'a Crowd,
}

/// The tapes that a level starts from, which show where its moves should strike.
pub struct Crowd {
    tapes: Vec<Arc<[u64]>>,
    /// For each position, the running sum of how far the words there are from uniform.
    leanings: Vec<f64>,
    packings: Packings,
}

impl Crowd {
    /// There must be a tape.
    pub fn new(tapes: Vec<Arc<[u64]>>) -> Self {
        let longest = tapes.iter().map(|tape| tape.len()).max().unwrap_or(0);
        let mut counts = vec![[0.0f32; 8]; longest];
        for tape in tapes.iter().step_by(tapes.len().div_ceil(LOOKED_AT)) {
            counts
                .iter_mut()
                .zip(&**tape)
                .for_each(|(counts, word)| counts[(word >> 61) as usize] += 1.0);
        }
        let mut sum = 0.0;
        let leaning = |counts: &[f32; 8]| {
            // Pearson's statistic over eight ranges, less twice what chance alone gives it.
            let even = counts.iter().sum::<f32>() / 8.0;
            let statistic =
                counts.iter().map(|count| (count - even).powi(2) / even.max(1.0)).sum::<f32>();
            sum += f64::from((statistic - 14.0).max(0.0));
            sum
        };
        Self {
            leanings: counts.iter().map(leaning).collect(),
            packings: Packings::new(longest),
            tapes,
        }
    }

    fn any_tape(&self, rng: &mut Generator) -> &[u64] {
        &self.tapes[rng.random_range(0..self.tapes.len())]
    }

    /// The words that costly runs agree on are what makes them costly, and are the slowest to change. They get half of the moves.
    fn position(&self, length: usize, rng: &mut Generator) -> usize {
        match self.leanings.last().filter(|&&all| all > 0.0 && rng.random()) {
            Some(all) => {
                let drawn = rng.random::<f64>() * all;
                self.leanings.partition_point(|&sum| sum <= drawn)
            }
            None => rng.random_range(0..length),
        }
    }
}

/// From 1 to `most`, with each order of magnitude as likely as the next.
fn log_uniform(most: usize, rng: &mut Generator) -> usize {
    (((most + 1) as f64).powf(rng.random()) as usize).clamp(1, most.max(1))
}

impl<'a> Moves<'a> {
    pub fn new(record: &Record, crowd: &'a Crowd) -> Self {
        // The moves of one family do much the same, so they share the weight that their best has earned.
        let gains = record.0.map(|[tried, gain]| gain / tried.max(1.0));
        let weight = |number: usize| {
            let family = (0..KINDS)
                .filter(|&other| discriminant(&kind(other)) == discriminant(&kind(number)));
            let best = family.clone().map(|other| gains[other]).fold(0.0, f64::max);
            let merit = |own: usize| (gains[own] / best.max(f64::MIN_POSITIVE)).powi(4);
            let earned =
                best.powi(3) * merit(number) / family.clone().map(merit).sum::<f64>().max(1.0);
            [earned, 1.0 / family.count() as f64]
        };
        let parts: [_; KINDS] = std::array::from_fn(weight);
        let [earned, even] = [0, 1]
            .map(|part| parts.iter().map(|own| own[part]).sum::<f64>().max(f64::MIN_POSITIVE));
        let mut sum = 0.0;
        let weights = parts.map(|own| {
            sum += (1.0 - EXPLORATION) * own[0] / earned + EXPLORATION * own[1] / even;
            sum
        });
        Self { weights, crowd }
    }

    /// Writes a changed copy of a tape. Returns the kind of move, or `None` if it struck no word that the run drew.
    pub fn propose(
        &self,
        tape: &[u64],
        changed: &mut Vec<u64>,
        rng: &mut Generator,
    ) -> Option<usize> {
        let drawn = rng.random::<f64>() * self.weights[KINDS - 1];
        let number = self.weights.partition_point(|&sum| sum <= drawn).min(KINDS - 1);
        let length = self.crowd.any_tape(rng).len().max(1);
        let anywhere = |rng: &mut Generator| self.crowd.position(length, rng);
        let (at, other) = match kind(number) {
            Kind::RedrawEnd => (length - log_uniform(length, rng), 0),
            Kind::RedrawShare(one_in) => (rng.random_range(0..one_in.min(length)), 0),
            Kind::Shuffle(Some(start)) => (start, 0),
            Kind::Swap => {
                let (one, two) = (anywhere(rng), anywhere(rng));
                (one.min(two), one.max(two))
            }
            _ => (anywhere(rng), 0),
        };
        if at >= tape.len() || (kind(number) == Kind::Swap && at == other) {
            return None;
        }
        changed.clear();
        changed.extend_from_slice(tape);
        match kind(number) {
            Kind::Nudge(size) => {
                let step = rng.random::<u64>()
                    >> (1 + size * NUDGE_BITS + rng.random_range(0..NUDGE_BITS));
                changed[at] =
                    changed[at].wrapping_add(if rng.random() { step } else { step.wrapping_neg() })
            }
            Kind::Shuffle(_) => self.crowd.packings.change(
                changed,
                at,
                length.saturating_sub(at) * 3 / 4 + 1,
                rng,
            )?,
            Kind::Stride => {
                let [a, b] = [(); 2].map(|()| self.crowd.any_tape(rng).get(at).copied());
                let step = (a?.wrapping_sub(b?) as i64 / (1 << rng.random_range(0..3))) as u64;
                changed[at] = changed[at].wrapping_add(step)
            }
            Kind::Redraw => changed[at] = rng.random(),
            Kind::RedrawShare(one_in) => {
                let mut at = at;
                while at < changed.len() {
                    changed[at] = rng.random();
                    at += rng.random_range(1..2 * one_in);
                }
            }
            Kind::RedrawEnd => changed.truncate(at),
            Kind::Swap if other < changed.len() => changed.swap(at, other),
            Kind::Swap => {
                changed.resize_with(other + 1, || rng.random());
                changed.swap(at, other)
            }
            Kind::Shift => {
                let count = log_uniform(LONGEST_SHIFT, rng);
                match rng.random() {
                    true => drop(changed.splice(
                        at..at,
                        std::iter::repeat_with(|| rng.random::<u64>()).take(count),
                    )),
                    false => drop(changed.drain(at..tape.len().min(at + count))),
                }
            }
        }
        // The last word fixes all that follow it, so it must be a fresh one.
        changed.push(rng.random());
        Some(number)
    }
}
