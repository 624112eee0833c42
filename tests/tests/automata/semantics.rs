//! How runs go, on models whose probabilities are known exactly.

use crate::{answer, estimate, expect, model, own};
use p2vlmc_automata::{Answer, Model, Settings};

#[test]
fn a_delay_is_uniform_in_a_bounded_window_and_exponential_otherwise() {
    let model = model(
        ";; U() clock x;\nA @invariant x <= 6 @rate 100\nB\nA -> B @guard x >= 2
         ;; X() clock x;\nA @rate 1:2\nB\nA -> B @guard 1 < x ;; system U, X;",
    );
    expect(
        &model,
        &[
            ("Pr[<=3](<> U.B)", 0.25),
            ("Pr[<=1](<> X.B)", 0.0),
            ("Pr[<=3](<> X.B)", 1.0 - (-1f64).exp()),
        ],
    );
}

#[test]
fn ties_edges_and_selections_are_uniform() {
    let model = model(
        "int first, picked; ;; P(const int[1, 3] id) clock x;
         A @invariant x <= 1\nB\nA -> B @guard x == 1 @update first = first ? first : id
         ;; Q()\nA urgent\nB\nC\nA -> B\nA -> C @select i : int[0, 9] @guard i < 3 @update picked = i ;; system P, Q;",
    );
    expect(
        &model,
        &[
            ("Pr[<=1](<> first == 3)", 1.0 / 3.0),
            ("Pr[<=0](<> Q.B)", 0.25),
            ("Pr[<=0](<> picked == 2)", 0.25),
        ],
    );
}

#[test]
fn instants_that_differ_only_by_rounding_are_ties() {
    // From a random start, one process waits three times 0.1 and the other 0.3.
    let model = model(
        "broadcast chan go; int first; ;; Start()\nA @rate 0.01\nB\nA -> B @sync go!
         ;; P(const int id, const int n, const double d) clock x; int i;
         A\nW @invariant x <= d\nB\nA -> W @sync go? @update x = 0
         W -> W @guard x == d && i < n - 1 @update x = 0, i++
         W -> B @guard x == d && i == n - 1 @update first = first ? first : id
         ;; P1 = P(1, 3, 0.1); P2 = P(2, 1, 0.3); system Start, P1, P2;",
    );
    expect(&model, &[("Pr[<=1e5](<> first == 1)", 0.5)]);
}

#[test]
fn a_high_rate_late_in_a_run_still_comes_after_what_cannot_wait() {
    let model = model(
        "clock x; int first; ;; U()\nA @invariant x <= 1e8\nB urgent\nC
         A -> B @guard x == 1e8\nB -> C @update first = first ? first : 1
         ;; X()\nA @rate 1e6\nB\nA -> B @guard x >= 1e8 @update first = first ? first : 2 ;; system U, X;",
    );
    expect(&model, &[("Pr[<=2e8](<> first == 1 && X.B)", 1.0)]);
}

#[test]
fn a_clock_that_is_large_or_slow_still_meets_its_limits() {
    for (start, edges) in [
        ("x = 1000", "A @invariant x <= 1000\nA -> B @guard x == 1000"),
        ("x = 1000.1", "A committed\nA -> B @guard x >= 1000.1 && (x <= 1000.1 || y < 0)"),
        ("x = 100000, y = 0", "A @invariant x <= 100001\nA -> B @guard y >= 1"),
        ("x = 100", "A urgent @invariant x <= 100 && x' == -0.001\nA -> B"),
        (
            "x = 0, level = 100 + random(1)",
            "A @invariant x <= level && x' == 70\nA -> C @guard x >= level
             C urgent @invariant x <= level && x' == -0.001\nC -> B",
        ),
    ] {
        let model = model(&format!(
            "clock x, y; double level; ;; P()\nS @rate 1\nB\nS -> A @update {start}\n{edges} ;; system P;"
        ));
        expect(&model, &[("Pr[<=99](<> P.B)", 1.0)]);
    }
}

#[test]
fn strict_bounds_exclude_their_limit() {
    let model = model(
        "int whole; ;; P() clock x;\nS @rate 1\nA @invariant x <= 5\nM urgent\nLess\nSame\nMore\nS -> A @update x = 0
         A -> M @guard x >= 5 @update whole = fint(x)\nM -> Less @guard x < 5\nM -> Same @guard x <= 5\nM -> More @guard x > 5 ;; system P;",
    );
    expect(
        &model,
        &[("Pr[<=99](<> P.Same && whole == 5)", 1.0), ("Pr[<=99](<> P.A && P.x > 5)", 0.0)],
    );
}

