//! Reads BIF. Variables are read first, since a table may come before them.

use super::tokens::{Name, Token, Tokens, joined};
use crate::error::{bail, ensure, listed, quoted};
use crate::{Definition, MAX_PROBABILITIES, MAX_VARIABLES, Network, Result};
use foldhash::HashMap;

/// A row whose sum is further than this from 1 is more than rounded.
const ROUNDING: f64 = 0.02;

impl Network {
    /// Reads BIF, and scales each row to sum to 1. Also returns notes for the user.
    pub fn from_bif(text: &str) -> Result<(Self, Vec<String>)> {
        let tokens = Tokens::new(text.trim_start_matches('\u{feff}'));
        let mut reader =
            Reader { tokens, variables: Vec::new(), ids: HashMap::default(), entries: 0 };
        if let Err(error) = reader.blocks() {
            bail!("line {}: {error}", reader.tokens.line());
        }
        let mut notes = Vec::new();
        let mut definitions = Vec::new();
        let shape =
            |own: &Declared| (own.definition.name.clone(), (own.states.len(), own.has_filler));
        let shapes = reader.variables.iter().map(shape).collect();
        for Declared { mut definition, .. } in reader.variables {
            let (name, states) = (quoted(&definition.name), definition.states.len());
            ensure!(
                !definition.table.is_empty(),
                "{name} has no `probability` block; is the file cut short?"
            );
            let mut sums = definition.table.chunks(states).map(|row| row.iter().sum::<f64>());
            if let Some(sum) = sums.find(|sum| (sum - 1.0).abs() > ROUNDING) {
                notes.push(format!("a row of {name} sums to {sum:.3}, and is scaled to 1"));
            }
            remove_fillers(&mut definition, &shapes);
            definitions.push(definition);
        }
        Ok((Self::new(definitions)?, notes))
    }
}

/// `shapes` has each variable's number of states, and whether the last is a filler.
fn remove_fillers(definition: &mut Definition, shapes: &HashMap<String, (usize, bool)>) {
    let mut stride = 1;
    for name in [&definition.name].into_iter().chain(definition.parents.iter().rev()) {
        match shapes[name] {
            (_, true) => {
                let real = definition.table.chunks(stride).step_by(2);
                definition.table = real.flatten().copied().collect();
            }
            (size, false) => stride *= size,
        }
    }
    if shapes[&definition.name].1 {
        definition.states.pop();
    }
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    variables: Vec<Declared<'a>>,
    /// By the names in the file.
    ids: HashMap<Name<'a>, usize>,
    /// In the tables so far.
    entries: usize,
}

struct Declared<'a> {
    definition: Definition,
    /// By the names in the file.
    states: HashMap<Name<'a>, usize>,
    /// Whether we wrote its second state only because some tools need two.
    has_filler: bool,
}

impl<'a> Reader<'a> {
    fn blocks(&mut self) -> Result<()> {
        let mut tables = Vec::new();
        loop {
            match self.tokens.next()? {
                Token::End => break,
                Token::Sign(b';') => {}
                token if token.is("variable") => self.variable()?,
                token if token.is("network") => self.tokens.skip_block()?,
                token if token.is("probability") => {
                    tables.push(self.tokens.offset);
                    self.tokens.skip_block()?;
                }
                other => {
                    return Err(other.instead_of("BIF's `network`, `variable` or `probability`"));
                }
            }
        }
        tables.into_iter().try_for_each(|offset| {
            self.tokens.offset = offset;
            self.probabilities()
        })
    }

    fn variable(&mut self) -> Result<()> {
        let mut originals: Option<Vec<String>> =
            self.tokens.names.take().and_then(|list| serde_json::from_str(list).ok());
        let name = joined(&self.tokens.groups(b"{")?.0.concat());
        let mut states = Vec::new();
        loop {
            match self.tokens.next()? {
                Token::Sign(b'}') if !states.is_empty() => break,
                Token::Sign(b';') => {}
                token if token.is("property") => self.tokens.skip_property()?,
                token if token.is("type") && states.is_empty() => states = self.states()?,
                other => return Err(other.instead_of("one `type`, or a `property`")),
            }
        }
        let spelt = || [&name].into_iter().chain(&states).map(|name| name.to_string()).collect();
        let has_filler =
            states.len() == 2 && originals.as_ref().is_some_and(|names| names.len() == 2);
        originals.iter_mut().filter(|_| has_filler).for_each(|names| names.push(String::new()));
        let originals = originals.filter(|names| names.len() == states.len() + 1);
        let mut names: Vec<String> = originals.unwrap_or_else(spelt);
        let definition = Definition {
            name: names.remove(0),
            states: names,
            parents: Vec::new(),
            table: Vec::new(),
            numbers: None,
        };
        let id = self.variables.len();
        ensure!(self.ids.insert(name.clone(), id).is_none(), "{} is declared twice", quoted(name));
        ensure!(id < MAX_VARIABLES, "it has more than the limit of {MAX_VARIABLES} variables");
        self.variables.push(Declared {
            definition,
            states: states.into_iter().zip(0..).collect(),
            has_filler,
        });
        Ok(())
    }

