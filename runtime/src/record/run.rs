//! What a workload's generated code needs for one run: its input, and the reading of its result.

use crate::RunRng;
use p2vlmc_traces::protocol::Fault;
use rand::RngExt;
use rand::distr::Distribution;
use rand::distr::uniform::{SampleRange, SampleUniform};
use std::cell::OnceCell;
use std::fmt::Debug;
use std::path::Path;

pub struct Run<'a> {
    pub(super) rng: RunRng,
    pub(super) file: Option<&'a Path>,
    pub(super) contents: &'a OnceCell<Vec<u8>>,
    pub(super) shows_inputs: bool,
}

impl<'a> Run<'a> {
    #[inline]
    pub fn rng(&mut self) -> &mut RunRng {
        &mut self.rng
    }

    pub fn file<T: FileInput<'a>>(&self) -> T {
        let read = self.file.and_then(|path| std::fs::read(path).ok());
        let bytes = read.unwrap_or_else(|| super::worker::give_up(Fault::UnreadableFile));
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
        str::from_utf8(bytes).unwrap_or_else(|_| super::worker::give_up(Fault::FileIsNotText))
    }
}

/// A range or a distribution. `Kind` is inferred, and keeps the two impls from overlapping.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a range or a distribution of `{T}`")]
pub trait Input<T, Kind> {
    fn draw(self, rng: &mut RunRng) -> T;
}

pub struct FromRange;
pub struct FromDistribution;

impl<T: SampleUniform, R: SampleRange<T>> Input<T, FromRange> for R {
    #[inline]
    fn draw(self, rng: &mut RunRng) -> T {
        rng.random_range(self)
    }
}

impl<T, D: Distribution<T>> Input<T, FromDistribution> for D {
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