#[test]
fn a_draw_in_a_gap_is_made_again() {
    // Of 1..6, 1..2 takes the first edge. The gap and the rest end in 5..6.
    for edges in [
        "A -> B @guard x >= 1 && x <= 2\nA -> B @guard x >= 5",
        "A -> B @guard x >= 1 && (x <= 2 || !(x < 5))",
    ] {
        let model =
            model(&format!(";; P() clock x;\nA @invariant x <= 6\nB\n{edges} ;; system P;"));
        expect(
            &model,
            &[("Pr[<=4.9](<> P.B)", 0.2), ("Pr[<=5.5](<> P.B)", 0.6), ("Pr[#<=1](<> P.B)", 1.0)],
        );
    }
}

#[test]
fn clocks_may_be_compared_in_functions_sums_and_differences() {
    let model = model(
        "clock x, y = 1; int n = 2; bool late(int limit) { if (x > limit) return true; return false; }
         double elapsed() { return 2 * x; }
         ;; P()\nA @invariant x + y <= 13 && y - x <= 1\nB\nA -> B @guard late(n) && elapsed() >= 1 ;; system P;",
    );
    expect(&model, &[("Pr[<=3](<> P.B)", 0.25)]);
}

#[test]
fn a_curved_guard_or_invariant_has_the_window_of_its_linear_twin() {
    // `P` starts at a random time, so that no limit lies on the grid.
    let twins = [
        ["x <= 6.1", "x >= 2.3"],
        ["x * x <= 37.21", "late(x, 2.3)"],
        ["x <= 6.1", "sqrt(x) >= sqrt(2.3)"],
        ["x <= 2.3", "x >= 2.3"],
        ["x <= 2.3", "late(x, 2.3)"],
        ["x * x <= 5.29", "x * x >= 5.29"],
        ["!late(x, 6.1)", "x >= 1 && x <= 2 || x >= 4"],
        ["x <= 6.1", "fint(x) == 1 || fint(x) >= 4"],
        ["true", "x >= 2.3"],
        ["x * x > -1", "exp(x) >= exp(2.3)"],
    ];
    let ends = twins.map(|[invariant, guard]| {
        let model = model(&format!(
            "clock x; bool late(double now, double limit) {{ return now >= limit; }}
             ;; P()\nS @invariant x <= 1\nA @rate 1 @invariant {invariant}\nB
             S -> A @update x = 0\nA -> B @guard {guard} ;; system P;"
        ));
        // The first ends before the invariant does, and the second has no bound on time.
        ["E[<=5](max: P.B)", "E[#<=2](max: x)"].map(|query| estimate(&model, query, 200).value)
    });
    for (one, other) in [(0, 1), (0, 2), (3, 4), (3, 5), (6, 7), (8, 9)] {
        let is_same = ends[one].iter().zip(ends[other]).all(|(a, b)| (a - b).abs() < 1e-9);
        assert!(is_same, "{:?} gives {:?}, not {:?}", twins[other], ends[other], ends[one]);
    }
}

#[test]
fn a_curved_guard_is_found_soon_in_a_long_run() {
    let model = model(
        "clock x; urgent broadcast chan go; ;; P()\nA\nB\nA -> B @guard fmod(x, 10) >= 9 @sync go! ;; system P;",
    );
    for resolution in [None, Some(0.01)] {
        let settings = Settings { resolution, runs: Some(2), ..Settings::default() };
        let found = answer(&model, "E[<=1e6](max: P.A * x)", settings);
        let Answer::Expectation { estimate, .. } = found else { panic!("{found:?}") };
        assert!((estimate.value - 9.0).abs() < 1e-9, "{estimate:?}");
    }
}

#[test]
fn a_process_draws_again_when_what_it_read_changes() {
    let model = model(
        "int rates[2] = {0, 0}, which = 1, limit = 10; clock x;
         ;; Switch()\nA @invariant x <= 1\nB\nA -> B @guard x == 1 @update rates[1] = 2, limit = 3
         ;; X()\nA @rate rates[which]\nB\nA -> B ;; U()\nA @invariant x <= limit\nB\nA -> B ;; system Switch, X, U;",
    );
    expect(
        &model,
        &[
            ("Pr[<=1](<> X.B)", 0.0),
            ("Pr[<=1.5](<> X.B)", 1.0 - (-1f64).exp()),
            ("Pr[<=2](<> U.B)", 0.55),
        ],
    );
}

