//! Users' values and names, as a table holds them.

use p2vlmc_traces::Value;
use std::fmt::Write;

/// Longer texts are cut to this many characters.
const MAX_CHARACTERS: usize = 200;
/// Room for that many characters and a quote. It also holds any number, which takes under 400 digits.
const MAX_BYTES: usize = 4 * MAX_CHARACTERS + 1;

/// A network takes no larger number.
pub fn as_number(value: Value<'_>) -> Option<f64> {
    let Value::Number(number) = value else { return None };
    (number.abs() <= 1e150).then_some(number)
}

/// Room for the label of any value, so that replacing one neither allocates nor frees.
#[derive(Debug)]
pub struct LabelBuffer(String);

impl LabelBuffer {
    pub fn new() -> Self {
        Self(String::with_capacity(MAX_BYTES))
    }

    /// Takes the value as a label, and returns that unless it is blank or an unfit number.
    pub fn set(&mut self, value: Value<'_>) -> Option<&str> {
        self.0.clear();
        match value {
            Value::Label(text) => write_cell(text, &mut self.0),
            Value::Flag(flag) => write!(self.0, "{flag}").ok()?,
            _ => write!(self.0, "{}", as_number(value)?).ok()?,
        }
        (!self.0.is_empty()).then_some(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A clone of a string would have no more room than its text takes.
impl Clone for LabelBuffer {
    fn clone(&self) -> Self {
        Self(Self::new().0 + &self.0)
    }
}

/// On one short line, and never a formula to a spreadsheet.
#[cfg(feature = "store")]
pub fn as_cell(text: &str) -> String {
    let mut cell = String::new();
    write_cell(text, &mut cell);
    cell
}

fn write_cell(text: &str, cell: &mut String) {
    let text = text.trim();
    let end = text.char_indices().nth(MAX_CHARACTERS).map_or(text.len(), |(end, _)| end);
    let line = text[..end].trim_matches(|c: char| c.is_whitespace() || c.is_control());
    if line.starts_with(['=', '+', '-', '@']) && line.parse::<f64>().is_err() {
        cell.push('\'');
    }
    cell.extend(line.chars().map(|c| if c.is_control() { ' ' } else { c }));
}
