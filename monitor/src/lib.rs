//! Learns Bayesian networks from tables of runs, and forecasts a live run.
