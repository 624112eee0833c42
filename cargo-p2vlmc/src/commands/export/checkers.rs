//! The Markov chain for model checkers: Storm's DRN, and the PRISM language.

use crate::stored::Stored;
use anyhow::Result;
use p2vlmc_analysis::source::{Position, Source};
use p2vlmc_learner::{Chain, Model, StateId};
use p2vlmc_traces::Outcome;
use std::collections::HashSet;
use std::io::Write;
use std::ops::Range;

/// A chain whose states are renumbered so that each label holds a range of them.
pub struct Labelled {
    chain: Chain,
    /// The chain's states, in the new order. The endings and the start keep their numbers.
    states: Vec<StateId>,
    numbers: Vec<u32>,
    labels: Vec<(String, Range<usize>)>,
    reward: String,
}

impl Labelled {
    pub fn new(stored: &Stored, model: &Model) -> Result<Self> {
        let learnt = model.as_chain();
        let (chain, source) = (learnt.chain()?, Source::of(&stored.sample.summary));
        let position =
            |&state: &StateId| source.position(learnt.locations.block(chain.location(state)?)?);
        let mut states = Vec::from_iter(chain.states());
        states[Chain::START.index() + 1..]
            .sort_by_cached_key(|state| (position(state), chain.cost(*state)));
        let mut numbers = vec![0; states.len()];
        (0..).zip(&states).for_each(|(number, &state)| numbers[state.index()] = number);

        let mut labels = vec![("done".to_owned(), 0..Outcome::ALL.len())];
        labels.extend(
            (0..)
                .zip(Outcome::ALL)
                .map(|(state, outcome)| (outcome.name().to_owned(), state..state + 1)),
        );
        let (mut start, mut taken) = (0, HashSet::new());
        for same in states.chunk_by(|a, b| position(a) == position(b)) {
            if let Some(position) = position(&same[0]) {
                let mut label = line_label(position);
                while !taken.insert(label.clone()) {
                    label += &format!("_{start}");
                }
                labels.push((label, start..start + same.len()));
            }
            start += same.len();
        }
        let reward = reward_name(model.cost.name(stored.program()));
        Ok(Self { chain, states, numbers, labels, reward })
    }

    pub fn write_drn(&self, output: &mut dyn Write) -> Result<()> {
        let count = self.states.len();
        writeln!(output, "// Written by p2vlmc. A state's reward is the cost of one visit.")?;
        writeln!(output, "@type: DTMC\n@parameters\n\n@reward_models\n{}", self.reward)?;
        writeln!(output, "@nr_states\n{count}\n@nr_choices\n{count}\n@model")?;
        let mut labels = vec![String::new(); count];
        labels[Chain::START.index()] += " init";
        for (label, range) in &self.labels {
            labels[range.clone()].iter_mut().for_each(|labels| *labels += &format!(" {label}"));
        }
        for (number, (&state, labels)) in self.states.iter().zip(labels).enumerate() {
            writeln!(output, "state {number} [{}]{labels}\n\taction 0", self.chain.cost(state))?;
            for (target, probability) in self.transitions(state) {
                writeln!(output, "\t\t{target} : {probability}")?;
            }
        }
        Ok(())
    }

    pub fn write_prism(&self, output: &mut dyn Write) -> Result<()> {
        writeln!(
            output,
            "// Written by p2vlmc. A state's reward is the cost of one visit.\ndtmc\n"
        )?;
        writeln!(
            output,
            "module program\n  s : [0..{}] init {};",
            self.states.len() - 1,
            Chain::START.get()
        )?;
        for (number, &state) in self.states.iter().enumerate() {
            let updates: Vec<String> =
                self.transitions(state).iter().map(|(to, p)| format!("{p}:(s'={to})")).collect();
            writeln!(output, "  [] s={number} -> {};", updates.join(" + "))?;
        }
        writeln!(output, "endmodule\n")?;
        let among = |range: &Range<usize>| format!("s>={} & s<={}", range.start, range.end - 1);
        for (label, range) in &self.labels {
            writeln!(output, "label \"{label}\" = {};", among(range))?;
        }
        writeln!(output, "\nrewards \"{}\"", self.reward)?;
        let mut start = 0;
        for same in self.states.chunk_by(|&a, &b| self.chain.cost(a) == self.chain.cost(b)) {
            // As a real number, because PRISM's integers have 32 bits.
            writeln!(
                output,
                "  {} : {}.0;",
                among(&(start..start + same.len())),
                self.chain.cost(same[0])
            )?;
            start += same.len();
        }
        Ok(writeln!(output, "endrewards")?)
    }

    /// Ascending by target. An ending leads to itself.
    fn transitions(&self, state: StateId) -> Vec<(u32, f64)> {
        let mut all: Vec<_> =
            self.chain.transitions(state).map(|(to, p)| (self.numbers[to.index()], p)).collect();
        all.extend((state < Chain::START).then_some((state.get(), 1.0)));
        all.sort_by_key(|transition| transition.0);
        all
    }
}

/// `at_src_lib_rs_12` for a line, and `at_open` for an imported symbol.
fn line_label((file, line): Position<'_>) -> String {
    let line = if line == 0 { String::new() } else { format!("_{line}") };
    format!("at_{}{line}", word(file))
}

fn reward_name(cost: &str) -> String {
    const KEYWORDS: &str = "A bool ceil clock const ctmc ctmdp C double dtmc E endinit endinvariant endmodule \
        endobservables endplayer endrewards endsystem false floor formula filter func F global G init invariant I int \
        label ma max mdp min module X nondeterministic observable observables of player Pmax Pmin P pomdp popta \
        probabilistic prob pta rate rewards Rmax Rmin R S smg stochastic system true U W";
    let is_reserved = KEYWORDS.split_whitespace().any(|keyword| keyword == cost);
    let prefix = if is_reserved || !cost.starts_with(|first: char| first.is_ascii_alphabetic()) {
        "cost_"
    } else {
        ""
    };
    format!("{prefix}{}", word(cost))
}

/// Neither format can quote, so users' text is reduced to an identifier.
fn word(text: &str) -> String {
    text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_identifiers() {
        assert_eq!(
            ["swaps", "a\"\nb", "9é", "max"].map(reward_name),
            ["swaps", "a__b", "cost_9_", "cost_max"]
        );
        assert_eq!(line_label(("src/lib.rs", 12)), "at_src_lib_rs_12");
    }
}
