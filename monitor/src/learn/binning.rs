//! Cuts numbers into bins of about equal frequency, and each bin into pieces.
//!
//! Equal numbers stay together. One that would fill a bin by itself gets a bin of its own, and the
//! others share the rest: four bins for `0 0 0 0 0 0 1 2 3 4 5 6` are `0`, `1..2`, `3..4` and `5..6`.
//! A tail that lies far beyond the other numbers shares no bin with them.

use crate::{Bin, Bins};

/// A number, and the rows that have it.
type Tied = (f64, u32);

const DEFAULT_BINS: usize = 20;
/// By default, the table of two binned variables has this many rows for each of its cells.
const ROWS_PER_CELL: usize = 5;
/// A piece has at most one part in so many of its bin's rows, and of its width.
const PIECES: u32 = 32;
/// Most of a far tail is this many times as far from the median as the last ordinary bin starts...
const FAR: f64 = 8.0;
/// ...and it has this many rows.
const LEAST_TAIL: u32 = 5;
/// Up to this, floats hold every whole number and the halves between them.
const MAX_WHOLE: f64 = (1u64 << 51) as f64;

/// The bins' names and the bins, for numbers that ascend.
pub fn bin(numbers: &[Tied], wanted: Option<usize>, open: bool) -> (Vec<String>, Option<Bins>) {
    if numbers.is_empty() {
        return (Vec::new(), None);
    }
    let rows = count(numbers) as usize;
    let wanted = wanted.unwrap_or(match numbers.len() <= DEFAULT_BINS.min(rows / 2) {
        true => DEFAULT_BINS,
        false => (rows / ROWS_PER_CELL).isqrt().clamp(2, DEFAULT_BINS),
    });
    let are_few = numbers.len() <= wanted;
    let groups = if are_few { numbers.chunks(1).collect() } else { split(numbers, wanted) };
    let whole = numbers.iter().all(|&(x, _)| x.fract() == 0.0 && x.abs() <= MAX_WHOLE);
    let edge = |pair: &[&[Tied]]| edge(last(pair[0]), pair[1][0].0, whole);
    let edges: Vec<f64> = groups.windows(2).map(edge).collect();

    let (mut names, mut bins) = (Vec::new(), Vec::new());
    for (index, &numbers) in groups.iter().enumerate() {
        let (below, above) = (index.checked_sub(1).map(|i| edges[i]), edges.get(index).copied());
        let group = Group { numbers, below, above, whole };
        names.push(group.name());
        bins.push(group.bin(open && !are_few));
    }
    (names, Some(Bins { edges, whole, open, guide: None, is_evidence_placed: false, bins }))
}

fn count(numbers: &[Tied]) -> u32 {
    numbers.iter().map(|tied| tied.1).sum()
}

fn last(numbers: &[Tied]) -> f64 {
    numbers[numbers.len() - 1].0
}

/// At most `wanted` groups, from more numbers than that.
fn split(numbers: &[Tied], wanted: usize) -> Vec<&[Tied]> {
    // Take away the heavy numbers, heaviest first, with a bin each.
    let (mut rows, mut bins) = (f64::from(count(numbers)), wanted as f64);
    let mut counts: Vec<u32> = numbers.iter().map(|tied| tied.1).collect();
    counts.sort_unstable();
    let mut heavy = u32::MAX;
    while let Some(most) = counts.pop().filter(|&n| bins > 1.0 && f64::from(n) >= rows / bins) {
        (rows, bins, heavy) = (rows - f64::from(most), bins - 1.0, most);
    }

    let (mut ends, mut held) = (vec![0], 0.0);
    for (index, &(_, count)) in numbers.iter().enumerate() {
        if held > 0.0 && (count >= heavy || held + f64::from(count) / 2.0 > rows / bins.max(1.0)) {
            ends.push(index);
            (rows, bins, held) = (rows - held, bins - 1.0, 0.0);
        }
        match count >= heavy {
            true => ends.push(index + 1),
            false => held += f64::from(count),
        }
    }
    ends.extend((held > 0.0).then_some(numbers.len()));
    let tail = far_tail(numbers, &ends).filter(|_| wanted > 2);
    ends.extend(tail);
    ends.sort_unstable();
    ends.dedup();
    // That, or light numbers between heavy ones, can leave too many groups.
    while ends.len() > wanted + 1 {
        let joined = |&at: &usize| count(&numbers[ends[at - 1]..ends[at + 1]]);
        let inner = (1..ends.len() - 1).filter(|&at| Some(ends[at]) != tail);
        ends.remove(inner.min_by_key(joined).expect("there are three groups"));
    }
    ends.windows(2).map(|ends| &numbers[ends[0]..ends[1]]).collect()
}

/// Where a far tail starts, if there is one: inside one of these groups, or just after it.
///
/// Such runs are the ones that a forecast is wanted for, and in one bin with ordinary runs they would
/// be forecast as those. Exponential and lognormal numbers have none.
fn far_tail(numbers: &[Tied], ends: &[usize]) -> Option<usize> {
    let rows = u64::from(count(numbers));
    let [low, median, high] = [1, 2, 3].map(|quarters| {
        let mut held = 0;
        let reaches = |tied: &&Tied| {
            held += u64::from(tied.1);
            4 * held >= quarters * rows
        };
        numbers.iter().find(reaches).map_or(0.0, |tied| tied.0)
    });
    ends.windows(2).find_map(|group| {
        let reach = (numbers[group[0]].0 - median).max(high - low);
        let beyond =
            |reaches: f64| numbers.partition_point(|tied| tied.0 <= median + reaches * reach);
        let start = Some(beyond(3.0)).filter(|&start| group[0] < start && start <= group[1])?;
        let (tail, far) = (count(&numbers[start..]), count(&numbers[beyond(FAR)..]));
        // Where a wide gap parts the far runs from all others, the last ordinary ones stay out of their bin.
        let distance = |at: usize| numbers[at].0 - median;
        let gap = Some(beyond(FAR))
            .filter(|&at| at < numbers.len() && distance(at) > 3.0 * distance(at - 1));
        (reach > 0.0 && tail >= LEAST_TAIL && far > tail / 2).then(|| gap.unwrap_or(start))
    })
}

