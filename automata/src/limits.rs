//! What a model may ask for. Passing a limit is an error that names it.

/// The size of a model's file.
pub const FILE_BYTES: usize = 16 << 20;
/// The length of a name.
pub const NAME_BYTES: usize = 200;
/// How deep XML elements, and types, may nest.
pub const STRUCTURE_DEPTH: usize = 32;
/// How deep expressions, statements and calls may nest, together.
pub const CODE_DEPTH: usize = 500;
/// The numbers in a state. A variable, channel or location takes one, and a clock three.
pub const CELLS: usize = 1 << 21;
/// The processes in a system.
pub const PROCESSES: usize = 20_000;
/// The operations in a model, once templates, `select` and quantifiers are written out.
pub const CODE_SIZE: usize = 4_000_000;
/// The operations that loops and calls may take in one step.
pub const WORK_PER_STEP: u64 = 200_000_000;
/// The steps that a run may take while no time passes.
pub const STEPS_PER_INSTANT: u64 = 1_000_000;
/// Towards that limit, this many operations count as one more step.
pub const WORK_LIKE_A_STEP: u64 = 500;
/// The default for [`Settings::max_steps`](crate::Settings::max_steps).
pub const STEPS_PER_RUN: u64 = 100_000_000;
/// For each so many steps that a run may take, it may take one stride along a curve, or one step of its integrator.
pub const STEPS_LIKE_A_STRIDE: u64 = 10;
/// The comparisons of curved values in one evaluation of a guard or a query.
pub const PROBES: usize = 100_000;
/// The runs in a row that may miss the condition of a conditional probability.
pub const RUNS_WITHOUT_CONDITION: u64 = 1_000_000;
/// The expressions of one `simulate` query.
pub const CURVES: usize = 1000;
/// The points of one expression in one run. Past this it is thinned, which is no error.
pub const CURVE_POINTS: usize = 20_000;
/// The points that one `simulate` query keeps.
pub const TRAJECTORY_POINTS: usize = 20_000_000;
