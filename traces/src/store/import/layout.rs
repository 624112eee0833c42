//! Finds out from a file's first rows which of it is runs: below any title, beside any row names, and before any padding.

use super::event_log::Columns;
use super::{ImportError, ImportFormat, SymbolSeparator};
use foldhash::{HashMap, HashSet};
use p2vlmc_sheet::{Row, Sample, Separator, Shape, line_at, line_starts};

/// What R, pandas, SQL and TraMineR fill up short rows with.
const PADDINGS: [&str; 7] = ["NA", "<NA>", "NaN", "nan", "NULL", "None", "%"];
const ARROWS: [&str; 6] = [" -> ", " --> ", " => ", " → ", " > ", " - "];
/// Titles and a header have at most so many rows together.
const MOST_ABOVE: usize = 8;
/// Among this many runs that share symbols, a first one that shares none is not just chance.
const MANY_RUNS: usize = 10;

pub struct Layout {
    pub separator: Separator,
    /// Where the runs start.
    pub start: usize,
    pub has_row_names: bool,
    /// Empty if there is none.
    pub padding: String,
    pub log_columns: Option<Columns>,
}

/// Returns [`ImportError::Unclear`] with a formatted message.
macro_rules! unclear {
    ($($message:tt)*) => {
        return Err(ImportError::Unclear(format!($($message)*)))
    };
}

/// Users' text, cut short, and with nothing in it that a terminal would obey.
fn shown(text: &str) -> String {
    format!("`{:.40}`", text.replace(char::is_control, " "))
}

fn symbols(row: &Row) -> impl Iterator<Item = &str> + Clone {
    row.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty())
}

/// The arrow that stands between every two words of the first lines, if there is one.
pub fn arrow_in(text: &str) -> Option<SymbolSeparator> {
    let start = &text[..(0..=text.len().min(4096)).rfind(|&end| text.is_char_boundary(end))?];
    let lines = || start.lines().filter(|line| line.trim().contains(' '));
    let parts_all = |arrow: &&str| {
        2 * lines().filter(|line| line.contains(arrow) && !line.contains([',', ';', '\t'])).count()
            > lines().count()
    };
    ARROWS.into_iter().find(parts_all).map(|arrow| SymbolSeparator::Text(arrow.to_owned()))
}

impl Layout {
    pub fn plain(separator: Separator) -> Self {
        Self {
            separator,
            start: 0,
            has_row_names: false,
            padding: String::new(),
            log_columns: None,
        }
    }

    pub fn find(
        text: &str,
        given: Option<Separator>,
        format: &ImportFormat,
        notes: &mut Vec<String>,
    ) -> Result<Self, ImportError> {
        let table = Sample::of(text, 0, given, Shape::Table);
        let may_be_header =
            |row: &&Row| format.header_line.is_none_or(|line| line == line_at(text, row.start));
        let with_columns = |row: &Row| Some((row.end, Columns::in_header(&row.cells, format)?));
        let is_stated = format.log_columns.iter().any(Option::is_some);
        // Runs may have symbols such as `run` and `event` too, but those come again.
        let is_unique = |row: &&Row| {
            is_stated
                || table
                    .rows
                    .iter()
                    .filter(|other| other.cells.first() == row.cells.first())
                    .count()
                    == 1
        };
        let headers = table.rows.iter().take(MOST_ABOVE).filter(may_be_header).filter(is_unique);
        match headers.filter(|row| row.cells.len() == table.usual_width().0).find_map(with_columns)
        {
            Some((start, columns)) => {
                return Ok(Self {
                    start,
                    log_columns: Some(columns),
                    ..Self::plain(table.separator)
                });
            }
            None if is_stated => return Err(Columns::not_found(format)),
            None => {}
        }

        let from =
            format.header_line.map_or(0, |line| line_starts(text).nth(line).unwrap_or(text.len()));
        let Sample { separator, rows } = Sample::of(text, from, given, Shape::Ragged);
        let above = if format.header_line.is_some() {
            0
        } else {
            rows_above(text, &rows, separator, notes)?
        };
        let (header, runs) = (rows[..above].last(), &rows[above..]);
        let first = runs.first().ok_or(ImportError::Empty)?;
        if given.is_none() {
            check_separator(text, runs, separator)?;
        }
        let has_row_names =
            format.header_line != Some(0) && has_row_names(runs, header.is_some() || from > 0);
        if has_row_names {
            notes.push(format!(
                "the first column, from {} on, is left out as the runs' names",
                shown(&first.cells[0])
            ));
        }
        let padding = match &format.padding {
            Some(given) => given.clone(),
            None => padding(text, runs, notes)?,
        };
        Ok(Self { start: first.start, has_row_names, padding, ..Self::plain(separator) })
    }
}

