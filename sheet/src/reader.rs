//! Reads rows one after another.
//!
//! The crate `csv` parses each row that has a quote. Any other row is only cut at its separators, which
//! are found 64 bytes at a time. Reading is most of the time of `import`, and much of that of learning a
//! network of labels, and `docs/benchmarks.md` has what that saves.

use crate::BYTE_ORDER_MARK;
use csv::{ByteRecord, Position, ReaderBuilder};
use std::io::Cursor;
use wide::u8x16;

/// What stands between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    /// An ASCII character.
    Byte(u8),
    /// A space, a tab or a comma. A quote is then just text, unless its row starts with one.
    Words,
}

/// A cell as it stands in the text.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// It, and whatever follows it.
    rest: &'a [u8],
    length: usize,
}

impl<'a> Cell<'a> {
    /// With any space around it.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.rest[..self.length]
    }

    /// A number that only cells with the same bytes have, for most short cells. Looking that up is
    /// faster than comparing text.
    #[inline]
    pub fn key(self) -> Option<u128> {
        let bytes = u128::from_le_bytes(*self.rest.first_chunk().filter(|_| self.length < 16)?);
        Some(bytes & ((1 << (8 * self.length)) - 1) | (self.length as u128 + 1) << 120)
    }

    /// Without the space around it, nor the quotes that a space before them hid.
    pub fn text(self) -> &'a str {
        let text = str::from_utf8(self.bytes()).expect("text that is cut at ASCII stays text");
        let trimmed = text.trim_start_matches(BYTE_ORDER_MARK).trim();
        let inside = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        inside.filter(|_| text.starts_with([' ', BYTE_ORDER_MARK])).map_or(trimmed, str::trim)
    }
}

/// The rows of a text. Empty lines are passed over.
pub struct Reader<'a> {
    text: &'a str,
    /// Where the next row starts.
    offset: usize,
    separator: Separator,
    parser: csv::Reader<Cursor<&'a str>>,
    record: ByteRecord,
}

impl<'a> Reader<'a> {
    /// Starts at this offset.
    pub fn new(text: &'a str, offset: usize, separator: Separator) -> Self {
        let delimiter = if let Separator::Byte(byte) = separator { byte } else { b' ' };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(1024);
        let parser = builder.from_reader(Cursor::new(text));
        let mut reader = Self { text, offset, separator, parser, record: ByteRecord::new() };
        reader.pass(0);
        reader
    }

    /// Where the next row starts, if there is one.
    #[inline]
    pub fn next_start(&self) -> Option<usize> {
        (self.offset < self.text.len()).then_some(self.offset)
    }

    /// The next row's text, unless it needs the parser.
    #[inline]
    pub fn plain_row(&self) -> Option<&'a [u8]> {
        let rest = &self.text.as_bytes()[self.offset..];
        let end = match self.separator == Separator::Words && !rest.starts_with(b"\"") {
            true => memchr::memchr2(b'\n', b'\r', rest),
            false => memchr::memchr3(b'\n', b'\r', b'"', rest),
        };
        let (row, after) = rest.split_at(end.unwrap_or(rest.len()));
        (!after.starts_with(b"\"")).then_some(row)
    }

    /// Goes on past so many bytes, and the ends of lines after them.
    #[inline]
    pub fn pass(&mut self, bytes: usize) {
        self.offset += bytes;
        while let Some(b'\r' | b'\n') = self.text.as_bytes().get(self.offset) {
            self.offset += 1;
        }
    }

    /// Passes on each cell of the next row, empty ones too.
    #[inline(always)]
    pub fn read_row(&mut self, mut visit: impl FnMut(Cell<'_>)) {
        let Some(row) = self.plain_row() else { return self.parse_row(&mut visit) };
        let (rest, mut start) = (&self.text.as_bytes()[self.offset..], 0);
        for block in (0..=row.len()).step_by(64) {
            let mut ends = match rest[block..].first_chunk() {
                Some(bytes) => self.separators_in(bytes),
                None => self.separators_in(&std::array::from_fn(|at| {
                    rest.get(block + at).copied().unwrap_or(b'\n')
                })),
            };
            if let left @ ..64 = row.len() - block {
                ends = (ends | 1 << left) & u64::MAX >> (63 - left);
            }
            while ends != 0 {
                let end = block + ends.trailing_zeros() as usize;
                visit(Cell { rest: &rest[start..], length: end - start });
                (start, ends) = (end + 1, ends & (ends - 1));
            }
        }
        self.pass(row.len());
    }

    /// A bit for each byte. With all at once, no cell waits for the one before.
    #[inline(always)]
    fn separators_in(&self, block: &[u8; 64]) -> u64 {
        let wanted = if let Separator::Byte(byte) = self.separator { [byte; 3] } else { *b" \t," };
        block.as_chunks::<16>().0.iter().rev().fold(0, |marks, &bytes| {
            let [a, b, c] = wanted.map(|byte| u8x16::from(bytes).simd_eq(u8x16::splat(byte)));
            marks << 16 | u64::from((a | b | c).to_bitmask())
        })
    }

    #[inline(never)]
    fn parse_row(&mut self, visit: &mut impl FnMut(Cell<'_>)) {
        let mut position = Position::new();
        position.set_byte(self.offset as u64);
        let read = self
            .parser
            .seek(position)
            .and_then(|()| self.parser.read_byte_record(&mut self.record));
        read.expect("text in memory can be read");
        let mut rest = self.record.as_slice();
        for length in self.record.iter().map(<[u8]>::len) {
            visit(Cell { rest, length });
            rest = &rest[length..];
        }
        self.pass(self.parser.position().byte() as usize - self.offset);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest::proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn rows_are_what_the_parser_alone_gives(text in "([ab;é ]{0,90}(\"[a;\n]{0,3}\")?;?[\r\n]{0,2}){0,9}") {
            let (mut reader, mut rows) = (Reader::new(&text, 0, Separator::Byte(b';')), Vec::new());
            while reader.next_start().is_some() {
                let mut row = ByteRecord::new();
                reader.read_row(|cell| row.push_field(cell.bytes()));
                rows.push(row);
            }
            let parser = ReaderBuilder::new().delimiter(b';').has_headers(false).flexible(true).from_reader(text.as_bytes());
            proptest::prop_assert_eq!(rows, Vec::from_iter(parser.into_byte_records().map(Result::unwrap)));
        }
    }
}
