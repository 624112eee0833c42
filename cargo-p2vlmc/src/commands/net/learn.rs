//! `net learn`: from a table to a network.

use super::files::Output;
use super::number_in;
use crate::arguments::DEFAULT_SEED;
use crate::console::{self, counted};
use crate::input;
use crate::networks::MAX_BYTES;
use crate::session::Session;
use crate::status::Status;
use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use p2vlmc_forecast::Definitions;
use p2vlmc_monitor::csv::{self, DecimalMark, Format, Weights};
use p2vlmc_monitor::{
    Error, Learnt, MAX_STATES, MEMORY_LIMIT, Network, Options, Skill, Table, Variable,
};
use serde::Serialize;
use serde_json::Value;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// The text lists so many variables.
const MAX_LISTED: usize = 40;

#[derive(Args)]
pub struct Learn {
    /// A CSV file, with a column for each property
    #[arg(value_name = "TABLE.csv")]
    table: PathBuf,
    /// The network: a .json file, which keeps the bins, or .bif. Repeat it for a picture, .svg or .dot
    #[arg(short, long, value_name = "NET", required = true, value_parser = Output::parser())]
    output: Vec<Output>,
    /// The most bins for a column of numbers [default: 20, or fewer for under 2,000 rows]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_STATES as i64))]
    bins: Option<u16>,
    /// Imagined runs, spread evenly over each table; 0 is maximum likelihood
    #[arg(long, value_name = "ESS", default_value_t = 1.0, value_parser = number_in(0.0..=1e12))]
    prior: f64,
    /// An arc that the network must have, as 'A->B'. `*` stands for every other column
    #[arg(long, value_name = "ARC", allow_hyphen_values = true)]
    require: Vec<String>,
    /// An arc that it must not have
    #[arg(long, value_name = "ARC", allow_hyphen_values = true)]
    forbid: Vec<String>,
    /// A column that is known too late to be evidence, so that nothing is made to depend on it
    #[arg(long, value_name = "COLUMN")]
    late: Vec<String>,
    /// Take the required arcs as the whole structure
    #[arg(long)]
    no_search: bool,
    /// How long to search past the first local optimum; 0 is plain hill climbing
    #[arg(long, value_name = "TIMES", default_value_t = 1.0, value_parser = number_in(0.0..=1e6))]
    effort: f64,
    /// Fixes the search's random choices
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// Give up the weakest arcs until a query needs no more memory than this
    #[arg(long, value_name = "MIB", default_value_t = MEMORY_LIMIT >> 20)]
    #[arg(value_parser = value_parser!(u64).range(1..=MEMORY_LIMIT >> 20))]
    max_memory: u64,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the table")]
struct Reading {
    /// Leave a column out
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Take a column's cells as labels, even if they are numbers
    #[arg(long, value_name = "COLUMN")]
    labels: Vec<String>,
    /// What stands between cells: one character, or `tab` [default: found from the table]
    #[arg(long, value_name = "CHARACTER", value_parser = separator)]
    separator: Option<u8>,
    /// The line that names the columns [default: found from the table]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    header_line: Option<u32>,
    /// What stands before a fraction, where the numbers do not show it
    #[arg(long, value_name = "MARK", value_parser = decimal_mark())]
    decimal_mark: Option<DecimalMark>,
    /// In a table of counts, the column that says how many runs each row stands for
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Take each row as one run, even if a column looks like counts
    #[arg(long, conflicts_with = "weights")]
    no_weights: bool,
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("expected one ASCII character, or `tab`"),
    }
}

fn decimal_mark() -> impl TypedValueParser<Value = DecimalMark> {
    PossibleValuesParser::new(["point", "comma"])
        .map(|name| if name == "point" { DecimalMark::Point } else { DecimalMark::Comma })
}

pub fn learn(session: &Session, arguments: &Learn) -> Result<Status> {
    let path = &arguments.table;
    let (annotations, definitions) = annotations(path)?;
    let table = arguments.reading.read(path, definitions.as_ref())?;
    let mut advised = definitions.map(|own| own.options(&table)).unwrap_or_default();
    // Whoever says anything of the arcs has the say on all of them.
    if arguments.no_search || !(arguments.require.is_empty() && arguments.forbid.is_empty()) {
        (advised.required, advised.bins_of) = (arcs(&arguments.require, &table)?, Vec::new());
    }
    let options = Options {
        bins: arguments.bins.map(usize::from),
        bins_of: advised.bins_of,
        prior: arguments.prior,
        required: advised.required,
        forbidden: arcs(&arguments.forbid, &table)?,
        late: [advised.late, arguments.late.clone()].concat(),
        search: !arguments.no_search,
        effort: arguments.effort,
        local_models: true,
        seed: arguments.seed,
        memory_limit: arguments.max_memory << 20,
    };
    let Learnt { network, bic, arcs_given_up, skills } = p2vlmc_monitor::learn(&table, &options)
        .with_context(|| format!("cannot learn from {}", path.display()))?;
    if arcs_given_up > 0 {
        console::warn(format!(
            "gave up {}, the weakest, so that a query needs at most {} MiB",
            counted(arcs_given_up as u64, "arc"),
            arguments.max_memory
        ));
    }
    let network = network.with_annotations(annotations);
    arguments.output.iter().try_for_each(|output| output.write(&network))?;

    let (rows, variables, arcs) = (table.rows(), network.variables().len(), arcs_by_name(&network));
    let forecasts = network.variables().iter().zip(skills).map(Forecasted::new).collect();
    session.print(&Summary {
        rows,
        variables,
        arcs,
        bic,
        arcs_given_up,
        forecasts,
        network: &network,
    })?;
    Ok(Status::Done)
}

