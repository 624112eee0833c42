//! What declarations, expressions and functions compute.

use crate::{estimate, expect, model, xml};
use p2vlmc_automata::Model;

/// Asserts the value of each expression, as an update computes it.
#[track_caller]
fn computes(declarations: &str, cases: &[(&str, f64)]) {
    for &(expression, expected) in cases {
        let model = model(&format!(
            "{declarations} double result = -1e12; ;; P()\nA urgent\nB\nA -> B @update result = {expression} ;; system P;"
        ));
        let found = estimate(&model, "E[<=1](max: result)", 2).value;
        assert!((found - expected).abs() < 1e-12, "{expression} is {found}, not {expected}");
    }
}

#[test]
fn operators_are_those_of_c_whether_folded_or_not() {
    let cases = [
        ("a + b * 2 - -1", 12.0),
        ("a / b", 3.0),
        ("-a / b", -3.0),
        ("-a % b", -1.0),
        ("a / 2.0", 3.5),
        ("a - b - 1", 4.0),
        ("a << b | 1", 29.0),
        ("a >> 1 & b ^ 1", 3.0),
        ("1 << 31", -2147483648.0),
        ("a <? b + 9", 7.0),
        ("a >? b", 7.0),
        ("b ** 3 * 2", 16.0),
        ("a > b == b < a", 1.0),
        ("a && b", 1.0),
        ("(a || b) + (0 || b) + !a + (not 0)", 3.0),
        ("a == 7 imply b == 3", 0.0),
        ("a == 0 imply b == 3", 1.0),
        ("a xor b", 0.0),
        ("a < b or a > b and b > 0", 1.0),
        ("a < b ? 1 : b < 0 ? 2 : 3.5", 3.5),
        ("b == 0 && a / (b - 2) > 0", 0.0),
        ("5 == true", 0.0),
        ("1e3 + 2.5E-1 + 2.", 1002.25),
        ("sum (i : int[1, 4]) i * a", 70.0),
        ("(sum (i : int[1, 2]) i / 4.0) * b", 1.5),
        ("forall (i : int[0, 6]) i < a", 1.0),
        ("exists (i : int[0, 6]) exists (j : bool) i * j == a", 0.0),
    ];
    computes("int a = 7, b = 2;", &cases);
    computes("const int a = 7, b := 2;", &cases);
}

#[test]
fn builtins_have_uppaals_meanings() {
    computes(
        "double h = 0.5; int8_t small = INT8_MIN;",
        &[
            ("log(1000)", 3.0),
            ("ln(M_E) + log2(8) + exp(0)", 5.0),
            ("abs(small) / 3", 42.0),
            ("fint(-2.9) + fint(h + 7) / 2", 1.0),
            ("round(2.5) + floor(-h) + ceil(h) + trunc(h)", 3.0),
            ("pow(4, h) + sqrt(9) + hypot(3, 4) + fmod(7, 4) + fma(2, 3, 1)", 20.0),
            ("sin(M_PI_2) + cos(0) + atan2(0, 1) + erf(0) + tgamma(4)", 8.0),
            ("fmax(h, 1) + fmin(h, 1) + ldexp(h, 3) + signbit(-h)", 6.5),
        ],
    );
}

#[test]
fn random_functions_take_their_parameters_in_uppaals_order() {
    let draws = [
        ("random(4)", 2.0),
        ("pow(random_normal(0, 3), 2)", 9.0),
        ("random_poisson(2.5)", 2.5),
        ("random_arcsine(2, 6)", 4.0),
        ("random_beta(1, 3)", 0.25),
        ("pow(random_gamma(2, 3), 2)", 54.0),
        ("random_tri(0, 1, 8)", 3.0),
        ("random_weibull(1, 5)", 5.0),
    ];
    for (draw, mean) in draws {
        // An initialiser draws afresh in each run, and so does one that depends on it.
        let model =
            model(&format!("const double d = {draw}; double e = d; ;; P()\nA ;; system P;"));
        expect(&model, &[("E[<=1](max: e)", mean)]);
    }
}

