//! Consecutive whole runs, compressed. Chunks can be written and read apart from each other.

use super::codec::{Decoder, Encoder, GRAM};
use super::{Events, FormatError, Values};
use crate::{Alphabet, Symbol, Value};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

/// A run may be longer than memory, so a chunk is cut into segments of about this many symbols.
const SEGMENT_SYMBOLS: usize = 1 << 21;
/// Symbols are handed out in slices that stay in the fastest cache.
const SLICE_GRAMS: usize = 1 << 9;
/// No segment's part unpacks to more than this.
const MAX_PART_BYTES: usize = 1 << 29;
/// The zstd level for the low bytes. It finds long repeats only: short ones would halve an eighth of
/// a byte, for a fifth of the whole time to sample.
const SKIM: i32 = -400;

/// Consecutive whole runs, compressed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The runs' numbers.
    pub runs: Range<u64>,
    symbols: u64,
    /// A list of [`Segment`]s, as in a file.
    pub(super) segments: Bytes,
}

#[derive(Serialize, Deserialize)]
struct Segment<'a> {
    symbols: usize,
    /// What [`Encoder::finish`] returns.
    #[serde(borrow)]
    parts: [Compressed<'a>; 3],
    values: Compressed<'a>,
}

#[derive(Serialize, Deserialize)]
struct Compressed<'a>(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>);

