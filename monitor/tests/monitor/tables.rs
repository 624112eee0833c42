//! Tables as people save them.

use crate::{Dice, config};
use p2vlmc_monitor::csv::{self, DecimalMark, Format, Weights};
use p2vlmc_monitor::{Options, Table, learn};
use proptest::prelude::*;

const CLEAN: &str = "kind,size,\"time(a, b)\"\nx,1.5,never\ny,1200.25,3\ny,,-4\nx,1.5,3\n";

fn network(table: &Table) -> String {
    let names: Vec<String> = table.names().map(Into::into).collect();
    let required = names.windows(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
    learn(table, &Options { required, search: false, ..Options::default() })
        .unwrap()
        .network
        .to_json()
}

fn read(text: &str, format: &Format) -> (String, usize) {
    let (table, notes) = csv::read(text, format).unwrap_or_else(|error| panic!("{error}: {text}"));
    (network(&table), notes.len())
}

#[test]
fn other_spellings_give_the_same_network() {
    let semicolons = "kind;size;time(a, b)\nx;1,5;never\ny;1200,25;3\ny;;-4\nx;1,5;3\n";
    let silent = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\n  \n,,\n\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("y,", " y , ").replace("x,", "\"x\","),
        CLEAN.replace("1200.25", "\"1,200.25\"").replace("1.5", "15e-1").replace("-4", "−4"),
        CLEAN.replace("never", "inf"),
        semicolons.to_owned(),
        semicolons.replace("1200", "1.200"),
        semicolons.replace("1200", "1\u{a0}200").replace(';', "\t"),
        format!("sep=;\n{semicolons}"),
    ];
    let noted = [
        CLEAN.replace(",,", ",NA,"),
        format!("Runs of May\n\n{CLEAN}"),
        format!("Runs, May;;\nExported:;today\n{semicolons}"),
        CLEAN
            .lines()
            .zip(["", "0", "1", "2", "3"])
            .map(|(line, i)| format!("{i},{line}\n"))
            .collect(),
        CLEAN.replace('\n', ",\n").replacen(",\n", ",remarks\n", 1),
    ];
    let (expected, _) = read(CLEAN, &Format::default());
    for (texts, notes) in [(&silent[..], 0), (&noted, 1)] {
        for text in texts {
            assert_eq!(read(text, &Format::default()), (expected.clone(), notes), "{text}");
        }
    }
}

