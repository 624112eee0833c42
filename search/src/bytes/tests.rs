use super::*;
use std::time::{Duration, Instant};

/// Its runs are worked out and not done. It takes text, and blames by name.
struct Parser {
    /// How deep its brackets may nest.
    depth_limit: u64,
    has_faults: bool,
}

impl Parser {
    fn run(&self, input: &[u8]) -> (Reading, &'static str) {
        let text = str::from_utf8(input).expect("no character is split");
        let (mut cost, mut depth) = (500, 0);
        for letter in text.chars() {
            depth = self.depth_limit.min(depth + u64::from(letter == '['));
            // Each line looks through every open bracket.
            cost += 40 + if letter == '\n' { 9 * depth } else { 0 };
        }
        let (ending, culprit) = match self.has_faults && text.contains("é]") {
            true => (Ending::Panic, "accent"),
            false => (Ending::Normal, "lines"),
        };
        (Reading { cost, work: cost, ending }, culprit)
    }

    /// The deadline is far off, so that no result depends on the machine. The search is ended by an error.
    fn hunted(
        &self,
        is_done: impl Fn(&Hunted<&'static str>) -> bool + Sync,
    ) -> Hunted<&'static str> {
        let (file, seen) =
            ("a [é, b]\nnaïve [c]\n".as_bytes().to_vec(), std::sync::OnceLock::new());
        let stopping = Stopping(self, &seen);
        let tell = |hunted: &Hunted<_>| drop(is_done(hunted).then(|| seen.set(hunted.clone())));
        let _ = hunt(
            &stopping,
            &[file],
            (1, 2_000_000_000),
            Instant::now() + Duration::from_secs(120),
            tell,
        );
        seen.into_inner().expect("it gets there")
    }
}

struct Stopping<'a>(&'a Parser, &'a std::sync::OnceLock<Hunted<&'static str>>);

impl Reader for Stopping<'_> {
    type Error = ();
    type Culprit = &'static str;

    fn read(&self, inputs: Vec<Vec<u8>>, _: u64) -> Result<Vec<Reading>, ()> {
        self.1
            .get()
            .is_none()
            .then(|| inputs.iter().map(|input| self.0.run(input).0).collect())
            .ok_or(())
    }

    fn blame_growth(&self, inputs: [Vec<u8>; 2], _: u64) -> Result<&'static str, ()> {
        Ok(self.0.run(&inputs[1]).1)
    }

    fn blame_failure(&self, input: Vec<u8>, _: Ending, _: u64) -> Result<&'static str, ()> {
        Ok(self.0.run(&input).1)
    }
}

#[test]
fn quadratic_work_and_a_panic_are_found_and_shrunk() {
    let mut findings = Parser { depth_limit: u64::MAX, has_faults: true }
        .hunted(|own| own.findings.len() == 2)
        .findings;
    findings.sort_by_key(|own| own.culprit);
    assert_eq!(
        (findings[0].ending, findings[0].pattern.input(findings[0].repeats)),
        (Ending::Panic, "é]".into())
    );
    let (cost, exponent) = findings[1].growth.unwrap();
    assert!(
        cost > 10_000_000
            && (1.9..=2.0).contains(&exponent)
            && findings[1].pattern.input(1).len() == 2,
        "{findings:?}"
    );
}

#[test]
fn work_that_a_limit_keeps_linear_is_no_finding() {
    let hunted = Parser { depth_limit: 256, has_faults: false }.hunted(|own| own.patterns > 3000);
    assert!(hunted.findings.is_empty(), "{:?}", hunted.findings);
}
