//! The inner loops: sums of products, for several neighbouring entries of the result at a time.
//!
//! The result is made a *run* at a time: a stretch along which every operand moves in equal steps.
//! An operand mostly stands still along a run, or lies side by side, and both suit vector
//! instructions. An odometer then takes the operands to the next run.

/// What to multiply and sum, and how to walk through it.
#[derive(Debug, Default)]
pub struct Loops {
    /// For each state of the summed variable: the product of the factors of that alone.
    pub weights: Vec<f64>,
    /// The other factors.
    pub operands: Vec<Operand>,
    /// The entries in a run.
    pub run: usize,
    /// The result's axes outside a run, fastest first.
    pub wheels: Vec<Wheel>,
    /// For each wheel, and each operand: how far it moves when that is the last wheel to turn.
    pub jumps: Vec<isize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// Its place among each wheel's jumps.
    pub number: usize,
    /// The entry for the current place in the result, and the first state of the summed variable.
    pub first: *const f64,
    /// How much further it is for each next state, and for each next entry of the run.
    pub state_step: usize,
    pub run_step: usize,
    pub is_logarithmic: bool,
}

// SAFETY: the pointer is only read during the multiplication that set it.
unsafe impl Send for Operand {}
// SAFETY: as above.
unsafe impl Sync for Operand {}

#[derive(Clone, Copy, Debug)]
pub struct Wheel {
    pub size: u32,
    pub state: u32,
}

impl Loops {
    /// Sets each of `sums` to the sum, over the states, of a weight times the operands' entries.
    /// With `LOG`, the weights and the sums are logarithms.
    ///
    /// # Safety
    ///
    /// Each operand has a value at every place that its steps and jumps lead to.
    pub unsafe fn sum<const LOG: bool>(&mut self, sums: &mut [f64]) {
        // SAFETY: as the caller promises, and no run is shorter than its lanes.
        unsafe {
            match self.run {
                _ if LOG => self.sum_any::<1, true>(sums),
                1 => self.sum_plain::<1>(sums),
                2 => self.sum_plain::<2>(sums),
                3 => self.sum_plain::<3>(sums),
                4 | 6 | 7 => self.sum_plain::<4>(sums),
                5 => self.sum_plain::<5>(sums),
                run if run % 8 == 0 || run < 10 => self.sum_plain::<8>(sums),
                _ => self.sum_plain::<10>(sums),
            }
        }
    }

    /// Gives the compiler the usual kinds of bucket, so that it keeps their operands in registers.
    unsafe fn sum_plain<const LANES: usize>(&mut self, sums: &mut [f64]) {
        let with_step = |step| self.operands.iter().filter(|o| o.run_step == step).count();
        let kind = (self.operands.len(), with_step(0), with_step(1));
        self.operands.sort_unstable_by_key(|operand| operand.run_step);
        // SAFETY: as for `sum`, and the operands with the steps 0 and 1 come first.
        unsafe {
            match kind {
                (1, 0, 1) => self.sum_some::<LANES, 1, 0, 1>(sums),
                (1, ..) => self.sum_some::<LANES, 1, 0, 0>(sums),
                (2, 1, 1) => self.sum_some::<LANES, 2, 1, 1>(sums),
                (2, 1, _) => self.sum_some::<LANES, 2, 1, 0>(sums),
                (2, 0, 2) => self.sum_some::<LANES, 2, 0, 2>(sums),
                (2, 0, 1) => self.sum_some::<LANES, 2, 0, 1>(sums),
                (2, ..) => self.sum_some::<LANES, 2, 0, 0>(sums),
                (3, 2, 1) => self.sum_some::<LANES, 3, 2, 1>(sums),
                (3, 1, 2) => self.sum_some::<LANES, 3, 1, 2>(sums),
                (3, 1.., _) => self.sum_some::<LANES, 3, 1, 0>(sums),
                (3, ..) => self.sum_some::<LANES, 3, 0, 0>(sums),
                (4, 2.., _) => self.sum_some::<LANES, 4, 2, 0>(sums),
                (4, ..) => self.sum_some::<LANES, 4, 0, 0>(sums),
                _ => self.sum_any::<LANES, false>(sums),
            }
        }
    }

