//! What a line of JSON asks of `net query --batch` or `net watch`.

use anyhow::{Result, anyhow, bail};
use p2vlmc_monitor::{Evidence, Network, Range, Variable, VariableId};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, de::Error as _};
use std::borrow::Cow;
use std::fmt::{self, Formatter};

#[derive(Default)]
pub struct Request {
    pub target: Option<VariableId>,
    /// `None` takes an observation back.
    pub evidence: Vec<(VariableId, Option<Evidence>)>,
    pub now: Option<f64>,
    pub reset: bool,
    /// The fields that mean nothing here.
    pub unknown: Vec<String>,
}

impl Request {
    /// Takes the place of the line before, in the same room. After an error, only `reset` holds.
    pub fn read(&mut self, text: &str, network: &Network) -> Result<()> {
        (self.target, self.now, self.reset) = (None, None, false);
        self.evidence.clear();
        self.unknown.clear();
        let mut json = serde_json::Deserializer::from_str(text);
        let read = json.deserialize_map(Fields { request: self, network });
        let known = read.and_then(|known| json.end().map(|()| known)).map_err(|error| {
            self.reset = serde_json::from_str(text).is_ok_and(|Reset { reset }| reset)
                && text.starts_with('{');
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

#[derive(Deserialize)]
struct Reset {
    reset: bool,
}

/// Text that is not copied unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Gives a visitor whatever comes next.
struct Any<V>(V);

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Any<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<V::Value, D::Error> {
        json.deserialize_any(self.0)
    }
}

struct Fields<'a> {
    request: &'a mut Request,
    network: &'a Network,
}

impl<'de> Visitor<'de> for Fields<'_> {
    /// How many fields were known.
    type Value = usize;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<usize, A::Error> {
        let (Self { request, network }, mut fields) = (self, 0);
        while let Some(Text(name)) = map.next_key()? {
            fields += 1;
            let needs = |what| A::Error::custom(format_args!("`{name}` must be {what}"));
            match &*name {
                "target" => {
                    let Text(name) = map.next_value().map_err(|_| needs("a variable's name"))?;
                    request.target = Some(network.id(&name).map_err(A::Error::custom)?);
                }
                "evidence" | "observe" => {
                    map.next_value_seed(Any(Observations { request, network }))?
                }
                "now" => request.now = map.next_value().map_err(|_| needs("a number"))?,
                "reset" => request.reset = map.next_value().map_err(|_| needs("true or false"))?,
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    request.unknown.push(name.into_owned());
                }
            }
        }
        Ok(fields - request.unknown.len())
    }
}

struct Observations<'a> {
    request: &'a mut Request,
    network: &'a Network,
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
            self.request
                .evidence
                .push((id, map.next_value_seed(Any(Observed(&self.network[id])))?));
        }
        Ok(())
    }
}

/// Reads what is known of a variable.
struct Observed<'a>(&'a Variable);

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
