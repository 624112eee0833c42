//! Jaeger, Larsen and Tibo's experiments on run-time monitoring. The figures go into `docs`.

mod support;

mod monitoring {
    pub mod accuracy;
    pub mod forecasts;
    mod plot;
    mod scenario;
    pub mod systems;
}

use monitoring::accuracy::figure_16;
use monitoring::forecasts::{forecasts, table_1};
use monitoring::systems::table_2;

fn main() {
    // The paper's times are for one core.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    support::run_parts(&[
        ("table-1", table_1),
        ("forecasts", forecasts),
        ("table-2", table_2),
        ("figure-16", figure_16),
    ]);
}
