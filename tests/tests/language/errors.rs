//! What the compiler says about mistakes. The cases are in `fixtures/language-errors`.

use crate::copy_of;

#[test]
fn are_clear_and_at_the_right_place_with_recording_off_and_on() {
    let fixture = copy_of("language-errors", str::to_owned);
    for features in ["", "--features trace"] {
        let output = fixture.cargo(&format!("test --lib {features}")).success();
        assert!(output.stdout.contains("1 passed"), "{}", output.stdout);
    }
}

#[test]
fn about_values_are_on_the_line_that_has_the_value() {
    let fixture = copy_of("language-errors", str::to_owned);
    let source = include_str!("../../fixtures/language-errors/tests/values.rs");
    for (features, comment) in [("", "// error: "), ("--features trace", "error: ")] {
        let words = format!("build --test values --message-format short {features}");
        let stderr = fixture.cargo(&words).exits(101).stderr;
        let errors: Vec<_> = stderr.lines().filter(|line| line.contains(": error")).collect();
        let expected = (1..).zip(source.lines()).filter_map(|(number, line)| {
            Some((format!("tests/values.rs:{number}:"), line.split_once(comment)?.1))
        });
        for (position, phrase) in expected.clone() {
            let is_it = |error: &&str| error.starts_with(&position) && error.contains(phrase);
            assert!(errors.iter().any(is_it), "no `{phrase}` at {position} in:\n{stderr}");
        }
        for error in errors {
            assert!(expected.clone().any(|(position, _)| error.starts_with(&position)), "{error}");
        }
    }
}
