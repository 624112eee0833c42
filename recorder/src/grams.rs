//! Remembers what eight ids in a row came to, so that the next time they need no translating.

use p2vlmc_traces::{Alphabet, ChunkWriter, GRAM, ProbeId, Symbol};

const SLOTS: usize = 1 << 13;

/// What is found here never changes a result.
pub struct Grams(Box<[Entry; SLOTS]>);

#[derive(Clone, Copy, Default)]
struct Entry {
    ids: [ProbeId; GRAM],
    /// Of the writer, since its numbers hold for one segment.
    segment: u32,
    gram: Known,
}

#[derive(Clone, Copy, Default)]
pub struct Known {
    pub number: u16,
    pub steps: u8,
    /// A bit for each place that has a step.
    pub step_places: u8,
    /// A bit for each place that has an ending or a value.
    pub special_places: u8,
}

impl Default for Grams {
    fn default() -> Self {
        Self(vec![Entry::default(); SLOTS].try_into().ok().expect("the length is right"))
    }
}

impl Grams {
    /// Notes that these ids have just been written as a gram of these symbols.
    pub fn remember(
        &mut self,
        ids: &[ProbeId; GRAM],
        symbols: [Symbol; GRAM],
        alphabet: &Alphabet,
        writer: &ChunkWriter,
    ) {
        let Some(number) = writer.latest_gram() else { return };
        let places = |test: &dyn Fn(Symbol) -> bool| {
            symbols.iter().rev().fold(0, |bits, &symbol| bits << 1 | u8::from(test(symbol)))
        };
        let (step_places, special_places) = (
            places(&|symbol| symbol >= alphabet.first_step),
            places(&|symbol| symbol < alphabet.first_plain),
        );
        let gram =
            Known { number, steps: step_places.count_ones() as u8, step_places, special_places };
        self.0[slot(ids)] = Entry { ids: *ids, segment: writer.segment(), gram };
    }

    #[inline(always)]
    pub fn get(&self, ids: &[ProbeId; GRAM], segment: u32) -> Option<Known> {
        let entry = &self.0[slot(ids)];
        (entry.ids == *ids && entry.segment == segment).then_some(entry.gram)
    }
}

#[inline(always)]
fn slot(ids: &[ProbeId; GRAM]) -> usize {
    const ODD: [u64; 4] = [
        0x9e37_79b9_7f4a_7c15,
        0xbf58_476d_1ce4_e5b9,
        0x94d0_49bb_1331_11eb,
        0xd6e8_feb8_6659_fd93,
    ];
    let words = ids
        .as_chunks()
        .0
        .iter()
        .map(|&[low, high]| u64::from(high.get()) << 32 | u64::from(low.get()));
    let hash =
        words.zip(ODD).fold(0u64, |hash, (word, odd)| hash.wrapping_add(word.wrapping_mul(odd)));
    (hash >> (u64::BITS - SLOTS.ilog2())) as usize
}
