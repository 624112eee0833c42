//! Multiplies factors and sums one variable out.
//!
//! Each factor knows a bound on its least entry above zero. While the product of those bounds is a
//! normal number, nothing can underflow, and plain arithmetic serves. Otherwise the bucket is done
//! in logarithms. A message stays in logarithms only if its entries are too far apart to rescale.

use super::kernel::{Loops, Operand, Wheel, times};

/// A product of entries that is at least this large has lost no precision.
const SAFE: f64 = 1e-290;
/// A message whose bound falls below this is rescaled, and its bound is measured.
const SMALL: f64 = 1e-60;

/// A variable of a factor.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Its place in the order of elimination.
    pub rank: u32,
    pub size: u32,
    /// How far apart its states' entries are.
    pub stride: u32,
}

/// How to read a factor's entries.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// No entry is between zero and this. Zero if the entries are logarithms.
    pub least: f64,
    /// The logarithm of what every entry must be multiplied by.
    pub ln_factor: f64,
}

impl Scale {
    pub fn plain(least: f64) -> Self {
        Self { least, ln_factor: 0.0 }
    }

    pub fn is_logarithmic(self) -> bool {
        self.least == 0.0
    }
}

/// A function of some variables' states.
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    pub axes: &'a [Axis],
    pub values: &'a [f64],
    pub scale: Scale,
}

/// Where a factor is kept.
#[derive(Debug)]
pub struct Slot {
    pub axes: Vec<Axis>,
    /// A larger factor may have left more than the axes need. A table's stay in the network.
    pub values: Vec<f64>,
    /// Where the entries that agree with the evidence start.
    pub start: usize,
    pub scale: Scale,
}

impl Default for Slot {
    fn default() -> Self {
        Self { axes: Vec::new(), values: Vec::new(), start: 0, scale: Scale::plain(1.0) }
    }
}

/// Room to work in.
#[derive(Debug, Default)]
pub struct Multiplier {
    loops: Loops,
    /// The operands' axes but the summed one, each with its operand.
    links: Vec<(usize, Axis)>,
}

impl Multiplier {
    /// With room for so many factors in a bucket, of so many axes and states.
    pub fn new(factors: usize, axes: usize, states: usize) -> Self {
        let loops = Loops {
            weights: Vec::with_capacity(states),
            operands: Vec::with_capacity(factors),
            run: 1,
            wheels: Vec::with_capacity(axes),
            jumps: Vec::with_capacity(factors * axes),
        };
        Self { loops, links: Vec::with_capacity(factors * axes) }
    }

    /// Multiplies the factors, and sums over the variable with this rank and so many states, which
    /// all of them have unless it has just one.
    ///
    /// The later a variable is summed out, the faster it changes in the result. So the messages in
    /// a bucket agree with each other, and with their product, on what lies side by side.
    pub fn multiply<'a>(
        &mut self,
        factors: impl Iterator<Item = Factor<'a>> + Clone,
        summed: (u32, usize),
        into: &mut Slot,
    ) {
        let scale = self.gather::<false>(factors.clone(), summed, &mut into.axes);
        let is_plain = scale.least >= SAFE;
        if !is_plain {
            self.gather::<true>(factors, summed, &mut into.axes);
        }
        let entries = self.arrange(&mut into.axes);
        if into.values.len() < entries {
            into.values.resize(entries, 0.0);
        }
        let sums = &mut into.values[..entries];
        // SAFETY: the steps follow each factor's own axes, which `gather` found to be within it.
        unsafe {
            if is_plain { self.loops.sum::<false>(sums) } else { self.loops.sum::<true>(sums) }
        }
        into.scale = match scale.least {
            SMALL.. => scale,
            SAFE.. => rescale(sums, scale.ln_factor),
            _ => rescale_logarithms(sums, scale.ln_factor),
        };
    }

    /// Finds the weights, the operands and the result's axes. Returns the scale of the product.
    fn gather<'a, const LOG: bool>(
        &mut self,
        factors: impl Iterator<Item = Factor<'a>>,
        (summed, states): (u32, usize),
        result: &mut Vec<Axis>,
    ) -> Scale {
        let Self { loops: Loops { weights, operands, .. }, links } = self;
        weights.clear();
        weights.resize(states, f64::from(!LOG));
        operands.clear();
        links.clear();
        result.clear();
        let mut product = Scale::plain(1.0);
        for Factor { axes, values, scale } in factors {
            product.least *= scale.least;
            product.ln_factor += scale.ln_factor;
            let is_logarithmic = scale.is_logarithmic();
            if let [Axis { rank, stride, .. }] = *axes
                && rank == summed
            {
                for (state, weight) in weights.iter_mut().enumerate() {
                    *weight =
                        times::<LOG>(*weight, values[state * stride as usize], is_logarithmic);
                }
                continue;
            }
            let (mut state_step, mut last) = (0, 0);
            for &axis in axes {
                last += (axis.size as usize - 1) * axis.stride as usize;
                if axis.rank == summed {
                    state_step = axis.stride as usize;
                    continue;
                }
                links.push((operands.len(), axis));
                let at = position(result, axis);
                if result.get(at).is_none_or(|other| other.rank != axis.rank) {
                    result.push(axis);
                    (at + 1..result.len()).rev().for_each(|at| result.swap(at - 1, at));
                }
            }
            assert!(last < values.len());
            let (number, first) = (operands.len(), values.as_ptr());
            operands.push(Operand { number, first, state_step, run_step: 0, is_logarithmic });
        }
        product
    }

    /// Lays the result out, and sets the loops to walk through it. Returns how many entries it has.
    fn arrange(&mut self, result: &mut [Axis]) -> usize {
        let Loops { operands, run, wheels, jumps, .. } = &mut self.loops;
        let count = operands.len();
        // At first, these are the operands' strides along each axis.
        jumps.clear();
        jumps.resize(result.len() * count, 0);
        for &(operand, axis) in &self.links {
            jumps[position(result, axis) * count + operand] = axis.stride as isize;
        }
        operands
            .iter_mut()
            .zip(&*jumps)
            .for_each(|(operand, &step)| operand.run_step = step as usize);
        wheels.clear();
        *run = 1;
        let mut entries = 1;
        for (at, axis) in result.iter_mut().enumerate() {
            let mut strides = operands.iter().zip(&jumps[at * count..]);
            if wheels.is_empty() && strides.all(|(o, &stride)| o.run_step * *run == stride as usize)
            {
                *run *= axis.size as usize;
            } else {
                wheels.push(Wheel { size: axis.size, state: 0 });
            }
            axis.stride = entries;
            entries *= axis.size;
        }
        let in_run = result.len() - wheels.len();
        for operand in 0..count {
            let mut wound = 0;
            for (at, wheel) in wheels.iter().enumerate() {
                let stride = jumps[(in_run + at) * count + operand];
                jumps[at * count + operand] = stride - wound;
                wound += stride * (wheel.size as isize - 1);
            }
        }
        entries as usize
    }
}

