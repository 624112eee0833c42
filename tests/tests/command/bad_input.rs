//! Each kind of file that the command reads, damaged in each way, under caps on memory and time.

use p2vlmc_tests::{Fixture, Output, executable, repository};
use std::fs;

/// A file, a command that reads it, and a nest of its syntax that never closes.
const FORMATS: [(&str, &str, &str); 11] = [
    ("built/workloads", "list --built built", ""),
    ("results/gcd.lib.gcd.gcd/sample", "dist --dir results", ""),
    ("results/gcd.lib.gcd.gcd/model", "dist --dir results", ""),
    ("shards/gcd.lib.gcd.gcd/1-of-2.shard", "merge shards --dir merged", ""),
    ("baseline.json", "diff --against baseline.json", "["),
    ("runs.properties.json", "net learn runs.csv -o out.json", "{\"a\":"),
    ("net.json", "net query net.json --target steps", "{\"annotations\":["),
    ("net.bif", "net query net.bif --target steps", "network a {"),
    ("model.xml", "automata check model.xml", "<nta><a>"),
    ("runs.csv", "net learn runs.csv -o out.json", "\"("),
    ("traces.txt", "import traces traces.txt --dir imported", ""),
];

fn capped(fixture: &Fixture, words: &str) -> Output {
    let mut shell = fixture.command("sh", "-c");
    let script = format!("ulimit -v 1000000 && ulimit -t 10 && exec \"$0\" {words} -j1");
    Output::of(shell.arg(script).arg(executable()))
}

#[test]
fn damaged_files_are_refused_by_name() {
    let fixture = crate::formats::version(1);
    fixture.run("net export net.json -o net.bif").success();
    fixture.write("traces.txt", &"a b c\n".repeat(100));
    fs::copy(repository().join("automata/models/bridge.xml"), fixture.path("model.xml")).unwrap();
    for (file, words, nest) in FORMATS {
        let (path, name) = (fixture.path(file), file.rsplit('/').next().unwrap());
        let whole = fs::read(&path).unwrap();
        let refuses = |bytes: &[u8]| {
            fs::write(&path, bytes).unwrap();
            capped(&fixture, words).fails_saying(&[name]);
        };
        // A list of runs that is cut short is a shorter list.
        let is_list = name.ends_with(".txt") || name.ends_with(".csv");
        for cut in
            [0, 9, whole.len() / 2, whole.len() - 9].into_iter().take(if is_list { 1 } else { 4 })
        {
            refuses(&whole[..cut]);
        }
        let mut corrupted = whole.clone();
        corrupted[whole.len() / 2..][..64]
            .iter_mut()
            .zip(0u8..)
            .for_each(|(byte, at)| *byte = at.wrapping_mul(149));
        refuses(&corrupted);
        if !nest.is_empty() {
            refuses(nest.repeat(500_000).as_bytes());
        }

        fs::write(&path, &whole).unwrap();
        fs::File::options().write(true).open(&path).unwrap().set_len(65 << 30).unwrap();
        capped(&fixture, words).fails_saying(&[name, "limit"]);
        fs::write(&path, &whole).unwrap();
    }
}
