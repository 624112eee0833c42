//! Messages and progress on stderr, results on stdout, and the look of numbers.

use crate::status::Status;
use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use clap_cargo::style::{ERROR, HEADER, NOTE, WARN};
use indicatif::{ProgressBar, ProgressStyle};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use unicode_width::UnicodeWidthStr;

static IS_QUIET: AtomicBool = AtomicBool::new(false);
static IS_STDOUT_TAKEN: AtomicBool = AtomicBool::new(false);

/// With no choice, or `auto`, a terminal gets colour unless `NO_COLOR` is set.
///
/// `is_quiet` leaves out progress and notes. Results, warnings and errors are always shown.
pub fn set_up(colour: Option<clap::ColorChoice>, is_quiet: bool) {
    IS_QUIET.store(is_quiet, Relaxed);
    match colour {
        Some(clap::ColorChoice::Always) => ColorChoice::Always.write_global(),
        Some(clap::ColorChoice::Never) => ColorChoice::Never.write_global(),
        _ => {}
    }
}

/// Help is shown before the flags are parsed.
pub fn colour_for_help() -> clap::ColorChoice {
    let words =
        Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().replace('=', " ")))
            .join(" ");
    let flag = words.split(' ').skip_while(|&word| word != "--color").nth(1).map(str::to_owned);
    let when = flag.or_else(|| std::env::var("CARGO_TERM_COLOR").ok());
    when.and_then(|when| when.parse().ok()).unwrap_or_default()
}

/// A line like cargo's own.
pub fn status(verb: &str, message: impl Display) {
    if !IS_QUIET.load(Relaxed) {
        to_stderr(format_args!("{HEADER}{verb:>12}{HEADER:#} {message}"));
    }
}

pub fn note(message: impl Display) {
    if !IS_QUIET.load(Relaxed) {
        labelled(NOTE, "note", message);
    }
}

pub fn warn(message: impl Display) {
    labelled(WARN, "warning", message);
}

pub fn error(error: &anyhow::Error) -> Status {
    // A reader that has seen enough, such as `head`, is no error.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        std::process::exit(0);
    }
    labelled(ERROR, "error", format_args!("{error:#}"));
    Status::Error
}

fn labelled(style: Style, label: &str, message: impl Display) {
    to_stderr(format_args!("{style}{label}{style:#}: {message}"));
}

fn to_stderr(line: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Prints a result.
pub fn print(text: impl Display) -> io::Result<()> {
    match IS_STDOUT_TAKEN.load(Relaxed) {
        true => writeln!(anstream::stderr(), "{text}"),
        false => writeln!(anstream::stdout(), "{text}"),
    }
}

/// For the contents of a file. Results then go to stderr, so that they do not become part of it.
pub fn take_stdout() -> impl Write {
    IS_STDOUT_TAKEN.store(true, Relaxed);
    io::stdout().lock()
}

/// Shown only on a terminal, and gone when dropped.
pub fn progress(verb: &'static str, name: &str, length: Option<u64>) -> ProgressBar {
    if IS_QUIET.load(Relaxed) {
        return ProgressBar::hidden();
    }
    let template = match length {
        Some(_) => "{prefix:>12.cyan.bold} [{bar:25}] {human_pos}/{human_len} runs: {msg}",
        None => "{prefix:>12.cyan.bold} {spinner} {msg}",
    };
    let is_plain = AutoStream::choice(&io::stderr()) == ColorChoice::Never;
    let template = if is_plain { &template.replace(".cyan.bold", "") } else { template };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar =
        bar.with_style(style.progress_chars("=> ")).with_prefix(verb).with_message(name.to_owned());
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 run`, `2,000 runs`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// About four significant digits.
pub fn real(number: f64) -> String {
    match number.abs() {
        0.0 => "0".to_owned(),
        ..1e-3 => format!("{number:.1e}"),
        ..1.0 => format!("{number:.4}"),
        ..100.0 => format!("{number:.2}"),
        ..1000.0 => format!("{number:.1}"),
        size @ ..1e18 => {
            format!("{}{}", if number < 0.0 { "-" } else { "" }, count(size.round() as u64))
        }
        _ => format!("{number:.3e}"),
    }
}

pub fn percent(share: f64) -> String {
    match share.abs() {
        0.0 => "0%".to_owned(),
        ..1e-5 => format!("{share:.1e}"),
        ..1e-3 => format!("{:.3}%", 100.0 * share),
        ..0.01 => format!("{:.2}%", 100.0 * share),
        0.9995..0.999_999_999 => ">99.9%".to_owned(),
        _ => format!("{:.1}%", 100.0 * share),
    }
}

/// Aligns rows, indented: the first `left` columns to the left and the others to the right.
pub fn table(rows: &[Vec<String>], left: usize) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            let padding = " ".repeat(width - cell.width());
            if column < left { format!("  {cell}{padding}") } else { format!("  {padding}{cell}") }
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Generated code, imported symbols and queries can be of any length.
pub fn short(text: &str) -> String {
    match text.char_indices().nth(160) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Nanoseconds, in a unit that suits them.
pub fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (size, unit) = units.into_iter().find(|unit| nanoseconds >= unit.0).unwrap_or((1.0, "ns"));
    format!("{:.1} {unit}", nanoseconds / size)
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_whatever_the_width_of_their_letters() {
        let rows = [["名前", "1"], ["e\u{301}", "22"]].map(|row| row.map(str::to_owned).to_vec());
        assert_eq!(super::table(&rows, 1), "  名前   1\n  e\u{301}     22");
    }

    #[test]
    fn numbers_of_any_size_are_shown_as_they_are() {
        let shown = [2e-7, -1234.5, -3e40, f64::INFINITY, f64::NAN].map(super::real);
        assert_eq!(shown, ["2.0e-7", "-1,235", "-3.000e40", "inf", "NaN"]);
    }
}
