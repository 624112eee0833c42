//! Reads BIF. Variables are read first, since a table may come before them.

use super::tokens::{Token, Tokens};
use crate::error::{bail, listed, quoted};
use crate::{Definition, MAX_PROBABILITIES, MAX_VARIABLES, Network, Result};
use foldhash::HashMap;
use std::borrow::Cow;

/// A row whose sum is further than this from 1 is more than rounded.
const ROUNDING: f64 = 0.02;

type Name<'a> = Cow<'a, str>;

impl Network {
    /// Reads BIF, and scales each row to sum to 1. Also returns notes for the user.
    pub fn from_bif(text: &str) -> Result<(Self, Vec<String>)> {
        let tokens = Tokens::new(text.trim_start_matches('\u{feff}'));
        let mut reader =
            Reader { tokens, variables: Vec::new(), ids: HashMap::default(), entries: 0 };
        for offset in reader.declarations()? {
            reader.tokens.seek(offset);
            reader.probabilities()?;
        }
        let mut notes = Vec::new();
        let mut definitions = Vec::new();
        let shape =
            |own: &Declared| (own.definition.name.clone(), (own.states.len(), own.has_filler));
        let shapes = reader.variables.iter().map(shape).collect();
        for Declared { mut definition, .. } in reader.variables {
            let (name, states) = (quoted(&definition.name), definition.states.len());
            if definition.table.is_empty() {
                bail!("{name} has no `probability` block; is the file cut short?");
            }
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
    for &(size, has_filler) in [&definition.name]
        .into_iter()
        .chain(definition.parents.iter().rev())
        .map(|name| &shapes[name])
    {
        match has_filler {
            true => {
                definition.table =
                    definition.table.chunks(stride).step_by(2).flatten().copied().collect()
            }
            false => stride *= size,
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
    /// Reads the variables, and returns where each `probability` block starts.
    fn declarations(&mut self) -> Result<Vec<usize>> {
        let mut tables = Vec::new();
        loop {
            match self.tokens.next()? {
                Token::End => return Ok(tables),
                Token::Sign(b';') => {}
                token if is(token, "variable") => self.variable()?,
                token if is(token, "network") => self.skip_block()?,
                token if is(token, "probability") => {
                    tables.push(self.tokens.offset());
                    self.skip_block()?;
                }
                other => {
                    let wanted = "BIF's `network`, `variable` or `probability`";
                    return Err(self.tokens.unexpected(other, wanted));
                }
            }
        }
    }

    fn skip_block(&mut self) -> Result<()> {
        let mut before = Token::End;
        loop {
            match self.tokens.next()? {
                Token::Sign(b'}') => return Ok(()),
                Token::End => return Err(self.tokens.unexpected(Token::End, "`}`")),
                token if is(token, "property") && matches!(before, Token::Sign(b'{' | b';')) => {
                    self.tokens.skip_property()?;
                }
                token => before = token,
            }
        }
    }

    /// Reads groups of words, parted by commas, up to one of the signs.
    fn groups(&mut self, ends: &[u8]) -> Result<(Vec<Vec<&'a str>>, u8)> {
        let mut groups = vec![Vec::new()];
        for _ in 0..MAX_VARIABLES {
            match self.tokens.next()? {
                Token::Word(word) | Token::Quoted(word) => {
                    groups.last_mut().into_iter().for_each(|g| g.push(word))
                }
                Token::Sign(b',') => groups.push(Vec::new()),
                Token::Sign(end) if ends.contains(&end) => {
                    groups.retain(|group| !group.is_empty());
                    return Ok((groups, end));
                }
                other => {
                    return Err(self
                        .tokens
                        .unexpected(other, &format!("a name or `{}`", char::from(ends[0]))));
                }
            }
        }
        Err(self.tokens.error(format_args!("a list passes the limit of {MAX_VARIABLES} words")))
    }

    /// Reads `count` names. Commas are optional, but with them a name may have spaces.
    fn names(&mut self, count: usize, end: u8) -> Result<Vec<Name<'a>>> {
        let (groups, _) = self.groups(&[end])?;
        let names: Vec<Name> = match groups.len() == count {
            true => groups.iter().map(|words| joined(words)).collect(),
            false => groups.into_iter().flatten().map(Cow::from).collect(),
        };
        match names.len() == count {
            true => Ok(names),
            false => Err(self
                .tokens
                .error(format_args!("expected {count} states, but found {}", names.len()))),
        }
    }

    fn variable(&mut self) -> Result<()> {
        let mut originals: Option<Vec<String>> =
            self.tokens.names.take().and_then(|list| serde_json::from_str(list).ok());
        let name = joined(&self.groups(b"{")?.0.concat());
        let mut states = Vec::new();
        loop {
            match self.tokens.next()? {
                Token::Sign(b'}') if !states.is_empty() => break,
                Token::Sign(b';') => {}
                token if is(token, "property") => self.tokens.skip_property()?,
                token if is(token, "type") && states.is_empty() => states = self.states()?,
                other => return Err(self.tokens.unexpected(other, "one `type`, or a `property`")),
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
        if self.ids.insert(name.clone(), self.variables.len()).is_some() {
            return Err(self.tokens.error(format_args!("{} is declared twice", quoted(name))));
        }
        if self.variables.len() == MAX_VARIABLES {
            bail!("it has more than the limit of {MAX_VARIABLES} variables");
        }
        self.variables.push(Declared {
            definition,
            states: states.into_iter().zip(0..).collect(),
            has_filler,
        });
        Ok(())
    }

    fn states(&mut self) -> Result<Vec<Name<'a>>> {
        let kind = self.tokens.next()?;
        if !is(kind, "discrete") {
            return Err(self.tokens.unexpected(kind, "`discrete`"));
        }
        self.tokens.expect(b'[')?;
        let count = match self.tokens.next()? {
            Token::Word(word) if word.parse().is_ok_and(|count: usize| count > 0) => {
                word.parse().unwrap_or(0)
            }
            other => return Err(self.tokens.unexpected(other, "the number of states")),
        };
        self.tokens.expect(b']')?;
        self.tokens.expect(b'{')?;
        self.names(count, b'}')
    }

    /// The child and its parents, from `( B | A )`, `( B, A )` or `( "B" "A" )`.
    fn family(&mut self) -> Result<Vec<usize>> {
        self.tokens.expect(b'(')?;
        let (mut groups, end) = self.groups(b")|")?;
        if end == b'|' {
            groups.extend(self.groups(b")")?.0);
        }
        let mut family = Vec::new();
        for words in groups {
            let whole = joined(&words);
            let names = if self.ids.contains_key(&whole) { vec![&*whole] } else { words };
            for name in names {
                let unknown =
                    || self.tokens.error(format_args!("{} is not declared", quoted(name)));
                family.push(*self.ids.get(name).ok_or_else(unknown)?);
            }
        }
        if family.is_empty() {
            Err(self.tokens.error("a `probability` block names no variable"))
        } else {
            Ok(family)
        }
    }

    fn probabilities(&mut self) -> Result<()> {
        let family = self.family()?;
        let (child, parents) = (family[0], &family[1..]);
        let definition = |id: usize| &self.variables[id].definition;
        let (name, states) = (quoted(&definition(child).name), definition(child).states.len());
        let entries =
            family.iter().fold(1usize, |n, &id| n.saturating_mul(definition(id).states.len()));
        if !definition(child).table.is_empty() {
            return Err(self.tokens.error(format_args!("{name} has two `probability` blocks")));
        }
        let parent_names = parents.iter().map(|&id| definition(id).name.clone()).collect();
        self.entries = self.entries.saturating_add(entries);
        if self.entries > MAX_PROBABILITIES {
            bail!("with {name}, it passes the limit of {MAX_PROBABILITIES} probabilities");
        }

        let (mut table, mut default) = (vec![f64::NAN; entries], None);
        self.tokens.expect(b'{')?;
        loop {
            match self.tokens.next()? {
                Token::Sign(b'}') => break,
                Token::Sign(b';') => {}
                Token::Sign(b'(') => {
                    let row = &mut table[self.row(parents)? * states..][..states];
                    if !row[0].is_nan() {
                        return Err(self.tokens.error(format_args!("{name} has this row twice")));
                    }
                    self.numbers(row)?;
                }
                token if is(token, "property") => self.tokens.skip_property()?,
                token if is(token, "default") => self.numbers(default.insert(vec![0.0; states]))?,
                token if is(token, "table") => {
                    self.numbers(&mut table)?;
                    table = child_fastest(table, states);
                }
                other => return Err(self.tokens.unexpected(other, "a row, `table` or `default`")),
            }
        }
        for (row, values) in table.chunks_mut(states).enumerate().filter(|row| row.1[0].is_nan()) {
            let missing = || {
                self.tokens
                    .error(format_args!("{name} has no row for ({})", self.context(parents, row)))
            };
            values.copy_from_slice(default.as_ref().ok_or_else(missing)?);
        }
        let definition = &mut self.variables[child].definition;
        (definition.parents, definition.table) = (parent_names, table);
        Ok(())
    }

    /// Reads the parents' states, and returns their row.
    fn row(&mut self, parents: &[usize]) -> Result<usize> {
        let names = self.names(parents.len(), b')')?;
        parents.iter().zip(names).try_fold(0, |row, (&parent, name)| {
            let Declared {
                definition: Definition { name: variable, states: known, .. },
                states,
                ..
            } = &self.variables[parent];
            let unknown = || {
                let (variable, name, known) = (quoted(variable), quoted(&name), listed(known));
                self.tokens.error(format_args!("{variable} has no state {name}, only {known}"))
            };
            Ok(row * known.len() + states.get(&name).ok_or_else(unknown)?)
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

    fn numbers(&mut self, numbers: &mut [f64]) -> Result<()> {
        let count = numbers.len();
        for number in numbers {
            let token = self.tokens.next()?;
            let value = if let Token::Word(word) = token { word.parse().ok() } else { None };
            let unexpected = || self.tokens.unexpected(token, &format!("{count} probabilities"));
            *number = value.filter(|p| (0.0..f64::INFINITY).contains(p)).ok_or_else(unexpected)?;
            self.tokens.take(b',')?;
        }
        match self.tokens.next()? {
            Token::Sign(b';') => Ok(()),
            other => {
                Err(self.tokens.unexpected(other, &format!("`;` after {count} probabilities")))
            }
        }
    }
}

fn is(token: Token, keyword: &str) -> bool {
    matches!(token, Token::Word(word) if word.eq_ignore_ascii_case(keyword))
}

fn joined<'a>(words: &[&'a str]) -> Name<'a> {
    if let [word] = words { Cow::from(*word) } else { words.join(" ").into() }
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
