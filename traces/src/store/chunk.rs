//! Consecutive whole runs, compressed. Chunks can be written and read apart from each other.

use super::FormatError;
use super::codec::{Decoder, Encoder};
use crate::{Symbol, Values};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

/// A run may be longer than memory, so a chunk is cut into segments of about this many symbols.
const SEGMENT_SYMBOLS: usize = 1 << 21;
/// Symbols are handed out in slices that stay in the fastest cache.
const SLICE_SYMBOLS: usize = 1 << 12;
/// No segment's part unpacks to more than this.
const MAX_PART_BYTES: usize = 1 << 29;

/// Consecutive whole runs, compressed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    /// The runs' numbers.
    pub runs: Range<u64>,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Segment {
    symbols: usize,
    codes: Compressed,
    escapes: Compressed,
    values: Compressed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Compressed(#[serde(with = "serde_bytes")] Vec<u8>);

impl Chunk {
    /// How many events it holds.
    pub fn len(&self) -> u64 {
        self.segments.iter().map(|segment| segment.symbols as u64).sum()
    }

    /// Whether it holds no run.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// Passes the symbols to `visit` a slice at a time, until it breaks. All are below `alphabet`.
    ///
    /// `visit` takes a value for each symbol that has one, unless it wants none of them.
    pub fn read<B>(
        &self,
        alphabet: usize,
        mut visit: impl FnMut(&[Symbol], &mut Values<'_>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, FormatError> {
        let mut buffer = [0; SLICE_SYMBOLS];
        for segment in &self.segments {
            let (codes, escapes) = (segment.codes.unpack()?, segment.escapes.unpack()?);
            let values = segment.values.unpack()?;
            let mut values = Values(&values);
            let mut decoder = Decoder::new(alphabet, &escapes);
            for start in (0..segment.symbols).step_by(SLICE_SYMBOLS) {
                let symbols = &mut buffer[..SLICE_SYMBOLS.min(segment.symbols - start)];
                let codes = codes.get(start / 4..).ok_or(FormatError::Damaged)?;
                decoder.decode(codes, symbols).ok_or(FormatError::Damaged)?;
                if let stop @ ControlFlow::Break(_) = visit(symbols, &mut values) {
                    return Ok(stop);
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Compressed {
    fn unpack(&self) -> Result<Vec<u8>, FormatError> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let size = zstd::zstd_safe::get_frame_content_size(&self.0).ok().flatten();
        let size = size.filter(|&size| size <= MAX_PART_BYTES as u64);
        size.and_then(|size| zstd::bulk::decompress(&self.0, size as usize).ok())
            .ok_or(FormatError::Damaged)
    }
}

/// Compresses runs into chunks, one after another.
#[derive(Default)]
pub struct ChunkWriter {
    encoder: Encoder,
    values: Vec<u8>,
    segments: Vec<Segment>,
    reached: BTreeSet<Symbol>,
    compressor: zstd::zstd_safe::CCtx<'static>,
}

impl ChunkWriter {
    /// Appends symbols, with the written values of those that have one.
    ///
    /// The values of one call must be at most 256 MiB.
    pub fn extend(&mut self, symbols: &[Symbol], values: &[u8]) {
        self.values.extend_from_slice(values);
        // With no values to keep beside their symbols, a long slice can be cut anywhere.
        let piece = if values.is_empty() { SEGMENT_SYMBOLS } else { usize::MAX };
        for symbols in symbols.chunks(piece) {
            self.encoder.extend(symbols);
            if self.encoder.len() + self.values.len() >= SEGMENT_SYMBOLS {
                self.seal();
            }
        }
    }

    /// Returns the chunk of the runs appended since the last one, and the symbols in it.
    pub fn finish(&mut self, runs: Range<u64>) -> (Chunk, BTreeSet<Symbol>) {
        if self.encoder.len() > 0 {
            self.seal();
        }
        let segments = std::mem::take(&mut self.segments);
        (Chunk { runs, segments }, std::mem::take(&mut self.reached))
    }

    fn seal(&mut self) {
        self.reached.extend(self.encoder.seen());
        let symbols = self.encoder.len();
        let (codes, escapes) = self.encoder.finish();
        let values = std::mem::take(&mut self.values);
        let [codes, escapes, values] = [codes, escapes, values].map(|bytes| self.compress(&bytes));
        self.segments.push(Segment { symbols, codes, escapes, values });
    }

    fn compress(&mut self, bytes: &[u8]) -> Compressed {
        let mut packed = Vec::new();
        if !bytes.is_empty() {
            packed.reserve(zstd::zstd_safe::compress_bound(bytes.len()));
            let written = self.compressor.compress(&mut packed, bytes, 1);
            written.expect("the buffer has room for the worst case");
            packed.shrink_to_fit();
        }
        Compressed(packed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read_all(chunk: &Chunk, alphabet: usize) -> Result<Vec<Symbol>, FormatError> {
        let mut all = Vec::new();
        let _ = chunk.read(alphabet, |symbols, _| {
            all.extend_from_slice(symbols);
            ControlFlow::<()>::Continue(())
        })?;
        Ok(all)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(64)
        })]

        #[test]
        fn symbols_come_back(
            symbols in (1..400u32).prop_flat_map(|size| prop::collection::vec(0..size, 0..6000)),
            piece in 1..5000usize,
        ) {
            let mut writer = ChunkWriter::default();
            symbols.chunks(piece).for_each(|piece| writer.extend(piece, &[]));
            let (chunk, mut reached) = writer.finish(0..1);
            prop_assert_eq!(read_all(&chunk, 400).unwrap(), symbols.clone());
            reached.remove(&0);
            prop_assert_eq!(reached, symbols.into_iter().filter(|&s| s != 0).collect());
        }
    }

    #[test]
    fn a_long_run_spans_segments() {
        let symbols: Vec<Symbol> = (0..5_000_001).map(|i| i % 7 + i / 1_000_000).collect();
        let mut writer = ChunkWriter::default();
        writer.extend(&symbols, &[]);
        let (chunk, _) = writer.finish(0..1);
        assert_eq!(chunk.segments.len(), 3);
        assert!(read_all(&chunk, 12).unwrap() == symbols);
    }

    #[test]
    fn a_symbol_outside_the_alphabet_is_damage() {
        for symbols in [[1, 9, 1], [1, 1, 9]] {
            let mut writer = ChunkWriter::default();
            writer.extend(&symbols, &[]);
            assert!(read_all(&writer.finish(0..1).0, 5).is_err());
        }
    }
}
