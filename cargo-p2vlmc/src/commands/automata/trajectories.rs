//! What `simulate` gives: a sketch for the terminal, a CSV file and a plot.

use super::plot::{draw, range};
use super::{push_number, quoted};
use crate::console::{self, counted, real};
use crate::output::{is_stream, write_output};
use anyhow::{Result, ensure};
use p2vlmc_automata::Trajectory;
use serde::Serialize;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

const SKETCH_WIDTH: u32 = 40;

#[derive(Serialize)]
pub struct Summary {
    runs: u64,
    /// The runs that met the goal, if there is one.
    kept: usize,
    /// Whether some curve had too many points to keep them all.
    thinned: bool,
    expressions: Vec<Extent>,
    csv: Option<PathBuf>,
    plot: Option<PathBuf>,
}

#[derive(Serialize)]
struct Extent {
    expression: String,
    min: f64,
    max: f64,
    /// Of the first run.
    #[serde(skip)]
    sketch: String,
}

/// `output` is the CSV file and the number of this `simulate` query. From the second on, that goes
/// into the file's name.
pub fn report(
    runs: u64,
    expressions: &[String],
    trajectories: &[Trajectory],
    output: Option<(&Path, usize)>,
) -> Result<Summary> {
    let extent = |(index, expression): (usize, &String)| {
        let curves = || trajectories.iter().map(|run| &run.curves[index]);
        let (min, max) = range(curves().flatten().map(|point| point.1));
        let sketch = curves().next().map(|first| sketch(first, (min, max)));
        Extent { expression: expression.clone(), min, max, sketch: sketch.unwrap_or_default() }
    };
    let extents = expressions.iter().enumerate().map(extent).collect();
    let mut summary = Summary {
        runs,
        kept: trajectories.len(),
        thinned: trajectories.iter().any(|run| run.is_thinned),
        expressions: extents,
        csv: None,
        plot: None,
    };
    let Some((path, number)) = output else { return Ok(summary) };

    if is_stream(path) {
        write_output(Some(path), |output| write_csv(expressions, trajectories, output))?;
        return Ok(Summary { csv: Some(path.to_owned()), ..summary });
    }
    let mut csv = path.to_owned();
    if number > 1 {
        csv.set_file_name(format!(
            "{}-{number}.csv",
            path.file_stem().unwrap_or_default().display()
        ));
    }
    let plot = csv.with_extension("svg");
    ensure!(plot != csv, "`--output` names the CSV file; the plot is written beside it");
    write_output(Some(&csv), |output| write_csv(expressions, trajectories, output))?;
    let svg = draw(expressions, trajectories).into_string();
    write_output(Some(&plot), |output| Ok(output.write_all(svg.as_bytes())?))?;
    (summary.csv, summary.plot) = (Some(csv), Some(plot));
    Ok(summary)
}

fn sketch(curve: &[(f64, f64)], (min, max): (f64, f64)) -> String {
    let mut points = curve.iter().copied().peekable();
    let (end, mut before) = (curve.last().map_or(0.0, |last| last.0), (0.0, min));
    let block = |column: u32| {
        let time = end * (f64::from(column) + 0.5) / f64::from(SKETCH_WIDTH);
        while let Some(point) = points.next_if(|point| point.0 <= time) {
            before = point;
        }
        let slope = points.peek().map_or(0.0, |after| (after.1 - before.1) / (after.0 - before.0));
        let share = (before.1 + slope * (time - before.0) - min) / (max - min);
        ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((8.0 * share) as usize).min(7)]
    };
    (0..SKETCH_WIDTH).map(block).collect()
}

fn write_csv(
    expressions: &[String],
    trajectories: &[Trajectory],
    output: &mut dyn Write,
) -> Result<()> {
    output.write_all(b"run,expression,time,value\n")?;
    // A spreadsheet would take a bare `-x` for a formula.
    let names = expressions.iter().map(|expression| quoted([format!("value({expression})")]));
    let (names, mut line) = (names.collect::<Result<Vec<_>>>()?, Vec::new());
    for Trajectory { run, curves, .. } in trajectories {
        for (name, curve) in names.iter().zip(curves) {
            let start = format!("{run},{name},");
            for &(time, value) in curve {
                line.clear();
                line.extend_from_slice(start.as_bytes());
                push_number(&mut line, time);
                line.push(b',');
                push_number(&mut line, value);
                line.push(b'\n');
                output.write_all(&line)?;
            }
        }
    }
    Ok(())
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", counted(self.runs, "run"))?;
        if (self.kept as u64) < self.runs {
            write!(f, ", of which {} met the goal", console::count(self.kept as u64))?;
        }
        if self.thinned {
            f.write_str(", thinned to the extremes of short stretches")?;
        }
        match &self.csv {
            Some(csv) => write!(f, ", written to {}", csv.display())?,
            None if self.kept > 0 => f.write_str("; `-o FILE.csv` writes the values and a plot")?,
            None => {}
        }
        self.plot.iter().try_for_each(|plot| write!(f, " and {}", plot.display()))?;
        let row = |Extent { expression, min, max, sketch }: &Extent| {
            vec![sketch.clone(), format!("{} to {}", real(*min), real(*max)), expression.clone()]
        };
        match self.kept {
            0 => Ok(()),
            _ => write!(
                f,
                "\n{}",
                console::table(&self.expressions.iter().map(row).collect::<Vec<_>>(), 3)
            ),
        }
    }
}
