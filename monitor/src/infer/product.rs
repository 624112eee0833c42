//! Multiplies factors and sums one variable out.
//!
//! Each factor knows a bound on its least entry above zero. While the product of those bounds is a
//! normal number, nothing can underflow, and plain arithmetic serves. Otherwise the same loops run
//! on logarithms. A message stays in logarithms only if its entries are too far apart to rescale.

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

trait Arithmetic {
    const ZERO: f64;
    const ONE: f64;
    fn read(value: f64, scale: Scale) -> f64;
    fn times(a: f64, b: f64) -> f64;
    fn plus(a: f64, b: f64) -> f64;
}

struct Plain;

impl Arithmetic for Plain {
    const ZERO: f64 = 0.0;
    const ONE: f64 = 1.0;

    fn read(value: f64, _: Scale) -> f64 {
        value
    }

    fn times(a: f64, b: f64) -> f64 {
        a * b
    }

    fn plus(a: f64, b: f64) -> f64 {
        a + b
    }
}

struct Logarithms;

impl Arithmetic for Logarithms {
    const ZERO: f64 = f64::NEG_INFINITY;
    const ONE: f64 = 0.0;

    fn read(value: f64, scale: Scale) -> f64 {
        if scale.is_logarithmic() { value } else { value.ln() }
    }

    fn times(a: f64, b: f64) -> f64 {
        a + b
    }

    fn plus(a: f64, b: f64) -> f64 {
        let (low, high) = (a.min(b), a.max(b));
        if low == Self::ZERO { high } else { high + (low - high).exp().ln_1p() }
    }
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
    row: Vec<f64>,
}

#[derive(Debug)]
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
            weights: vec![0.0; sizes.iter().max().map_or(1, |&most| most as usize)],
            wide: Vec::new(),
            indices: Vec::new(),
            row: vec![0.0; MAX_BLOCK],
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
        output.values.clear();
        if scale.least >= SAFE {
            output.values.resize(entries, Plain::ZERO);
            self.add_products::<Plain>(ids, factor, summed, output.axes, output.values);
            if scale.least < SMALL { rescale(output.values, scale.ln_factor) } else { scale }
        } else {
            output.values.resize(entries, Logarithms::ZERO);
            self.add_products::<Logarithms>(ids, factor, summed, output.axes, output.values);
            rescale_logarithms(output.values, scale.ln_factor)
        }
    }

    fn add_products<'a, A: Arithmetic>(
        &mut self,
        ids: impl Iterator<Item = u32>,
        factor: impl Fn(u32) -> Factor<'a>,
        summed: Option<u32>,
        axes: &[Axis],
        values: &mut [f64],
    ) {
        let Self { sizes, states, weights, wide, indices, row } = self;
        let size = |axis: &Axis| sizes[axis.variable as usize] as usize;
        let (mut block, mut inner) = (1, 0);
        while block < MIN_BLOCK && axes.get(inner).is_some_and(|a| block * size(a) <= MAX_BLOCK) {
            block *= size(&axes[inner]);
            inner += 1;
        }
        let (inner, outer) = axes.split_at(inner);

        let weights = &mut weights[..summed.map_or(1, |v| sizes[v as usize] as usize)];
        weights.fill(A::ONE);
        wide.clear();
        indices.clear();
        for id in ids {
            let Factor { axes, values, scale } = factor(id);
            let stride_of = |v| axes.iter().find(|a| a.variable == v).map_or(0, |a| a.stride);
            let stride = summed.map_or(0, stride_of) as usize;
            if summed.is_some() && axes.len() == 1 {
                for (state, weight) in weights.iter_mut().enumerate() {
                    *weight = A::times(*weight, A::read(values[state * stride], scale));
                }
                continue;
            }
            wide.push(Wide { id, stride, start: 0 });
            let first = indices.len();
            indices.resize(first + block, 0);
            let own = &mut indices[first..];
            for axis in inner {
                let (done, step) = (axis.stride as usize, stride_of(axis.variable));
                for at in done..done * size(axis) {
                    own[at] = own[at - done] + step;
                }
            }
        }
        let Some(last) = wide.len().checked_sub(1) else {
            values.fill(weights.iter().fold(A::ZERO, |sum, &weight| A::plus(sum, weight)));
            return;
        };

        let row = &mut row[..block];
        let mut rest = values;
        while let Some((sums, later)) = rest.split_at_mut_checked(block) {
            rest = later;
            for (state, &weight) in weights.iter().enumerate().filter(|w| *w.1 != A::ZERO) {
                for (at, input) in wide.iter().enumerate() {
                    let Factor { values, scale, .. } = factor(input.id);
                    let values = &values[input.start + state * input.stride..];
                    let entries = indices[at * block..][..block].iter();
                    let entries = entries.map(|&index| A::read(values[index as usize], scale));
                    let cells = sums.iter_mut().zip(row.iter_mut()).zip(entries);
                    match (at == 0, at == last) {
                        (true, true) => {
                            cells.for_each(|((s, _), x)| *s = A::plus(*s, A::times(weight, x)))
                        }
                        (true, false) => cells.for_each(|((_, r), x)| *r = A::times(weight, x)),
                        (false, false) => cells.for_each(|((_, r), x)| *r = A::times(*r, x)),
                        (false, true) => {
                            cells.for_each(|((s, r), x)| *s = A::plus(*s, A::times(*r, x)))
                        }
                    }
                }
            }
            // After the last block, every state is back at zero.
            for axis in outer {
                let state = &mut states[axis.variable as usize];
                *state = if *state as usize + 1 < size(axis) { *state + 1 } else { 0 };
                if *state > 0 {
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
    let most = values.iter().copied().fold(Logarithms::ZERO, f64::max);
    if most == Logarithms::ZERO {
        values.fill(0.0);
        return Scale::plain(1.0);
    }
    values.iter_mut().for_each(|value| *value -= most);
    if values.iter().any(|&value| value < SAFE.ln() && value != Logarithms::ZERO) {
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
