//! What a workload's generated code needs for one run: its input, and the reading of its result.

use super::{give_up, hash_keys};
use crate::RunRng;
use p2vlmc_protocol::{Fault, Input, InputList};
use rand::RngExt;
use rand::distr::Distribution;
use rand::distr::uniform::{SampleRange, SampleUniform};
use std::cell::OnceCell;
use std::fmt::Debug;
use std::ops::Range;

pub struct Run<'a> {
    rng: RunRng,
    file: Option<&'a Input>,
    /// The file's bytes, which outlive the run's borrow of this.
    contents: &'a OnceCell<Vec<u8>>,
    shows_inputs: bool,
    /// While the attribute draws an argument, its name. A panic then is not the function's own.
    pub parameter_being_drawn: Option<&'static str>,
}

/// Passes on a run for the input at each of these positions, with its keys for `HashMap` in place.
#[inline(always)]
pub fn each(
    inputs: &InputList,
    positions: Range<usize>,
    shows_inputs: bool,
    mut visit: impl FnMut(usize, &mut Run<'_>),
) {
    for position in positions {
        let (rng, file, keys) = match inputs {
            &InputList::Seeded { seed, runs: Range { start, .. } } => {
                let run = start + position as u64;
                (RunRng::new(seed, run), None, [seed, run])
            }
            InputList::Each(inputs) => start_of(&inputs[position]),
        };
        hash_keys::set(keys);
        let contents = &OnceCell::new();
        visit(
            position,
            &mut Run { rng, file, contents, shows_inputs, parameter_being_drawn: None },
        );
    }
}

fn start_of(input: &Input) -> (RunRng, Option<&Input>, [u64; 2]) {
    match input {
        &Input::Seed { seed, run } => (RunRng::new(seed, run), None, [seed, run]),
        Input::Tape(tape) => {
            let (&keys, words) = tape.split_first().unwrap_or((&0, &[]));
            (RunRng::from_tape(words), None, [keys, 0])
        }
        Input::File(_) | Input::Bytes(_) => (RunRng::new(0, 0), Some(input), [0; 2]),
    }
}

impl<'a> Run<'a> {
    #[inline]
    pub fn rng(&mut self) -> &mut RunRng {
        &mut self.rng
    }

    pub fn file<T: FileInput<'a>>(&self) -> T {
        let read = match self.file {
            Some(Input::Bytes(bytes)) => return T::from_bytes(bytes),
            Some(Input::File(path)) => std::fs::read(path).ok(),
            _ => None,
        };
        let bytes = read.unwrap_or_else(|| give_up(Fault::UnreadableFile, ""));
        T::from_bytes(self.contents.get_or_init(|| bytes))
    }

    #[inline]
    pub fn show_input(&self, name: &str, value: Option<&dyn Debug>) {
        if let (true, Some(value)) = (self.shows_inputs, value) {
            println!("input {name} = {value:?}");
        }
    }
}

#[diagnostic::on_unimplemented(message = "a workload over files takes `&[u8]` or `&str`")]
pub trait FileInput<'a> {
    fn from_bytes(bytes: &'a [u8]) -> Self;
}

impl<'a> FileInput<'a> for &'a [u8] {
    fn from_bytes(bytes: &'a [u8]) -> Self {
        bytes
    }
}

impl<'a> FileInput<'a> for &'a str {
    fn from_bytes(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).unwrap_or_else(|_| give_up(Fault::FileIsNotText, ""))
    }
}

/// A range or a distribution. `Kind` is inferred, and keeps the two impls from overlapping.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a range or a distribution of `{T}`")]
pub trait Source<T, Kind> {
    fn draw(self, rng: &mut RunRng) -> T;
}

pub struct FromRange;
pub struct FromDistribution;

impl<T: SampleUniform, R: SampleRange<T>> Source<T, FromRange> for R {
    #[inline]
    fn draw(self, rng: &mut RunRng) -> T {
        rng.random_range(self)
    }
}

impl<T, D: Distribution<T>> Source<T, FromDistribution> for D {
    #[inline]
    fn draw(self, rng: &mut RunRng) -> T {
        self.sample(rng)
    }
}

// In each pair of traits below, method lookup on `&Wrapper` finds the first if its bound holds,
// and otherwise borrows once more and finds the second.

pub struct Returned<'a, T>(pub &'a T);

pub trait IsResult {
    fn is_error(&self) -> bool;
}

impl<T, E> IsResult for Returned<'_, Result<T, E>> {
    fn is_error(&self) -> bool {
        self.0.is_err()
    }
}

pub trait IsNotResult {
    fn is_error(&self) -> bool {
        false
    }
}

impl<T> IsNotResult for &Returned<'_, T> {}

pub struct Shown<'a, T>(pub &'a T);

pub trait IsDebug {
    fn as_debug(&self) -> Option<&dyn Debug>;
}

impl<T: Debug> IsDebug for Shown<'_, T> {
    fn as_debug(&self) -> Option<&dyn Debug> {
        Some(self.0)
    }
}

pub trait IsNotDebug {
    fn as_debug(&self) -> Option<&dyn Debug> {
        None
    }
}

impl<T> IsNotDebug for &Shown<'_, T> {}
