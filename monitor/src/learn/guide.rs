//! Finds the neighbour that tells most about where in its bin a number lies.

use super::states::Coded;
use crate::Bin;
use crate::bins::Guided;

/// A neighbour is judged by how well it tells which of so many parts of a bin holds the number.
const PARTS: usize = 4;
/// In nats. Chance alone gains half of one for each free parameter.
const PENALTY: f64 = 1.25;

/// A row's number, and its place.
struct Placed {
    row: usize,
    number: f64,
    bin: usize,
    piece: usize,
}

/// The best of the neighbours, if any helps, with each bin's runs split by its states.
pub fn choose(
    numbers: impl Iterator<Item = f64>,
    coded: &Coded,
    neighbours: &[&Coded],
) -> Option<(usize, Vec<Vec<Guided>>)> {
    let bins = coded.bins.as_ref()?.bins();
    if bins.iter().all(|bin| bin.counts.len() == 1) {
        return None;
    }
    let place = |(row, number): (usize, f64)| {
        let bin = usize::from(coded.codes[row]);
        let piece = bins.get(bin)?.piece_of(number)?;
        Some(Placed { row, number, bin, piece })
    };
    // Unlike `collect`, this makes one plain loop, in which the rows' searches overlap.
    let mut rows = Vec::with_capacity(coded.codes.len());
    numbers.enumerate().filter_map(place).for_each(|placed| rows.push(placed));
    let parts: Vec<Vec<usize>> = bins.iter().map(parts).collect();
    let gains = neighbours.iter().map(|neighbour| gain(&rows, &parts, neighbour)).enumerate();
    let (best, _) = gains.filter(|gain| gain.1 > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((best, split(&rows, bins, neighbours[best])))
}

/// The part of the bin that each piece is in.
fn parts(bin: &Bin) -> Vec<usize> {
    let (total, mut before) = (bin.count() as usize, 0);
    let part = |&count: &u32| {
        before += count as usize;
        (PARTS * (2 * before - count as usize) / (2 * total)).min(PARTS - 1)
    };
    bin.counts.iter().map(part).collect()
}

fn gain(rows: &[Placed], parts: &[Vec<usize>], neighbour: &Coded) -> f64 {
    let width = neighbour.states.len() + 1;
    let mut counts = vec![[0.0; PARTS]; parts.len() * width];
    for &Placed { row, bin, piece, .. } in rows {
        counts[bin * width + usize::from(neighbour.codes[row])][parts[bin][piece]] += 1.0;
    }
    let likelihood = |counts: &[f64; PARTS]| {
        let total: f64 = counts.iter().sum();
        counts.iter().filter(|&&n| n > 0.0).map(|n| n * (n / total).ln()).sum::<f64>()
    };
    let gain = |cells: &[[f64; PARTS]]| {
        let met = cells.iter().filter(|cell| **cell != [0.0; PARTS]);
        let all = std::array::from_fn(|part| cells.iter().map(|cell| cell[part]).sum());
        let used = all.iter().filter(|&&count| count > 0.0).count();
        let parameters = met.clone().count().saturating_sub(1) * used.saturating_sub(1);
        met.map(likelihood).sum::<f64>() - likelihood(&all) - PENALTY * parameters as f64
    };
    counts.chunks(width).map(|cells| gain(&cells[..width - 1])).sum()
}

fn split(rows: &[Placed], bins: &[Bin], guide: &Coded) -> Vec<Vec<Guided>> {
    // Sums in fixed point do not depend on the order of the rows.
    let unit = |bin: &Bin| (bin.extent().high - bin.extent().low) / (1u64 << 52) as f64;
    let units: Vec<f64> = bins.iter().map(unit).collect();
    let mut split = vec![vec![(Vec::new(), 0u128); guide.states.len()]; bins.len()];
    for &Placed { row, number, bin, piece } in rows {
        if let Some((counts, sum)) = split[bin].get_mut(usize::from(guide.codes[row])) {
            counts.resize(bins[bin].counts.len(), 0u32);
            counts[piece] += 1;
            *sum += u128::from(((number - bins[bin].cuts[0]) / units[bin]) as u64);
        }
    }
    let of_bin = |(cells, bin): (Vec<(Vec<u32>, u128)>, &Bin)| {
        let guided = |(state, (counts, sum)): (usize, (Vec<u32>, u128))| {
            let units = sum as f64 / f64::from(counts.iter().sum::<u32>());
            (counts.len() > 1).then(|| Guided {
                state,
                mean: bin.cuts[0] + units * unit(bin),
                counts,
            })
        };
        cells.into_iter().enumerate().filter_map(guided).collect()
    };
    split.into_iter().zip(bins).map(of_bin).collect()
}