impl Chunk {
    fn new(runs: Range<u64>, segments: &[Segment<'_>], written: Bytes) -> Self {
        let sizes = segments.iter().map(|segment| segment.symbols as u64);
        Self { runs, symbols: sizes.fold(0, u64::saturating_add), segments: written }
    }

    /// Takes the first of the chunks in a file's records.
    pub(super) fn take_from(records: &mut Bytes) -> postcard::Result<Self> {
        let (runs, written) = postcard::take_from_bytes(records)?;
        let (segments, rest): (Vec<Segment<'_>>, _) = postcard::take_from_bytes(written)?;
        let written = records.slice_ref(&written[..written.len() - rest.len()]);
        let chunk = Self::new(runs, &segments, written);
        *records = records.slice_ref(rest);
        Ok(chunk)
    }

    /// How many events it holds.
    pub fn len(&self) -> u64 {
        self.symbols
    }

    /// Whether it holds no run.
    pub fn is_empty(&self) -> bool {
        self.symbols == 0
    }

    /// Passes the events to `visit`, a few thousand at a time, until it breaks.
    pub fn read<B>(
        &self,
        alphabet: &Alphabet,
        mut visit: impl FnMut(&mut Events<'_>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, FormatError> {
        self.decode(alphabet, true, |symbols, values| {
            let mut events = Events::new(alphabet, symbols, Values::new(values));
            let flow = visit(&mut events);
            if flow.is_continue() {
                let unread = events.finish().ok_or(FormatError::Damaged)?;
                *values = &values[values.len() - unread..];
            }
            Ok(flow)
        })
    }

    /// As [`Self::read`], and faster, for a reader that wants no value.
    pub fn read_symbols<B>(
        &self,
        alphabet: &Alphabet,
        mut visit: impl FnMut(&[Symbol]) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, FormatError> {
        self.decode(alphabet, false, |symbols, _| Ok(visit(symbols)))
    }

    /// Gives `visit` each slice of symbols, with the bytes of its segment's values from there on.
    fn decode<B>(
        &self,
        alphabet: &Alphabet,
        wants_values: bool,
        mut visit: impl FnMut(&[Symbol], &mut &[u8]) -> Result<ControlFlow<B>, FormatError>,
    ) -> Result<ControlFlow<B>, FormatError> {
        let mut buffer = [[Symbol::default(); GRAM]; SLICE_GRAMS];
        let segments: Vec<Segment<'_>> =
            postcard::from_bytes(&self.segments).or(Err(FormatError::Damaged))?;
        for segment in segments {
            let [low, high, spelt] = segment.parts.each_ref().map(Compressed::unpack);
            let (low, high, spelt) = (low?, high?, spelt?);
            let values = if wants_values { segment.values.unpack()? } else { Vec::new() };
            if low.len() != segment.symbols.div_ceil(GRAM) || high.len() != low.len() {
                return Err(FormatError::Damaged);
            }
            let (mut values, mut left) = (&values[..], segment.symbols);
            let mut decoder = Decoder::new(alphabet.events.len(), &spelt);
            for (low, high) in low.chunks(SLICE_GRAMS).zip(high.chunks(SLICE_GRAMS)) {
                decoder.decode(low, high, &mut buffer).ok_or(FormatError::Damaged)?;
                let symbols = &buffer.as_flattened()[..left.min(GRAM * SLICE_GRAMS)];
                left -= symbols.len();
                if let stop @ ControlFlow::Break(_) = visit(symbols, &mut values)? {
                    return Ok(stop);
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Compressed<'_> {
    fn unpack(&self) -> Result<Vec<u8>, FormatError> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        decompress(&self.0)
    }
}

pub(super) fn decompress(packed: &[u8]) -> Result<Vec<u8>, FormatError> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let size = size.filter(|&size| size <= MAX_PART_BYTES as u64);
    size.and_then(|size| zstd::bulk::decompress(packed, size as usize).ok())
        .ok_or(FormatError::Damaged)
}

/// Compresses runs into chunks, one after another.
#[derive(Default)]
pub struct ChunkWriter {
    encoder: Encoder,
    values: Vec<u8>,
    segments: Vec<Segment<'static>>,
    sealed: u32,
    compressor: zstd::zstd_safe::CCtx<'static>,
}

impl ChunkWriter {
    /// Appends symbols, with the written values of those that have one.
    ///
    /// The values of one call must be at most 256 MiB.
    #[inline]
    pub fn extend(&mut self, symbols: &[Symbol], values: &[u8]) {
        self.values.extend_from_slice(values);
        // With no values to keep beside their symbols, a long slice can be cut anywhere.
        let piece = if values.is_empty() { SEGMENT_SYMBOLS } else { usize::MAX };
        for symbols in symbols.chunks(piece) {
            self.encoder.extend(symbols);
            self.seal_if_full();
        }
    }

    /// Appends one symbol that has a value.
    pub fn push_valued(&mut self, symbol: Symbol, value: Value<'_>) {
        super::events::append(value, &mut self.values);
        self.extend(&[symbol], &[]);
    }

    /// How many symbols would complete the current gram.
    #[inline]
    pub fn gram_room(&self) -> usize {
        GRAM - self.encoder.len() % GRAM
    }

    /// The number of the last whole gram. It holds until [`Self::segment`] changes.
    pub fn latest_gram(&self) -> Option<u16> {
        self.encoder.latest
    }

    /// How many segments this writer has ever begun.
    #[inline]
    pub fn segment(&self) -> u32 {
        self.sealed + 1
    }

    /// How many grams and bytes of values would fill the segment, counting a gram as [`GRAM`].
    #[inline]
    pub fn segment_room(&self) -> usize {
        SEGMENT_SYMBOLS.saturating_sub(self.size())
    }

    /// Appends grams by their numbers, which is the same as [`Self::extend`] with their symbols.
    ///
    /// The current gram must be complete, and all but the last must fit in the segment.
    #[inline]
    pub fn repeat_grams(&mut self, numbers: &[u16], values: &[u8]) {
        self.encoder.numbers.extend_from_slice(numbers);
        self.values.extend_from_slice(values);
        self.seal_if_full();
    }

    /// Returns the chunk of the runs appended since the last one, and the symbols in it.
    pub fn finish(&mut self, runs: Range<u64>) -> (Chunk, BTreeSet<Symbol>) {
        if self.encoder.len() > 0 {
            self.seal();
        }
        let seen = (0..).zip(self.encoder.seen.drain(..)).filter(|symbol| symbol.1);
        let segments = std::mem::take(&mut self.segments);
        let written = postcard::to_stdvec(&segments).expect("writing to memory cannot fail");
        let chunk = Chunk::new(runs, &segments, written.into_boxed_slice().into());
        (chunk, seen.map(|symbol| Symbol::new(symbol.0)).collect())
    }

    #[inline]
    fn size(&self) -> usize {
        self.encoder.len() + self.values.len()
    }

    /// Between grams if it can, so that the bytes do not depend on how the symbols were handed in.
    #[inline]
    fn seal_if_full(&mut self) {
        if self.size() >= SEGMENT_SYMBOLS
            && (self.gram_room() == GRAM || self.size() >= 2 * SEGMENT_SYMBOLS)
        {
            self.seal();
        }
    }

    #[cold]
    fn seal(&mut self) {
        let (symbols, values) = (self.encoder.len(), std::mem::take(&mut self.values));
        let [low, high, spelt] = self.encoder.finish();
        let parts =
            [(low, SKIM), (high, 1), (spelt, 1)].map(|(bytes, level)| self.compress(&bytes, level));
        let values = self.compress(&values, 1);
        self.segments.push(Segment { symbols, parts, values });
        self.sealed += 1;
    }

    fn compress(&mut self, bytes: &[u8], level: i32) -> Compressed<'static> {
        let mut packed = Vec::new();
        if !bytes.is_empty() {
            packed.reserve(zstd::zstd_safe::compress_bound(bytes.len()));
            let written = self.compressor.compress(&mut packed, bytes, level);
            written.expect("the buffer has room for the worst case");
        }
        Compressed(packed.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read_all(chunk: &Chunk, alphabet: usize) -> Result<Vec<Symbol>, FormatError> {
        let labels = vec![String::new(); alphabet - crate::Outcome::ALL.len()];
        let alphabet = crate::Program { labels, ..Default::default() }.alphabet();
        let mut all = Vec::new();
        let _ = chunk.read_symbols(&alphabet, |symbols| {
            all.extend_from_slice(symbols);
            ControlFlow::<()>::Continue(())
        })?;
        Ok(all)
    }

    proptest! {
        #![proptest_config(crate::store::seeded(64))]

        #[test]
        fn symbols_come_back(
            symbols in (1..400u32).prop_flat_map(|size| prop::collection::vec(0..size, 0..6000)),
            piece in 1..5000usize,
        ) {
            let symbols = Vec::from_iter(symbols.into_iter().map(Symbol::new));
            let mut writer = ChunkWriter::default();
            symbols.chunks(piece).for_each(|piece| writer.extend(piece, &[]));
            let (chunk, reached) = writer.finish(0..1);
            prop_assert_eq!(read_all(&chunk, 400).unwrap(), symbols.clone());

            prop_assert_eq!(reached, symbols.into_iter().collect());
        }
    }

    #[test]
    fn a_long_run_spans_segments() {
        let symbols: Vec<Symbol> =
            (0..5_000_001).map(|i| Symbol::new(i % 7 + i / 1_000_000)).collect();
        let mut writer = ChunkWriter::default();
        writer.extend(&symbols, &[]);
        let (chunk, _) = writer.finish(0..1);
        assert_eq!(writer.sealed, 3);
        assert!(read_all(&chunk, 12).unwrap() == symbols);
    }

    #[test]
    fn more_grams_than_numbers_come_back() {
        let symbols: Vec<Symbol> = (0..1_200_000).map(|i| Symbol::new(i / 8 % 70_000)).collect();
        let mut writer = ChunkWriter::default();
        writer.extend(&symbols, &[]);
        assert!(read_all(&writer.finish(0..1).0, 70_000).unwrap() == symbols);
    }

    #[test]
    fn a_symbol_outside_the_alphabet_is_damage() {
        for symbols in [[1, 9, 1], [1, 1, 9]] {
            let mut writer = ChunkWriter::default();
            writer.extend(&symbols.map(Symbol::new), &[]);
            assert!(read_all(&writer.finish(0..1).0, 9).is_err());
        }
    }
}
