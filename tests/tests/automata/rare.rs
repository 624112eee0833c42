//! Rare events, and verdicts that must allow for them.

use crate::{answer, model};
use p2vlmc_automata::{Answer, Query, Settings};

const QUEUE: &str = "int n = 1; ;; In()\nA @rate 1\nA -> A @guard n > 0 @update n++
    ;; Out()\nA @rate 2\nA -> A @guard n > 0 @update n-- ;; system In, Out;";

/// One run in 2,000 loses a million.
const LOSS: &str =
    "clock x; int[0, 1000000] loss; ;; P()\nA @invariant x <= 1\nB branchpoint\nOk\nBad\nA -> B
    B -> Ok @weight 1999\nB -> Bad @weight 1 @update loss = 1000000 ;; system P;";

#[test]
fn an_overflow_is_found_near_its_exact_chance() {
    // This is the gambler's ruin.
    let (settings, truth) =
        (Settings { runs: Some(200_000), ..Settings::default() }, 1.0 / (2f64.powi(20) - 1.0));
    for (query, is_failure) in
        [("Pr[<=999](<> n >= 20)", false), ("Pr[<=999]([] !(In.A && n == 20))", true)]
    {
        let found =
            model(QUEUE).check_rare(&Query::new(query), &settings).unwrap().unwrap().estimate.value;
        let ratio = if is_failure { 1.0 - found } else { found } / truth;
        assert!((0.6..1.6).contains(&ratio), "{query}: {ratio}");
    }
}

#[test]
fn a_query_with_nothing_to_climb_says_so() {
    let settings = Settings { runs: Some(20_000), ..Settings::default() };
    let check =
        |query| model(&LOSS.replace("1999", "1e9")).check_rare(&Query::new(query), &settings);
    for query in ["Pr[<=2](<> P.Bad)", "Pr[<=2](<> loss > 0)"] {
        let message = check(query).unwrap_err().message;
        assert!(message.contains("to climb"), "{message}");
    }
    assert_eq!(check("Pr[<=2](<> P.Ok)").unwrap().unwrap().estimate.value, 1.0);
    assert_eq!(check("E[<=2](max: loss)").unwrap(), None);
}

#[test]
fn runs_that_all_agree_prove_nothing() {
    let (model, mut covered) = (model(LOSS), 0);
    for seed in 0..40 {
        let settings = Settings { seed, ..Settings::default() };
        for (query, wrong) in [
            ("([] !P.Bad) >= 1", true),
            ("([] !P.Bad) < 1", false),
            ("(<> P.Bad) > 0", false),
            ("(<> P.Bad) <= 0", true),
        ] {
            let found = answer(&model, &format!("Pr[<=2]{query}"), settings);
            assert!(
                matches!(found, Answer::Test { holds, .. } if holds != Some(wrong)),
                "{query}: {found:?}"
            );
        }
        let Answer::Expectation { estimate, .. } = answer(&model, "E[<=2](max: loss)", settings)
        else {
            panic!()
        };
        covered += u32::from(
            estimate.interval[0] <= 500.0
                && 500.0 <= estimate.interval[1]
                && estimate.interval[1] < 1e4,
        );
    }
    assert!(covered >= 38, "{covered}");
}
