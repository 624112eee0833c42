//! Without probes, everything here compiles to nothing.

#[cfg(not(feature = "count"))]
pub use p2vlmc_macro::{dormant_trace_locations as trace_locations, dormant_workload as workload};
#[cfg(feature = "count")]
pub use p2vlmc_macro::{unprobed_trace_locations as trace_locations, workload};

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($name:literal, $is_cost:literal) => {{
        const _: () = $crate::__private::check_name($name);
        $crate::__private::Site
    }};
}

pub mod expansion {
    use crate::{Amount, Observable};

    pub struct Site;

    #[inline(always)]
    pub fn cost(_: Site, _: impl Amount) {}

    #[inline(always)]
    pub fn observe(_: Site, _: &(impl Observable + ?Sized)) {}
}
