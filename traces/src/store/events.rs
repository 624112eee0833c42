//! The one reader that pairs events with their values.
//!
//! Symbols and values are kept in two streams, since that compresses better and most symbols have
//! no value. Only this module knows which symbols have one, so no reader can get out of step.

use crate::{Alphabet, Outcome, Symbol, Value};
use wide::u32x8;

/// Symbols are searched this many at a time, with a bit for each.
const WINDOW: usize = 32;

/// The next thing in a sequence of events.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'a> {
    /// One or more events that have no value and do not end the run. Most events are in these.
    Plain(&'a [Symbol]),
    /// A cost with its amount, or an observation with its value.
    Valued(Symbol, Value<'a>),
    /// The end of a run.
    End(Outcome),
}

/// Written values, in the order of their events.
#[derive(Clone, Debug)]
pub struct Values<'a>(&'a [u8]);

impl<'a> Values<'a> {
    /// The values that start at these bytes.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Completes a symbol below [`Alphabet::first_plain`]. `None` if its value is missing.
    #[inline]
    pub fn pair_with(&mut self, symbol: Symbol) -> Option<Part<'a>> {
        match symbol.outcome() {
            Some(outcome) => Some(Part::End(outcome)),
            None => Some(Part::Valued(symbol, Value::take(&mut self.0)?)),
        }
    }

    /// Takes the message that a worker writes beside a panic. Stored runs have none.
    pub fn panic_message(&mut self) -> Option<&'a str> {
        if let Value::Label(message) = Value::take(&mut self.0)? { Some(message) } else { None }
    }

    /// The bytes that are left.
    #[inline]
    pub fn unread(&self) -> &'a [u8] {
        self.0
    }
}

/// Some consecutive events, as an iterator over their [`Part`]s.
#[derive(Clone, Debug)]
pub struct Events<'a> {
    symbols: &'a [Symbol],
    values: Values<'a>,
    first_plain: Symbol,
    /// The position of the first symbol that has not been handed out.
    next: usize,
    /// Where the latest window ends, and a bit for each symbol in it that is not plain and is ahead.
    window_end: usize,
    ahead_in_window: u32,
    lacks_value: bool,
}

impl<'a> Events<'a> {
    pub(super) fn new(alphabet: &Alphabet, symbols: &'a [Symbol], values: Values<'a>) -> Self {
        let first_plain = alphabet.first_plain;
        Self {
            symbols,
            values,
            first_plain,
            next: 0,
            window_end: 0,
            ahead_in_window: 0,
            lacks_value: false,
        }
    }

    /// Passes over what has not been read, and returns how many bytes of values are for later events.
    ///
    /// `None` if an event had no value.
    pub(super) fn finish(mut self) -> Option<usize> {
        self.by_ref().for_each(drop);
        (!self.lacks_value).then_some(self.values.0.len())
    }

    /// The position of the next symbol that is not plain, or else the number of symbols.
    #[inline(always)]
    fn end_of_plain(&mut self) -> usize {
        while self.ahead_in_window == 0 {
            let Some(rest) = self.symbols.get(self.window_end..) else { return self.symbols.len() };
            self.ahead_in_window = below(self.first_plain, rest);
            self.window_end += WINDOW;
        }
        self.window_end - WINDOW + self.ahead_in_window.trailing_zeros() as usize
    }
}

impl<'a> Iterator for Events<'a> {
    type Item = Part<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Part<'a>> {
        let (start, end) = (self.next, self.end_of_plain());
        if start < end {
            self.next = end;
            return Some(Part::Plain(&self.symbols[start..end]));
        }
        let part = self.values.pair_with(*self.symbols.get(start)?);
        self.lacks_value |= part.is_none();
        self.next += 1;
        self.ahead_in_window &= self.ahead_in_window - 1;
        part
    }
}

/// A bit for each of the first [`WINDOW`] symbols that is below `bound`.
#[inline(always)]
fn below(bound: Symbol, symbols: &[Symbol]) -> u32 {
    let Some(window) = symbols.first_chunk::<WINDOW>() else {
        return symbols.iter().rev().fold(0, |bits, &symbol| bits << 1 | u32::from(symbol < bound));
    };
    window.as_chunks::<8>().0.iter().rev().fold(0, |bits, eight| {
        let numbers = u32x8::from(eight.map(Symbol::get));
        bits << 8 | numbers.simd_lt(u32x8::splat(bound.get())).to_bitmask()
    })
}

pub(super) fn append(value: Value<'_>, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.resize(start + value.max_bytes(), 0);
    let size = value.write(&mut bytes[start..]).expect("there is room for it");
    bytes.truncate(start + size);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ChunkWriter, FormatError, Program};
    use proptest::prelude::*;
    use std::ops::ControlFlow;

    /// Symbol 6 has a value, and those from 7 to 37 are plain.
    fn alphabet() -> Alphabet {
        let (costs, labels) = (vec![String::new()], vec![String::new(); 30]);
        Program { costs, labels, ..Program::default() }.alphabet()
    }

    proptest! {
        #![proptest_config(crate::store::seeded(64))]

        #[test]
        fn each_event_gets_its_own_value_even_after_some_were_passed_over(
            numbers in prop::collection::vec(0..38u32, 0..10_000),
            skips_first_slice: bool,
        ) {
            let written = (0..).zip(numbers).map(|(at, number)| (Symbol::new(number), (number == 6).then_some(at)));
            let written = Vec::from_iter(written);
            let mut writer = ChunkWriter::default();
            for &(symbol, amount) in &written {
                match amount {
                    Some(amount) => writer.push_valued(symbol, Value::Amount(amount)),
                    None => writer.extend(&[symbol], &[]),
                }
            }
            let (mut read, mut skips) = (Vec::new(), skips_first_slice);
            let _ = writer.finish(0..1).0.read(&alphabet(), |events| {
                for part in events.take(if std::mem::take(&mut skips) { 0 } else { usize::MAX }) {
                    match part {
                        Part::Plain(symbols) => read.extend(symbols.iter().map(|&symbol| (symbol, None))),
                        Part::Valued(symbol, Value::Amount(amount)) => read.push((symbol, Some(amount))),
                        Part::Valued(..) => unreachable!(),
                        Part::End(outcome) => read.push((outcome.symbol(), None)),
                    }
                }
                ControlFlow::<()>::Continue(())
            }).unwrap();
            let skipped = if skips_first_slice { written.len().min(4096) } else { 0 };
            prop_assert_eq!(&read[..], &written[skipped..]);
        }
    }

    #[test]
    fn a_missing_value_is_damage() {
        let mut writer = ChunkWriter::default();
        writer.extend(&[7, 6, 7, 0].map(Symbol::new), &[]);
        let read = writer.finish(0..1).0.read(&alphabet(), |_| ControlFlow::<()>::Continue(()));
        assert_eq!(read, Err(FormatError::Damaged));
    }
}
