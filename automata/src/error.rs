//! Errors, and the map from a position in compiled code back to the model's text.

use std::fmt;
use std::sync::Arc;
use unicode_width::UnicodeWidthStr;

/// The result of anything that reads or runs a model.
pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with a model, a query or a run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Error {
    /// The cause.
    pub message: String,
    /// Where it is written.
    pub place: Option<Box<Place>>,
    /// The number of the run that met it, from 0.
    pub run: Option<u64>,
}

/// A position in a model or a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Place {
    /// The template and label, such as ``template `Car`, guard of W -> B``.
    pub label: String,
    /// The line within the label, from 1.
    pub line: usize,
    /// The column within that line, from 1.
    pub column: usize,
    /// The line of the XML file.
    pub file_line: Option<usize>,
    /// The text of the line.
    pub text: String,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, run: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        /// The characters shown on either side of the position.
        const AROUND: usize = 50;
        if let Some(run) = self.run {
            write!(f, "run {run}: ")?;
        }
        f.write_str(&self.message)?;
        let Some(place) = &self.place else { return Ok(()) };
        write!(f, "\n  in {}, line {}, column {}", place.label, place.line, place.column)?;
        if let Some(line) = place.file_line {
            write!(f, " (line {line} of the file)")?;
        }
        let skipped = (place.column - 1).saturating_sub(AROUND);
        let shown = place.text.chars().skip(skipped).take(2 * AROUND);
        let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        // The column counts characters, but a terminal gives some of them two cells and some none.
        let before: String = shown.chars().take(place.column - 1 - skipped).collect();
        match shown.trim_end() {
            "" => Ok(()),
            shown => write!(f, "\n    {shown}\n    {:>1$}", '^', before.width() + 1),
        }
    }
}

impl std::error::Error for Error {}

/// An offset into all the texts of [`Sources`], laid end to end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Site(pub u32);

/// An error whose site has not been looked up yet. Boxed, so that results stay small.
#[derive(Clone, Debug)]
pub(crate) struct Fault(pub Box<(Site, String)>);

pub(crate) type Fallible<T> = std::result::Result<T, Fault>;

impl Site {
    #[cold]
    pub fn fault(self, message: fmt::Arguments) -> Fault {
        Fault(Box::new((self, message.to_string())))
    }
}

/// Returns a [`Fault`] at a site.
macro_rules! fail {
    ($site:expr, $($message:tt)+) => {
        return Err($site.fault(format_args!($($message)+)))
    };
}
pub(crate) use fail;

/// A label, a block of declarations or a query.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    pub site: Site,
    pub content: Arc<str>,
}

/// Every text that has been read.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    file: Arc<str>,
    /// Each with its label, and its offset in the file.
    texts: Vec<(Text, Arc<str>, Option<usize>)>,
}

impl Sources {
    pub fn new(file: &str) -> Self {
        Self { file: file.into(), texts: Vec::new() }
    }

    pub fn add(&mut self, label: &str, content: &str, offset: Option<usize>) -> Text {
        let end = |(text, ..): &(Text, _, _)| text.site.0 + text.content.len() as u32 + 1;
        let text = Text { site: Site(self.texts.last().map_or(0, end)), content: content.into() };
        self.texts.push((text.clone(), label.into(), offset));
        text
    }

    /// Whether this very text was added here.
    pub fn has(&self, text: &Text) -> bool {
        let index = self.texts.binary_search_by_key(&text.site.0, |(own, ..)| own.site.0);
        index.is_ok_and(|index| Arc::ptr_eq(&self.texts[index].0.content, &text.content))
    }

    pub fn explain(&self, fault: Fault) -> Error {
        let (site, message) = *fault.0;
        let index = self.texts.partition_point(|(text, ..)| text.site.0 <= site.0);
        let place = self.texts[..index].last().map(|(text, label, offset)| {
            let before = &text.content[..(site.0 - text.site.0) as usize];
            let start = before.rfind('\n').map_or(0, |end| end + 1);
            let line = before.matches('\n').count() + 1;
            Box::new(Place {
                label: label.to_string(),
                line,
                column: before[start..].chars().count() + 1,
                file_line: offset.map(|offset| self.file[..offset].matches('\n').count() + line),
                text: text.content[start..].lines().next().unwrap_or_default().to_owned(),
            })
        });
        Error { message, place, run: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_is_under_the_position_whatever_the_width_of_the_characters() {
        for (comment, column, indent) in [("ab", 10, 9), ("時計", 10, 11), ("e\u{301}", 10, 8)] {
            let (mut sources, line) = (Sources::default(), format!("/* {comment} */ ?"));
            sources.add("a guard", &line, None);
            let fault = Site(line.len() as u32 - 1).fault(format_args!("unexpected"));
            let end = format!("column {column}\n    {line}\n    {}^", " ".repeat(indent));
            let message = sources.explain(fault).to_string();
            assert!(message.ends_with(&end), "{message}");
        }
    }
}