/// A number near the middle, at least `low` and less than `high`.
fn edge(low: f64, high: f64, whole: bool) -> f64 {
    let middle = low.midpoint(high);
    let edge = if whole { middle.floor() } else { rounded(middle, (high - low) / 8.0) };
    if edge < high { edge } else { low }
}

/// With as few digits as keep it within `slack`.
fn rounded(number: f64, slack: f64) -> f64 {
    let shorter = (0..16).filter_map(|digits| format!("{number:.digits$e}").parse().ok());
    shorter.into_iter().find(|short: &f64| (short - number).abs() <= slack).unwrap_or(number)
}

fn written(number: f64) -> String {
    match number == 0.0 || (1e-6..1e16).contains(&number.abs()) {
        true => (number + 0.0).to_string(),
        false => format!("{number:e}"),
    }
}

/// The numbers of one bin, and its edges.
struct Group<'a> {
    numbers: &'a [Tied],
    below: Option<f64>,
    above: Option<f64>,
    whole: bool,
}

impl Group<'_> {
    fn name(&self) -> String {
        let (least, most) = (self.numbers[0].0, last(self.numbers));
        let end = |edge: Option<f64>, number| match self.whole {
            true => written(number),
            false => written(edge.unwrap_or_else(|| rounded(number, (most - least) / 200.0))),
        };
        match self.numbers.len() {
            1 => written(least),
            _ => format!("{}..{}", end(self.below, least), end(self.above, most)),
        }
    }

    /// `is_open` allows for values that no run had.
    fn bin(&self, is_open: bool) -> Bin {
        let Self { numbers, whole, .. } = *self;
        let (rows, least) = (count(numbers), numbers[0].0);
        let singles = numbers.iter().filter(|tied| tied.1 == 1).count();
        let is_exact = numbers.len() == 1
            || (numbers.len() <= 2 * PIECES as usize && singles * 20 <= rows as usize);
        let (fullest, widest) =
            ((rows / PIECES).max(4), (last(numbers) - least) / f64::from(PIECES));
        let reach = widest.max((last(numbers) - least) * 2.0 / f64::from(rows));

        let (mut cuts, mut counts) = (Vec::new(), Vec::new());
        let mut may_grow = false;
        for (index, &(number, count)) in numbers.iter().enumerate() {
            let stands_alone = is_exact || count >= fullest;
            let (mut low, mut high) = (number, number);
            if !stands_alone {
                // It stands for the values around it, half way to its neighbours.
                let half_way = |at: usize| numbers.get(at).map(|other| other.0.midpoint(number));
                let before = half_way(index.wrapping_sub(1)).or(self.below).unwrap_or(number);
                let mirrored = if is_open { number + 2.0 * (number - before) } else { number };
                low = before.max(number - reach);
                high = half_way(index + 1).or(self.above).unwrap_or(mirrored).min(number + reach);
            }
            if whole {
                (low, high) = (low.floor().min(number - 1.0), high.floor());
            }
            if cuts.last().is_none_or(|&cut| cut < low) {
                counts.extend(cuts.last().map(|_| 0));
                cuts.push(low);
                may_grow = false;
            }
            match (&mut counts[..], &mut cuts[..]) {
                ([.., held], [.., start, end])
                    if may_grow
                        && !stands_alone
                        && *held + count <= fullest
                        && high - *start <= reach =>
                {
                    (*held, *end) = (*held + count, high);
                }
                _ => {
                    counts.push(count);
                    cuts.push(high);
                }
            }
            may_grow = !stands_alone;
        }
        let excess: f64 = numbers.iter().map(|&(x, count)| (x - least) * f64::from(count)).sum();
        let mean = least + excess / f64::from(rows);
        Bin { mean, cuts, counts, smooth: is_open && singles > 0, ..Bin::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_far_tail_gets_a_bin_of_its_own() {
        let rare = (8..200).map(|number| (f64::from(number), 2));
        let tied: Vec<Tied> = (0..8).map(|number| (f64::from(number), 2400)).chain(rare).collect();
        let names = bin(&tied, Some(8), true).0;
        assert_eq!((names.len(), &names[6..]), (8, &["7..16", "17..199"].map(String::from)[..]));

        // A tail may fill bins of its own, or end in runs that were cut off at one value.
        let body = || (0..100).map(|number| (f64::from(number), 50));
        let far = |rows: u32| (10_000..10_000 + rows).map(|number| (f64::from(number), 1));
        for tail in [Vec::from_iter(far(300)), far(30).chain([(1e6, 400)]).collect()] {
            let numbers = Vec::from_iter(body().chain(tail));
            let groups = split(&numbers, 20);
            assert!(groups.len() <= 20 && groups.iter().any(|group| last(group) == 99.0));
        }

        let levels = (0..20_000).map(|row| 1.0 - f64::from(row) / 20_000.0);
        let exponential: Vec<Tied> = levels.map(|level| (-level.ln(), 1)).collect();
        let skewed: Vec<Tied> = exponential.iter().map(|tied| (tied.0.powi(2), 1)).collect();
        for (numbers, wanted) in [(&exponential, 4), (&exponential, 20), (&skewed, 20)] {
            assert!(split(numbers, wanted).iter().all(|group| group.len() == 20_000 / wanted));
        }
    }
}
