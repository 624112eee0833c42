//! The posterior of a target together with its guide.

/// Numbers in proportion to that posterior. An observed variable has cells for its own state alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Joint<'a> {
    /// For each state of the target, and within that, of its guide.
    pub cells: &'a [f64],
    pub total: f64,
    pub first_state: usize,
    pub first_guide: usize,
    /// The cells for each state of the target.
    pub guides: usize,
}

impl<'a> Joint<'a> {
    /// The cells for a state of the target. There are none if another state was observed.
    pub fn row(&self, state: usize) -> &'a [f64] {
        let start = state.checked_sub(self.first_state).map(|row| row * self.guides);
        start.and_then(|start| self.cells.get(start..start + self.guides)).unwrap_or(&[])
    }
}

/// Four sums at a time do not wait for each other.
#[inline]
pub(crate) fn sum(values: &[f64]) -> f64 {
    let (fours, rest) = values.as_chunks::<4>();
    let [a, b, c, d] =
        (fours.iter()).fold([0.0; 4], |[a, b, c, d], [e, f, g, h]| [a + e, b + f, c + g, d + h]);
    rest.iter().fold((a + c) + (b + d), |sum, value| sum + value)
}