#[test]
fn arrays_and_structs_are_values() {
    computes(
        "typedef int[1, 3] id_t; typedef struct { int n; bool on[2]; } item_t;
         typedef scalar[2] pair_t; meta int m[pair_t];
         const int table[id_t][2] = {{1, 2}, {3, 4}, {5, 6}};
         item_t items[id_t] = {{1, {true, false}}, {2, {5, 0}}, {3, {false, true}}}, spare;
         id_t unset; int i = 2, ranged[int[4, 5]] = {8, 9};",
        &[
            ("table[i][1] + table[3][i - 2]", 9.0),
            ("items[i].on[0] + items[i + 1].n + ranged[i + 3]", 13.0),
            ("unset + m[1]", 1.0),
            ("0, spare = items[i], items[i].n = 7, result = spare.n", 2.0),
            ("0, spare = i > 1 ? items[3] : items[1], result = spare == items[3]", 1.0),
            ("items[1] != items[2]", 1.0),
            ("0, items[i++].n += 10, result = items[2].n + i", 15.0),
            ("0, (i > 0 ? unset : i) = 3, result = unset", 3.0),
            ("0, i > 0 ? unset = 2 : i = 3, result = unset + i", 4.0),
            ("0, i > 0 ? unset : i = 3, result = unset + i", 3.0),
            ("i++ + ++i", 6.0),
            ("0, spare.on[0] |= 4, i <<= 2, i %= 5, result = spare.on[0] + i", 4.0),
        ],
    );
}

#[test]
fn functions_take_values_and_references() {
    computes(
        "typedef struct { int x; int y; } point_t; point_t p = {1, 2}; int a[3] = {3, 1, 2}, n = 1;
         int minus(int a, int b) { return a - b; }
         void swap(int &a, int &b) { int t = a; a = b; b = t; }
         int spoil(point_t q) { q.x = 9; return q.x; }
         int twice(int k) { k *= 2; return k; }
         int through(int k) { swap(k, n); return k; }
         int peek(const int &k) { return k; }
         point_t moved(const point_t &q, int by) { point_t r = q; r.x += by; return r; }
         int gap(point_t q, point_t r) { return q.x - r.x; }
         void sort(int &v[3]) {
             int i, j;
             for (i = 0; i < 3; i++) for (j = 0; j < 2 - i; ++j) if (v[j] > v[j + 1]) swap(v[j], v[j + 1]);
         }
         int fresh() { int count, cells[2]; cells[1]++; return ++count + cells[1]; }
         int size() { return 2; } int sized[size()] = {4, 5};",
        &[
            ("minus(minus(9, n), minus(n, 3))", 10.0),
            ("0, swap(a[n], p.y), result = 10 * a[1] + p.y", 21.0),
            ("spoil(p) + p.x", 10.0),
            ("twice(4) + twice(n) + n", 11.0),
            ("through(5) * 10 + n", 15.0),
            ("peek(n) + peek(n + 1) + peek(7) + peek(a[n])", 11.0),
            ("gap(moved(p, n + 4), moved(p, n)) + moved(p, 2).x", 7.0),
            ("0, sort(a), result = 100 * a[0] + 10 * a[1] + a[2]", 123.0),
            ("fresh() + fresh() + sized[1]", 9.0),
            ("sum (i : int[1, 100]) minus(i, n)", 4950.0),
        ],
    );
}

#[test]
fn loops_mean_the_same_unrolled_or_not() {
    for n in [4.0, 100.0] {
        computes(
            &format!(
                "const int N = {n}; int shadowed = 1;
                 int after() {{ int i, s; for (i = 0; i < N; i++) s += i; return s + i; }}
                 int upto() {{ int s; for (int i = 1; i <= N; i += 1) {{ int t; t += i; s += t; }} return s; }}
                 int skips() {{ int i, s; for (i = 0; i < N; i++) {{ s++; i++; }} return s; }}
                 int jumps() {{ int s; for (i : int[1, N]) {{ if (i == 2) continue; if (i == 4) break; s += i; }} return s; }}
                 int finds() {{ for (i : int[1, N]) if (i * i > 5) return i; return 0; }}
                 int counts() {{ int i; do i++; while (false); while (i < N) i++; return i; }}
                 int chain(int k) {{ if (k == 0) return 5; else if (k == 1) return 6; else {{ int shadowed = 7; return shadowed; }} }}"
            ),
            &[
                ("after()", n * (n + 1.0) / 2.0),
                ("upto()", n * (n + 1.0) / 2.0),
                ("skips()", n / 2.0),
                ("jumps()", 4.0),
                ("finds()", 3.0),
                ("counts()", n),
                ("chain(shadowed) + chain(shadowed + 1) + chain(0)", 18.0),
            ],
        );
    }
}