/// Where an axis belongs among those of a result.
fn position(result: &[Axis], axis: Axis) -> usize {
    result.iter().filter(|other| other.rank > axis.rank).count()
}

/// Makes the entries sum to 1.
fn rescale(values: &mut [f64], ln_factor: f64) -> Scale {
    let total = super::sum(values);
    if total == 0.0 {
        return Scale::plain(1.0);
    }
    let inverse = total.recip();
    values.iter_mut().for_each(|value| *value *= inverse);
    Scale { least: least_positive(values), ln_factor: ln_factor + total.ln() }
}

/// The same for logarithms, which become plain numbers if none is then too small.
fn rescale_logarithms(values: &mut [f64], ln_factor: f64) -> Scale {
    let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if most == f64::NEG_INFINITY {
        values.fill(0.0);
        return Scale::plain(1.0);
    }
    values.iter_mut().for_each(|value| *value -= most);
    if values.iter().any(|&value| value < SAFE.ln() && value != f64::NEG_INFINITY) {
        return Scale { least: 0.0, ln_factor: ln_factor + most };
    }
    values.iter_mut().for_each(|value| *value = value.exp());
    rescale(values, ln_factor + most)
}

pub fn least_positive(values: &[f64]) -> f64 {
    // Less one, the bits of zero are the greatest, and those of other numbers keep their order.
    let bits = values.iter().map(|value| value.to_bits().wrapping_sub(1));
    f64::from_bits(bits.fold(1f64.to_bits() - 1, u64::min) + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    /// Variable 0 is summed out. Each factor lists its variables, fastest first.
    fn check(sizes: &[u32], factors: &[Vec<u32>], least: f64) {
        let tables: Vec<(Vec<Axis>, Vec<f64>)> = (factors.iter().zip(1..))
            .map(|(ranks, number)| {
                let mut entries = 1;
                let axis = |&rank: &u32| {
                    let (size, stride) = (sizes[rank as usize], entries);
                    entries *= size;
                    Axis { rank, size, stride }
                };
                let axes = ranks.iter().map(axis).collect();
                (axes, (0..entries).map(|at| f64::from((at * at + number) % 17) / 16.0).collect())
            })
            .collect();
        let factors =
            tables.iter().map(|(axes, values)| Factor { axes, values, scale: Scale::plain(least) });
        let mut result = Slot::default();
        Multiplier::default().multiply(factors, (0, sizes[0] as usize), &mut result);

        for (entry, found) in (0u32..).zip(&result.values) {
            let mut states = vec![0; sizes.len()];
            result.axes.iter().for_each(|a| states[a.rank as usize] = entry / a.stride % a.size);
            let term = |state| {
                states[0] = state;
                let at = |axes: &[Axis]| -> u32 {
                    axes.iter().map(|axis| states[axis.rank as usize] * axis.stride).sum()
                };
                tables.iter().map(|(axes, values)| values[at(axes) as usize]).product::<f64>()
            };
            let expected: f64 = (0..sizes[0]).map(term).sum();
            assert!((found * result.scale.ln_factor.exp() - expected).abs() <= 1e-12 * expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_bucket_gives_the_sums_of_its_products(
            sizes in vec(select(&[2, 2, 3, 4, 5, 7, 8, 9, 13]), 4),
            orders in vec((Just(vec![0, 1, 2, 3]).prop_shuffle(), 0..16u32), 1..7),
            // The lesser bound makes it work in logarithms.
            least in select(&[0.01, 0.01, 0.01, 1e-300]),
        ) {
            let some = |(order, set): (Vec<u32>, u32)| {
                order.into_iter().filter(|rank| (set | 1) >> rank & 1 == 1).collect()
            };
            check(&sizes, &orders.into_iter().map(some).collect::<Vec<_>>(), least);
        }
    }
}
