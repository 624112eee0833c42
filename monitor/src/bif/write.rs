//! Writes BIF that other tools load.

use super::NAMES;
use crate::{Network, Variable};
use foldhash::HashSet;
use std::fmt::{self, Display, Formatter};

/// pyAgrum takes none of these as a name.
const KEYWORDS: [&str; 8] =
    ["network", "variable", "probability", "property", "type", "discrete", "default", "table"];

impl Network {
    /// The network as BIF, which has no place for bins or annotations.
    pub fn to_bif(&self) -> String {
        let variables = self.variables();
        let names = plain_names(variables.iter().map(Variable::name), false);
        let states = |v: &Variable| {
            plain_names(v.states().iter().map(String::as_str).chain(filler(v)), true)
        };
        Bif { network: self, names, states: variables.iter().map(states).collect() }.to_string()
    }
}

/// pyAgrum refuses a variable of one state, so it gets a second, which cannot happen.
fn filler(variable: &Variable) -> Option<&'static str> {
    let [only] = variable.states() else { return None };
    Some(if only == "impossible" { "not_possible" } else { "impossible" })
}

struct Bif<'a> {
    network: &'a Network,
    names: Vec<String>,
    states: Vec<Vec<String>>,
}

impl Display for Bif<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let variables = || self.network.variables().iter().zip(&self.names);
        writeln!(f, "network p2vlmc {{\n}}")?;
        for ((variable, name), states) in variables().zip(&self.states) {
            if variable.name() != name || variable.states() != states {
                let originals = [&[variable.name().to_owned()], variable.states()].concat();
                writeln!(f, "{NAMES}{}", serde_json::Value::from(originals))?;
            }
            let (count, states) = (states.len(), states.join(", "));
            writeln!(f, "variable {name} {{\n  type discrete [ {count} ] {{ {states} }};\n}}")?;
        }
        variables().try_for_each(|(variable, name)| self.table(f, variable, name))
    }
}

impl Bif<'_> {
    fn table(&self, f: &mut Formatter<'_>, variable: &Variable, name: &str) -> fmt::Result {
        let parents: Vec<usize> = variable.parents().iter().map(|id| id.index()).collect();
        let names: Vec<&str> = parents.iter().map(|&parent| &*self.names[parent]).collect();
        let bar = if parents.is_empty() { "" } else { " | " };
        writeln!(f, "probability ( {name}{bar}{} ) {{", names.join(", "))?;
        let mut context = names;
        let size = variable.states().len();
        for mut row in 0..parents.iter().map(|&parent| self.states[parent].len()).product() {
            // A filler's rows repeat those of the real state.
            let (mut start, mut stride) = (0, size);
            for (state, &parent) in context.iter_mut().zip(&parents).rev() {
                let (states, real) =
                    (&self.states[parent], self.network.variables()[parent].states().len());
                (start, stride) = (start + row % states.len() % real * stride, stride * real);
                (*state, row) = (&states[row % states.len()], row / states.len());
            }
            let values =
                variable.table()[start..][..size].iter().chain(filler(variable).map(|_| &0.0));
            match parents.is_empty() {
                true => write!(f, "  table")?,
                false => write!(f, "  ({})", context.join(", "))?,
            }
            for (at, value) in values.enumerate() {
                write!(f, "{} {value:?}", if at == 0 { "" } else { "," })?;
            }
            writeln!(f, ";")?;
        }
        writeln!(f, "}}")
    }
}

/// Different words of ASCII letters, digits and `_`. A name that is one already stays as it is.
fn plain_names<'a>(names: impl Iterator<Item = &'a str> + Clone, are_states: bool) -> Vec<String> {
    let is_plain = |name: &&str| plain(name, are_states) == *name;
    let mut taken: HashSet<String> = names.clone().filter(is_plain).map(str::to_owned).collect();
    let mut clashes = 1;
    let unique = |name: &str| {
        let mut word = plain(name, are_states);
        while word != name && !taken.insert(word.clone()) {
            clashes += 1;
            word = format!("{}_{clashes}", plain(name, are_states));
        }
        word
    };
    names.map(unique).collect()
}

fn plain(name: &str, is_state: bool) -> String {
    if is_state && name.parse().is_ok_and(|number: u16| number.to_string() == name) {
        return name.to_owned();
    }
    let name = if is_state { name.replace("..", "_to_") } else { name.to_owned() };
    let name = name.strip_prefix('-').map_or(name.clone(), |rest| format!("minus_{rest}"));
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let word = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    let is_name = word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if is_name && !KEYWORDS.contains(&&*word) { word } else { format!("_{word}") }
}