pub fn arcs_by_name(network: &Network) -> Vec<[&str; 2]> {
    let names = |(parent, child)| [network[parent].name(), network[child].name()];
    let mut arcs: Vec<_> = network.arcs().map(names).collect();
    arcs.sort_unstable();
    arcs
}

impl Reading {
    fn read(&self, path: &Path, definitions: Option<&Definitions>) -> Result<Table> {
        let defined = definitions.iter().flat_map(|definitions| &definitions.properties);
        let format = Format {
            separator: self.separator,
            header_line: self.header_line.map(|line| line as usize),
            decimal_mark: self.decimal_mark,
            ignored: self.ignore.clone(),
            weights: match self.weights.clone() {
                Some(name) => Weights::Column(name),
                None if self.no_weights => Weights::None,
                None => Weights::Unstated,
            },
            labels: self.labels.clone(),
            labels_if_present: defined
                .filter(|own| own.has_labels())
                .map(|own| own.name.clone())
                .collect(),
        };
        let (table, notes) = input::parse(path, MAX_BYTES, |text| csv::read(text, &format))?;
        input::show_notes(path, &notes);
        Ok(table)
    }
}

/// What `TABLE.properties.json` holds, if it is there, and the same again if `properties` wrote it.
fn annotations(table: &Path) -> Result<(Value, Option<Definitions>)> {
    let parse = |text: &str| {
        let value = serde_json::from_str(text)?;
        match Definitions::from_value(&value) {
            Err(p2vlmc_forecast::Error::NoDefinitions) => anyhow::Ok((value, None)),
            definitions => Ok((value, Some(definitions?))),
        }
    };
    let path = table.with_extension("properties.json");
    if path.exists() { input::parse(&path, MAX_BYTES, parse) } else { Ok((Value::Null, None)) }
}

/// Reads each `A->B`. A name may have an arrow in it, so every arrow is tried.
fn arcs(texts: &[String], table: &Table) -> Result<Vec<(String, String)>> {
    let columns = |text: &str| -> Vec<&str> {
        match table.names().find(|&name| name == text.trim()) {
            None if text.trim() == "*" => table.names().collect(),
            found => found.into_iter().collect(),
        }
    };
    let mut arcs = Vec::new();
    for text in texts {
        let mut splits = text.match_indices("->").map(|(at, _)| (&text[..at], &text[at + 2..]));
        let is_known = |side: &str| !columns(side).is_empty();
        let Some((from, to)) = splits.clone().find(|&(from, to)| is_known(from) && is_known(to))
        else {
            let Some((from, to)) = splits.next() else {
                bail!("`{text}` is not an arc; write 'PARENT->CHILD', in quotes");
            };
            let name = if is_known(from) { to } else { from }.trim().to_owned();
            bail!(Error::UnknownVariable {
                name,
                known: table.names().map(str::to_owned).collect()
            });
        };
        let (parents, children) = (columns(from), columns(to));
        let is_single = parents.len() * children.len() == 1;
        for parent in parents {
            let children = children.iter().filter(|&&child| is_single || child != parent);
            arcs.extend(children.map(|&child| (parent.to_owned(), child.to_owned())));
        }
    }
    Ok(arcs)
}

#[derive(Serialize)]
struct Summary<'a> {
    rows: usize,
    variables: usize,
    arcs: Vec<[&'a str; 2]>,
    bic: f64,
    arcs_given_up: usize,
    forecasts: Vec<Forecasted<'a>>,
    #[serde(skip)]
    network: &'a Network,
}

/// How well a column is forecast from all the others, on held-out rows.
#[derive(Serialize)]
struct Forecasted<'a> {
    column: &'a str,
    loss: &'static str,
    /// The part of that loss with no evidence that the network takes away.
    gain: f64,
    inputs: Vec<&'a str>,
}

impl<'a> Forecasted<'a> {
    fn new((variable, skill): (&'a Variable, Skill)) -> Self {
        let (loss, gain) = match skill {
            Skill::Error(gain) => ("error", gain),
            Skill::LogLoss(gain) => ("log-loss", gain),
        };
        Self { column: variable.name(), loss, gain, inputs: variable.inputs().collect() }
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [variables, arcs, rows] =
            [(self.variables, "variable"), (self.arcs.len(), "arc"), (self.rows, "row")]
                .map(|(count, noun)| counted(count as u64, noun));
        writeln!(f, "{variables} and {arcs} from {rows}; BIC {:.2}", self.bic)?;
        let row =
            |(variable, Forecasted { loss, gain, inputs, .. }): (&Variable, &Forecasted<'_>)| {
                let states = variable.states().len();
                let states = match variable.bins().map(|bins| bins.bins().len()) {
                    Some(bins) if bins < states => counted(bins as u64, "bin") + " and never",
                    Some(bins) => counted(bins as u64, "bin"),
                    None => counted(states as u64, "label"),
                };
                let parents = variable.parents().iter().map(|&parent| self.network[parent].name());
                let forecast = match (100.0 * gain).round() {
                    ..=0.0 => "no better".to_owned(),
                    gain if inputs.is_empty() => format!("{gain}% less {loss}"),
                    gain => {
                        format!("{gain}% less {loss}, from {}", console::short(&inputs.join(", ")))
                    }
                };
                vec![
                    variable.name().to_owned(),
                    states,
                    parents.collect::<Vec<_>>().join(", "),
                    forecast,
                ]
            };
        let mut rows = vec![
            ["variable", "states", "parents", "held-out forecast, against no evidence"]
                .map(str::to_owned)
                .to_vec(),
        ];
        rows.extend(self.network.variables().iter().zip(&self.forecasts).take(MAX_LISTED).map(row));
        write!(f, "{}", console::table(&rows, 4))?;
        match self.variables.saturating_sub(MAX_LISTED) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more; `--json` lists every arc"),
        }
    }
}
