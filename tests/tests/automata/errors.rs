//! Mistakes in models, and what is refused.

use crate::{error, xml};

const QUERY: &str = "Pr[<=10]([] true)";

#[track_caller]
fn says(sketch: &str, phrases: &[&str]) {
    let message = error(&xml(sketch), QUERY);
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{sketch}\ngave: {message}");
}

#[test]
fn an_error_names_its_template_label_and_position() {
    let message =
        error(&xml(";; Car() clock x;\nA\nB\nA -> B @guard x > 1 && redy ;; system Car;"), QUERY);
    insta::assert_snapshot!(message, @r"
    `redy` is not declared
      in template `Car`, guard of A -> B, line 1, column 10 (line 6 of the file)
        x > 1 && redy
                 ^
    ");
    let sketch = "int[0, 2] n;\nvoid count() {\n  n++;\n} ;; P(const int[4, 4] id)\nA urgent\nA -> A @update count() ;; system P;";
    insta::assert_snapshot!(error(&xml(sketch), QUERY), @r"
    run 0: 3 is out of range for `n`, which is 0 to 2 (at time 0, in process `P(4)`)
      in the global declarations, line 3, column 3 (line 4 of the file)
          n++;
          ^
    ");
}

#[test]
fn what_is_not_supported_is_refused_by_name_and_place() {
    says("const string s = \"lib.so\"; ;; P()\nA ;; system P;", &["external functions"]);
    says("dynamic Q(); ;; P()\nA ;; system P;", &["spawning", "global declarations"]);
    says(";; P()\nA\nA -> A @update spawn P() ;; system P;", &["spawning", "update of A -> A"]);
    says(
        "chan c; ;; P()\nA\nA -> A @sync c? ;; system P;",
        &["binary channels", "synchronisation of A -> A"],
    );
    says("broadcast chan a, b; chan priority a < b; ;; P()\nA ;; system P;", &["priorities"]);
    says(";; P()\nA ;; Q()\nA ;; system P < Q;", &["priorities", "system declarations"]);
    says("import \"lib.so\" { int f(); }; ;; P()\nA ;; system P;", &["external functions"]);
}

#[test]
fn mistakes_in_declarations_are_explained() {
    for (declarations, cause) in [
        ("int a, a;", "`a` is declared twice"),
        ("int a", "expected `;`, but the text ends"),
        ("/* open", "never closed"),
        ("int a = 40000;", "40000 is out of range for `a`"),
        ("int a = 9999999999;", "too large"),
        ("int a = 1.5;", "`fint`"),
        ("int a[2] = {1, 2, 3};", "expected 2 values, but there are 3"),
        ("int n = 2; int a[n];", "must be a constant"),
        ("int a[0];", "cannot be empty"),
        ("int[3, 1] a;", "is empty"),
        ("const int a;", "has no value"),
        ("const int a = 1 / 0;", "division by zero"),
        ("const int a = 1; int f() { return a = 2; } int b = f();", "cannot be assigned"),
        ("thing a;", "`thing` is not a type"),
        ("int f(int n) { return f(n); } int a = f(1);", "no recursion"),
        ("int f(int n) { return n; } int a = f();", "takes 1 arguments, not 0"),
        ("int f(int &n) { return n; } int a = f(1);", "is a reference"),
        ("int f(int[0, 1] n) { return n; } int a = f(2);", "2 is out of range for `n`"),
        ("int[0, 1] f() { return 2; } int a = f();", "out of range for `the result of f`"),
        ("int f() { if (false) return 1; } int a = f();", "without returning"),
        ("int f() { break; } int a = f();", "not inside a loop"),
        ("int f() { assert(1 > 2); return 1; } int a = f();", "assertion failed"),
        ("double a = 1.5 % 2;", "only integers"),
        ("double a = random_gamma(-1, 1);", "no such distribution"),
        ("struct { int x; } s; int a = s.y;", "no field `y`"),
    ] {
        says(&format!("{declarations} ;; P()\nA ;; system P;"), &[cause, "global declarations"]);
    }
    says(";; P(int n)\nA ;; system P;", &["needs an argument for `n`"]);
    says(";; P(int n)\nA ;; Q = P(1, 2); system Q;", &["takes 1 arguments, not 2"]);
    says(";; P()\nA ;; system Q;", &["no template or instance `Q`"]);
    says(";; P()\nA ;; system P, P;", &["listed twice"]);
    says(";; P()\nA ;; ", &["no line `system"]);
    says("int n; ;; P()\nA\nA -> A @guard n = 1 ;; system P;", &["write `==`"]);
    says(";; P()\nA\nA -> Z ;; system P;", &["<target> is missing", "template `P`"]);
}

#[test]
fn a_run_that_cannot_go_on_is_an_error_with_its_number() {
    for (template, cause) in [
        ("A @invariant x <= 2\nA -> A @guard x > 2", "a timelock: the invariant of `A` runs out"),
        ("A urgent", "a timelock: no time may pass in `A`"),
        ("A committed\nA -> A @guard x > 0", "a timelock"),
        ("A urgent\nA -> A", "a Zeno run"),
        ("A @invariant x <= 1\nA -> A", "a Zeno run"),
        ("A urgent\nX branchpoint\nA -> X\nX -> X", "an endless loop"),
        ("A\nA -> A", "no bound in its invariant and no exponential rate"),
        ("A @rate n - 1\nA -> A", "the exponential rate is -1"),
        ("A urgent\nB @invariant n > 0\nA -> B", "the invariant of `B` does not hold"),
        ("A urgent\nA -> A @update a[n++] = 1", "the index 2 is out of range: 0 to 1"),
        ("A urgent\nA -> A @guard 1 / n > 0", "division by zero"),
        ("A urgent\nA -> A @guard bump()", "only an update may change `n`"),
        ("A urgent\nX branchpoint\nA -> X\nX -> A @weight n", "add up to 0"),
        ("A urgent\nX branchpoint\nA -> X\nX -> A @weight n - 1", "the weight is -1"),
    ] {
        let sketch = format!(
            "clock x; int n, a[2]; bool bump() {{ return ++n; }} ;; P()\n{template} ;; system P;"
        );
        says(&sketch, &["run 0: ", cause, "process `P`"]);
    }
    says(
        "broadcast chan c; ;; S()\nA @rate 9\nA -> A @sync c! ;; R()\nA\nA -> A @sync c?\nA -> A @sync c? ;; system S, R;",
        &["two edges can receive", "process `R`"],
    );
    says(
        "clock x; ;; P(const int[2, 3] id)\nA @invariant x' == id ;; system P;",
        &["`x` is given two different rates"],
    );
}
