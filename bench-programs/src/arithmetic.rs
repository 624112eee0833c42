//! Three classics on numbers.

use p2vlmc::prelude::*;

/// The square root, by Newton's method.
#[trace_locations(x = 0.0..100_000.0)]
pub fn newton_sqrt(x: f64) -> f64 {
    let mut root = x;
    while root > 0.0 && (root - x / root).abs() > 1e-15 * root {
        root = (root + x / root) / 2.0;
    }
    root
}

/// The greatest common divisor, by Euclid's algorithm.
#[trace_locations(a = 0..=200, b = 0..=200)]
pub fn euclid(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Whether `n` passes Miller and Rabin's test for each of `rounds` random bases.
#[trace_locations]
pub fn is_probably_prime(n: u32, rounds: u32, rng: &mut RunRng) -> bool {
    if n < 4 || n.is_multiple_of(2) {
        return n == 2 || n == 3;
    }
    let twos = (n - 1).trailing_zeros();
    let n = u64::from(n);
    'bases: for _ in 0..rounds {
        let mut x = power(rng.random_range(2..n - 1), (n - 1) >> twos, n);
        if x == 1 {
            continue;
        }
        for _ in 0..twos {
            if x == n - 1 {
                continue 'bases;
            }
            x = x * x % n;
        }
        return false;
    }
    true
}

#[trace_locations]
fn power(mut base: u64, mut exponent: u64, modulus: u64) -> u64 {
    let mut result = 1;
    while exponent > 0 {
        if exponent % 2 == 1 {
            result = result * base % modulus;
        }
        base = base * base % modulus;
        exponent /= 2;
    }
    result
}

#[workload]
fn miller_rabin(rng: &mut RunRng) -> bool {
    is_probably_prime(rng.random_range(0..=1000), 4, rng)
}

#[test]
fn the_answers_are_right() {
    assert_eq!((euclid(84, 36), euclid(0, 7)), (12, 7));
    assert!(
        [0.0, 0.25, 2.0, 99_999.0].iter().all(|&x| (newton_sqrt(x) - f64::sqrt(x)).abs() < 1e-9)
    );
    let rng = &mut RunRng::new(0, 0);
    assert_eq!((0..=1000).filter(|&n| is_probably_prime(n, 12, rng)).count(), 168);
}