/// As in `V1, V2, V3` or `0, 1, 2`, but for a first cell that may head the runs' names.
fn is_numbered(row: &Row) -> bool {
    fn split(cell: &str) -> Option<(&str, u64)> {
        let name = cell.trim_end_matches(|own: char| own.is_ascii_digit());
        Some((name, cell[name.len()..].parse().ok()?))
    }
    let follows = |pair: &[String]| {
        split(&pair[0]).zip(split(&pair[1])).is_some_and(|(a, b)| a.0 == b.0 && a.1 + 1 == b.1)
    };
    row.cells.len() >= 2 && row.cells[usize::from(row.cells.len() > 2)..].windows(2).all(follows)
}

/// How many of the first rows are titles or a header.
fn rows_above(
    text: &str,
    rows: &[Row],
    separator: Separator,
    notes: &mut Vec<String>,
) -> Result<usize, ImportError> {
    let mut rows_with = HashMap::<&str, usize>::default();
    for row in rows {
        HashSet::from_iter(symbols(row))
            .into_iter()
            .for_each(|symbol| *rows_with.entry(symbol).or_default() += 1);
    }
    let shared = |row: &Row| symbols(row).filter(|symbol| rows_with[symbol] > 1).count();
    let mut above = 0;
    while let [row, below @ ..] = &rows[above..]
        && let Some(next) = below.first().filter(|_| above < MOST_ABOVE)
    {
        let (line, first) =
            (line_at(text, row.start), shown(symbols(row).next().unwrap_or_default()));
        let is_table = separator != Separator::Words
            && below.iter().all(|other| other.cells.len() == next.cells.len());
        let comes_below = |cell: &String| {
            below.iter().any(|other| other.cells.iter().skip(1).any(|own| own == cell))
        };
        let is_column_names = is_numbered(row)
            && below.iter().all(|other| other.cells.len() <= row.cells.len() + 1)
            && (row.cells[0].is_empty()
                || (below.iter().all(|other| other.cells.len() == next.cells.len())
                    && !row.cells.iter().skip(1).any(comes_below)));
        let is_apart = line_at(text, next.start) > line + 1
            && below
                .windows(2)
                .take(1)
                .all(|pair| line_at(text, pair[1].start) == line_at(text, pair[0].start) + 1);
        let is_sentence = separator != Separator::Words
            && symbols(row).count() == 1
            && row.cells[0].contains(' ');
        // Among a few runs, it is usual for most symbols of one to be its own.
        let is_strange = shared(row) == 0
            || (below.len() >= MANY_RUNS && 2 * shared(row) < symbols(row).count());
        let stands_out = shared(row) == 0
            && below.len() >= 2
            && below.iter().skip(MOST_ABOVE.min(below.len() / 2)).all(|other| shared(other) > 0);
        if is_column_names
            || (is_strange
                && (is_apart || is_sentence || row.cells[0].starts_with('#'))
                && below.len() >= 2)
        {
            notes.push(format!("line {line}, from {first} on, is left out as a title or a header; if it is a run, pass `--header-line 0`"));
            above += 1;
            continue;
        } else if stands_out
            && is_table
            && row.cells.len() == next.cells.len()
            && symbols(row).count() > 1
            && below.len() >= MANY_RUNS / 2
        {
            unclear!(
                "line {line} seems to name columns, such as {first}. If each row below is a run, pass `--header-line {line}`; \
                 if each is one step, name the columns with `--case` and `--activity`"
            );
        } else if stands_out && (below.len() >= MANY_RUNS || above > 0) {
            unclear!(
                "line {line}, from {first} on, shares no symbol with the others. If it is a title, pass `--header-line {line}`; \
                 if it is a run, pass `--header-line {}`",
                line - 1
            );
        } else if stands_out {
            notes.push(format!("line {line} shares no symbol with the others, but counts as a run; if it is a title, pass `--header-line {line}`"));
        }
        break;
    }
    Ok(above)
}

