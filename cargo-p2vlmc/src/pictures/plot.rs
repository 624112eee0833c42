//! Distributions as bars in a terminal.

use crate::console::{count, percent};
use p2vlmc_learner::Distribution;
use unicode_width::UnicodeWidthStr;

const ROWS: u64 = 18;
const BAR_WIDTH: usize = 24;
/// Each end of the plot gathers what lies beyond this share.
const TAIL: f64 = 0.0005;

/// Titled distributions side by side, with a row for each range of the cost.
pub fn beside(cost: &str, columns: &[(&str, &Distribution)]) -> String {
    let starts = range_starts(&columns.iter().map(|column| column.1).collect::<Vec<_>>(), ROWS);
    let shares: Vec<Vec<f64>> = columns.iter().map(|(_, d)| shares(d, &starts)).collect();
    let largest = shares.iter().flatten().copied().fold(0.0, f64::max);
    let labels: Vec<String> = (0..starts.len()).map(|row| label(columns, &starts, row)).collect();
    let width = labels.iter().map(|label| label.width()).fold(cost.width(), usize::max);

    let titles = columns.iter().map(|(title, _)| format!(" {title:>8} {:BAR_WIDTH$}", ""));
    let mut lines =
        vec![format!("  {}{cost}{}", " ".repeat(width - cost.width()), titles.collect::<String>())];
    for (row, label) in labels.iter().enumerate() {
        let bars = shares.iter().map(|shares| {
            format!(
                " {:>8} {:BAR_WIDTH$}",
                percent(shares[row]),
                bar(shares[row] / largest, BAR_WIDTH)
            )
        });
        lines.push(format!("  {label:>width$}{}", bars.collect::<String>()));
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// A bar that fills `share` of `width` cells.
pub fn bar(share: f64, width: usize) -> String {
    let eighths = (share * (8 * width) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn values<'a>(columns: &'a [(&str, &Distribution)]) -> impl Iterator<Item = u64> + 'a {
    columns.iter().flat_map(|(_, distribution)| distribution.points()).map(|point| point.0)
}

/// Where each of at most `most` ranges starts, which may widen. The first and the last also take the tails.
pub fn range_starts(distributions: &[&Distribution], most: u64) -> Vec<u64> {
    let quantiles =
        |level| distributions.iter().map(move |distribution| distribution.quantile(level));
    let low = quantiles(TAIL).min().unwrap_or(0);
    let high = quantiles(1.0 - TAIL).max().unwrap_or(0);
    let points = distributions.iter().flat_map(|distribution| distribution.points());
    let mut shown: Vec<u64> =
        points.map(|point| point.0).filter(|value| (low..=high).contains(value)).collect();
    shown.sort_unstable();
    shown.dedup();
    if shown.len() as u64 <= ROWS {
        return shown;
    }
    // Steps often come in multiples. A range that is no multiple of their spacing would draw a comb.
    let spacing = shown.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1);
    let span = ((high - low) / spacing).saturating_add(1);
    let width = span.div_ceil(most);
    let [median, body] =
        [0.5, 0.75].map(|level| (quantiles(level).max().unwrap_or(0).max(low) - low) / spacing);
    if body >= span / ROWS {
        return (low..=high).step_by((width * spacing) as usize).collect();
    }
    // A heavy tail would leave most runs in the first row, so the ranges widen.
    let scale = (median as f64 / 4.0).max(1.0);
    let offset = |row| scale * ((span as f64 / scale + 1.0).powf(row as f64 / most as f64) - 1.0);
    let mut starts = Vec::from_iter((0..most).map(|row| low + offset(row) as u64 * spacing));
    starts.dedup();
    starts
}

fn row_of(value: u64, starts: &[u64]) -> usize {
    starts.partition_point(|&start| start <= value).saturating_sub(1)
}

pub fn shares(distribution: &Distribution, starts: &[u64]) -> Vec<f64> {
    let mut shares = vec![0.0; starts.len()];
    distribution.points().iter().for_each(|&(value, p)| shares[row_of(value, starts)] += p);
    shares
}

fn label(columns: &[(&str, &Distribution)], starts: &[u64], row: usize) -> String {
    let inside = || values(columns).filter(|&value| row_of(value, starts) == row);
    let last = starts.get(row + 1).map(|next| next - 1);
    match (inside().min(), inside().max(), last) {
        (Some(least), Some(most), _) if least == most => count(least),
        (Some(least), _, Some(last)) if least < starts[row] => format!("≤ {}", count(last)),
        (_, _, Some(last)) => format!("{}–{}", count(starts[row]), count(last)),
        (least, _, None) => format!("≥ {}", count(least.unwrap_or(starts[row]).min(starts[row]))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_get_a_row_each() {
        let truth = Distribution::from_weights([(0, 1.0), (2000, 1.0)]);
        let model = Distribution::from_weights([(0, 1.0), (1, 2.0), (2000, 1.0)]);
        insta::assert_snapshot!(beside("cost", &[("truth", &truth), ("model", &model)]));
    }

    #[test]
    fn a_heavy_tail_leaves_room_for_the_body() {
        let body = (100..5000).map(|steps| (2 * steps, 1.0));
        let heavy = Distribution::from_weights(body.chain((1..100).map(|far| (10_000 * far, 1.0))));
        let starts = range_starts(&[&heavy], ROWS);
        assert!(starts.len() == 18 && starts.iter().all(|start| start % 2 == 0), "{starts:?}");
        assert!(shares(&heavy, &starts).iter().all(|&share| share < 0.4), "{starts:?}");
    }

    #[test]
    fn a_long_tail_is_gathered_in_the_last_row() {
        let geometric =
            Distribution::from_weights((0..400).map(|n| (3 * n, 0.8f64.powi(n as i32))));
        insta::assert_snapshot!(beside("steps", &[("model", &geometric)]));
    }
}
