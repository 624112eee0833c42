//! What `simulate` records.

use crate::limits::CURVE_POINTS;
use crate::machine::Line;
use crate::simulator::Observer;

/// A curve that is thinned keeps four points in each of this many stretches of time.
const STRETCHES: f64 = (CURVE_POINTS / 10) as f64;

/// The values of some expressions along one run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trajectory {
    /// The run's number.
    pub run: u64,
    /// For each expression, times with its values. Straight lines join them, so a jump is two points.
    pub curves: Vec<Vec<(f64, f64)>>,
    /// Whether a curve had too many points. It then keeps the ends and extremes of short stretches.
    pub is_thinned: bool,
}

pub struct Recorder {
    trajectory: Trajectory,
    /// What each expression has followed since its last point.
    lines: Vec<Option<Line>>,
    /// A watch after the expressions ends the run when it holds.
    pub has_met_goal: bool,
}

impl Recorder {
    pub fn new(expressions: usize) -> Self {
        let trajectory =
            Trajectory { run: 0, curves: vec![Vec::new(); expressions], is_thinned: false };
        Self { trajectory, lines: vec![None; expressions], has_met_goal: false }
    }

    pub fn finish(mut self, run: u64, now: f64) -> Trajectory {
        (0..self.lines.len()).for_each(|index| self.add_point(index, now));
        self.trajectory.curves.iter_mut().for_each(Vec::shrink_to_fit);
        Trajectory { run, ..self.trajectory }
    }

    /// Ends one line and starts another.
    fn turn(&mut self, index: usize, now: f64, line: Line) {
        self.add_point(index, now);
        self.lines[index] = Some(line);
        self.add_point(index, now);
    }

    fn add_point(&mut self, index: usize, now: f64) {
        let (Some(line), curve) = (self.lines[index], &mut self.trajectory.curves[index]) else {
            return;
        };
        if curve.len() == CURVE_POINTS {
            *curve = thinned(curve, now);
            self.trajectory.is_thinned = true;
        }
        let point = (now, line.at(now) + 0.0);
        if curve.last() != Some(&point) {
            curve.push(point);
        }
    }
}

impl Observer for Recorder {
    fn see(&mut self, watch: usize, now: f64, line: Line) -> bool {
        if watch == self.lines.len() {
            self.has_met_goal = line.holds();
        } else if self.lines[watch] != Some(line) {
            self.turn(watch, now, line);
        }
        true
    }

    fn sample(&mut self, watch: usize, now: f64, value: f64) -> bool {
        if watch == self.lines.len() {
            return self.see(watch, now, Line::level(value));
        }
        self.turn(watch, now, Line::level(value));
        // It does not stay at that level.
        self.lines[watch] = None;
        true
    }

    fn is_done(&mut self, _: f64) -> bool {
        self.has_met_goal
    }
}

fn thinned(curve: &[(f64, f64)], now: f64) -> Vec<(f64, f64)> {
    let stretch = |point: &(f64, f64)| (point.0 / now * STRETCHES) as usize;
    let mut kept = Vec::with_capacity(CURVE_POINTS);
    for points in curve.chunk_by(|a, b| stretch(a) == stretch(b)) {
        let by_value = |&a: &usize, &b: &usize| points[a].1.total_cmp(&points[b].1);
        let (least, most) =
            ((0..points.len()).min_by(by_value), (0..points.len()).max_by(by_value));
        let is_kept =
            |&index: &usize| [Some(0), least, most, Some(points.len() - 1)].contains(&Some(index));
        kept.extend((0..points.len()).filter(is_kept).map(|index| points[index]));
    }
    kept
}
