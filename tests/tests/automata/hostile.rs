//! Damaged, oversized and deeply nested files get an error, and never a panic or a hang.

use crate::{error, own, xml};
use p2vlmc::prelude::*;
use p2vlmc_automata::{Model, Query, Settings, limits};

fn declaring(declarations: &str) -> String {
    xml(&format!("{declarations} ;; P()\nA ;; system P;"))
}

#[track_caller]
fn refused(xml: &str, cause: &str) {
    let message = error(xml, "Pr[<=1]([] true)");
    assert!(message.contains(cause) && message.len() < 1000, "{message:.1000}");
}

/// Each way to nest, this deep.
fn nestings(depth: usize) -> Vec<String> {
    let around =
        |open: &str, inner: &str, close: &str| open.repeat(depth) + inner + &close.repeat(depth);
    let expressions = [
        around("(", "n", ")"),
        around("- ", "n", ""),
        around("", "n", " + n"),
        around("n ? 0 : ", "n", ""),
        around("a[", "0", "]"),
        around("abs(", "n", ")"),
        around("id(", "n", ")"),
        around("n = ", "0", ""),
    ];
    let statements =
        [around("{", "", "}"), around("if (n) ", "n++;", ""), around("while (n) ", "n++;", "")];
    let bodies =
        expressions.map(|expression| format!("n = {expression};")).into_iter().chain(statements);
    let mut all: Vec<_> =
        bodies.map(|body| format!("int id(int k) {{ return k; }} void f() {{ {body} }}")).collect();
    let calls: String =
        (0..depth / 3).map(|i| format!("void f{}() {{ f{i}(); }}", i + 1)).collect();
    all.push(format!("void f0() {{ n++; }} {calls} void f() {{ f{}(); }}", depth / 3));
    let model = |code| {
        xml(&format!("int n, a[1]; {code} ;; P()\nA urgent\nB\nA -> B @update f() ;; system P;"))
    };
    all.into_iter().map(model).collect()
}

#[test]
fn code_nests_up_to_its_limit_and_no_further() {
    for xml in nestings(limits::CODE_DEPTH - 20) {
        let model = Model::parse(&xml).unwrap_or_else(|error| panic!("{error}"));
        crate::expect(&model, &[("Pr[<=1](<> P.B)", 1.0)]);
    }
    nestings(50_000).iter().for_each(|xml| refused(xml, "deeper than the limit of 500"));
    // Each of these is shallow, and they are deep together.
    refused(
        &declaring(&format!(
            "int n = {}1{};",
            "(".repeat(300),
            format!("{})", "+1".repeat(300)).repeat(300)
        )),
        "limit of 500",
    );
    refused(&declaring(&format!("int a = {};", "{".repeat(50_000))), "limit of 500");
    refused(&declaring(&"struct { ".repeat(50_000)), "limit of 500");
    refused(&declaring(&format!("int a{};", "[1]".repeat(50_000))), "limit of 32");
    refused(&format!("<nta>{}", "<a>".repeat(100_000)), "limit of 32");
    let instances: String = (0..5000).map(|i| format!("P{} = P{i}();", i + 1)).collect();
    refused(&xml(&format!(";; P0()\nA ;; {instances} system P5000;")), "limit of 500");
}

#[test]
fn huge_things_are_refused_before_they_are_made() {
    refused(&declaring("int a[2000000000];"), "over the limit of 2097152");
    refused(&declaring("int a[100000][100000][100000];"), "over the limit");
    refused(&declaring("int a[1500000], b[1500000];"), "over the limit");
    refused(&declaring(&format!("int {};", "a".repeat(1000))), "longer than the limit");
    refused(
        &xml(";; P(const int32_t a, const int32_t b, const int32_t c)\nA ;; system P;"),
        "limit of 20000 processes",
    );
    refused(
        &xml(";; P()\nA\nA -> A @select i : int32_t, j : int @guard false ;; system P;"),
        "limit of 4000000 operations",
    );
    refused(
        &declaring("bool b = forall (i : int32_t) forall (j : int) true;"),
        "limit of 4000000 operations",
    );
    refused(&" ".repeat(limits::FILE_BYTES + 1), "limit of 16 MiB");
}

#[test]
fn endless_work_is_cut_off() {
    refused(&declaring("int f() { while (true) {} return 1; } int n = f();"), "an endless loop");
    let doubling: String =
        (0..60).map(|i| format!("void f{}() {{ f{i}(); f{i}(); }}", i + 1)).collect();
    let sketch =
        format!("void f0() {{}} {doubling} ;; P()\nA urgent\nB\nA -> B @update f60() ;; system P;");
    refused(&xml(&sketch), "an endless loop");

    refused(
        &declaring("int a[99999], b[99999]; int f() { while (a == b) {} return 1; } int n = f();"),
        "an endless loop",
    );
    let slow = "void f() { int32_t i; for (i = 0; i < 1000000; i++) {} } ;; P()\nA urgent\nA -> A @update f() ;; system P;";
    refused(&xml(slow), "a Zeno run");

    let model = crate::model("clock x; ;; P()\nA @rate 1 @invariant x' == 0\nA -> A ;; system P;");
    let error = model.check(
        &Query::new("Pr[x<=1](<> false)"),
        &Settings { max_steps: 1000, ..Settings::default() },
    );
    assert!(error.unwrap_err().message.contains("within the limit of 1000 steps"));
}

#[test]
fn entities_are_never_expanded() {
    refused(&format!("<!DOCTYPE nta [<!ENTITY a 'int n;'>]>{}", declaring("")), "entities");
    refused("<html/>", "no UPPAAL model");
    refused("", "not well-formed");
}

#[test]
fn mutated_models_and_queries_never_panic() {
    let words: Vec<&str> = "( ) [ ] { } , ; : ? ! ' . = == - * / % &amp; &lt; > ++ 0 -1 1.5 1e999 2147483647 x N me true \
        int const clock chan void struct typedef return for while if forall sum urgent Pr U # é /* // \
        <label </label> <urgent/> <committed/> \" id0"
        .split_whitespace()
        .collect();
    let (files, mut compiled, mut answered) = (["bridge", "job-shop", "resources"].map(own), 0, 0);
    for seed in 0..6000 {
        let rng = &mut RunRng::new(7, seed);
        let file = &files[seed as usize % files.len()];
        let mut parts: Vec<&str> =
            file.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').collect();
        for _ in 0..rng.random_range(1..3) {
            let (at, other) = (rng.random_range(0..parts.len()), rng.random_range(0..parts.len()));
            match rng.random_range(0..20) {
                0 => parts.truncate(at + 1),
                1..5 => parts[at] = "",
                5..10 => parts[at] = parts[other],
                10..15 => parts[at] = words[other % words.len()],
                _ => parts.insert(at, words[other % words.len()]),
            }
        }
        let Ok(model) = Model::parse(&parts.concat()).map_err(|error| error.to_string()) else {
            continue;
        };
        let settings = Settings { runs: Some(2), max_steps: 1000, ..Settings::default() };
        compiled += 1;
        answered += model
            .queries()
            .iter()
            .filter(|query| {
                model.check(query, &settings).map_err(|error| error.to_string()).is_ok()
            })
            .count();
    }
    // The mutations reach every stage.
    assert!((600..5400).contains(&compiled) && answered > 600, "{compiled} {answered}");
}
