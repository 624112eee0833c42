//! A probability that may be too small for a float.

/// Two numbers above this have a product that has lost no precision.
const SMALL: f64 = 1e-140;

/// `plain` times e to the power of `ln_factor`. The logarithm is taken only when it must be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probability {
    plain: f64,
    ln_factor: f64,
}

impl Probability {
    pub const ONE: Self = Self { plain: 1.0, ln_factor: 0.0 };

    pub fn multiply(&mut self, plain: f64, ln_factor: f64) {
        self.ln_factor += ln_factor;
        if plain.min(self.plain) < SMALL {
            *self = Self { plain: 1.0, ln_factor: self.ln() + plain.ln() };
        } else {
            self.plain *= plain;
        }
    }

    pub fn is_zero(self) -> bool {
        self.ln_factor == f64::NEG_INFINITY
    }

    pub fn ln(self) -> f64 {
        self.plain.ln() + self.ln_factor
    }

    pub fn value(self) -> f64 {
        if self.ln_factor == 0.0 { self.plain } else { self.ln().exp() }.min(1.0)
    }
}
