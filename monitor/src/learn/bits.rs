//! Sets of rows as bits, and how many rows two sets share.

/// 512 rows.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Block([u64; 8]);

pub const ROWS_PER_BLOCK: usize = 512;

/// For each state in turn, the rows that have it. No code is greater than `states`.
pub fn sets(codes: &[u16], states: usize) -> Vec<Block> {
    let blocks = codes.len().div_ceil(ROWS_PER_BLOCK);
    let mut sets = vec![Block::default(); states * blocks];
    let (whole, rest) = codes.as_chunks::<64>();
    let last = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(states as u16));
    let digits = &mut [0; 8][..=states.ilog2() as usize];
    for (word, codes) in whole.iter().chain((!rest.is_empty()).then_some(&last)).enumerate() {
        let bytes = codes.map(|code| code as u8);
        for (digit, rows) in digits.iter_mut().enumerate() {
            // The product gathers the lowest bit of each of eight bytes in its top byte.
            let lowest = |eight| (u64::from_le_bytes(eight) >> digit) & (u64::MAX / 255);
            let gather = |&eight| lowest(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            *rows = bytes.as_chunks().0.iter().map(gather).rfold(0, |rows, byte| rows << 8 | byte);
        }
        for state in 0..states {
            let agree =
                |(digit, &rows): (usize, &u64)| if state >> digit & 1 == 1 { rows } else { !rows };
            let rows = digits.iter().enumerate().map(agree).fold(u64::MAX, |all, rows| all & rows);
            sets[state * blocks + word / 8].0[word % 8] = rows;
        }
    }
    sets
}

/// The fastest way to count bits that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    count: unsafe fn(&[Block], &[Block], &mut [u32]),
    intersect: unsafe fn(&[Block], &[Block], &mut [Block]) -> u32,
    /// How many blocks it counts in the time that tallying a block's rows one by one takes.
    pub speed: usize,
}

impl Counter {
    pub const PORTABLE: Self = Self { count: count_by_words, intersect, speed: 50 };

    pub fn fastest() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vpopcntdq") {
            return Self {
                count: x86::count_by_blocks,
                intersect: x86::intersect_by_blocks,
                speed: 600,
            };
        } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
            return Self {
                count: x86::count_by_words,
                intersect: x86::intersect_by_words,
                speed: 150,
            };
        }
        Self::PORTABLE
    }

    /// Fills in how many of `rows` are in each of the first sets.
    pub fn count(self, rows: &[Block], sets: &[Block], counts: &mut [u32]) {
        // SAFETY: `fastest` found that the processor has what the function needs.
        unsafe { (self.count)(rows, sets, counts) }
    }

    /// Fills in the rows that are in both sets, and returns how many they are.
    pub fn intersect(self, a: &[Block], b: &[Block], both: &mut [Block]) -> u32 {
        // SAFETY: as above.
        unsafe { (self.intersect)(a, b, both) }
    }
}

#[inline(always)]
fn intersect(a: &[Block], b: &[Block], both: &mut [Block]) -> u32 {
    let mut sums = [0u64; 8];
    for ((a, b), both) in a.iter().zip(b).zip(both) {
        for (i, sum) in sums.iter_mut().enumerate() {
            both.0[i] = a.0[i] & b.0[i];
            *sum += u64::from(both.0[i].count_ones());
        }
    }
    sums.iter().sum::<u64>() as u32
}

#[inline(always)]
fn count_by_words(rows: &[Block], sets: &[Block], counts: &mut [u32]) {
    for (count, set) in counts.iter_mut().zip(sets.chunks_exact(rows.len())) {
        let mut sums = [0u64; 8];
        for (a, b) in rows.iter().zip(set) {
            (0..8).for_each(|i| sums[i] += u64::from((a.0[i] & b.0[i]).count_ones()));
        }
        *count = sums.iter().sum::<u64>() as u32;
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::Block;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2,popcnt")]
    pub fn count_by_words(rows: &[Block], sets: &[Block], counts: &mut [u32]) {
        super::count_by_words(rows, sets, counts);
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn intersect_by_words(a: &[Block], b: &[Block], both: &mut [Block]) -> u32 {
        super::intersect(a, b, both)
    }

    #[target_feature(enable = "avx512f,avx512vpopcntdq")]
    pub fn intersect_by_blocks(a: &[Block], b: &[Block], both: &mut [Block]) -> u32 {
        let mut sums = _mm512_setzero_si512();
        for ((a, b), both) in a.iter().zip(b).zip(both) {
            let rows = _mm512_and_si512(load(a), load(b));
            // SAFETY: as in `load`.
            *both = unsafe { std::mem::transmute::<__m512i, Block>(rows) };
            sums = _mm512_add_epi64(sums, _mm512_popcnt_epi64(rows));
        }
        _mm512_reduce_add_epi64(sums) as u32
    }

    #[inline(always)]
    fn load(block: &Block) -> __m512i {
        // SAFETY: both are 64 bytes, and any bits are valid for each.
        unsafe { std::mem::transmute::<Block, __m512i>(*block) }
    }

    #[target_feature(enable = "avx512f,avx512vpopcntdq")]
    pub fn count_by_blocks(rows: &[Block], sets: &[Block], counts: &mut [u32]) {
        let add =
            |sum, a, b| _mm512_add_epi64(sum, _mm512_popcnt_epi64(_mm512_and_si512(a, load(b))));
        let set = |index: usize| &sets[index * rows.len()..][..rows.len()];
        let zero = _mm512_setzero_si512();
        // Two sets at a time share the loads of `rows`, and the sum across the lanes.
        let (pairs, odd) = counts.as_chunks_mut::<2>();
        for (index, pair) in pairs.iter_mut().enumerate() {
            let blocks = rows.iter().map(load).zip(set(2 * index)).zip(set(2 * index + 1));
            let (low, high) = blocks
                .fold((zero, zero), |sums, ((a, b), c)| (add(sums.0, a, b), add(sums.1, a, c)));
            let both = _mm512_reduce_add_epi64(_mm512_or_si512(low, _mm512_slli_epi64(high, 32)));
            *pair = [both as u32, (both >> 32) as u32];
        }
        if let [count] = odd {
            let blocks = rows.iter().map(load).zip(set(2 * pairs.len()));
            *count =
                _mm512_reduce_add_epi64(blocks.fold(zero, |sum, (a, b)| add(sum, a, b))) as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_counter_agrees_with_a_tally() {
        let first: Vec<u16> = (0..1300u32).map(|row| (row * row / 7 % 2) as u16).collect();
        let second: Vec<u16> = (0..1300u32).map(|row| (row * row / 11 % 5) as u16).collect();
        let mut tally = [0; 5];
        (0..1300).filter(|&row| first[row] == 0).for_each(|row| tally[second[row] as usize] += 1);
        for counter in [Counter::PORTABLE, Counter::fastest()] {
            let mut counts = [0; 5];
            counter.count(&sets(&first, 1), &sets(&second, 5), &mut counts);
            assert_eq!(counts, tally);
            let (mut both, mut count) = ([Block::default(); 3], [0]);
            assert_eq!(counter.intersect(&sets(&first, 1), &sets(&second, 5), &mut both), tally[0]);
            counter.count(&both, &both, &mut count);
            assert_eq!(count, [tally[0]]);
        }
    }
}