#[test]
fn what_is_wrong_or_ambiguous_is_named() {
    let faults = [
        ("", "no header"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4 has 1 cell"),
        ("a,b\r\n1,2\r\n3,4,5\r\n6,7\r\n", "line 3 has 3 cells"),
        ("a,b\n1,x\n2,\"y\n3,z\n", "line 3 has a cell of several lines"),
        ("a,a\n1,2\n", "two columns are named `a`"),
        ("a,,c,d\n1,2,3,4\n", "column 2 has values, but no name"),
        ("1.5,2\n3,4\n", "line 1 should name the columns"),
        ("x,y\nx,y\ny,x\nx,y\n", "come again as values"),
        ("a,b\nx,y\na,b\nx,y\n", "line 3 repeats the header"),
        ("\u{feff}a,b\nx,y\n\u{feff}\"a\",b\nx,y\n", "line 3 repeats the header"),
        ("a,b,\n1,2,x\n3,4,y\n", "from `a` on, leaves columns unnamed"),
        ("a,b\nms,kB\n1.5,2.5\n2.5,1\n", "line 2 has `ms` in column `a`"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4 starts with `Total`"),
        ("a;b\n1,234;x\n2;y\n", "--decimal-mark"),
        ("a;b\n1,5;x\n2.5;y\n", "use one decimal mark"),
    ];
    for (text, phrase) in faults {
        let error = csv::read(text, &Format::default()).expect_err(text).to_string();
        assert!(error.contains(phrase), "{text}: {error}");
    }
}

#[test]
fn what_may_be_a_slip_gets_a_note() {
    let units = format!("a,b\n(kind),(kind)\n{}", "x,y\n".repeat(12));
    let shares: String = (0..200).map(|row| format!("{}.5%\n", row % 25)).collect();
    let ids: String = (0..30).map(|row| format!("run-{row}\n")).collect();
    let (shares, ids) = (format!("a\n{shares}"), format!("a\n{ids}"));
    let doubts = [
        (&*shares, "line 2 has `0.5%` in column `a`, one of many labels"),
        (&ids, "`--ignore`"),
        ("a,b\nx,1\r\n\rNA,2\n", "line 4 has `NA` in column `a`, which counts as a label"),
        ("a,b\nx,1\nx,2\nSubtotal,3\ny,4\n", "line 4 starts with `Subtotal`"),
        ("a b\nx y\nx z\n", "--separator ' '"),
        ("a\nslow\nSlow\n", "line 3 has `Slow` in column `a`, which is like `slow`"),
        ("a\né\ne\u{301}\n", "another label"),
        ("a;b\n2.382;x\n950;y\n", "--decimal-mark comma"),
        ("a\n0\n1\nmany\n", "taken as labels"),
        (&units, "line 2 is unlike every other"),
    ];
    for (text, phrase) in doubts {
        let (_, notes) = csv::read(text, &Format::default()).unwrap();
        assert!(matches!(&notes[..], [note] if note.contains(phrase)), "{notes:?}");
    }
}

#[test]
fn options_settle_it() {
    let plain = Format::default();
    let comma = Format { decimal_mark: Some(DecimalMark::Comma), ..Format::default() };
    assert_eq!(read("a;b\n1,234;x\n", &comma), read("a,b\n1.234,x\n", &plain));
    let third = Format { header_line: Some(3), ignored: vec!["id".into()], ..Format::default() };
    assert_eq!(read("x,y\n\nid,a\n1,x\n", &third), read("a\nx\n", &plain));
    let labels = Format { labels: vec!["a".into()], ..Format::default() };
    assert!(read("a\n07\n7\n", &labels).0.contains(r#"["07","7"]"#));
    assert_eq!(read("a\nNA\nmean\n", &labels).1, 0);
    let spaces = Format { separator: Some(b' '), ..Format::default() };
    assert_eq!(read("a b\nx 1\n", &spaces), read("a,b\nx,1\n", &plain));
    assert!(csv::read("a\nx", &third).unwrap_err().to_string().contains("no line 3"));
}

#[test]
fn a_table_of_counts_is_read_as_its_runs_once_that_is_said() {
    let (counts, plain) = ("a,b,Freq\nx,u,2\nx,v,0\ny,u,1\ny,v,3\n", Format::default());
    let with = |weights| Format { weights, ..Format::default() };
    assert!(csv::read(counts, &plain).unwrap_err().to_string().contains("`--weights`"));
    let weighted = with(Weights::Column("Freq".into()));
    assert_eq!(read(counts, &weighted), read("a,b\nx,u\nx,u\ny,u\ny,v\ny,v\ny,v\n", &plain));
    assert_eq!(csv::read(counts, &with(Weights::None)).unwrap().0.rows(), 4);
    for (weight, phrase) in [
        ("0.5", "line 2 has `0.5`"),
        ("-1", "whole number"),
        ("", "whole number"),
        ("1e12", "limit"),
    ] {
        assert!(
            csv::read(&counts.replace('2', weight), &weighted)
                .unwrap_err()
                .to_string()
                .contains(phrase)
        );
    }
    read("height,weight\n170,60\n180,75\n175,70\n", &plain);
}

#[test]
fn a_note_for_each_column_does_not_read_the_text_again() {
    let row = |cell: &str| vec![cell; 2000].join(",") + "\n";
    let names = Vec::from_iter((0..2000).map(|column| format!("c{column}")));
    let text = names.join(",") + "\n" + &row("1").repeat(2000) + &row("NA");
    let start = std::time::Instant::now();
    let (_, notes) = csv::read(&text, &Format::default()).unwrap();
    assert!(notes.len() == 2000 && notes.iter().all(|note| note.starts_with("line 2002 ")));
    // That would be 16 GB.
    assert!(start.elapsed().as_secs() < 15);
}

proptest! {
    #![proptest_config(config(200))]

    /// The short cut for known cells reads what a CSV library wrote.
    #[test]
    fn any_labels_read_back(seed: u64, always_quote: bool) {
        let dice = &mut Dice(seed);
        let labels = ["x", "", "a,b", "a", "b", "say \"hi\"", "\"", "fifteen letters", "a label of more than 16 bytes", "é\tè", "é"];
        let rows: Vec<[&str; 3]> =
            (0..40).map(|_| [0, 1, 2].map(|_| labels[dice.below(labels.len())])).filter(|row| *row != [""; 3]).collect();
        let style = if always_quote { ::csv::QuoteStyle::Always } else { ::csv::QuoteStyle::Necessary };
        let (mut writer, mut table) = (::csv::WriterBuilder::new().quote_style(style).from_writer(Vec::new()), Table::new());
        [["A", "B", "C"]].iter().chain(&rows).for_each(|row| writer.write_record(row).unwrap());
        for (at, name) in ["A", "B", "C"].into_iter().enumerate() {
            table.push_labels(name, rows.iter().map(|row| Some(row[at]).filter(|l| !l.is_empty()))).unwrap();
        }
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        prop_assert_eq!(read(&text, &Format::default()), (network(&table), 0));
    }

    #[test]
    fn any_text_is_refused_or_can_be_learnt_from(text in "[ab1.,;\" \t\r\né-]{0,60}") {
        if let Ok((table, _)) = csv::read(&text, &Format::default()) {
            prop_assert!(learn(&table, &Options::default()).is_ok());
        }
    }
}
