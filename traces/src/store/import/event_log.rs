//! A table with a row for each step: its case, its activity, and perhaps its time.

use super::layout::Layout;
use super::writing::{Labels, RunWriter};
use super::{ImportError, ImportFormat};
use crate::store::{Chunk, Summary};
use foldhash::HashMap;
use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Timestamp, civil::DateTime};
use p2vlmc_sheet::{Reader, line_at};

/// What each column is usually called, the likeliest first, in lower case and without signs.
const NAMES: [&[&str]; 3] = [
    &[
        "caseconceptname",
        "caseid",
        "case",
        "traceid",
        "trace",
        "sessionid",
        "session",
        "runid",
        "run",
        "sequenceid",
    ],
    &[
        "conceptname",
        "activity",
        "activityname",
        "activityid",
        "event",
        "eventname",
        "action",
        "state",
        "symbol",
    ],
    &[
        "timetimestamp",
        "timestamp",
        "completetimestamp",
        "starttimestamp",
        "starttime",
        "time",
        "datetime",
        "date",
    ],
];
const FLAGS: [&str; 3] = ["--case", "--activity", "--time"];

/// Their positions in a row.
pub struct Columns {
    case: usize,
    activity: usize,
    time: Option<usize>,
}

impl Columns {
    /// `None` unless this row names a case and an activity.
    pub fn in_header(names: &[String], format: &ImportFormat) -> Option<Self> {
        let plain = Vec::from_iter(
            names
                .iter()
                .map(|name| name.to_lowercase().replace(|own: char| !own.is_alphanumeric(), "")),
        );
        let [case, activity, time] = [0, 1, 2].map(|role| match &format.log_columns[role] {
            Some(given) => names.iter().position(|name| name == given && !given.is_empty()),
            None => {
                NAMES[role].iter().find_map(|usual| plain.iter().position(|name| name == usual))
            }
        });
        let lacks_time =
            time.is_none() && format.log_columns[2].as_ref().is_some_and(|given| !given.is_empty());
        Some(Self { case: case?, activity: activity?, time }).filter(|_| !lacks_time)
    }

    /// The error for flags that no row suits.
    pub fn not_found(format: &ImportFormat) -> ImportError {
        let given = FLAGS
            .iter()
            .zip(&format.log_columns)
            .filter_map(|(flag, name)| Some(format!("`{flag} {}`", name.as_ref()?)));
        let given = Vec::from_iter(given).join(" and ");
        ImportError::Unclear(format!(
            "no header has the columns for {given}; an event log needs `--case` and `--activity`, spelt as in the file"
        ))
    }
}

/// Cases are runs in the order in which they first come. Steps with the same time keep their order.
pub fn read(
    name: &str,
    text: &str,
    layout: &Layout,
    columns: &Columns,
    time_format: Option<&str>,
) -> Result<(Summary, Vec<Chunk>), ImportError> {
    let mut reader = Reader::new(text, layout.start, layout.separator);
    let (mut labels, mut cases, mut events) =
        (Labels::new(""), HashMap::<Box<str>, usize>::default(), Vec::new());
    let (mut case, mut time) = (String::new(), String::new());
    while let Some(start) = reader.next_start() {
        let (mut at, mut symbol, mut is_blank) = (0, None, true);
        case.clear();
        time.clear();
        reader.read_row(|cell| {
            is_blank = is_blank && cell.text().is_empty();
            match at {
                _ if at == columns.activity => symbol = labels.symbol(cell),
                _ if at == columns.case => case.push_str(cell.text()),
                _ if Some(at) == columns.time => time.push_str(cell.text()),
                _ => {}
            }
            at += 1;
        });
        labels.check(text, start)?;
        let unclear =
            |what: &str| ImportError::Unclear(format!("line {} has {what}", line_at(text, start)));
        if is_blank {
            continue;
        }
        let symbol = symbol
            .filter(|_| !case.is_empty())
            .ok_or_else(|| unclear("no case, or no activity"))?;
        let when = columns.time.map_or(Some(0), |_| nanoseconds(&time, time_format)).ok_or_else(|| {
            unclear(&format!(
                "the time `{:.40}`, which is not understood; say how it is written, as in `--time-format '%d/%m/%Y %H:%M'`, \
                 or keep the rows' order with `--time ''`",
                time.escape_debug().to_string()
            ))
        })?;
        let number = cases.get(&*case).copied().unwrap_or_else(|| {
            cases.insert(case.as_str().into(), cases.len());
            cases.len() - 1
        });
        events.push((number, when, symbol));
    }
    events.sort_by_key(|&(case, when, _)| (case, when));
    let mut writer = RunWriter::default();
    for run in events.chunk_by(|a, b| a.0 == b.0) {
        writer.add(&Vec::from_iter(run.iter().map(|event| event.2)));
    }
    writer.finish(name, labels)
}

/// A number counts as seconds, and a time with no zone as UTC. Only the order matters.
fn nanoseconds(text: &str, format: Option<&str>) -> Option<i128> {
    let in_utc = |time: DateTime| Offset::UTC.to_timestamp(time).ok();
    let moment = match (format, text.parse::<i64>(), text.replace(',', ".").parse::<f64>()) {
        (Some(format), ..) => {
            let parsed = strtime::parse(format, text).ok()?;
            let on_any_day = || Some(jiff::civil::Date::ZERO.to_datetime(parsed.to_time().ok()?));
            parsed
                .to_timestamp()
                .ok()
                .or_else(|| in_utc(parsed.to_datetime().ok().or_else(on_any_day)?))
        }
        (None, Ok(whole), _) => return Some(i128::from(whole) * 1_000_000_000),
        (None, _, Ok(number)) => return number.is_finite().then_some((number * 1e9) as i128),
        _ => {
            // With the year first, slashes leave no doubt.
            let text = text.replace('/', "-");
            text.parse().ok().or_else(|| in_utc(text.parse().ok()?))
        }
    };
    moment.map(Timestamp::as_nanosecond)
}
