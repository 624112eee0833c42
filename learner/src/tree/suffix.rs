//! Sorts all histories at once, in linear time: they are the suffixes of the reversed text.

use super::prefixes::{Occurrence, Prefixes};
use crate::LocationId;
use crate::paths::SEPARATOR;
use libsais::SuffixArrayConstruction;

/// The occurrences by their history, each with how much of it the one before shares.
pub fn sort(prefixes: &Prefixes<'_>, bound: usize) -> impl Iterator<Item = (Occurrence, u32)> {
    let text = prefixes.text;
    let (suffixes, shared_by_suffix) = suffix_array(text, bound);
    let mut weights = vec![0u32; text.len() + 1];
    prefixes.for_each(|occurrence, _| weights[occurrence.end as usize] = occurrence.weight);
    let mut shared = 0;
    suffixes.into_iter().filter_map(move |suffix| {
        shared = shared.min(shared_by_suffix[suffix as usize] as u32);
        let end = text.len() - suffix as usize;
        (weights[end] > 0 && text[end - 1] != SEPARATOR).then(|| {
            let occurrence = Occurrence { end: end as u32, next: text[end], weight: weights[end] };
            (occurrence, std::mem::replace(&mut shared, u32::MAX))
        })
    })
}

/// The suffix array of the reversed text, and what each suffix shares with the one before it there.
fn suffix_array(text: &[LocationId], bound: usize) -> (Vec<i32>, Vec<i32>) {
    // Each separator is a symbol of its own, so that no shared history crosses one.
    let mut separator = bound as i32 - 1;
    let symbol = |&location: &LocationId| match location {
        SEPARATOR => {
            separator += 1;
            separator
        }
        location => location.get() as i32,
    };
    let mut reversed: Vec<i32> = text.iter().rev().map(symbol).collect();
    let (suffixes, shared, ..) = SuffixArrayConstruction::for_text_mut(&mut reversed)
        .in_owned_buffer32()
        .single_threaded()
        .run()
        .and_then(|suffixes| suffixes.plcp_construction().single_threaded().run())
        .expect("libsais fails only on invalid arguments or when out of memory")
        .into_parts();
    (suffixes, shared)
}
