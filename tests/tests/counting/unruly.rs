use crate::{rows, unmarked};
use p2vlmc::prelude::*;
use p2vlmc_tests::Fixture;
use p2vlmc_traces::{BuiltIn, Outcome};

fn mean_instructions(fixture: &Fixture, name: &str) -> f64 {
    let sampled = fixture.json(&format!("sample {name} --runs 8 --only instructions"));
    assert_eq!(sampled["outcomes"]["returned"], 8, "{name}: {}", sampled["failures"]);
    sampled["instructions"].as_f64().unwrap() / 8.0
}

#[test]
fn code_does_what_it_does_uncounted() {
    let fixture = unmarked();
    for name in [
        "unwinding",
        "backtrace",
        "called_back_from_c",
        "wide_vectors",
        "deep",
        "asks_for_features",
    ] {
        assert!(mean_instructions(&fixture, name) > 0.0);
    }
}

#[test]
fn work_counts_the_same_on_other_threads_and_in_a_signals_handler() {
    let fixture = unmarked();
    let alone = mean_instructions(&fixture, "one_thread");
    for name in ["scoped", "pooled", "signalled"] {
        let ratio = mean_instructions(&fixture, name) / alone;
        assert!((1.0..1.2).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn one_time_set_up_is_charged_to_no_run() {
    let fixture = unmarked();
    fixture.json("sample lazy --runs 3000");
    let totals =
        Vec::from_iter(rows(&fixture, "lazy").iter().map(|row| row.total(BuiltIn::Instructions)));
    let (least, most) = (totals.iter().min().unwrap(), totals.iter().max().unwrap());
    assert!(least < most && *most < 500, "{least} to {most}");
}

#[test]
fn each_failing_run_has_its_own_outcome() {
    let fixture = unmarked();
    let sampled = fixture.json("sample failing --runs 50 --timeout 0.2");
    let outcome = |run| match RunRng::new(1, run).random_range(0..20u64) {
        0 => Outcome::Erred,
        1 => Outcome::Panicked,
        2 | 3 => Outcome::Crashed,
        4 => Outcome::TimedOut,
        _ => Outcome::Returned,
    };
    let found = Vec::from_iter(rows(&fixture, "failing").iter().map(|row| row.outcome));
    assert_eq!(found, Vec::from_iter((0..50).map(outcome)));
    assert_eq!(sampled["failures"].as_array().unwrap().len(), 4, "{sampled}");

    // The runs that hang are the slowest, so no answer may pass over them in silence.
    fixture.json("fit");
    let hung = &sampled["outcomes"]["timed_out"];
    assert_eq!(&fixture.json("dist --cost nanoseconds")["cut_off_runs"], hung);
    assert_eq!(&fixture.json("hotspots")["cut_off_runs"], hung);
    assert!(fixture.run("dist").success().stdout.contains("p99 is ≥ "));
}

#[test]
fn generated_code_is_an_error_and_not_a_low_count() {
    unmarked().run("sample generating --runs 5").fails_saying(&[
        "cannot be counted",
        "run 0",
        "JIT",
    ]);
}

#[test]
fn allocations_are_seen_through_a_wrapper_and_said_to_be_unseen_in_an_arena() {
    let source = "
        use std::alloc::{GlobalAlloc, Layout, System};
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        struct Own;
        const IS_ARENA: bool = false;
        static mut ARENA: [u8; 1 << 28] = [0; 1 << 28];
        static USED: AtomicUsize = AtomicUsize::new(0);
        unsafe impl GlobalAlloc for Own {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                let used = USED.fetch_add(layout.size() + layout.align(), Relaxed);
                let start = (&raw mut ARENA).cast::<u8>().wrapping_add(used);
                if IS_ARENA { start.wrapping_add(start.align_offset(layout.align())) } else { unsafe { System.alloc(layout) } }
            }
            unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
                if !IS_ARENA { unsafe { System.dealloc(block, layout) } }
            }
        }
        #[global_allocator]
        static OWN: Own = Own;
        #[p2vlmc::workload]
        fn boxed(_: &mut p2vlmc::RunRng) -> Box<u64> { std::hint::black_box(Box::new(1)) }";
    let fixture = Fixture::library("own_allocator", source);
    assert_eq!(
        fixture.json("run --runs 20 --cost allocated_bytes")["truth"],
        serde_json::json!([[8, 1.0]])
    );

    fixture.edit("src/lib.rs", "bool = false", "bool = true");
    assert!(fixture.run("run --runs 20").success().stderr.contains("cannot be seen"));
    fixture.run("dist --cost allocations").fails_saying(&["has a cost `allocations`"]);
}