/// Refuses runs that look as if something else parts their symbols.
fn check_separator(text: &str, runs: &[Row], separator: Separator) -> Result<(), ImportError> {
    let (line, first) =
        (line_at(text, runs[0].start), symbols(&runs[0]).next().unwrap_or_default());
    if runs.iter().all(|row| symbols(row).count() == 1) {
        let sign = ['-', '>', '/', ':', '_', '.'].into_iter().find(|&sign| first.contains(sign));
        unclear!(
            "each line has one symbol, as line {line} has {}. Say what parts the symbols: {}`--separator none` if each character \
             is one, `--separator newline` if the file is one run, or `--separator words` if the runs have one step",
            shown(first),
            sign.map(|sign| format!("`--separator '{sign}'`, ")).unwrap_or_default()
        );
    }
    // Real names come again and again. Stretches of words seldom do, and a name has its brackets in pairs.
    let cells = HashSet::from_iter(runs.iter().flat_map(symbols).filter(|cell| cell.contains(' ')));
    let words = HashSet::from_iter(cells.iter().flat_map(|cell| cell.split(' ')));
    let is_torn = |cell: &&&str| cell.matches('(').count() != cell.matches(')').count();
    let is_stretch =
        |cell: &&&str| cells.len() > words.len().max(MANY_RUNS) && cell.split(' ').count() > 4;
    let is_run = |row: &&Row| {
        let is_symbol = |word: &str| {
            runs.iter().any(|other| other.cells.len() > 1 && symbols(other).any(|own| own == word))
        };
        matches!(&row.cells[..], [only] if only.contains(' ') && !is_symbol(only) && only.split(' ').any(is_symbol))
    };
    let doubted = cells
        .iter()
        .filter(|cell| is_torn(cell) || is_stretch(cell))
        .min()
        .copied()
        .or_else(|| Some(&runs.iter().find(is_run)?.cells[0]));
    if let (Separator::Byte(sign), Some(cell)) = (separator, doubted) {
        unclear!(
            "{} may be one symbol or several. Say what parts the symbols: `--separator '{}'`, `--separator ' '`, or \
             `--separator words` for spaces, tabs and commas alike",
            shown(cell),
            sign.escape_ascii()
        );
    }
    Ok(())
}

/// Names are all different, and never a symbol. With no header to head them, they must count the rows too.
fn has_row_names(runs: &[Row], has_header: bool) -> bool {
    let names = HashSet::from_iter(runs.iter().map(|row| row.cells[0].as_str()));
    let counts_from = |first: usize| {
        runs.iter().zip(first..).all(|(row, number)| row.cells[0] == number.to_string())
    };
    let is_symbol =
        || runs.iter().any(|row| row.cells[1..].iter().any(|cell| names.contains(cell.as_str())));
    let is_counting = counts_from(0) || counts_from(1);
    names.len() == runs.len()
        && runs.iter().all(|row| row.cells.len() > 1)
        && match has_header {
            true => is_counting || (runs.len() >= MANY_RUNS / 2 && !is_symbol()),
            false => is_counting && (runs.len() >= MANY_RUNS || (runs.len() >= 3 && !is_symbol())),
        }
}

/// The word that only ever fills up the ends of rows, or else nothing.
fn padding(text: &str, runs: &[Row], notes: &mut Vec<String>) -> Result<String, ImportError> {
    let is_at_an_end = |word: &&str| {
        runs.iter().any(|row| [symbols(row).next(), symbols(row).last()].contains(&Some(word)))
    };
    // The first rows may all be full.
    let ends_a_later_row = || {
        [",NA\n", ",NA\r", ";NA\n", ";NA\r", "\tNA\n"]
            .iter()
            .any(|end| text[runs[runs.len() - 1].end..].contains(end))
    };
    if runs.iter().any(|row| row.cells.len() != runs[0].cells.len()) {
        return Ok(String::new());
    }
    let Some(word) =
        PADDINGS.into_iter().find(is_at_an_end).or_else(|| ends_a_later_row().then_some("NA"))
    else {
        return Ok(String::new());
    };
    let has_it_inside = |row: &&Row| {
        symbols(row)
            .skip_while(|&own| own == word)
            .skip_while(|&own| own != word)
            .any(|own| own != word)
    };
    if let Some(row) = runs.iter().find(has_it_inside) {
        unclear!(
            "`{word}` ends some rows as padding would, but on line {} it is between symbols. Pass `--padding {word}` to \
             leave it out everywhere, or `--padding ''` if it is a symbol",
            line_at(text, row.start)
        );
    }
    notes.push(format!(
        "`{word}` fills up short rows, and is left out; if it is a symbol, pass `--padding ''`"
    ));
    Ok(word.to_owned())
}