    fn states(&mut self) -> Result<Vec<Name<'a>>> {
        let kind = self.tokens.next()?;
        if !kind.is("discrete") {
            return Err(kind.instead_of("`discrete`"));
        }
        self.tokens.expect(b'[')?;
        let token = self.tokens.next()?;
        let count = if let Token::Word(word) = token { word.parse().ok() } else { None };
        let Some(count @ 1..) = count else { return Err(token.instead_of("the number of states")) };
        self.tokens.expect(b']')?;
        self.tokens.expect(b'{')?;
        let start = self.tokens.offset;
        self.tokens.states(count, b'}').or_else(|error| {
            self.tokens.offset = start;
            self.tokens.bracketed_states(count).ok_or(error)
        })
    }

    /// The child and its parents, from `( B | A )`, `( B, A )` or `( "B" "A" )`.
    fn family(&mut self) -> Result<Vec<usize>> {
        self.tokens.expect(b'(')?;
        let (mut groups, end) = self.tokens.groups(b")|")?;
        if end == b'|' {
            groups.extend(self.tokens.groups(b")")?.0);
        }
        let mut family = Vec::new();
        for words in groups {
            let whole = joined(&words);
            let names = if self.ids.contains_key(&whole) { vec![&*whole] } else { words };
            for name in names {
                let Some(&id) = self.ids.get(name) else {
                    bail!("{} is not declared", quoted(name))
                };
                family.push(id);
            }
        }
        ensure!(!family.is_empty(), "a `probability` block names no variable");
        Ok(family)
    }

    fn probabilities(&mut self) -> Result<()> {
        let family = self.family()?;
        let (child, parents) = (family[0], &family[1..]);
        let definition = |id: usize| &self.variables[id].definition;
        let (name, states) = (quoted(&definition(child).name), definition(child).states.len());
        let entries =
            family.iter().fold(1usize, |n, &id| n.saturating_mul(definition(id).states.len()));
        ensure!(definition(child).table.is_empty(), "{name} has two `probability` blocks");
        let parent_names = parents.iter().map(|&id| definition(id).name.clone()).collect();
        self.entries = self.entries.saturating_add(entries);
        ensure!(
            self.entries <= MAX_PROBABILITIES,
            "with {name}, it passes the limit of {MAX_PROBABILITIES} probabilities"
        );

        let (mut table, mut default) = (vec![f64::NAN; entries], None);
        self.tokens.expect(b'{')?;
        loop {
            match self.tokens.next()? {
                Token::Sign(b'}') => break,
                Token::Sign(b';') => {}
                Token::Sign(b'(') => {
                    let row = &mut table[self.row(parents)? * states..][..states];
                    ensure!(row[0].is_nan(), "{name} has this row twice");
                    self.tokens.probabilities(row)?;
                }
                token if token.is("property") => self.tokens.skip_property()?,
                token if token.is("default") => {
                    self.tokens.probabilities(default.insert(vec![0.0; states]))?
                }
                token if token.is("table") => {
                    self.tokens.probabilities(&mut table)?;
                    table = child_fastest(table, states);
                }
                other => return Err(other.instead_of("a row, `table` or `default`")),
            }
        }
        for (row, values) in table.chunks_mut(states).enumerate().filter(|row| row.1[0].is_nan()) {
            let Some(default) = &default else {
                bail!("{name} has no row for ({})", self.context(parents, row))
            };
            values.copy_from_slice(default);
        }
        let definition = &mut self.variables[child].definition;
        (definition.parents, definition.table) = (parent_names, table);
        Ok(())
    }

    /// Reads the parents' states, and returns their row.
    fn row(&mut self, parents: &[usize]) -> Result<usize> {
        let start = self.tokens.offset;
        self.row_of_words(parents).or_else(|error| {
            // Where states have signs in them, only their declarations show where each ends.
            self.tokens.offset = start;
            let mut signs = std::iter::repeat_n(',', parents.len().saturating_sub(1));
            let next = |row, &parent: &usize| {
                let Declared { definition, states, .. } = &self.variables[parent];
                let names = states.iter().map(|(name, &state)| (&**name, state));
                Some(
                    row * definition.states.len()
                        + self.tokens.one_of(names, signs.next().unwrap_or(')'))?,
                )
            };
            parents.iter().try_fold(0, next).ok_or(error)
        })
    }

    fn row_of_words(&mut self, parents: &[usize]) -> Result<usize> {
        let names = self.tokens.states(parents.len(), b')')?;
        parents.iter().zip(names).try_fold(0, |row, (&parent, name)| {
            let Declared { definition: own, states, .. } = &self.variables[parent];
            let Some(state) = states.get(&name) else {
                let (variable, known) = (quoted(&own.name), listed(&own.states));
                bail!("{variable} has no state {}, only {known}", quoted(name));
            };
            Ok(row * own.states.len() + state)
        })
    }

    /// The parents' states in a row.
    fn context(&self, parents: &[usize], mut row: usize) -> String {
        let mut names = Vec::new();
        for states in parents.iter().rev().map(|&parent| &self.variables[parent].definition.states)
        {
            names.insert(0, &states[row % states.len()]);
            row /= states.len();
        }
        listed(&names)
    }
}

/// A `table` lists the child's states slowest. Some tools list them fastest, which shows when only
/// that makes the rows sum to 1.
fn child_fastest(listed: Vec<f64>, states: usize) -> Vec<f64> {
    let rows = listed.len() / states;
    let standard: Vec<f64> =
        (0..listed.len()).map(|at| listed[at % states * rows + at / states]).collect();
    let sums_to_one = |table: &[f64]| {
        table.chunks(states).all(|row| (row.iter().sum::<f64>() - 1.0).abs() <= ROUNDING)
    };
    if sums_to_one(&listed) && !sums_to_one(&standard) { listed } else { standard }
}
