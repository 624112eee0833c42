//! The lines of JSON that `net query --batch` and `net watch` read.

use anyhow::{Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use p2vlmc_monitor::{Evidence, Network, Range, Variable, VariableId};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, de::Error as _};
use std::borrow::Cow;
use std::fmt::{self, Formatter};
use std::io::{self, BufRead, BufReader, Read};

const MAX_LINE: u64 = 16 << 20;

/// Lines as they arrive.
pub struct Lines {
    input: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    pub number: u64,
}

impl Lines {
    pub fn new(input: impl Read + 'static) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Self {
            input: BufReader::with_capacity(1 << 16, Box::new(text)),
            line: Vec::new(),
            number: 0,
        }
    }

    /// Whether the next line has yet to arrive.
    pub fn would_wait(&self) -> bool {
        memchr::memchr(b'\n', self.input.buffer()).is_none()
    }

    /// The next line, or what is wrong with it. `None` at the end.
    pub fn next(&mut self) -> io::Result<Option<Result<&str>>> {
        self.line.clear();
        self.number += 1;
        let length = self.input.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.line)?;
        if length as u64 == MAX_LINE && !self.line.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
            return Ok(Some(Err(anyhow!("it passes the limit of {} MiB", MAX_LINE >> 20))));
        }
        let text = str::from_utf8(&self.line).map_err(|_| anyhow!("it is not UTF-8 text"));
        Ok((length > 0).then_some(text.map(str::trim)))
    }
}

/// What a line says.
#[derive(Default)]
pub struct Line {
    pub target: Option<VariableId>,
    /// `None` takes an observation back.
    pub evidence: Vec<(VariableId, Option<Evidence>)>,
    pub now: Option<f64>,
    pub reset: bool,
    /// The fields that mean nothing here.
    pub unknown: Vec<String>,
}

impl Line {
    /// Takes the place of the line before, in the same room.
    pub fn read(&mut self, text: &str, network: &Network) -> Result<()> {
        (self.target, self.now, self.reset) = (None, None, false);
        self.evidence.clear();
        self.unknown.clear();
        let mut json = serde_json::Deserializer::from_str(text);
        let read = json.deserialize_map(Fields { line: self, network });
        let known = read.and_then(|known| json.end().map(|()| known)).map_err(|error| {
            // The JSON's own line is always the first.
            let (message, place) =
                (error.to_string(), format!(" at line 1 column {}", error.column()));
            let message = message.strip_suffix(&place).unwrap_or(&message);
            match error.is_data() {
                true => anyhow!("{message}"),
                false => anyhow!("it is not a JSON object: {message} at column {}", error.column()),
            }
        })?;
        if let Some(name) = self.unknown.first().filter(|_| known == 0) {
            bail!(
                "there is no field {name:?}; choose from `target`, `evidence`, `observe`, `now` and `reset`"
            );
        }
        Ok(())
    }
}

/// Text that is not copied unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Fields<'a> {
    line: &'a mut Line,
    network: &'a Network,
}

impl<'de> Visitor<'de> for Fields<'_> {
    /// How many fields were known.
    type Value = usize;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<usize, A::Error> {
        let (Self { line, network }, mut fields) = (self, 0);
        while let Some(Text(name)) = map.next_key()? {
            fields += 1;
            match &*name {
                "target" => {
                    let Text(name) = map.next_value()?;
                    line.target = Some(network.id(&name).map_err(A::Error::custom)?);
                }
                "evidence" | "observe" => map.next_value_seed(Observations { line, network })?,
                "now" => line.now = map.next_value()?,
                "reset" => line.reset = map.next_value()?,
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    line.unknown.push(name.into_owned());
                }
            }
        }
        Ok(fields - line.unknown.len())
    }
}

struct Observations<'a> {
    line: &'a mut Line,
    network: &'a Network,
}

impl<'de> DeserializeSeed<'de> for Observations<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Observations<'_> {
    type Value = ();

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a value for each observed variable")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(Text(name)) = map.next_key()? {
            let id = self.network.id(&name).map_err(A::Error::custom)?;
            self.line.evidence.push((id, map.next_value_seed(Observed(&self.network[id]))?));
        }
        Ok(())
    }
}

/// Reads what is known of a variable.
struct Observed<'a>(&'a Variable);

impl<'de> DeserializeSeed<'de> for Observed<'_> {
    type Value = Option<Evidence>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Observed<'_> {
    type Value = Option<Evidence>;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "a state, a number or a range for `{}`", self.0.name())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.0.evidence(text).map(Some).map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        self.0.state_of(number).map(|_| Some(number.into())).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<Self::Value, E> {
        let word = if truth { "true" } else { "false" };
        let state = self.0.states().iter().find(|state| state.eq_ignore_ascii_case(word));
        self.visit_str(state.map_or(word, String::as_str))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    /// `{">": 1, "<=": 2}`
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut range = Range::ALL;
        while let Some((Text(sign), bound)) = map.next_entry::<_, f64>()? {
            let unknown = || A::Error::unknown_field(&sign, &[">", ">=", "<", "<="]);
            range = range.and(Range::bounded(&sign, bound).ok_or_else(unknown)?);
        }
        Ok(Some(range.into()))
    }
}
