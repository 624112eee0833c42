//! The inner loops: a block of sums of products.

/// A factor's entries for a block of the result.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    values: &'a [f64],
    /// Where each entry of the block is, for the first state of the summed variable.
    indices: &'a [u32],
    /// How much further it is for each next state.
    stride: usize,
    is_logarithmic: bool,
}

impl<'a> Operand<'a> {
    /// # Safety
    ///
    /// No index is greater than the last.
    pub unsafe fn new(
        values: &'a [f64],
        indices: &'a [u32],
        stride: usize,
        is_logarithmic: bool,
    ) -> Self {
        debug_assert_eq!(indices.iter().max(), indices.last());
        Self { values, indices, stride, is_logarithmic }
    }

    fn at(&self, entry: usize, state: usize) -> f64 {
        self.values[self.indices[entry] as usize + state * self.stride]
    }
}

/// Sets each of `sums` to the sum, over the states, of a weight times the `count` operands' entries.
#[inline]
pub fn plain<'a>(
    sums: &mut [f64],
    weights: &[f64],
    count: usize,
    operand: impl Fn(usize) -> Operand<'a>,
) {
    match count {
        0 => sums.fill(weights.iter().sum()),
        1 => by_states(sums, weights, [operand(0)]),
        2 => by_states(sums, weights, [0, 1].map(operand)),
        3 => by_states(sums, weights, [0, 1, 2].map(operand)),
        4 => by_states(sums, weights, [0, 1, 2, 3].map(operand)),
        5 => by_states(sums, weights, [0, 1, 2, 3, 4].map(operand)),
        _ => {
            sums.fill(0.0);
            // A part of the block at a time, and within it an operand at a time.
            for (part, sums) in sums.chunks_mut(32).enumerate() {
                for (state, &weight) in weights.iter().enumerate() {
                    let products = &mut [weight; 32][..sums.len()];
                    for operand in (0..count).map(&operand) {
                        (part * 32..)
                            .zip(&mut *products)
                            .for_each(|(at, p)| *p *= operand.at(at, state));
                    }
                    sums.iter_mut().zip(products).for_each(|(sum, product)| *sum += *product);
                }
            }
        }
    }
}

/// Gives the compiler the usual numbers of states, so that it unrolls the sum.
#[inline(never)]
fn by_states<const N: usize>(sums: &mut [f64], weights: &[f64], operands: [Operand; N]) {
    match *weights {
        [a, b] => sum_products(sums, &[a, b], operands),
        [a, b, c] => sum_products(sums, &[a, b, c], operands),
        [a, b, c, d] => sum_products(sums, &[a, b, c, d], operands),
        [a, b, c, d, e] => sum_products(sums, &[a, b, c, d, e], operands),
        _ => sum_products(sums, weights, operands),
    }
}

#[inline(always)]
fn sum_products<const N: usize>(sums: &mut [f64], weights: &[f64], operands: [Operand; N]) {
    for Operand { values, indices, stride, .. } in operands {
        assert!(indices.len() == sums.len() && !sums.is_empty());
        assert!(indices[sums.len() - 1] as usize + (weights.len() - 1) * stride < values.len());
    }
    // Several sums at a time keep the adders busy.
    let (fours, rest) = sums.as_chunks_mut::<4>();
    for (at, four) in fours.iter_mut().enumerate() {
        // SAFETY: these are entries of the block, whose greatest index was checked above.
        *four = unsafe { sums_from(4 * at, weights, &operands) };
    }
    for (at, sum) in rest.iter_mut().enumerate() {
        // SAFETY: as above.
        [*sum] = unsafe { sums_from(4 * fours.len() + at, weights, &operands) };
    }
}

/// # Safety
///
/// Each operand has indices for `SUMS` entries from `first`, and values for all their states.
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "closures here are not inlined, and are three times as slow"
)]
unsafe fn sums_from<const SUMS: usize, const N: usize>(
    first: usize,
    weights: &[f64],
    operands: &[Operand; N],
) -> [f64; SUMS] {
    let mut sums = [0.0; SUMS];
    for state in 0..weights.len() {
        for at in 0..SUMS {
            let mut product = weights[state];
            for Operand { values, indices, stride, .. } in operands {
                // SAFETY: as the caller promises.
                product *= unsafe {
                    values
                        .get_unchecked(*indices.get_unchecked(first + at) as usize + state * stride)
                };
            }
            sums[at] += product;
        }
    }
    sums
}

/// As [`plain`], but the weights and the sums are logarithms.
pub fn logarithmic<'a>(
    sums: &mut [f64],
    weights: &[f64],
    count: usize,
    operand: impl Fn(usize) -> Operand<'a>,
) {
    for (entry, sum) in sums.iter_mut().enumerate() {
        let term = |(state, weight): (usize, &f64)| {
            let operands = (0..count).map(&operand);
            weight + operands.map(|o| ln(o.at(entry, state), o.is_logarithmic)).sum::<f64>()
        };
        *sum = weights.iter().enumerate().map(term).fold(f64::NEG_INFINITY, |a, b| {
            let (low, high) = (a.min(b), a.max(b));
            if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
        });
    }
}

pub fn ln(value: f64, is_logarithmic: bool) -> f64 {
    if is_logarithmic { value } else { value.ln() }
}
