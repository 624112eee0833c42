//! Traces with the paper's locations: one for each evaluation of a condition, with loops unwound.

use p2vlmc::prelude::*;
use std::fmt::Write;

/// A program that writes one run's locations.
pub type Program = fn(&mut RunRng, &mut String);

/// The programs of the paper's Table I.
pub const TABLE_1: [(&str, Program); 5] = [
    ("Double Loop", |rng, trace| double_loop(30, rng, trace)),
    ("Nested Loop", |rng, trace| nested_loop(20, rng, trace)),
    ("Bubble Sort", bubble_sort),
    ("Insertion Sort", insertion_sort),
    ("Quick Sort", |rng, trace| quick_sort(&mut rng.random::<[i32; 9]>(), "q", trace)),
];

/// A file for `import`.
pub fn traces(runs: u64, program: impl Fn(&mut RunRng, &mut String)) -> String {
    let mut text = String::new();
    for run in 0..runs {
        program(&mut RunRng::new(1, run), &mut text);
        text.push('\n');
    }
    text
}

/// Two loops, each of up to `most` iterations.
pub fn double_loop(most: u32, rng: &mut RunRng, trace: &mut String) {
    for name in ["a", "b"] {
        (0..=rng.random_range(0..=most)).for_each(|i| visit(trace, format_args!("{name}{i}")));
    }
}

/// One loop inside another, each of up to `most` iterations.
pub fn nested_loop(most: u32, rng: &mut RunRng, trace: &mut String) {
    let (outer, inner) = (rng.random_range(0..=most), rng.random_range(0..=most));
    for i in 0..=outer {
        visit(trace, format_args!("o{i}"));
        (0..=inner).filter(|_| i < outer).for_each(|j| visit(trace, format_args!("i{i}.{j}")));
    }
}

/// A swap is a location too, or the path would not depend on the input.
fn bubble_sort(rng: &mut RunRng, trace: &mut String) {
    let mut v: [i32; 9] = rng.random();
    for pass in 1..9 {
        visit(trace, format_args!("o{pass}"));
        for j in 0..9 - pass {
            visit(trace, format_args!("c{pass}.{j}"));
            if v[j] > v[j + 1] {
                visit(trace, format_args!("s{pass}.{j}"));
                v.swap(j, j + 1);
            }
        }
    }
    visit(trace, format_args!("o9"));
}

fn insertion_sort(rng: &mut RunRng, trace: &mut String) {
    let v: [i32; 9] = rng.random();
    for i in 1..9 {
        visit(trace, format_args!("o{i}"));
        let swaps = v[..i].iter().filter(|&&earlier| earlier > v[i]).count();
        (0..=swaps).for_each(|j| visit(trace, format_args!("i{i}.{j}")));
    }
    visit(trace, format_args!("o9"));
}

fn quick_sort(v: &mut [i32], call: &str, trace: &mut String) {
    visit(trace, format_args!("{call}"));
    let Some(last) = v.len().checked_sub(1).filter(|&last| last > 0) else { return };
    let mut smaller = 0;
    for j in 0..last {
        visit(trace, format_args!("{call}c{j}"));
        if v[j] <= v[last] {
            visit(trace, format_args!("{call}s{j}"));
            v.swap(smaller, j);
            smaller += 1;
        }
    }
    v.swap(smaller, last);
    quick_sort(&mut v[..smaller], &format!("{call}l"), trace);
    quick_sort(&mut v[smaller + 1..], &format!("{call}r"), trace);
}

fn visit(trace: &mut String, location: std::fmt::Arguments<'_>) {
    write!(trace, "{location} ").unwrap();
}
