//! An update allocates nothing.

use crate::{Dice, random_network, timed_network, watcher};
use p2vlmc_monitor::{Evidence, Range, Watcher};

use std::hint::black_box;
use std::sync::Arc;

#[test]
fn states_need_no_allocation() {
    let dice = &mut Dice(1);
    for _ in 0..200 {
        let network = Arc::new(random_network(dice, 14));
        let ids: Vec<_> = network.ids().collect();
        let mut watcher = Watcher::new(network.clone(), ids[dice.below(ids.len())]).unwrap();
        let allocations = allocation_counter::measure(|| {
            for step in 0..40 {
                let id = ids[dice.below(ids.len())];
                watcher
                    .observe(id, Evidence::State(dice.below(network[id].states().len())))
                    .unwrap();
                black_box(watcher.forecast().ok());
                if step % 8 == 0 {
                    watcher.reset();
                }
            }
        });
        assert_eq!(allocations.count_total, 0);
    }
}

#[test]
fn nor_do_numbers_ranges_and_the_time() {
    let network = timed_network();
    let (mut watcher, second) = (watcher(&network, "time(c)"), network.id("time(b)").unwrap());
    let allocations = allocation_counter::measure(|| {
        for now in [1.0, 4.0, 4.5, 100.0] {
            watcher.set_now(now).unwrap();
            watcher.forecast().unwrap();
            watcher.observe_text("time(a)", "3.9").unwrap();
            watcher.observe(second, Range::between(4.0, 4.4)).unwrap();
            let forecast = watcher.forecast().unwrap();
            black_box((forecast.mean(), forecast.quantile(0.9), forecast.above(5.0)));
            watcher.reset();
        }
    });
    assert_eq!(allocations.count_total, 0);
}
