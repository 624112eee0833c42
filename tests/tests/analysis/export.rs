//! The exports, read by the tools that they are for.

use crate::{assert_near, distribution, fitted};
use p2vlmc_tests::{Fixture, Output, python, repository};

#[test]
#[ignore = "needs stormpy in the Python that P2VLMC_PYTHON names"]
fn storm_agrees_with_dist() {
    let sorts = |name: &str, flags: &str| {
        let fixture = Fixture::bench_programs();
        fixture.json(&format!("sample {name} --runs 3000 --only steps"));
        fixture.json(&format!("fit {name} {flags}"));
        fixture
    };
    for (fixture, name, cost, above) in [
        (fitted("coin", "--runs 3000"), "coin", "tails", 12),
        (sorts("insertion_sort", ""), "insertion_sort", "swaps", 30),
        (sorts("quick_sort", ""), "quick_sort", "comparisons", 25),
        (sorts("quick_sort", "--cutoff 6 --locations folded"), "quick_sort", "steps", 150),
    ] {
        let answer = fixture.json(&format!("dist {name} --cost {cost} --above {above}"));
        for format in ["drn", "prism"] {
            fixture
                .run(&format!("export {name} --cost {cost} --format {format} -o chain.{format}"))
                .success();
            let mut storm = fixture.command(python(), "");
            storm
                .arg(repository().join("tests/peers/check_storm.py"))
                .arg(format!("chain.{format}"));
            storm.args([
                format!("R{{\"{cost}\"}}=? [F \"done\"]"),
                format!("P=? [F{{\"{cost}\"}}<={above} \"done\"]"),
            ]);
            let output = Output::of(storm.arg("P=? [F \"erred\"]")).success();
            let results: Vec<f64> = output.stdout.lines().flat_map(str::parse).collect();
            // The other figures give way to the runs where those contradict the chain.
            let chain = distribution(&answer["pmf"]);
            assert_near(&chain.mean().into(), results[0], 1e-6);
            assert_near(&chain.above(above).into(), 1.0 - results[1], 1e-6);
            assert_near(&answer["outcomes"]["erred"], results[2], 1e-6);
        }
    }
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_shows_text_as_text() {
    let fixture = fitted("twice", "--runs 100");
    let drawn = |format: &str| {
        fixture.run(&format!("export twice --format {format} -o graph.dot")).success();
        Output::of(&mut fixture.command("dot", "-Tsvg graph.dot")).success().stdout
    };
    assert!(
        drawn("cfg").contains(r"&lt;/script&gt;&lt;b&gt;second&lt;/b&gt; \&quot; \\ &amp;amp;")
    );
    assert!(drawn("dot").contains(">returned<"));
}

#[test]
fn checkers_get_labels_for_lines_and_a_name_they_can_read() {
    let fixture = fitted("twice", "--runs 100");
    let mut export = fixture.p2vlmc("export twice --format prism");
    let prism = Output::of(export.args(["--cost", "<i>\"odd\" name</i>"])).success().stdout;
    assert!(
        prism.contains("rewards \"cost__i__odd__name__i_\"")
            && prism.contains("label \"at_src_lib_rs_60\""),
        "{prism}"
    );
}
