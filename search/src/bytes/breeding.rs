//! Makes patterns from the files of a corpus, and from the patterns that have cost most for their size.

use super::pattern::{Pattern, cut_from};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::seq::IndexedRandom;

/// A stretch of a file has up to this many tokens, and a piece that is cut from it at most that many.
const STRETCH_TOKENS: f64 = 96.0;
const PIECE_TOKENS: usize = 24;
/// A file of this size is kept whole in half of its patterns, and a larger one in fewer.
const WHOLE_BYTES: f64 = 256.0;
/// No piece grows past this by mutation.
const PIECE_BYTES: usize = 48;
/// The pool has this many places, which niches share. It is a prime, so that every sign has a say in the place.
const PLACES: u64 = 2053;
/// A parent is the best of up to this many of the pool.
const RIVALS: usize = 16;
/// Formats have more signs than any small file shows.
const SIGNS: &[u8] = b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ \t\n\n\n  a1";

pub struct Corpus<'a> {
    files: Vec<File<'a>>,
    /// Whether every file is UTF-8, as every pattern then is too.
    pub is_text: bool,
}

struct File<'a> {
    bytes: &'a [u8],
    /// Where each token starts, and then the end. In text, a token is a word or any other character.
    cuts: Vec<u32>,
}

/// For each niche, the pattern that cost most for each byte that it added.
#[derive(Default)]
pub struct Pool {
    best: Vec<(f64, Pattern)>,
    places: std::collections::HashMap<u64, usize>,
}

impl Pool {
    pub fn offer(&mut self, pattern: &Pattern, cost_of_byte: f64) {
        let at = *self.places.entry(pattern.niche() % PLACES).or_insert(self.best.len());
        match self.best.get_mut(at) {
            Some(known) if known.0 < cost_of_byte => *known = (cost_of_byte, pattern.clone()),
            Some(_) => {}
            None => self.best.push((cost_of_byte, pattern.clone())),
        }
    }

    pub fn choose(&self, rng: &mut Generator) -> Option<&(f64, Pattern)> {
        let rivals = rng.random_range(1..=RIVALS);
        (0..rivals).filter_map(|_| self.best.choose(rng)).max_by(|a, b| a.0.total_cmp(&b.0))
    }
}

impl File<'_> {
    fn tokens(&self) -> usize {
        self.cuts.len() - 1
    }

    fn text(&self, tokens: std::ops::Range<usize>) -> &[u8] {
        &self.bytes
            [self.cuts[tokens.start] as usize..self.cuts[tokens.end.min(self.tokens())] as usize]
    }
}

