//! With recording off, marked code costs nothing.

use crate::{copy_of, without_marks};
use p2vlmc_tests::Fixture;
use std::collections::BTreeSet;
use std::fs;

#[test]
fn the_machine_code_is_that_of_unmarked_code() {
    let fixture = copy_of("language-dormant", str::to_owned);
    let marked = assembly(&fixture);
    assert!(["insertion_sort:", "gcd:", "sum:"].iter().all(|label| marked.contains(label)));

    // Blank lines keep the positions in panic messages the same.
    let source = without_marks(&fs::read_to_string(fixture.path("src/lib.rs")).unwrap());
    let lines = source.lines().map(|line| if line.ends_with("// only marked") { "" } else { line });
    let source = lines.collect::<Vec<_>>().join("\n").replace("untraced(||", "           (");
    fixture.write("src/lib.rs", &source);
    assert_eq!(marked, assembly(&fixture));
}

#[test]
fn a_build_gains_only_what_the_macros_and_the_prelude_need() {
    let tree = copy_of("language-dormant", str::to_owned).cargo("tree --prefix none").success();
    let packages: BTreeSet<_> =
        tree.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
    let macros = ["p2vlmc-macro", "proc-macro2", "quote", "syn", "unicode-ident"];
    let prelude = ["autocfg", "libm", "num-traits", "rand", "rand_core", "rand_distr"];
    let expected =
        ["language-dormant", "p2vlmc", "p2vlmc-protocol"].into_iter().chain(macros).chain(prelude);
    assert_eq!(packages, expected.collect());
}

fn assembly(fixture: &Fixture) -> String {
    // The dev profile shares its dependencies' builds with other tests.
    let flags = "-C opt-level=3 -C debuginfo=0 -C debug-assertions=off -C codegen-units=1";
    let mut build = fixture.command(env!("CARGO"), &format!("rustc --lib -- {flags} --emit"));
    build.arg(format!("asm={}", fixture.path("code.s").display())).env("CARGO_INCREMENTAL", "0");
    p2vlmc_tests::Output::of(&mut build).success();
    fs::read_to_string(fixture.path("code.s")).unwrap()
}
