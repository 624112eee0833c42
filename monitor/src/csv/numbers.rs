//! Decides whether a column holds numbers, and how they are written.

use super::cells::Cells;
use crate::Result;
use crate::error::bail;

/// What stands for a missing value among numbers, in any case.
const MISSING: [&str; 8] = ["na", "n/a", "#n/a", "nan", "null", "none", "-", "?"];
/// With up to so many different numbers, words among them may be labels, as in `0`, `1`, `many`.
const MAX_NUMERALS_AMONG_LABELS: usize = 20;

/// What stands between a number's whole part and its fraction. The other may part its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// What a column's entries are.
#[derive(Default)]
pub struct Numerals {
    /// Each entry's value with a decimal point, and with a decimal comma. NaN if it has none.
    values: Vec<[f64; 2]>,
    count: usize,
    words: usize,
    /// The first entry that is no number, that needs each mark, and that each mark reads differently.
    word: Option<usize>,
    needs: [Option<usize>; 2],
    ambiguous: Option<usize>,
    /// The first word for a missing value.
    missing: Option<usize>,
}

impl Numerals {
    pub fn of(cells: &Cells) -> Self {
        let mut found = Self::default();
        for (entry, text) in cells.entries().enumerate() {
            let values = [number(text, b'.', b','), number(text, b',', b'.')];
            let first = match values {
                [None, None] if crate::evidence::is_never(text) => {
                    found.values.push([f64::INFINITY; 2]);
                    continue;
                }
                [None, None] if text.is_empty() => &mut None,
                [None, None] if is_any(&MISSING, text) => &mut found.missing,
                [None, None] => {
                    found.words += 1;
                    &mut found.word
                }
                [Some(_), None] => &mut found.needs[0],
                [None, Some(_)] => &mut found.needs[1],
                [point, comma] if point != comma => &mut found.ambiguous,
                _ => &mut None,
            };
            first.get_or_insert(entry);
            found.count += usize::from(values != [None, None]);
            found.values.push(values.map(|value| value.unwrap_or(f64::NAN)));
        }
        found
    }

    /// The mark that the columns of numbers show, if they agree.
    pub fn common_mark(columns: &[Self]) -> Option<DecimalMark> {
        let needs = |mark: usize| columns.iter().any(|c| c.words == 0 && c.needs[mark].is_some());
        match (needs(0), needs(1)) {
            (true, false) => Some(DecimalMark::Point),
            (false, true) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Each entry's number, or `None` for a column of labels. `usual` is the table's mark, and
    /// `place` says where an entry is.
    pub fn numbers(
        self,
        cells: &Cells,
        usual: Option<DecimalMark>,
        doubts_points: bool,
        place: impl Fn(usize) -> String,
        notes: &mut Vec<String>,
    ) -> Result<Option<Vec<f64>>> {
        if let Some(word) = self.word.filter(|_| self.count > self.words) {
            let has_fractions = self.needs != [None; 2] || self.ambiguous.is_some();
            if has_fractions || self.count > MAX_NUMERALS_AMONG_LABELS {
                bail!(
                    "{}, where others are numbers; write a number, `never` or nothing there, or name \
                     the column in `--labels`",
                    place(word)
                );
            }
            notes.push(format!("{}, so its numbers are taken as labels", place(word)));
        }
        if self.word.is_some() || self.count == 0 {
            return Ok(None);
        }
        let mark = match (self.needs, self.ambiguous, usual) {
            ([Some(point), Some(comma)], ..) => {
                bail!("{}, but {}; use one decimal mark", place(point), place(comma))
            }
            ([Some(_), None], ..) => DecimalMark::Point,
            ([None, Some(_)], ..) => DecimalMark::Comma,
            (_, _, Some(usual)) => usual,
            (_, Some(entry), None) if cells.entries().any(|text| text.contains(',')) => bail!(
                "{}, which may have a decimal comma or thousands; say which with `--decimal-mark`",
                place(entry)
            ),
            _ => DecimalMark::Point,
        };
        if let (Some(entry), [None, None]) = (self.ambiguous, self.needs)
            && doubts_points
            && mark == DecimalMark::Point
        {
            notes.push(format!(
                "{}, which is read with a decimal point; if points part thousands, pass `--decimal-mark comma`",
                place(entry)
            ));
        }
        notes
            .extend(self.missing.map(|entry| format!("{}, which counts as missing", place(entry))));
        Ok(Some(self.values.iter().map(|values| values[mark as usize]).collect()))
    }
}

/// Whether it is one of the words, in any case.
pub fn is_any(words: &[&str], text: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether it is no number under either mark.
pub fn is_word(text: &str) -> bool {
    number(text, b'.', b',').or_else(|| number(text, b',', b'.')).is_none()
}

/// Thousands come in threes, parted by `thousands`, a space or an apostrophe.
fn number(text: &str, mark: u8, thousands: u8) -> Option<f64> {
    let finite = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
    if mark == b'.'
        && let Some(number) = finite(text)
    {
        return Some(number);
    }
    let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once(char::from(mark)).unwrap_or((unsigned, ""));
    let parts = [char::from(thousands), ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let mut groups = whole.split(parts);
    let first = groups.next()?;
    let is_grouped = first.len() < whole.len();
    let is_three = |group: &str| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == char::from(mark))
        || is_grouped
            && !((1..=3).contains(&first.len()) && !first.starts_with('0') && groups.all(is_three))
    {
        return None;
    }
    let size = match (is_grouped, whole.len() < unsigned.len()) {
        (false, false) => finite(whole),
        _ => finite(&format!("{}.{fraction}", whole.replace(parts, ""))),
    }?;
    Some(if text.starts_with(['-', '−']) { -size } else { size })
}
