//! Runs and checks stochastic timed automata, from UPPAAL's files.