#[test]
fn a_random_guard_is_drawn_again_after_every_step() {
    let model = model(
        "urgent broadcast chan now; ;; Tick() clock x;\nA @invariant x <= 1\nA -> A @guard x == 1 @update x = 0
         ;; P()\nA\nB\nA -> B @guard random(1) < 0.5 @sync now! ;; system Tick, P;",
    );
    expect(&model, &[("Pr[<=2.5](<> P.B)", 0.875)]);
}

#[test]
fn a_broadcast_reads_guards_first_and_updates_in_the_systems_order() {
    let model = model(
        "broadcast chan c[12]; int digits, at = 11;
         ;; S()\nA urgent\nB\nDeaf\nA -> B @sync c[11]! @update digits = 1\nA -> Deaf @sync c[11]?
         ;; R(const int digit)\nA\nB\nA -> B @select i : int[0, 11] @guard digits == 0 @sync c[i]? @update digits = 10 * digits + digit, at = i
         ;; Computed()\nA\nB\nWrong\nA -> B @sync c[at]?\nA -> Wrong @sync c[at - 1]?
         ;; R2 = R(2); R3 = R(3); system R3, S, R2, Computed;",
    );
    expect(&model, &[("Pr[#<=1](<> digits == 132 && at == 11 && S.B && Computed.B)", 1.0)]);
}

#[test]
fn committed_processes_go_before_urgent_ones() {
    let model = model(
        "int first; broadcast chan c; ;; U()\nA urgent\nB\nA -> B @update first = first ? first : 3
         ;; C(const int[1, 2] id)\nA committed\nB\nA -> B @update first = first ? first : id
         ;; Waiter()\nA committed\nB\nA -> B @sync c? ;; Sender()\nA @rate 1\nB\nA -> B @sync c! ;; system U, C, Waiter, Sender;",
    );
    expect(
        &model,
        &[
            ("Pr[<=0](<> first == 1)", 0.5),
            ("Pr[<=0](<> U.B && Waiter.A)", 0.0),
            ("Pr[<=0](<> U.B)", 1.0),
        ],
    );
}

#[test]
fn an_urgent_channel_fires_as_soon_as_it_can() {
    let model = model(
        "urgent broadcast chan go; bool open; clock x; ;; Door()\nA @invariant x <= 4\nB\nA -> B @update open = true, x = 0
         ;; P()\nA\nB\nA -> B @guard open @sync go! ;; Q()\nA\nB\nA -> B @guard open && x >= 2 @sync go! ;; system Door, P, Q;",
    );
    expect(&model, &[("Pr[<=9](<> open && P.A && x > 0)", 0.0), ("Pr[<=3](<> Q.B)", 0.25)]);
}

#[test]
fn branches_are_weighed_after_the_update_within_the_step() {
    let model = model(
        "int w, k; ;; P()\nA urgent\nB\nC\nX branchpoint\nY branchpoint\nA -> X @update w = 3
         X -> B\nX -> Y @weight w\nY -> C @select i : int[0, 2] @weight i @update k = i ;; system P;",
    );
    expect(
        &model,
        &[
            ("Pr[#<=1](<> P.B)", 0.25),
            ("Pr[#<=1](<> k == 2)", 0.5),
            ("Pr[#<=1](<> P.C && k == 0)", 0.0),
        ],
    );
}

#[test]
fn rates_scale_windows_and_return_to_one() {
    let model = model(
        "clock t, work[2]; hybrid clock fuel = 10; int speed = 2;
         ;; Boss()\nA @invariant t <= 1\nB\nA -> B @guard t == 1 @update speed = 0
         ;; Worker()\nA @invariant forall (i : int[0, 1]) work[i]' == speed * i
         ;; Burner()\nA @invariant fuel' == -2 && fuel >= 2\nB\nA -> B @guard fuel <= 6 ;; system Boss, Worker, Burner;",
    );
    expect(
        &model,
        &[
            ("E[<=5](max: work[1] + work[0])", 2.0),
            ("Pr[<=2.5](<> Burner.B)", 0.25),
            ("E[<=9](min: fuel)", 4.0),
            ("E[<=20](max: fuel)", 21.0),
        ],
    );
}

