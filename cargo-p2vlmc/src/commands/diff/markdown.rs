//! Verdicts as Markdown, within what GitHub takes for a comment.

use super::show::Judged;
use crate::console::counted;

/// A comment may have 65,536 characters. This leaves room for a heading of the user's own.
const MOST_BYTES: usize = 60_000;
/// What is kept free for the headings of the workloads whose details do not fit.
const HEADINGS_BYTES: usize = 10_000;

/// The worst verdicts come first, so it is the others that lose their details if there are too many.
pub fn page(mut all: Vec<Judged>) -> String {
    all.sort_by_key(|judged| judged.verdict);
    let (mut page, mut left_out) = (String::new(), Vec::new());
    for judged in &all {
        let heading =
            format!("### {}: {}\n\n", escaped(&judged.workload), judged.verdict_in_words());
        let whole = heading.clone() + &details(judged);
        if page.len() + whole.len() <= MOST_BYTES - HEADINGS_BYTES {
            page += &whole;
        } else if page.len() + heading.len() <= MOST_BYTES {
            page += &heading;
            left_out.push(judged);
        } else {
            left_out.push(judged);
        }
    }
    if !left_out.is_empty() {
        let regressed = left_out.iter().filter(|judged| judged.regressed).count();
        let workloads = counted(left_out.len() as u64, "workload");
        page += &format!(
            "The details of {workloads} do not fit here, and {regressed} of those regressed. Without `--markdown`, all are shown."
        );
    }
    page.trim_end().to_owned()
}

fn details(judged: &Judged) -> String {
    let mut text =
        String::from_iter(judged.remarks.iter().map(|remark| format!("- {}\n", escaped(remark))));
    for (rows, left) in judged.tables() {
        let line = |row: &Vec<String>| {
            format!("| {} |\n", Vec::from_iter(row.iter().map(|cell| escaped(cell))).join(" | "))
        };
        text += &format!(
            "\n{}|{}{}\n",
            line(&rows[0]),
            "---|".repeat(left),
            "---:|".repeat(rows[0].len() - left)
        );
        text.extend(rows[1..].iter().map(line));
    }
    text + "\n"
}

/// Text that Markdown shows as it is. A forge would also take `@` and `#` for mentions.
fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '@' | '#' => format!("\\{letter}&#8203;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' => format!("\\{letter}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text() {
        assert_eq!(
            super::escaped("a || <b>\n`*x_y*` @all"),
            r"a \|\| &lt;b&gt; \`\*x\_y\*\` \@&#8203;all"
        );
    }

    #[test]
    fn any_number_of_workloads_fits_a_comment_with_the_regression_first() {
        let passed = |number| {
            let mut judged = super::Judged::gone(format!("w{number}"));
            (judged.verdict, judged.regressed) = (p2vlmc_analysis::gate::Verdict::Passed, false);
            judged
        };
        let page = super::page(
            (0..5000).map(passed).chain([super::Judged::gone("last".to_owned())]).collect(),
        );
        assert!(
            page.len() < 65_536
                && page.starts_with("### last: regressed\n\n- the workload is gone")
        );
        assert!(page.contains("and 0 of those regressed"));
    }
}
