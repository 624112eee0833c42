//! Replaces every eight symbols by a number, before a general compressor sees them.
//!
//! A block has few successors, so a program has few distinct grams of eight events. Each is spelt
//! out when it first occurs and is a 16-bit number from then on. Writing and reading thus cost a
//! look-up for eight events, and leave the compressor a quarter of a byte for each.

use crate::Symbol;
use foldhash::HashMap;

/// The length of a gram.
pub const GRAM: usize = 8;

type Gram = [Symbol; GRAM];

/// Stands for the next gram that is spelt out. That one gets the next number, while any is left.
const NEW: u16 = 0;
const NUMBERS: usize = u16::MAX as usize;

#[derive(Default)]
pub struct Encoder {
    known: HashMap<Gram, u16>,
    pub numbers: Vec<u16>,
    spelt: Vec<u8>,
    /// Whether each symbol has occurred.
    pub seen: Vec<bool>,
    pending: Gram,
    pending_count: usize,
    /// The number of the last whole gram, if it has one.
    pub latest: Option<u16>,
}

impl Encoder {
    pub fn len(&self) -> usize {
        GRAM * self.numbers.len() + self.pending_count
    }

    #[inline]
    pub fn extend(&mut self, mut symbols: &[Symbol]) {
        if self.pending_count > 0 {
            let first;
            (first, symbols) = symbols.split_at(symbols.len().min(GRAM - self.pending_count));
            self.pending[self.pending_count..][..first.len()].copy_from_slice(first);
            self.pending_count += first.len();
            if self.pending_count < GRAM {
                return;
            }
            self.push(self.pending);
        }
        let (grams, rest) = symbols.as_chunks();
        grams.iter().for_each(|&gram| self.push(gram));
        self.pending_count = rest.len();
        self.pending.iter_mut().zip(rest).for_each(|(slot, &symbol)| *slot = symbol);
    }

    #[inline]
    fn push(&mut self, gram: Gram) {
        self.latest = self.known.get(&gram).copied();
        self.numbers.push(self.latest.unwrap_or(NEW));
        if self.latest.is_none() {
            self.spell(gram);
        }
    }

    fn spell(&mut self, gram: Gram) {
        if self.known.len() < NUMBERS {
            let number = self.known.len() as u16 + 1;
            self.known.insert(gram, number);
            self.latest = Some(number);
        }
        for mut rest in gram.map(Symbol::get) {
            if self.seen.len() <= rest as usize {
                self.seen.resize(rest as usize + 1, false);
            }
            self.seen[rest as usize] = true;
            while rest >= 0x80 {
                self.spelt.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            self.spelt.push(rest as u8);
        }
    }

    /// Returns the numbers' low bytes, their high bytes, and the grams that are spelt out.
    /// The encoder then knows no gram.
    pub fn finish(&mut self) -> [Vec<u8>; 3] {
        if self.pending_count > 0 {
            self.extend(&[self.pending[0]; GRAM][self.pending_count..]);
        }
        let low = self.numbers.iter().map(|&number| number as u8).collect();
        let high = self.numbers.iter().map(|&number| (number >> 8) as u8).collect();
        self.numbers.clear();
        self.known.clear();
        self.latest = None;
        [low, high, std::mem::take(&mut self.spelt)]
    }
}

pub struct Decoder<'a> {
    alphabet: usize,
    known: Vec<Gram>,
    spelt: &'a [u8],
}

impl<'a> Decoder<'a> {
    pub fn new(alphabet: usize, spelt: &'a [u8]) -> Self {
        Self { alphabet, known: Vec::new(), spelt }
    }

    /// Fills a gram for each number. `None` if they are not what an encoder wrote.
    pub fn decode(&mut self, low: &[u8], high: &[u8], grams: &mut [Gram]) -> Option<()> {
        for ((&low, &high), gram) in low.iter().zip(high).zip(grams) {
            *gram = match u16::from_le_bytes([low, high]) {
                NEW => self.next_spelt()?,
                number => *self.known.get(usize::from(number) - 1)?,
            };
        }
        Some(())
    }

    fn next_spelt(&mut self) -> Option<Gram> {
        let gram: Gram;
        (gram, self.spelt) = postcard::take_from_bytes(self.spelt).ok()?;
        if self.known.len() < NUMBERS {
            self.known.push(gram);
        }
        gram.iter().all(|&symbol| symbol.index() < self.alphabet).then_some(gram)
    }
}