#[test]
fn a_rate_may_apply_on_a_condition() {
    let model = model(
        "clock t, work[2], z; bool on[2] = {true, false};
         ;; Boss()\nA @invariant t <= 1\nB\nA -> B @guard t == 1 @update on[0] = false, on[1] = true
         ;; Worker()\nA @invariant forall (i : int[0, 1]) on[i] || work[i]' == 0
         ;; P()\nA @invariant on[1] imply z' == 2 && z <= 5\nB\nA -> B @guard z >= 3 && on[1] ;; system Boss, Worker, P;",
    );
    expect(
        &model,
        &[
            ("E[<=5](max: work[0])", 1.0),
            ("E[<=5](max: work[1])", 4.0),
            ("Pr[<=2.25](<> P.B)", 0.25),
        ],
    );
}

#[test]
fn a_rate_may_read_a_clock_that_its_invariant_stops() {
    let model = model(
        "clock t, energy, power = 2; ;; P()\nA @invariant energy' == 3 * power && power' == 0
         ;; Dial()\nA @invariant t <= 1\nA -> A @guard t == 1 @update power = power + 1, t = 0 ;; system P, Dial;",
    );
    expect(&model, &[("E[<=3](max: energy)", 27.0)]);
}

#[test]
fn special_functions_run_at_the_start_and_around_each_step() {
    for hooks in [
        "void before_update() { note(3); } void after_update() { note(6); }",
        "before_update { note(3) } after_update { note(6) }",
    ] {
        let model = model(&format!(
            "int32_t digits; void note(int digit) {{ digits = 10 * digits + digit; }} broadcast chan c; {hooks}
             void __ON_BEGIN__() {{ note(2); }} void __ON_CONSTRUCT__() {{ note(1); }}
             ;; S()\nA urgent\nB\nA -> B @guard digits == 12 @sync c! @update note(4)
             ;; R()\nA\nB\nA -> B @guard digits == 12 @sync c? @update note(5) ;; system S, R;"
        ));
        expect(&model, &[("E[<=1](max: digits)", 123456.0)]);
    }
}

#[test]
fn a_receiver_may_choose_between_channels() {
    let model = model(
        "broadcast chan a, b[2]; int n = 1; ;; S()\nA urgent\nB\nA -> B @sync b[1]!
         ;; R(bool first)\nA\nB\nA -> B @sync (first ? a : b[n])? ;; R1 = R(true); R2 = R(false); system S, R1, R2;",
    );
    expect(&model, &[("Pr[<=1](<> R1.A && R2.B)", 1.0)]);
}

#[test]
fn a_broadcast_can_hand_a_clocks_rate_over() {
    let model = model(
        "clock t, c; broadcast chan pass; ;; Q()\nA\nB @invariant c' == 5\nA -> B @sync pass?
         ;; P()\nA @invariant c' == 2 && t <= 1\nB\nA -> B @guard t == 1 @sync pass! ;; system Q, P;",
    );
    expect(&model, &[("E[<=2](max: c)", 7.0)]);
}

#[test]
fn a_stuck_process_may_be_freed_at_the_same_instant() {
    let model = model(
        "clock x; bool open; ;; P()\nA @invariant x <= 2\nB\nA -> B @guard open
         ;; Q()\nA @invariant x <= 2\nB\nA -> B @guard x == 2 @update open = true ;; system P, Q;",
    );
    expect(&model, &[("Pr[<=9](<> P.B && x == 2)", 1.0)]);
}

#[test]
fn the_bridge_has_its_known_probabilities() {
    let bridge = Model::parse(&own("bridge")).unwrap();
    expect(
        &bridge,
        &[
            ("Pr[<=100](<> FirstW.Car)", 0.65625),
            ("Pr[<=100](<> FirstB.Car)", 0.64435),
            ("Pr[<=100](<> FirstEND.Car)", 0.56866),
            ("Pr[<=100](<> FirstW.Car given <> FirstC.Car && FirstEND.Car)", 0.99594),
            ("Pr[<=100](<> FirstW.Car given <> FirstC.Car && FirstEND.Ship)", 0.99512),
            ("Pr[<=100](<> FirstW.Car | <> FirstC.Ship && FirstEND.Ship)", 0.04104),
            ("Pr[<=100](<> FirstC.Ship && FirstEND.Car)", 0.0),
        ],
    );
    let octiles = [6.122, 6.985, 7.883, 8.822, 9.789, 12.961, 18.240];
    for (eighths, time) in (1..).zip(octiles) {
        expect(&bridge, &[(&format!("Pr[<={time}](<> Car.B)"), f64::from(eighths) / 8.0)]);
    }
}