#[test]
fn a_function_sees_only_what_was_declared_before_it() {
    let model = model(
        "int n = 1; ;; P() int get() { return n; } int n = 2; int seen;
         A urgent\nB\nA -> B @update seen = 10 * get() + n ;; system P;",
    );
    expect(&model, &[("E[<=1](max: P.seen)", 12.0), ("E[<=1](max: P.get())", 1.0)]);
}

#[test]
fn templates_take_values_references_and_free_parameters() {
    let model = model(
        "typedef int[1, 2] id_t; int totals[id_t]; clock shared; broadcast chan go[2]; int pick = 2; ;;
         Adder(const id_t id, int amount, int &total, broadcast chan &start, clock &c) int own() { return amount; }
         A\nB\nA -> B @sync start? @update amount++, total += id * amount, c = 5 ;;
         Grid(const id_t row, const int[0, 2] column) int number = 10 * row + column;\nA ;;
         Starter()\nA urgent\nB\nA -> B @sync go[1]! ;;
         Half(const id_t i, const int amount) = Adder(i, amount, totals[i], go[1], shared);
         Add(const id_t i) := Half(i, 10);
         system Add, Grid, Starter;
         gantt { Add: true -> 1; }",
    );
    expect(
        &model,
        &[
            ("E[<=1](max: totals[1] + 100 * totals[2])", 2211.0),
            ("E[<=1](max: shared)", 6.0),
            ("E[<=1](max: Grid(2, 1).number)", 21.0),
            ("E[<=1](max: Grid(pick, pick).number + Add(pick).own())", 33.0),
            ("Pr[<=1](<> forall (i : id_t) Add(i).B)", 1.0),
        ],
    );
}

#[test]
fn a_query_sees_a_locations_index_and_a_struct_that_hides_a_process() {
    let model = model(
        "bool under; ;; P() struct { int n; } Q = {3}; int get() { return Q.n; }
         A urgent\nB\nC\nA -> C ;; Q() int location = 7;\nA ;; system P, Q;",
    );
    expect(
        &model,
        &[
            ("E[<=1](max: P.location + Q.location)", 9.0),
            ("E[<=1](min: P.location)", 0.0),
            ("E[<=1](max: P.get())", 3.0),
            ("Pr[<=1](<> under or Q.A)", 1.0),
        ],
    );
}

#[test]
fn constants_can_be_set_from_outside() {
    let xml = xml("const int N = 2; const int twice = 2 * N; ;; P()\nA ;; system P;");
    expect(
        &Model::with_constants(&xml, &[("N", "3 + 4")]).unwrap(),
        &[("E[<=1](max: twice)", 14.0)],
    );
    let error = Model::with_constants(&xml, &[("M", "1")]).err().unwrap();
    assert_eq!(error.message, "the model has no global constant `M`");
}

#[test]
fn older_files_are_read() {
    let xml = xml(
        "const N 3; clock x; ;; P()\nA @invariant x <= N, x <= 9\nB\nA -> B @guard x >= 1, N > 0 ;; system Q;",
    );
    let xml = xml.replace("<system>", "<instantiation>Q := P();</instantiation><system>");
    expect(&Model::parse(&xml).unwrap(), &[("Pr[<=2](<> Q.B) ?", 0.5)]);
}

#[test]
fn the_rarer_parts_of_the_language_are_read() {
    let sketch = "struct { int a; int b; int c; } s = {b: 2, 3, a: 1}; int n; int twice(int m) { return 2 * m; }
        void __ON_BEGIN__() { if (n++, n > 0) n = 5; }
        ;; P() int v; void __ON_CONSTRUCT__() { v = 7; }\nA ;; Idle = P(); system P;";
    let values = [
        ("s.a * 100 + s.b * 10 + s.c", 123.0),
        ("n + P.v", 12.0),
        ("fpclassify(0.0) + fpclassify(1.0)", 6.0),
        ("isunordered(1, sqrt(-1)) + isunordered(1, 2)", 1.0),
        ("logb(0) < -DBL_MAX && logb(9) == 3", 1.0),
    ];
    for (text, value) in values {
        crate::expect_closely(&crate::model(sketch), &[(&format!("E[<=1](max: {text})"), value)]);
    }
    for (text, cause) in
        [("twice(30000)", "60000 is out of range"), ("Idle.v", "not on the `system` line")]
    {
        let message = crate::error(&crate::xml(sketch), &format!("E[<=1](max: {text})"));
        assert!(message.contains(cause), "{message}");
    }
}
