//! `import`: stores others' traces as a sample.

use crate::input;
use crate::session::Session;
use crate::status::Status;
use crate::words::sampled::Sampled;
use anyhow::Result;
use p2vlmc_recorder::{FullName, Stop};
use p2vlmc_traces::{ImportFormat, Imported, SampleWriter, SymbolSeparator, import_as};
use std::path::PathBuf;

const MAX_BYTES: u64 = 16 * input::GIB;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to call these runs
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    /// The text file that holds them: a run on each line, or an event log
    file: PathBuf,
    /// What parts the symbols: any text, `tab`, `words`, `none` or `newline` [default: found from the file]
    #[arg(long, value_name = "TEXT", value_parser = separator, allow_hyphen_values = true)]
    separator: Option<SymbolSeparator>,
    /// The last line that is a title or a header, or 0 for none [default: found from the file]
    #[arg(long, value_name = "N")]
    header_line: Option<usize>,
    /// What fills up short rows, or '' for nothing [default: `NA` and the like, where they only end rows]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    padding: Option<String>,
    /// In an event log, the column that says which run a row is of [default: by its name]
    #[arg(long, value_name = "COLUMN")]
    case: Option<String>,
    /// The column with each row's symbol [default: by its name]
    #[arg(long, value_name = "COLUMN")]
    activity: Option<String>,
    /// The column to order a run's rows by, or '' to keep their order [default: by its name]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// How those times are written, such as '%d/%m/%Y %H:%M' [default: numbers, or ISO 8601]
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
}

fn separator(text: &str) -> Result<SymbolSeparator, &'static str> {
    Ok(match text {
        "words" => SymbolSeparator::Words,
        "none" | "" => SymbolSeparator::Nothing,
        "newline" => SymbolSeparator::Lines,
        "tab" | "\\t" => SymbolSeparator::Text("\t".to_owned()),
        _ if text.contains(['"', '\r', '\n']) => {
            return Err("a separator cannot have a quote or a line's end");
        }
        _ => SymbolSeparator::Text(text.to_owned()),
    })
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<Status> {
    let Arguments { name, file, case, activity, time, .. } = arguments;
    let format = ImportFormat {
        separator: arguments.separator.clone(),
        header_line: arguments.header_line,
        padding: arguments.padding.clone(),
        log_columns: [case, activity, time].map(Clone::clone),
        time_format: arguments.time_format.clone(),
    };
    let Imported { summary, chunks, notes } =
        input::parse(file, MAX_BYTES, |text| import_as(name, text, &format))?;
    input::show_notes(file, &notes);
    session.store()?.lock()?.write_sample(&FullName::of_import(name), |output| {
        let mut file = SampleWriter::new(output)?;
        chunks.iter().try_for_each(|chunk| file.write(chunk))?;
        file.finish(&summary)?;
        Ok(())
    })?;
    session.print(&Sampled::new(&summary, Stop::Requested))?;
    Ok(Status::Done)
}
