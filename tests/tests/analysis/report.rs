//! The HTML report.

use crate::fitted;
use p2vlmc_tests::{Fixture, Output};

fn page(fixture: &Fixture) -> String {
    fixture.run("report -o report.html").success();
    std::fs::read_to_string(fixture.path("report.html")).unwrap()
}

#[test]
fn the_truth_is_fresh_once_compare_has_run() {
    let fixture = fitted("talker", "--runs 300");
    let before = page(&fixture);
    assert!(before.contains("300 training runs") && before.contains("runs panicked"));
    fixture.json("compare --runs 500");
    let after = page(&fixture);
    assert!(after.contains("500 fresh runs") && after.contains("Consistent with sampling noise"));
    assert!(!after.contains("://") && !after.contains("<script"));
}

#[test]
fn the_page_shows_how_steps_grow_with_an_observation() {
    let page = page(&fitted("square", "--runs 300"));
    assert!(page.contains("with parity</h2>") && page.contains("the mean grows as n^2"));
}

#[test]
fn a_million_nodes_make_a_small_page() {
    let fixture = Fixture::bench_programs();
    fixture.json("sample bubble_sort --runs 55000 --only steps");
    assert!(fixture.json("fit --alpha 1")["nodes"].as_u64().unwrap() > 1_000_000);
    assert!(page(&fixture).len() < 1_000_000);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_shows_every_part_and_text_as_text() {
    let fixture = fitted("twice", "--runs 300 --only steps,instructions");
    page(&fixture);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --user-data-dir=profile --dump-dom";
    let mut chromium = fixture.command("chromium", flags);
    // SAFETY: a plain system call. Chromium's sandbox cannot start as root.
    chromium.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    let dom = Output::of(chromium.arg(fixture.path("report.html"))).success().stdout;
    for heading in [
        "Distribution of steps",
        "Where the instructions go",
        "Failing runs",
        "Source",
        "Where history matters",
        "Forecasts",
        "Control-flow graph",
        "Context tree",
    ] {
        assert!(dom.contains(&format!("<h2>{heading}</h2>")), "no {heading}");
    }
    assert_eq!(dom.matches("<svg class=\"chart\"").count(), 7);
    assert!(dom.contains("<svg class=\"network\""));
    assert!(
        dom.contains("&lt;b&gt;second&lt;/b&gt;")
            && !dom.contains("<b>second")
            && !dom.contains("<i>")
    );
}
