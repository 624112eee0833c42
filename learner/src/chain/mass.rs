//! Probability spread over the cost so far, and the limits on computing with it.

use crate::Error;

/// Less than this is dropped, before arithmetic on it turns slow.
pub const NEGLIGIBLE: f64 = 1e-280;
/// The most values of a cost that a distribution may span.
pub const MAX_WIDTH: u64 = 1 << 24;
/// The most probabilities held at once: a gigabyte.
const MAX_HELD: u64 = 1 << 27;

/// What a computation has used.
pub struct Meter {
    /// In additions of a vector's element. Other operations count as several.
    pub work: u64,
    pub limit: u64,
    held: u64,
}

impl Meter {
    pub fn new(limit: u64) -> Self {
        Self { work: 0, limit, held: 0 }
    }

    pub fn spend(&mut self, work: usize) -> Result<(), Error> {
        self.work += work as u64;
        if self.work > self.limit { Err(Error::TooWide) } else { Ok(()) }
    }

    pub fn hold(&mut self, values: u64) -> Result<(), Error> {
        self.held = self.held.saturating_add(values);
        if self.held > MAX_HELD { Err(Error::TooWide) } else { Ok(()) }
    }

    pub fn release(&mut self, values: usize) {
        self.held -= values as u64;
    }
}

/// The probability of arriving at a state with each cost from `first` up.
#[derive(Clone, Default)]
pub struct Mass {
    pub first: u64,
    pub values: Vec<f64>,
}

impl Mass {
    /// Adds `scale` times `values`, which start at the cost `first`.
    pub fn add(
        &mut self,
        first: u64,
        values: &[f64],
        scale: f64,
        meter: &mut Meter,
    ) -> Result<(), Error> {
        if values.is_empty() {
            return Ok(());
        }
        if self.values.is_empty() {
            self.first = first;
        }
        let start = first.min(self.first);
        let end = first.checked_add(values.len() as u64).ok_or(Error::TooWide)?.max(self.end());
        if end - start > MAX_WIDTH {
            return Err(Error::TooWide);
        }
        let (width, added) = ((end - start) as usize, end - start - self.values.len() as u64);
        meter.hold(added)?;
        meter.spend(values.len() + if start < self.first { width } else { added as usize } + 64)?;
        self.values.splice(..0, std::iter::repeat_n(0.0, (self.first - start) as usize));
        self.values.resize(width, 0.0);
        self.first = start;
        for (sum, value) in self.values[(first - start) as usize..].iter_mut().zip(values) {
            *sum += scale * value;
        }
        Ok(())
    }

    pub fn end(&self) -> u64 {
        self.first + self.values.len() as u64
    }

    /// The first cost and the values, without what is negligible at either end.
    pub fn trimmed(&self) -> (u64, &[f64]) {
        let matters = |value: &f64| *value >= NEGLIGIBLE;
        let end = self.values.iter().rposition(matters).map_or(0, |last| last + 1);
        let start = self.values[..end].iter().position(matters).unwrap_or(0);
        (self.first + start as u64, &self.values[start..end])
    }
}
