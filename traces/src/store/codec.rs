//! Packs symbols into about two bits each, before a general compressor sees them.
//!
//! A block has few successors. So each symbol remembers three that followed it, and a code says
//! which of them came this time, or that the next symbol is spelt out as an escape. That leaves the
//! compressor a quarter of a byte for each event, which is what makes storing cheap.

use crate::Symbol;

const ESCAPE: u8 = 0;
const EMPTY: Symbol = Symbol::MAX;

/// What has followed a symbol, by code.
type Followers = [Symbol; 4];

/// Encoder and decoder learn alike: the last place is the one that changes once all are taken.
fn remember(followers: &mut Followers, symbol: Symbol) {
    let free = followers[1..3].iter().position(|&known| known == EMPTY);
    followers[1 + free.unwrap_or(2)] = symbol;
}

#[derive(Default)]
pub struct Encoder {
    followers: Vec<Followers>,
    previous: Symbol,
    codes: Vec<u8>,
    escapes: Vec<u8>,
}

impl Encoder {
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    pub fn extend(&mut self, symbols: &[Symbol]) {
        let start = self.codes.len();
        self.codes.resize(start + symbols.len(), ESCAPE);
        if self.followers.is_empty() {
            self.followers.push([EMPTY; 4]);
        }
        let mut previous = self.previous as usize;
        let mut table = self.followers.as_mut_slice();
        for (code, &symbol) in self.codes[start..].iter_mut().zip(symbols) {
            let [_, first, second, third] = table[previous];
            let found = u8::from(first == symbol)
                | (u8::from(second == symbol) * 2)
                | (u8::from(third == symbol) * 3);
            *code = found;
            if found == ESCAPE {
                escape(&mut self.followers, &mut self.escapes, previous, symbol);
                table = self.followers.as_mut_slice();
            }
            previous = symbol as usize;
        }
        self.previous = previous as Symbol;
    }

    /// Every symbol that was encoded, but for symbol 0, and perhaps that one.
    pub fn seen(&self) -> impl Iterator<Item = Symbol> {
        let followed = (0..).zip(&self.followers).filter(|(_, known)| known[1] != EMPTY);
        followed.map(|(symbol, _)| symbol).chain([self.previous])
    }

    /// Returns the codes, four to a byte, and the escapes. The encoder then starts afresh.
    pub fn finish(&mut self) -> (Vec<u8>, Vec<u8>) {
        self.codes.resize(self.codes.len().next_multiple_of(4), ESCAPE);
        let pack = |codes: &[u8; 4]| {
            let word = u32::from_le_bytes(*codes);
            (word | word >> 6 | word >> 12 | word >> 18) as u8
        };
        let packed = self.codes.as_chunks().0.iter().map(pack).collect();
        self.codes.clear();
        self.followers.clear();
        self.previous = 0;
        (packed, std::mem::take(&mut self.escapes))
    }
}

#[inline(never)]
fn escape(table: &mut Vec<Followers>, escapes: &mut Vec<u8>, previous: usize, symbol: Symbol) {
    if table.len() <= symbol as usize {
        table.resize(symbol as usize + 1, [EMPTY; 4]);
    }
    remember(&mut table[previous], symbol);
    let mut rest = symbol;
    while rest >= 0x80 {
        escapes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    escapes.push(rest as u8);
}

pub struct Decoder<'a> {
    followers: Vec<Followers>,
    previous: Symbol,
    escapes: &'a [u8],
}

impl<'a> Decoder<'a> {
    pub fn new(symbols: usize, escapes: &'a [u8]) -> Self {
        Self { followers: vec![[EMPTY; 4]; symbols], previous: 0, escapes }
    }

    /// Fills `symbols` from the next `packed` codes. `None` if they are not what an encoder wrote.
    pub fn decode(&mut self, packed: &[u8], symbols: &mut [Symbol]) -> Option<()> {
        let table = self.followers.as_mut_slice();
        let mut previous = self.previous;
        for (index, symbol) in symbols.iter_mut().enumerate() {
            let code = packed.get(index / 4)? >> (index % 4 * 2) & 3;
            let followers = table.get_mut(previous as usize)?;
            if code == ESCAPE {
                (previous, self.escapes) = postcard::take_from_bytes(self.escapes).ok()?;
                remember(followers, previous);
            } else {
                previous = followers[code as usize];
            }
            *symbol = previous;
        }
        self.previous = previous;
        ((previous as usize) < table.len()).then_some(())
    }
}
