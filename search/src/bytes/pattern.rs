//! A family of inputs that grow: `a bⁿ c dⁿ e`.

/// Fixed and repeated pieces in turn. The first and the last are fixed, and may be empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub(super) pieces: Vec<Vec<u8>>,
}

impl Pattern {
    /// Each piece that is not empty, and whether it is repeated.
    pub fn pieces(&self) -> impl Iterator<Item = (&[u8], bool)> {
        let pieces = self.pieces.iter().enumerate().map(|(at, piece)| (&piece[..], at % 2 == 1));
        pieces.filter(|own| !own.0.is_empty())
    }

    /// The input with so many repeats.
    pub fn input(&self, repeats: usize) -> Vec<u8> {
        let mut input = Vec::new();
        for (piece, is_repeated) in self.pieces() {
            input.extend(piece.repeat(if is_repeated { repeats } else { 1 }));
        }
        input
    }

    pub(super) fn repeated(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces().filter(|own| own.1).map(|own| own.0)
    }

    /// The bytes that each repeat adds.
    pub(super) fn stride(&self) -> usize {
        self.repeated().map(<[u8]>::len).sum()
    }

    /// The same for patterns that repeat the same signs, whatever their letters and digits.
    pub(super) fn niche(&self) -> u64 {
        let signs = self.repeated().flatten().filter(|byte| !byte.is_ascii_alphanumeric());
        let set = signs.fold(0u128, |set, byte| set | 1 << (byte % 128));
        (set % u128::from(u64::MAX - 58)) as u64
    }

    /// Whether each piece that the other repeats is within one that this repeats, perhaps with more between its bytes.
    pub(super) fn contains(&self, other: &Self) -> bool {
        other.repeated().all(|part| {
            self.repeated().any(|own| {
                // A repeated piece may start anywhere.
                let mut twice = own.iter().chain(own);
                part.iter().all(|byte| twice.any(|own| own == byte))
            })
        })
    }

    /// The smallest pattern that it can find for which `holds` does. With `is_text`, no character is split.
    pub(super) fn shrunk<E>(
        &self,
        is_text: bool,
        mut holds: impl FnMut(&Self) -> Result<bool, E>,
    ) -> Result<Self, E> {
        let mut best = self.clone();
        loop {
            let before = best.clone();
            for at in (1..best.pieces.len()).step_by(2).rev() {
                let mut once = best.clone();
                let joined = once.pieces.drain(at..at + 2).flatten().collect::<Vec<_>>();
                once.pieces[at - 1].extend(joined);
                if holds(&once)? {
                    best = once;
                }
            }
            for at in 0..best.pieces.len() {
                let mut length = best.pieces[at].len();
                while length > 0 {
                    let mut start = 0;
                    while start < best.pieces[at].len() {
                        let (end, mut shorter) =
                            (cut_from(&best.pieces[at], start + length, is_text), best.clone());
                        shorter.pieces[at].drain(start..end);
                        if holds(&shorter)? { best = shorter } else { start = end }
                    }
                    length /= 2;
                }
            }
            if best == before {
                return Ok(best);
            }
        }
    }
}

/// The first place from `at` on where the bytes may be cut.
pub fn cut_from(bytes: &[u8], at: usize, is_text: bool) -> usize {
    let goes_on = |&at: &usize| is_text && bytes[at] & 0xc0 == 0x80;
    (at..bytes.len()).find(|at| !goes_on(at)).unwrap_or(bytes.len())
}
