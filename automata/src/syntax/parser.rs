//! Tokens, and the cursor over them that every rule of the grammar uses.

use crate::error::{Fallible, Site, Text, fail};
use crate::limits;
use foldhash::HashSet;

/// Longest first.
const SYMBOLS: [&str; 25] = [
    "<<=", ">>=", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=",
    "&=", "|=", "^=", ":=", "<<", ">>", "<?", ">?", "**", "->",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Word,
    Number,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub site: Site,
}

pub struct Parser<'a> {
    text: &'a Text,
    /// The next four tokens. No rule looks further.
    ahead: [Token<'a>; 4],
    /// Where the text after them starts.
    offset: usize,
    depth: usize,
    /// The depth of the deepest leaf, in the tree that is being built.
    deepest: usize,
    pub(super) may_change: HashSet<String>,
    /// Whether expressions may have the operators of MITL.
    pub(super) is_temporal: bool,
}

/// Reads the whole of a text by one rule.
pub fn parse<'a, T>(
    text: &'a Text,
    rule: impl FnOnce(&mut Parser<'a>) -> Fallible<T>,
) -> Fallible<T> {
    let mut parser = Parser::new(text);
    let result = rule(&mut parser)?;
    if parser.is_done() { Ok(result) } else { parser.unexpected("the end") }
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a Text) -> Self {
        let ahead = [Token { class: Class::End, text: "", site: text.site }; 4];
        let may_change = HashSet::default();
        let mut parser =
            Self { text, ahead, offset: 0, depth: 0, deepest: 0, may_change, is_temporal: false };
        parser.ahead = [(); 4].map(|()| parser.scan());
        parser
    }

    /// Anything unknown is a symbol, which no rule will take.
    fn scan(&mut self) -> Token<'a> {
        let rest = skip_blanks(&self.text.content[self.offset..]);
        let start = self.text.content.len() - rest.len();
        let is_word = |c: char| c.is_alphanumeric() || "_$#".contains(c);
        let (class, length) = match rest.chars().next() {
            None => (Class::End, 0),
            Some(c) if c.is_alphabetic() || c == '_' => {
                let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                (if length > limits::NAME_BYTES { Class::Symbol } else { Class::Word }, length)
            }
            Some(c) if c.is_ascii_digit() => (Class::Number, number_length(rest.as_bytes())),
            // A comment that is never closed.
            Some('/') if rest.starts_with("/*") => (Class::Symbol, rest.len()),
            Some(c) => {
                let symbol = SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol));
                (Class::Symbol, symbol.map_or(c.len_utf8(), |symbol| symbol.len()))
            }
        };
        self.offset = start + length;
        Token { class, text: &rest[..length], site: Site(self.text.site.0 + start as u32) }
    }

    pub(super) fn peek(&self, distance: usize) -> Token<'a> {
        self.ahead[distance]
    }

    pub(super) fn site(&self) -> Site {
        self.ahead[0].site
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        let [taken, second, third, fourth] = self.ahead;
        self.ahead = [second, third, fourth, self.scan()];
        taken
    }

    pub(super) fn is_done(&self) -> bool {
        self.ahead[0].class == Class::End
    }

    /// Whether these tokens come next.
    pub(super) fn sees(&self, tokens: &[&str]) -> bool {
        tokens.iter().zip(&self.ahead).all(|(text, token)| *text == token.text)
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.sees(&[text]).then(|| self.advance()).is_some()
    }

    pub(super) fn expect(&mut self, text: &str) -> Fallible<()> {
        if self.eat(text) { Ok(()) } else { self.unexpected(&format!("`{text}`")) }
    }

    pub(super) fn name(&mut self) -> Fallible<String> {
        match self.peek(0).class {
            Class::Word => Ok(self.advance().text.to_owned()),
            _ => self.unexpected("a name"),
        }
    }

    #[cold]
    pub(super) fn unexpected<T>(&self, wanted: &str) -> Fallible<T> {
        match self.peek(0).text {
            "" => fail!(self.site(), "expected {wanted}, but the text ends"),
            found if found.starts_with("/*") => fail!(self.site(), "the comment is never closed"),
            found if found.len() > limits::NAME_BYTES => {
                fail!(self.site(), "the word is longer than the limit of {}", limits::NAME_BYTES)
            }
            found => fail!(self.site(), "expected {wanted}, but found `{found:.40}`"),
        }
    }

    /// The text from a site up to the next token, on one line and without comments.
    pub(super) fn text_since(&self, site: Site) -> String {
        let range = [site, self.site()].map(|site| (site.0 - self.text.site.0) as usize);
        let (mut rest, mut line) = (&self.text.content[range[0]..range[1]], String::new());
        while let Some(c) = rest.chars().next() {
            let after = skip_blanks(rest);
            let is_blank = after.len() < rest.len();
            if after.starts_with("/*") {
                return line + " /*";
            }
            line.push(if is_blank { ' ' } else { c });
            rest = if is_blank { after } else { &rest[c.len_utf8()..] };
        }
        line.trim().to_owned()
    }

    /// Items between commas, up to a closing token, which is not taken.
    pub(super) fn list<T>(
        &mut self,
        closer: &str,
        mut item: impl FnMut(&mut Self) -> Fallible<T>,
    ) -> Fallible<Vec<T>> {
        let mut items = Vec::new();
        while !self.sees(&[closer]) {
            items.push(item(self)?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(items)
    }

    /// Applies a rule one level down.
    #[inline]
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        let outside = std::mem::replace(&mut self.deepest, self.depth);
        self.depth += 1;
        self.deepen()?;
        let result = rule(self);
        self.depth -= 1;
        self.deepest = self.deepest.max(outside);
        result
    }

    /// Notes that what has been read so far gets a parent, as `a + b` does in `a + b + c`.
    pub(super) fn deepen(&mut self) -> Fallible<()> {
        self.deepest += 1;
        if self.deepest > limits::CODE_DEPTH {
            fail!(self.site(), "the code nests deeper than the limit of {}", limits::CODE_DEPTH);
        }
        Ok(())
    }
}

/// Whether it starts with a backslash that ends its line.
pub(super) fn continues_line(text: &str) -> bool {
    let rest = text.strip_prefix('\\').map(|rest| rest.trim_start_matches([' ', '\t']));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['\n', '\r']))
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if continues_line(text) {
            text = &text[1..];
        } else if text.starts_with("//") {
            text = text.find(['\n', '\r']).map_or("", |end| &text[end..]);
        } else if let Some((_, after)) = text.strip_prefix("/*").and_then(|t| t.split_once("*/")) {
            text = after;
        } else {
            return text;
        }
    }
}

fn number_length(text: &[u8]) -> usize {
    let digits =
        |from: usize| from + text[from..].iter().take_while(|c| c.is_ascii_digit()).count();
    let mut end = digits(0);
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    match text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}
