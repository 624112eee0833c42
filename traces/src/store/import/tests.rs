use super::*;
use std::ops::ControlFlow;

/// The runs, with `/` after each symbol and a full stop after each run. Or else the error.
fn read_as(text: &str, format: &ImportFormat) -> String {
    let Imported { summary, chunks, .. } = match import_as("test", text, format) {
        Ok(imported) => imported,
        Err(error) => return error.to_string(),
    };
    let mut shown = String::new();
    for chunk in chunks {
        let read = chunk.read_symbols(&summary.program.alphabet(), |symbols| {
            let labels = symbols.iter().map(|symbol| symbol.index().checked_sub(6));
            shown.extend(labels.map(|label| {
                label.map_or(".".into(), |own| summary.program.labels[own].clone() + "/")
            }));
            ControlFlow::<()>::Continue(())
        });
        assert!(read.is_ok());
    }
    shown
}

fn read(text: &str) -> String {
    read_as(text, &ImportFormat::default())
}

#[test]
fn ways_of_saving_give_the_same_runs() {
    for text in [
        "a b a\nlong_symbol\na b a\n",
        "\r\n a,b,a,,\r\n,,,\r\nlong_symbol\r\na, b ,a",
        "a\tb\ta\rlong_symbol\ra\t b\ta\r\r",
        "a;b;a\nlong_symbol;;\n;;\na; b; a\n",
        "sep=;\na;\u{a0}b;a\nlong_symbol\na;b;a",
        "a|b|a\nlong_symbol\na | b | a\n",
        "a -> b -> a\nlong_symbol\na -> b -> a\n",
        "\"a\",\"b\",\"a\"\n\"long_symbol\",\"\"\n\"a\", b,a\n",
        "a,b,a\nlong_symbol,NA,NA\na,b,a\n",
        "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",\"a\",\"b\",\"a\"\n\"2\",\"long_symbol\",NA,NA\n\"3\",\"a\",\"b\",\"a\"\n",
        "\"V1\" \"V2\" \"V3\"\n\"1\" \"a\" \"b\" \"a\"\n\"2\" \"long_symbol\" NA NA\n\"3\" \"a\" \"b\" \"a\"\n",
        ",0,1,2\n0,a,b,a\n1,long_symbol,,\n2,a,b,a\n",
        "Sessions of May\n\na b a\nlong_symbol\na b a\n",
        "Sessions of May;;\nt1;t2;t3\na;b;a\nlong_symbol;;\na;b;a\n",
        "Case ID,Activity\n7,a\n8,long_symbol\n7,b\n9,a\n7,a\n,\n9,b\n9,a\n",
        "A log\ntime;event;case\n3;a;x\n1;long_symbol;y\n1,5;a;x\n10;a;z\n2;b;x\n8;a;z\n9;b;z\n",
        "case:concept:name,concept:name,time:timestamp\nx,a,2020-01-01T10:00:00+02:00\ny,long_symbol,2020-01-01\nx,a,2020/01/01 09:30:00\n\
         x,b,2020-01-01 09:00:00Z\nz,a,2020-01-02\nz,b,2020-01-02\nz,a,2020-01-02",
    ] {
        assert_eq!(read(text), "a/b/a/.long_symbol/.a/b/a/.", "{text:?}");
    }
}

#[test]
fn any_text_is_a_symbol() {
    assert_eq!(
        read("log in;view page\nview page\nview page\n"),
        "log in/view page/.view page/.view page/."
    );
    assert_eq!(read("x; $ \"q\" | é\n\" A a\"\nx a\na x"), "x;/$/\"q\"/|/é/.A a/.x/a/.a/x/.");
    assert_eq!(read("\"f(a, b)\",\"say \"\"hi\"\"\""), "f(a, b)/say \"hi\"/.");
    assert_eq!(read("1 2 3\n2 3 1\n3 1 2\n"), "1/2/3/.2/3/1/.3/1/2/.");
    assert_eq!(read("EU NA\nNA AS EU\n"), "EU/NA/.NA/AS/EU/.");
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    let (plain, text) = (ImportFormat::default, |text: &str| Some(text.to_owned()));
    let parted = |separator| ImportFormat { separator: Some(separator), ..plain() };
    let log = |time| ImportFormat { log_columns: [text("who"), text("what"), time], ..plain() };
    let (titled, named) =
        ("Traces\n".to_owned() + &"a b\n".repeat(10), "who,what\n".to_owned() + &"u,a\n".repeat(5));
    let dated = "case,event,date\nu,b,01/03/2020\nu,a,02/01/2020\n";
    for (file, flag, format, runs) in [
        ("a-b\nb\n", "--separator '-'", parted(SymbolSeparator::Text("-".into())), "a/b/.b/."),
        ("acg\né\n", "--separator none", parted(SymbolSeparator::Nothing), "a/c/g/.é/."),
        ("up\ndown\n", "--separator newline", parted(SymbolSeparator::Lines), "up/down/."),
        ("a, m\nb m\n", "--separator words", parted(SymbolSeparator::Words), "a/m/.b/m/."),
        ("f(a,b) g\n", "--separator ' '", parted(SymbolSeparator::Text(" ".into())), "f(a,b)/g/."),
        (
            "a,NA,b\na,b,NA\n",
            "--padding NA",
            ImportFormat { padding: text("NA"), ..plain() },
            "a/b/.a/b/.",
        ),
        (
            &titled,
            "--header-line 1",
            ImportFormat { header_line: Some(1), ..plain() },
            &"a/b/.".repeat(10),
        ),
        (&named, "--activity", log(None), "a/a/a/a/a/."),
        (
            dated,
            "--time-format",
            ImportFormat { time_format: text("%d/%m/%Y"), ..plain() },
            "a/b/.",
        ),
        (
            dated,
            "--time ''",
            ImportFormat { log_columns: [None, None, text("")], ..plain() },
            "b/a/.",
        ),
    ] {
        assert!(read(file).contains(flag), "{file:?}: {}", read(file));
        assert_eq!(read_as(file, &format), runs, "{file:?}");
    }
    assert!(read_as(&named, &log(text("when"))).contains("`--time when`"));
    assert!(read("a,\"b\na,b\n").contains("quote not closed"));
    assert_eq!(read(" \n,,\n"), ImportError::Empty.to_string());
}

proptest::proptest! {
    #![proptest_config(crate::store::seeded(256))]

    #[test]
    fn words_are_what_splitting_gives(line in "[abé ,\t]{0,200}z") {
        let words = line.split([' ', ',', '\t']).filter(|word| !word.is_empty());
        let run = Vec::from_iter(words).join("/") + "/.";
        let format = ImportFormat { separator: Some(SymbolSeparator::Words), ..ImportFormat::default() };
        proptest::prop_assert_eq!(read_as(&format!("{line}\n {line}\n{line}"), &format), run.repeat(3));
    }

    #[test]
    fn any_text_is_read_or_refused(text in "([a1,;\" \t\r\né#-]|NA|V1|V2|case|event){0,40}") {
        proptest::prop_assert!(!read(&text).is_empty());
    }
}
