//! Probes, and the worker that records their events.

mod buffer;
mod catalogue;
mod control;
mod hold;
#[cfg(feature = "forecast")]
pub mod listener;
mod strands;
mod system_vec;
mod worker;

pub use buffer::{disconnect, record, untraced};
pub use p2vlmc_macro::{trace_locations, workload};
#[cfg(feature = "forecast")]
pub use worker::own_catalogue;
pub use worker::work;

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($name:literal, $is_cost:literal) => {{
        const _: () = $crate::__private::check_name($name);
        static __P2VLMC_SITE: $crate::__private::Site =
            $crate::__private::Site::new($name, $is_cost, ::core::file!(), ::core::line!());
        $crate::__register!($crate::__private::Entry::Site(&__P2VLMC_SITE));
        &__P2VLMC_SITE
    }};
}

pub mod expansion {
    pub use super::buffer::{Id, cost, observe, probe};
    pub use super::catalogue::{Block, Entry, Function, Node, Site};
    pub use super::control::{Await, Frame, Iterate};
    pub use super::hold::Hold;
    pub use crate::__register as register;
    pub use core::any::type_name;
    pub use p2vlmc_macro::__p2vlmc_member;
    pub use p2vlmc_protocol::BlockKind;
}