impl<'a> Corpus<'a> {
    /// Each file must be under 4 GB.
    pub fn new(files: &'a [Vec<u8>]) -> Self {
        let is_text = files.iter().all(|bytes| str::from_utf8(bytes).is_ok());
        let file = |bytes: &'a Vec<u8>| {
            let is_in_word = |at: usize| {
                is_text
                    && bytes
                        .get(at - 1..=at)
                        .is_some_and(|two| two.iter().all(u8::is_ascii_alphanumeric))
            };
            let cuts = (1..=bytes.len())
                .filter(|&at| cut_from(bytes, at, is_text) == at && !is_in_word(at));
            File { bytes, cuts: [0].into_iter().chain(cuts.map(|at| at as u32)).collect() }
        };
        Self { files: files.iter().filter(|bytes| !bytes.is_empty()).map(file).collect(), is_text }
    }

    /// A new pattern, which repeats something.
    pub fn pattern(&self, pool: &Pool, rng: &mut Generator) -> Pattern {
        loop {
            let pattern = match (rng.random_range(0..3), self.files.choose(rng), pool.choose(rng)) {
                (0, Some(file), _) => pumped(file, rng),
                (1, _, Some((_, parent))) => self.mutated(parent, pool, rng),
                _ => self.assembled(rng),
            };
            if pattern.stride() > 0 {
                return pattern;
            }
        }
    }

    /// A few tokens of a file, or a sign.
    fn snippet(&self, rng: &mut Generator) -> &[u8] {
        match self.files.choose(rng).filter(|_| rng.random_ratio(3, 4)) {
            Some(file) => {
                let start = rng.random_range(0..file.tokens());
                file.text(start..start + few(rng))
            }
            None => &SIGNS[rng.random_range(0..SIGNS.len())..][..1],
        }
    }

    fn assembled(&self, rng: &mut Generator) -> Pattern {
        let count = 1 + 2 * rng.random_range(1..=2);
        let piece = |at: usize| {
            let snippets = if at % 2 == 1 { few(rng).min(3) } else { rng.random_range(0..2) };
            (0..snippets).flat_map(|_| self.snippet(rng).to_vec()).collect()
        };
        Pattern { pieces: (0..count).map(piece).collect() }
    }

    fn mutated(&self, parent: &Pattern, pool: &Pool, rng: &mut Generator) -> Pattern {
        let mut pieces = parent.pieces.clone();
        for _ in 0..few(rng).min(3) {
            let (at, has_room) = (rng.random_range(0..pieces.len()), pieces.len() < 7);
            let piece = &mut pieces[at];
            let start = cut_from(piece, rng.random_range(0..=piece.len()), self.is_text);
            let end = cut_from(piece, start + few(rng), self.is_text);
            match rng.random_range(0..6) {
                0 => *piece = self.snippet(rng).to_vec(),
                1 => drop(piece.splice(start..end, self.snippet(rng).to_vec())),
                2 if piece.len() < PIECE_BYTES => {
                    drop(piece.splice(start..start, self.snippet(rng).to_vec()))
                }
                3 | 4 if has_room => {
                    let of_other = pool
                        .choose(rng)
                        .and_then(|other| other.1.repeated().next())
                        .filter(|_| rng.random());
                    let added =
                        [of_other.unwrap_or_else(|| self.snippet(rng)).to_vec(), Vec::new()];
                    pieces.splice((at | 1)..(at | 1), added);
                }
                _ => drop(piece.drain(start..end)),
            }
        }
        Pattern { pieces }
    }
}

/// One half of the time, and otherwise two or more in the same way.
fn few(rng: &mut Generator) -> usize {
    1 + rng.random::<u32>().leading_zeros().min(7) as usize
}

/// A stretch of a file, with up to three parts of it repeated where they stand.
fn pumped(file: &File<'_>, rng: &mut Generator) -> Pattern {
    let mut start = rng.random_range(0..file.tokens());
    if rng.random_ratio(3, 4) {
        let line_start = (start.saturating_sub(2 * PIECE_TOKENS)..start)
            .rfind(|&at| file.text(at..at + 1) == b"\n");
        start = line_start.map_or(start.saturating_sub(2 * PIECE_TOKENS), |at| at + 1);
    }
    let end =
        file.tokens().min(start + 1 + STRETCH_TOKENS.powf(rng.random::<f64>().sqrt()) as usize);
    let part = |_| {
        let from = rng.random_range(start..end);
        // From a token to the next like it is often one turn of a list, a row or a line.
        let is_alike = |&at: &usize| file.text(at..at + 1) == file.text(from..from + 1);
        let again = (from + 1..file.tokens().min(from + PIECE_TOKENS)).find(is_alike);
        from..again
            .filter(|_| rng.random_ratio(2, 3))
            .unwrap_or_else(|| file.tokens().min(from + few(rng)))
    };
    let mut parts = Vec::from_iter((0..3).map(part));
    parts.truncate(rng.random_range(1..=3));
    parts.sort_by_key(|part| part.start);

    // A strict format gives up early on a stretch that lacks its start, and does no more if it lacks its end.
    let is_whole = rng.random::<f64>() < (WHOLE_BYTES / file.bytes.len() as f64).min(1.0) / 2.0;
    let (mut pieces, mut at) = (Vec::new(), if is_whole { 0 } else { start });
    for part in parts {
        if part.start >= at {
            pieces.extend([file.text(at..part.start).to_vec(), file.text(part.clone()).to_vec()]);
            at = part.end;
        }
    }
    pieces.push(file.text(at..if is_whole { file.tokens() } else { end.max(at) }).to_vec());
    Pattern { pieces }
}
