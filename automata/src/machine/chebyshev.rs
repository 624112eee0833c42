//! The polynomial through nine samples of a function, and what it says of the function between them.

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

pub const NODES: usize = 9;
const DEGREE: usize = NODES - 1;
/// A turning point is looked for in this many parts of a stretch, and then found by so many halvings.
const PARTS: usize = 32;
const HALVINGS: usize = 30;

/// Each Chebyshev polynomial at each node. The nodes ascend from -1 to 1, and are closest at the ends.
static BASIS: LazyLock<[[f64; NODES]; NODES]> = LazyLock::new(|| {
    from_fn(|degree| {
        from_fn(|node| libm::cos((degree * (DEGREE - node)) as f64 * PI / DEGREE as f64))
    })
});

/// How far along a stretch a node lies, from 0 to 1.
pub fn share_of(node: usize) -> f64 {
    (1.0 + BASIS[1][node]) / 2.0
}

/// The weight of each Chebyshev polynomial. Those stay between -1 and 1, so the weights bound the function.
pub struct Series([f64; NODES]);

impl Series {
    pub fn through(mut samples: [f64; NODES]) -> Self {
        samples[0] /= 2.0;
        samples[DEGREE] /= 2.0;
        let mut weights = BASIS.map(|row| {
            row.iter().zip(samples).map(|(a, b)| a * b).sum::<f64>() * (2.0 / DEGREE as f64)
        });
        weights[0] /= 2.0;
        weights[DEGREE] /= 2.0;
        Self(weights)
    }

    /// The size of the value that it varies around.
    pub fn level(&self) -> f64 {
        self.0[0].abs()
    }

    /// The most that it differs from that value.
    pub fn swing(&self) -> f64 {
        self.0[1..].iter().map(|weight| weight.abs()).sum()
    }

    /// About how far the function is from the polynomial.
    pub fn error(&self) -> f64 {
        self.0[DEGREE - 1].abs() + self.0[DEGREE].abs()
    }

    /// Whether it surely only rises or only falls. The polynomial of degree k has a slope of at most k².
    pub fn is_monotone(&self) -> bool {
        let bends = (2..NODES).map(|degree| (degree * degree) as f64 * self.0[degree].abs());
        self.0[1].abs() > bends.sum()
    }

    /// How far along the stretch its first peak or trough after `least` lies.
    pub fn first_turn(&self, least: f64) -> Option<f64> {
        let at_first = self.rises_at(least);
        let mut ends = (1..=PARTS).map(|part| part as f64 / PARTS as f64);
        let mut high = ends.find(|&end| self.rises_at(end) != at_first)?;
        let mut low = least.max(high - 1.0 / PARTS as f64);
        for _ in 0..HALVINGS {
            let middle = low.midpoint(high);
            *(if self.rises_at(middle) == at_first { &mut low } else { &mut high }) = middle;
        }
        Some(high)
    }

    fn rises_at(&self, share: f64) -> bool {
        // The slope of the polynomial of degree k is k times that of the second kind of degree k - 1.
        let (mut before, mut current, mut slope) = (0.0, 1.0, 0.0);
        for (degree, weight) in self.0.iter().enumerate().skip(1) {
            slope += degree as f64 * weight * current;
            (before, current) = (current, (4.0 * share - 2.0) * current - before);
        }
        slope > 0.0
    }
}
