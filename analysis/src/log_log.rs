//! The power law `y = a·xᵇ` that fits some points best, by least squares on their logarithms.

/// A straight line through points on log scales.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogLogFit {
    /// Its slope, which is the `b` in `y = a·xᵇ`.
    pub exponent: f64,
    /// The correlation of the logarithms. `None` if `y` does not vary.
    pub correlation: Option<f64>,
}

impl LogLogFit {
    /// Whether a point has logarithms. Those that have none are left out of a fit.
    pub fn takes(&(x, y): &(f64, f64)) -> bool {
        x.ln().is_finite() && y.ln().is_finite()
    }

    /// `None` if `x` does not vary.
    pub fn of(points: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let logs =
            Vec::from_iter(points.into_iter().filter(Self::takes).map(|(x, y)| [x.ln(), y.ln()]));
        let varies = |axis: usize| logs.iter().any(|log| log[axis] != logs[0][axis]);
        let means =
            [0, 1].map(|axis| logs.iter().map(|log| log[axis]).sum::<f64>() / logs.len() as f64);
        let moment = |a: usize, b: usize| {
            logs.iter().map(|log| (log[a] - means[a]) * (log[b] - means[b])).sum::<f64>()
        };
        varies(0).then(|| Self {
            exponent: moment(0, 1) / moment(0, 0),
            correlation: varies(1).then(|| moment(0, 1) / (moment(0, 0) * moment(1, 1)).sqrt()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_power_law_is_found_without_the_points_that_have_no_logarithm() {
        let fit = LogLogFit::of((0..9).map(f64::from).map(|x| (x, 3.0 * x.powf(1.5)))).unwrap();
        assert!((fit.exponent - 1.5).abs() < 1e-12 && fit.correlation.unwrap() > 1.0 - 1e-12);
        assert_eq!(LogLogFit::of([(2.0, 1.0), (2.0, 5.0)]), None);
        assert_eq!(LogLogFit::of([(2.0, 1.0), (3.0, 1.0)]).unwrap().correlation, None);
    }
}
