//! The drawing that more than one command needs: for a terminal, as SVG, and for Graphviz.

pub mod chart;
pub mod flames;
pub mod graphviz;
mod layers;
pub mod network;
pub mod plot;
