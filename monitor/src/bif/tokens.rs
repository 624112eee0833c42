//! Splits BIF into words, signs and lists of them.

use super::NAMES;
use crate::error::{bail, ensure, quoted};
use crate::{Error, MAX_VARIABLES, Result};
use std::borrow::Cow;

pub type Name<'a> = Cow<'a, str>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Quoted(&'a str),
    Sign(u8),
    End,
}

impl Token<'_> {
    pub fn is(self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    /// The error for finding this where something else was wanted.
    pub fn instead_of(self, wanted: impl std::fmt::Display) -> Error {
        let found = match self {
            Self::Word(text) | Self::Quoted(text) => quoted(text),
            Self::Sign(sign) => quoted(char::from(sign)),
            Self::End => "the end of the file".to_owned(),
        };
        Error::Invalid(format!("expected {wanted}, but found {found}"))
    }
}

pub struct Tokens<'a> {
    text: &'a str,
    /// Where the next token is looked for.
    pub offset: usize,
    /// The list in the latest comment of ours.
    pub names: Option<&'a str>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, names: None }
    }

    pub fn line(&self) -> usize {
        let before = &self.text[..self.offset];
        before.matches('\n').count().max(before.matches('\r').count()) + 1
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        let rest = self.skip_space()?;
        let (token, length) = match rest.as_bytes() {
            [] => (Token::End, 0),
            [sign, ..] if is_sign(*sign) => (Token::Sign(*sign), 1),
            [b'"', ..] => {
                let Some(length) = rest[1..].find('"') else { bail!("a quote is not closed") };
                (Token::Quoted(&rest[1..=length]), length + 2)
            }
            bytes => {
                let ends_word = |&at: &usize| match bytes[at] {
                    b'/' => matches!(bytes.get(at + 1), Some(b'/' | b'*')),
                    byte => byte <= b' ' || byte == b'"' || is_sign(byte),
                };
                let length = (1..bytes.len()).find(ends_word).unwrap_or(bytes.len());
                (Token::Word(&rest[..length]), length)
            }
        };
        self.offset += length;
        Ok(token)
    }

    pub fn expect(&mut self, sign: u8) -> Result<()> {
        match self.next()? {
            Token::Sign(found) if found == sign => Ok(()),
            other => Err(other.instead_of(quoted(char::from(sign)))),
        }
    }

    /// Reads groups of words, parted by commas, up to one of the signs.
    pub fn groups(&mut self, ends: &[u8]) -> Result<(Vec<Vec<&'a str>>, u8)> {
        let (mut groups, mut group) = (Vec::new(), Vec::new());
        for _ in 0..MAX_VARIABLES {
            match self.next()? {
                Token::Word(word) | Token::Quoted(word) => group.push(word),
                Token::Sign(sign) if sign == b',' || ends.contains(&sign) => {
                    groups.extend((!group.is_empty()).then(|| std::mem::take(&mut group)));
                    if sign != b',' {
                        return Ok((groups, sign));
                    }
                }
                other => return Err(other.instead_of(format!("a name or `{}`", ends[0] as char))),
            }
        }
        bail!("a list passes the limit of {MAX_VARIABLES} words")
    }

    /// Reads `count` states. Commas are optional, but with them a name may have spaces.
    pub fn states(&mut self, count: usize, end: u8) -> Result<Vec<Name<'a>>> {
        let (groups, _) = self.groups(&[end])?;
        let names: Vec<Name> = match groups.len() == count {
            true => groups.iter().map(|words| joined(words)).collect(),
            false => groups.into_iter().flatten().map(Cow::from).collect(),
        };
        ensure!(names.len() == count, "expected {count} states, but found {}", names.len());
        Ok(names)
    }

    /// As [`Self::states`] up to a `}`, for names with signs in them, such as the bin `(2.5, 9]`.
    pub fn bracketed_states(&mut self, count: usize) -> Option<Vec<Name<'a>>> {
        let (list, _) = self.text[self.offset..].split_once('}')?;
        let mut depth = 0usize;
        let is_between = |letter: char| {
            depth = (depth + usize::from("([".contains(letter)))
                .saturating_sub(usize::from(")]".contains(letter)));
            letter == ',' && depth == 0
        };
        let names = Vec::from_iter(
            list.split(is_between).map(|name| Cow::from(name.trim().trim_matches('"'))),
        );
        (names.len() == count).then(|| self.offset += list.len() + 1).map(|()| names)
    }

    /// Reads the longest of these names that comes next, and then the sign. Returns that name's number.
    pub fn one_of<'n>(
        &mut self,
        names: impl Iterator<Item = (&'n str, usize)>,
        sign: char,
    ) -> Option<usize> {
        let rest = self.skip_space().ok()?.trim_start_matches('"');
        let after =
            |name| rest.strip_prefix(name)?.trim_start_matches('"').trim_start().strip_prefix(sign);
        let (left, number) =
            names.filter_map(|(name, number)| Some((after(name)?.len(), number))).min()?;
        self.offset = self.text.len() - left;
        Some(number)
    }

    /// Reads enough probabilities to fill `numbers`, and the semicolon after them.
    pub fn probabilities(&mut self, numbers: &mut [f64]) -> Result<()> {
        let count = numbers.len();
        for number in numbers {
            let token = self.next()?;
            let value = if let Token::Word(word) = token { word.parse().ok() } else { None };
            let unexpected = || token.instead_of(format!("{count} probabilities"));
            *number = value.filter(|p| (0.0..f64::INFINITY).contains(p)).ok_or_else(unexpected)?;
            let has_comma = self.skip_space()?.starts_with(',');
            self.offset += usize::from(has_comma);
        }
        match self.next()? {
            Token::Sign(b';') => Ok(()),
            other => Err(other.instead_of(format!("`;` after {count} probabilities"))),
        }
    }

    pub fn skip_block(&mut self) -> Result<()> {
        let mut before = Token::End;
        loop {
            match self.next()? {
                Token::Sign(b'}') => return Ok(()),
                Token::End => return Err(Token::End.instead_of("`}`")),
                token if matches!(before, Token::Sign(b'{' | b';')) && token.is("property") => {
                    self.skip_property()?;
                }
                token => before = token,
            }
        }
    }

    /// Passes over a property, which is any text up to a semicolon that is not in quotes.
    pub fn skip_property(&mut self) -> Result<()> {
        let mut is_quoted = false;
        let length = self.text[self.offset..].bytes().position(|byte| {
            is_quoted = (is_quoted != (byte == b'"')) && byte != b'\n';
            byte == b';' && !is_quoted
        });
        let Some(length) = length else { bail!("a property has no `;`") };
        self.offset += length + 1;
        Ok(())
    }

    /// Passes over space and comments, and returns the rest.
    fn skip_space(&mut self) -> Result<&'a str> {
        loop {
            let rest = self.text[self.offset..].trim_start();
            self.offset = self.text.len() - rest.len();
            self.offset += if rest.starts_with("//") {
                let comment = rest.split(['\n', '\r']).next().unwrap_or(rest);
                self.names = comment.strip_prefix(NAMES).or(self.names);
                comment.len()
            } else if let Some(inside) = rest.strip_prefix("/*") {
                let Some(length) = inside.find("*/") else { bail!("a comment is not closed") };
                length + 4
            } else {
                return Ok(rest);
            };
        }
    }
}

pub fn joined<'a>(words: &[&'a str]) -> Name<'a> {
    if let [word] = words { Cow::from(*word) } else { words.join(" ").into() }
}

fn is_sign(byte: u8) -> bool {
    matches!(byte, b'{' | b'}' | b'(' | b')' | b'[' | b']' | b'|' | b',' | b';')
}
