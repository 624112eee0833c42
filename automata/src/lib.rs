//! Runs and checks stochastic timed automata, from UPPAAL's files.
//!
//! A [`Model`] is compiled from XML. It answers statistical queries, and its [`Sampler`] makes a
//! table of properties with a row for each run. Runs use rayon's threads, and the seed alone fixes
//! every result.
//!
//! ```
//! use p2vlmc_automata::{Answer, Model, Query, Settings};
//!
//! // A job takes between 2 and 6 units of time.
//! let model = Model::parse(
//!     r#"<nta>
//!       <template>
//!         <name>Job</name>
//!         <declaration>clock x;</declaration>
//!         <location id="a"><label kind="invariant">x &lt;= 6</label></location>
//!         <location id="b"><name>Done</name></location>
//!         <init ref="a"/>
//!         <transition>
//!           <source ref="a"/><target ref="b"/><label kind="guard">x &gt;= 2</label>
//!         </transition>
//!       </template>
//!       <system>system Job;</system>
//!     </nta>"#,
//! )?;
//! let settings = Settings { epsilon: 0.01, ..Settings::default() };
//! let answer = model.check(&Query::new("Pr[<=3](<> Job.Done)"), &settings)?;
//! let Answer::Probability { estimate, .. } = answer else { unreachable!() };
//! assert!((estimate.value - 0.25).abs() < 0.02);
//! # Ok::<(), p2vlmc_automata::Error>(())
//! ```

mod check;
mod code;
mod compile;
mod document;
mod error;
pub mod limits;
mod machine;
mod network;
mod properties;
mod runs;
mod simulator;
mod syntax;

pub use check::{Answer, Estimate, Tally, Trajectory};
pub use error::{Error, Place, Result};
pub use properties::{Cell, Event, Property, Sampler, Totals};

use error::Text;
use std::fmt;
use std::ops::RangeInclusive;

/// A compiled network of automata, with the queries in its file.
pub struct Model {
    network: network::Network,
    compiler: compile::Compiler,
    queries: Vec<Query>,
}

impl Model {
    /// Compiles the text of an UPPAAL file.
    pub fn parse(xml: &str) -> Result<Self> {
        Self::with_constants(xml, &[])
    }

    /// The same, with other values for some global constants, such as `("N", "20")`.
    pub fn with_constants(xml: &str, constants: &[(&str, &str)]) -> Result<Self> {
        let (document, sources) = document::read(xml)?;
        let (network, compiler) = compile::compile(&document, sources, constants)?;
        let queries = document.queries.into_iter().map(Query);
        Ok(Self { network, compiler, queries: queries.filter(|query| !query.is_empty()).collect() })
    }

    /// The queries in the file.
    pub fn queries(&self) -> &[Query] {
        &self.queries
    }

    /// Answers a query.
    pub fn check(&self, Query(text): &Query, settings: &Settings) -> Result<Answer> {
        settings.validate()?;
        let mut compiler = self.compiler.clone();
        let text = match compiler.sources.has(text) {
            true => text.clone(),
            false => compiler.sources.add("the query", &text.content, None),
        };
        check::check(&self.network, compiler, &text, settings)
    }
}

/// A query's text. It is displayed on one line, without its comments.
#[derive(Clone, Debug)]
pub struct Query(Text);

impl Query {
    /// A query that is not in a model's file. It is parsed when it is checked.
    pub fn new(text: &str) -> Self {
        Self(Text { content: text.into(), ..Text::default() })
    }

    /// The queries in the text of a `.q` file, which has one on each line.
    pub fn each_in(text: &str) -> Vec<Self> {
        syntax::query::lines(&Self::new(text).0).into_iter().map(Self::new).collect()
    }

    /// Whether it has nothing but comments.
    fn is_empty(&self) -> bool {
        syntax::parse(&self.0, |_| Ok(())).is_ok()
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&syntax::query::one_line(&self.0))
    }
}

/// How many runs to make, and how sure to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// Run *i* depends only on this and *i*.
    pub seed: u64,
    /// A fixed number of runs, instead of the query's own or a stopping rule. A `simulate` query
    /// keeps its own number.
    pub runs: Option<u64>,
    /// The chance that an interval misses the truth, or that a test errs. 0.05 by default.
    pub alpha: f64,
    /// A probability is sampled until both ends of its interval are this near. 0.05 by default.
    pub epsilon: f64,
    /// A test may err when the truth is this near to its threshold. 0.002 by default.
    pub delta: f64,
    /// A run with more steps than this is an error.
    pub max_steps: u64,
    /// How often, in the model's time, to sample an expression that is not linear in running clocks.
    /// Without it, only `E` and `simulate` accept such an expression.
    pub resolution: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 1,
            runs: None,
            alpha: 0.05,
            epsilon: 0.05,
            delta: 0.002,
            max_steps: limits::STEPS_PER_RUN,
            resolution: None,
        }
    }
}

impl Settings {
    /// What `alpha`, `epsilon` and `delta` may be.
    pub const CHANCES: RangeInclusive<f64> = 1e-12..=0.5;

    fn validate(&self) -> Result<()> {
        for (name, value) in
            [("alpha", self.alpha), ("epsilon", self.epsilon), ("delta", self.delta)]
        {
            if !Self::CHANCES.contains(&value) {
                return Err(Error::new(format!(
                    "{name} must be in {:?}, not {value}",
                    Self::CHANCES
                )));
            }
        }
        if self.resolution.is_some_and(|step| !(step > 0.0 && step.is_finite())) {
            return Err(Error::new("the resolution must be above zero"));
        }
        if self.runs == Some(0) {
            Err(Error::new("there must be at least one run"))
        } else {
            Ok(())
        }
    }
}
