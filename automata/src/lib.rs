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
mod settings;
mod simulator;
mod syntax;

pub use check::{Answer, Estimate, Rare, Tally, Trajectory};
pub use error::{Error, Place, Result};
pub use properties::{Cell, Event, Property, Sampler, Totals};
pub use settings::Settings;

use error::Text;
use settings::Options;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

/// A compiled network of automata, with the queries in its file.
pub struct Model {
    network: network::Network,
    compiler: compile::Compiler,
    queries: Vec<Query>,
    options: Options,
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
        let queries = document.queries.into_iter().map(|(text, options)| Query { text, options });
        let queries = queries.filter(|query| !query.is_empty()).collect();
        Ok(Self { network, compiler, queries, options: document.options })
    }

    /// The queries in the file.
    pub fn queries(&self) -> &[Query] {
        &self.queries
    }

    /// The default settings, with the options that are stored for the whole file.
    pub fn settings(&self) -> Settings {
        self.options.over(Settings::default())
    }

    /// The keys of the options that are stored for the whole file, and have no meaning here.
    pub fn unused_options(&self) -> &[String] {
        &self.options.unused
    }

    /// Whether any run so far has followed a curve only for a while, and then taken it never to change.
    /// That can happen where no bound on time ends the search.
    pub fn has_sampled(&self) -> bool {
        self.network.has_sampled.load(Relaxed)
    }

    /// Answers a query.
    pub fn check(&self, query: &Query, settings: &Settings) -> Result<Answer> {
        let (compiler, text) = self.prepare(query, settings)?;
        check::check(&self.network, compiler, &text, settings)
    }

    /// Finds a chance that is too small to sample, for a query such as `Pr[<=100](<> queue >= 30)`.
    /// It gives nothing unless the query is one such probability, with a bound and no condition.
    pub fn check_rare(&self, query: &Query, settings: &Settings) -> Result<Option<Rare>> {
        let (compiler, text) = self.prepare(query, settings)?;
        check::check_rare(&self.network, compiler, &text, settings)
    }

    /// A compiler of the query's own, and the query's text among its sources.
    fn prepare(
        &self,
        Query { text, .. }: &Query,
        settings: &Settings,
    ) -> Result<(compile::Compiler, Text)> {
        settings.validate()?;
        let mut compiler = self.compiler.clone();
        let text = match compiler.sources.has(text) {
            true => text.clone(),
            false => compiler.sources.add("the query", &text.content, None),
        };
        Ok((compiler, text))
    }
}

/// A query's text. It is displayed on one line, without its comments.
#[derive(Clone, Debug)]
pub struct Query {
    text: Text,
    options: Options,
}

impl Query {
    /// A query that is not in a model's file. It is parsed when it is checked.
    pub fn new(text: &str) -> Self {
        Self { text: Text { content: text.into(), ..Text::default() }, options: Options::default() }
    }

    /// The queries in the text of a `.q` file, which has one on each line.
    pub fn each_in(text: &str) -> Vec<Self> {
        syntax::query::lines(&Self::new(text).text).into_iter().map(Self::new).collect()
    }

    /// The keys of the options that are stored for this query, and have no meaning here.
    pub fn unused_options(&self) -> &[String] {
        &self.options.unused
    }

    /// Some settings, with the options that are stored for this query.
    pub fn settings(&self, base: Settings) -> Settings {
        self.options.over(base)
    }

    /// Whether it has nothing but comments.
    fn is_empty(&self) -> bool {
        syntax::parse(&self.text, |_| Ok(())).is_ok()
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&syntax::query::one_line(&self.text))
    }
}
