//! A recursive-descent JSON parser, on random documents of which a few are cut short.

use p2vlmc::prelude::*;

/// A JSON value. Strings keep their escapes.
#[derive(Debug, PartialEq)]
pub enum Json<'a> {
    /// `null`, `true` or `false`.
    Word(&'a [u8]),
    /// A number.
    Number(f64),
    /// A string.
    Text(&'a [u8]),
    /// An array.
    Array(Vec<Json<'a>>),
    /// An object.
    Object(Vec<(&'a [u8], Json<'a>)>),
}

/// Returns the value, or the offset of the first error.
#[trace_locations]
pub fn parse(text: &[u8]) -> Result<Json<'_>, usize> {
    let mut parser = Parser { text, at: 0 };
    let value = parser.value()?;
    match parser.peek() {
        None => Ok(value),
        Some(_) => Err(parser.at),
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
}

#[trace_locations]
impl<'a> Parser<'a> {
    fn value(&mut self) -> Result<Json<'a>, usize> {
        cost!("values", 1);
        match self.peek() {
            Some(b'"') => self.string().map(Json::Text),
            Some(b'[') => self.list(b']', Self::value).map(Json::Array),
            Some(b'{') => self.list(b'}', Self::member).map(Json::Object),
            Some(b'-' | b'0'..=b'9') => {
                let digits = self.take_while(|byte| b"+-.eE0123456789".contains(&byte));
                String::from_utf8_lossy(digits).parse().map(Json::Number).or(Err(self.at))
            }
            _ => match self.take_while(|byte| byte.is_ascii_lowercase()) {
                word @ (b"null" | b"true" | b"false") => Ok(Json::Word(word)),
                _ => Err(self.at),
            },
        }
    }

    fn member(&mut self) -> Result<(&'a [u8], Json<'a>), usize> {
        let key = self.string()?;
        self.expect(b':')?;
        Ok((key, self.value()?))
    }

    fn list<T>(
        &mut self,
        close: u8,
        item: fn(&mut Self) -> Result<T, usize>,
    ) -> Result<Vec<T>, usize> {
        self.at += 1;
        let mut items = Vec::new();
        while self.peek() != Some(close) {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        self.at += 1;
        Ok(items)
    }

    fn string(&mut self) -> Result<&'a [u8], usize> {
        self.expect(b'"')?;
        let start = self.at;
        loop {
            match self.text.get(self.at) {
                Some(b'"') => break,
                Some(b'\\') => self.at += 2,
                Some(_) => self.at += 1,
                None => return Err(self.text.len()),
            }
        }
        cost!("string bytes", self.at - start);
        self.at += 1;
        Ok(&self.text[start..self.at - 1])
    }

    fn expect(&mut self, byte: u8) -> Result<(), usize> {
        if self.peek() != Some(byte) {
            return Err(self.at);
        }
        self.at += 1;
        Ok(())
    }

    fn peek(&mut self) -> Option<u8> {
        while self.text.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        self.text.get(self.at).copied()
    }

    fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a [u8] {
        let start = self.at;
        while self.at < self.text.len() && accepts(self.text[self.at]) {
            self.at += 1;
        }
        &self.text[start..self.at]
    }
}

/// A random document, nested at most `depth` deep.
pub fn document(rng: &mut RunRng, depth: u32) -> String {
    let text = |rng: &mut RunRng| {
        format!("\"{}\"", &r"lorem ipsum\n dolor sit"[rng.random_range(0..20)..])
    };
    let items = rng.random_range(0..8);
    match rng.random_range(if depth > 3 { 3 } else { 0 }..if depth > 0 { 5 } else { 3 }) {
        0 => ["null", "true", "false"][items % 3].to_owned(),
        1 => rng.random_range(-999..100_000).to_string(),
        2 => text(rng),
        3 => format!(
            "[{}]",
            (0..items).map(|_| document(rng, depth - 1)).collect::<Vec<_>>().join(", ")
        ),
        _ => {
            let members =
                (0..items).map(|_| format!("{}: {}", text(rng), document(rng, depth - 1)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(",\n"))
        }
    }
}

#[workload]
fn json_parser(rng: &mut RunRng) -> Result<(), usize> {
    let mut text = document(rng, 5);
    if rng.random_bool(0.02) {
        text.truncate(rng.random_range(0..text.len()));
    }
    observe!("bytes", text.len());
    parse(text.as_bytes()).map(drop)
}

#[test]
fn parses_and_refuses() {
    let array = Json::Array(vec![Json::Number(-15.0), Json::Word(b"null"), Json::Text(br#"a\"b"#)]);
    assert_eq!(parse(br#" {"k": [-1.5e1, null, "a\"b"]} "#), Ok(Json::Object(vec![(b"k", array)])));
    assert_eq!(parse(b"[1 2]"), Err(3));
    assert!((0..50).all(|run| parse(document(&mut RunRng::new(0, run), 5).as_bytes()).is_ok()));
}
