//! Keeps batches of runs short enough that a search can end on time.

use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_millis(200);

/// How many runs to do at once. It starts with few, since nothing says yet how long one takes.
pub struct Pace {
    count: usize,
    most: usize,
}

impl Pace {
    pub fn new(most: usize) -> Self {
        Self { count: 2, most }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Does a batch, and fits the next one to the time that it took.
    pub fn time<T>(&mut self, batch: impl FnOnce() -> T) -> T {
        let since = Instant::now();
        let result = batch();
        let factor = LONGEST.div_duration_f64(since.elapsed()).min(8.0);
        self.count = ((self.count as f64 * factor) as usize).clamp(1, self.most);
        result
    }
}
