//! A backtracking matcher for letters, `.` and `*`, whose cost has a heavy tail.

use p2vlmc::prelude::*;

/// Whether the pattern matches anywhere in the text.
#[trace_locations]
pub fn is_found(pattern: &[u8], text: &[u8]) -> bool {
    (0..=text.len()).any(|start| matches_start(pattern, &text[start..]))
}

#[trace_locations]
fn matches_start(pattern: &[u8], text: &[u8]) -> bool {
    match *pattern {
        [] => true,
        [wanted, b'*', ref rest @ ..] => {
            let mut taken = 0;
            while !matches_start(rest, &text[taken..]) {
                cost!("backtracks", 1);
                if taken == text.len() || (wanted != b'.' && text[taken] != wanted) {
                    return false;
                }
                taken += 1;
            }
            true
        }
        [wanted, ref rest @ ..] => match text.split_first() {
            Some((&letter, text)) if wanted == b'.' || letter == wanted => {
                matches_start(rest, text)
            }
            _ => false,
        },
    }
}

#[workload]
fn regex_matcher(rng: &mut RunRng) -> bool {
    let length = rng.random_range(10..=120);
    observe!("length", length);
    let text: Vec<u8> = (0..length).map(|_| rng.random_range(b'a'..=b'd')).collect();
    is_found(b"ab*.*c.*dd.a*bca", &text)
}

#[test]
fn backtracks_as_far_as_it_must() {
    assert!(is_found(b"a.*bc", b"xabbbcx") && is_found(b"ab*c", b"ac"));
    assert!(!is_found(b"ab*c", b"abxc"));
}
