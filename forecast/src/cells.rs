//! Users' values and names, as a table holds them.

use p2vlmc_traces::Value;

/// A network takes no larger number.
pub fn as_number(value: Value<'_>) -> Option<f64> {
    let Value::Number(number) = value else { return None };
    (number.abs() <= 1e150).then_some(number)
}

pub fn as_label(value: Value<'_>) -> Option<String> {
    match value {
        Value::Label(text) => Some(as_cell(text)).filter(|label| !label.is_empty()),
        Value::Flag(flag) => Some(flag.to_string()),
        _ => as_number(value).map(|number| number.to_string()),
    }
}

/// On one short line, and never a formula to a spreadsheet.
pub fn as_cell(text: &str) -> String {
    let line = text.trim().chars().take(200).map(|c| if c.is_control() { ' ' } else { c });
    let line = line.collect::<String>().trim().to_owned();
    match line.starts_with(['=', '+', '-', '@']) && line.parse::<f64>().is_err() {
        true => format!("'{line}"),
        false => line,
    }
}
