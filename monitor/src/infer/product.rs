//! Multiplies factors and sums one variable out.
//!
//! Each factor knows a bound on its least entry above zero. While the product of those bounds is a
//! normal number, nothing can underflow, and plain arithmetic serves. Otherwise the bucket is done
//! in logarithms. A message stays in logarithms only if its entries are too far apart to rescale.

use super::kernel::{self, Operand};

/// The inner loops run over a block of the result, with a table of indices for each factor.
const MIN_BLOCK: usize = 64;
const MAX_BLOCK: usize = 1024;
/// A product of entries that is at least this large has lost no precision.
const SAFE: f64 = 1e-290;
/// A message whose bound falls below this is rescaled, and its bound is measured.
const SMALL: f64 = 1e-60;

/// A variable of a factor, and how far apart its states' entries are.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub variable: u32,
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

/// A factor that is being made.
pub struct Output<'a> {
    /// Those already there stay first, and so fastest.
    pub axes: &'a mut Vec<Axis>,
    pub values: &'a mut Vec<f64>,
}

/// Room to work in.
#[derive(Debug)]
pub struct Multiplier {
    /// Each variable's number of states.
    sizes: Vec<u32>,
    /// Each variable's state in the current block. Zero for those that vary within it.
    states: Vec<u32>,
    /// For each state of the summed variable: the product of the factors of that alone.
    weights: Vec<f64>,
    /// The other factors.
    wide: Vec<Wide>,
    /// For each of those, where each entry of a block is.
    indices: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
struct Wide {
    id: u32,
    /// Of the summed variable.
    stride: usize,
    /// Where the current block starts.
    start: usize,
}

impl Multiplier {
    pub fn new(sizes: Vec<u32>) -> Self {
        Self {
            states: vec![0; sizes.len()],
            weights: Vec::with_capacity(sizes.iter().max().map_or(1, |&most| most as usize)),
            wide: Vec::new(),
            indices: Vec::new(),
            sizes,
        }
    }

    /// Makes room for buckets of so many factors, and messages of so many entries.
    pub fn reserve(&mut self, factors: usize, entries: usize) {
        self.wide.reserve_exact(factors);
        self.indices.reserve_exact(factors * entries.min(MAX_BLOCK));
    }

    pub fn size(&self, variable: u32) -> usize {
        self.sizes[variable as usize] as usize
    }

    /// Multiplies the factors with these ids, and sums over a variable that all of them have.
    pub fn multiply<'a>(
        &mut self,
        ids: impl Iterator<Item = u32> + Clone,
        factor: impl Fn(u32) -> Factor<'a> + Copy,
        summed: Option<u32>,
        output: Output<'_>,
    ) -> Scale {
        let mut entries: usize = output.axes.iter().map(|axis| self.size(axis.variable)).product();
        let mut scale = Scale::plain(1.0);
        for Factor { axes, scale: own, .. } in ids.clone().map(factor) {
            scale.least *= own.least;
            scale.ln_factor += own.ln_factor;
            for &Axis { variable, .. } in axes {
                if Some(variable) != summed && output.axes.iter().all(|a| a.variable != variable) {
                    output.axes.push(Axis { variable, stride: entries as u32 });
                    entries *= self.size(variable);
                }
            }
        }
        output.values.resize(entries, 0.0);
        let is_plain = scale.least >= SAFE;
        let (block, outer) = self.prepare(ids, factor, summed, output.axes, is_plain);
        self.sum_blocks(factor, outer, output.values, block, is_plain);
        match scale.least {
            SMALL.. => scale,
            SAFE.. => rescale(output.values, scale.ln_factor),
            _ => rescale_logarithms(output.values, scale.ln_factor),
        }
    }

    /// Fills in the weights and the indices. Returns the size of a block, and the axes outside it.
    fn prepare<'a, 'b>(
        &mut self,
        ids: impl Iterator<Item = u32>,
        factor: impl Fn(u32) -> Factor<'a>,
        summed: Option<u32>,
        axes: &'b [Axis],
        is_plain: bool,
    ) -> (usize, &'b [Axis]) {
        let Self { sizes, weights, wide, indices, .. } = self;
        let size = |axis: &Axis| sizes[axis.variable as usize] as usize;
        let (mut block, mut inner) = (1, 0);
        while block < MIN_BLOCK && axes.get(inner).is_some_and(|a| block * size(a) <= MAX_BLOCK) {
            block *= size(&axes[inner]);
            inner += 1;
        }
        weights.clear();
        weights.resize(summed.map_or(1, |v| sizes[v as usize] as usize), f64::from(is_plain));
        wide.clear();
        for id in ids {
            let Factor { axes: own, values, scale } = factor(id);
            let stride_of = |v| own.iter().find(|a| a.variable == v).map_or(0, |a| a.stride);
            let stride = summed.map_or(0, stride_of) as usize;
            if summed.is_some() && own.len() == 1 {
                let pairs =
                    weights.iter_mut().enumerate().map(|(state, w)| (w, values[state * stride]));
                match is_plain {
                    true => pairs.for_each(|(weight, value)| *weight *= value),
                    false => pairs
                        .for_each(|(weight, x)| *weight += kernel::ln(x, scale.is_logarithmic())),
                }
                continue;
            }
            let first = wide.len() * block;
            wide.push(Wide { id, stride, start: 0 });
            if indices.len() < first + block {
                indices.resize(first + block, 0);
            }
            indices[first] = 0;
            for axis in &axes[..inner] {
                let (done, rest) = indices[first..].split_at_mut(axis.stride as usize);
                let (step, mut at) = (stride_of(axis.variable), 0);
                for state in 1..size(axis) as u32 {
                    rest[at..][..done.len()]
                        .iter_mut()
                        .zip(&*done)
                        .for_each(|(new, old)| *new = old + state * step);
                    at += done.len();
                }
            }
        }
        (block, &axes[inner..])
    }

    fn sum_blocks<'a>(
        &mut self,
        factor: impl Fn(u32) -> Factor<'a>,
        outer: &[Axis],
        mut rest: &mut [f64],
        block: usize,
        is_plain: bool,
    ) {
        let Self { sizes, states, weights, wide, indices } = self;
        while let Some((sums, later)) = rest.split_at_mut_checked(block) {
            rest = later;
            let operand = |at: usize| {
                let (Wide { id, stride, start }, indices) =
                    (wide[at], &indices[at * block..][..block]);
                let Factor { values, scale, .. } = factor(id);
                // SAFETY: the last entry of a block has the last state of each axis.
                unsafe { Operand::new(&values[start..], indices, stride, scale.is_logarithmic()) }
            };
            match is_plain {
                true => kernel::plain(sums, weights, wide.len(), operand),
                false => kernel::logarithmic(sums, weights, wide.len(), operand),
            }
            // After the last block, every state is back at zero.
            for variable in outer.iter().map(|axis| axis.variable as usize) {
                let next = states[variable] + 1;
                states[variable] = if next < sizes[variable] { next } else { 0 };
                if states[variable] > 0 {
                    break;
                }
            }
            for input in wide.iter_mut().filter(|_| !rest.is_empty()) {
                let axes = factor(input.id).axes.iter();
                input.start = axes.map(|a| (states[a.variable as usize] * a.stride) as usize).sum();
            }
        }
    }
}

/// Makes the entries sum to 1.
fn rescale(values: &mut [f64], ln_factor: f64) -> Scale {
    let total: f64 = values.iter().sum();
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