    #[inline(never)]
    unsafe fn sum_some<
        const LANES: usize,
        const N: usize,
        const STILL: usize,
        const NEXT: usize,
    >(
        &mut self,
        sums: &mut [f64],
    ) {
        let mut operands: [Operand; N] = self.operands[..].try_into().expect("they were counted");
        operands[..STILL].iter_mut().for_each(|operand| operand.run_step = 0);
        operands[STILL..][..NEXT].iter_mut().for_each(|operand| operand.run_step = 1);
        // SAFETY: as for `sum`. Those steps are what they were, but the compiler now knows them.
        unsafe { self.walk::<LANES, false>(sums, &mut operands) }
    }

    #[inline(never)]
    unsafe fn sum_any<const LANES: usize, const LOG: bool>(&mut self, sums: &mut [f64]) {
        let mut operands = std::mem::take(&mut self.operands);
        // SAFETY: as for `sum`.
        unsafe { self.walk::<LANES, LOG>(sums, &mut operands) };
        self.operands = operands;
    }

    #[inline(always)]
    unsafe fn walk<const LANES: usize, const LOG: bool>(
        &mut self,
        sums: &mut [f64],
        operands: &mut [Operand],
    ) {
        let (weights, wheels, jumps) = (&self.weights[..], &mut self.wheels[..], &self.jumps[..]);
        let (last, count) = (self.run - LANES, operands.len());
        let (mut done, mut entry) = (0, 0);
        loop {
            // SAFETY: these entries are within the run.
            let lanes = unsafe { sums_from::<LANES, LOG>(weights, operands) };
            sums[done..][..LANES].copy_from_slice(&lanes);
            if entry < last {
                // The last lanes of a run may overlap those before.
                let step = LANES.min(last - entry);
                (done, entry) = (done + step, entry + step);
                for operand in &mut *operands {
                    operand.first = operand.first.wrapping_add(step * operand.run_step);
                }
                continue;
            }
            let Some(turned) = wheels.iter_mut().position(Wheel::turn) else { return };
            (done, entry) = (done + LANES, 0);
            for operand in &mut *operands {
                let start = operand.first.wrapping_sub(last * operand.run_step);
                operand.first = start.wrapping_offset(jumps[turned * count + operand.number]);
            }
        }
    }
}

impl Wheel {
    /// Returns whether it has not come round to the start.
    fn turn(&mut self) -> bool {
        self.state += 1;
        if self.state == self.size {
            self.state = 0;
        }
        self.state > 0
    }
}

/// # Safety
///
/// The current run has `LANES` entries from the operands' first on.
#[inline(always)]
unsafe fn sums_from<const LANES: usize, const LOG: bool>(
    weights: &[f64],
    operands: &[Operand],
) -> [f64; LANES] {
    let mut sums = [if LOG { f64::NEG_INFINITY } else { 0.0 }; LANES];
    for (state, &weight) in weights.iter().enumerate() {
        let mut products = [weight; LANES];
        for &Operand { first, state_step, run_step, is_logarithmic, .. } in operands {
            for (lane, product) in products.iter_mut().enumerate() {
                // SAFETY: as the caller promises.
                let value = unsafe { *first.add(state * state_step).add(lane * run_step) };
                *product = times::<LOG>(*product, value, is_logarithmic);
            }
        }
        for lane in 0..LANES {
            sums[lane] = plus::<LOG>(sums[lane], products[lane]);
        }
    }
    sums
}

/// With `LOG`, the product is a logarithm, and the value may be one.
#[inline(always)]
pub fn times<const LOG: bool>(product: f64, value: f64, is_logarithmic: bool) -> f64 {
    match (LOG, is_logarithmic) {
        (false, _) => product * value,
        (true, false) => product + value.ln(),
        (true, true) => product + value,
    }
}

#[inline(always)]
fn plus<const LOG: bool>(a: f64, b: f64) -> f64 {
    if !LOG {
        return a + b;
    }
    let (low, high) = (a.min(b), a.max(b));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}
