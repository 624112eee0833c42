//! Splits BIF into words and signs.

use super::NAMES;
use crate::error::quoted;
use crate::{Error, Result};

const SIGNS: &[u8] = b"{}()[]|,;";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Quoted(&'a str),
    Sign(u8),
    End,
}

pub struct Tokens<'a> {
    text: &'a str,
    /// Where the next token is looked for.
    offset: usize,
    /// The list in the latest comment of ours.
    pub names: Option<&'a str>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, names: None }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Goes to an earlier [`Self::offset`].
    pub fn seek(&mut self, offset: usize) {
        self.offset = offset;
    }

    /// An error on the current line.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        let before = &self.text[..self.offset];
        let line = before.matches('\n').count().max(before.matches('\r').count()) + 1;
        Error::Invalid(format!("line {line}: {message}"))
    }

    pub fn unexpected(&self, found: Token, wanted: &str) -> Error {
        let found = match found {
            Token::Word(text) | Token::Quoted(text) => quoted(text),
            Token::Sign(sign) => quoted(char::from(sign)),
            Token::End => "the end of the file".to_owned(),
        };
        self.error(format_args!("expected {wanted}, but found {found}"))
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        let rest = self.skip_space()?;
        let (token, length) = match rest.as_bytes() {
            [] => (Token::End, 0),
            [sign, ..] if SIGNS.contains(sign) => (Token::Sign(*sign), 1),
            [b'"', ..] => {
                let length =
                    rest[1..].find('"').ok_or_else(|| self.error("a quote is not closed"))?;
                (Token::Quoted(&rest[1..=length]), length + 2)
            }
            bytes => {
                let ends_word = |&at: &usize| match bytes[at] {
                    b'/' => matches!(bytes.get(at + 1), Some(b'/' | b'*')),
                    byte => byte <= b' ' || byte == b'"' || SIGNS.contains(&byte),
                };
                let length = (1..bytes.len()).find(ends_word).unwrap_or(bytes.len());
                (Token::Word(&rest[..length]), length)
            }
        };
        self.offset += length;
        Ok(token)
    }

    /// Takes the sign if it comes next.
    pub fn take(&mut self, sign: u8) -> Result<bool> {
        let is_next = self.skip_space()?.as_bytes().first() == Some(&sign);
        self.offset += usize::from(is_next);
        Ok(is_next)
    }

    pub fn expect(&mut self, sign: u8) -> Result<()> {
        match self.next()? {
            Token::Sign(found) if found == sign => Ok(()),
            other => Err(self.unexpected(other, &quoted(char::from(sign)))),
        }
    }

    /// Passes over a property, which is any text up to a semicolon that is not in quotes.
    pub fn skip_property(&mut self) -> Result<()> {
        let mut is_quoted = false;
        let length = self.text[self.offset..].bytes().position(|byte| {
            is_quoted = (is_quoted != (byte == b'"')) && byte != b'\n';
            byte == b';' && !is_quoted
        });
        self.offset += length.ok_or_else(|| self.error("a property has no `;`"))? + 1;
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
                inside.find("*/").ok_or_else(|| self.error("a comment is not closed"))? + 4
            } else {
                return Ok(rest);
            };
        }
    }
}
