//! The numbers by which a [`Program`](crate::Program) knows its parts.

use crate::{Outcome, id_type};
use serde::{Deserialize, Serialize};

id_type! {
    /// An event's number in its program. Unlike an address, it is the same in every process.
    #[derive(Serialize, Deserialize)]
    Symbol
}

id_type! {
    /// A traced function's position in its program.
    #[derive(Serialize, Deserialize)]
    FunctionId
}

id_type! {
    /// The position of a name that is given to `cost!`.
    #[derive(Serialize, Deserialize)]
    CostId
}

id_type! {
    /// The position of a name that is given to `observe!`.
    ObservationId
}

id_type! {
    /// The position of an imported trace's word, in order of appearance.
    LabelId
}

impl Symbol {
    /// How the run ended, if this is a symbol that ends one.
    #[inline]
    pub fn outcome(self) -> Option<Outcome> {
        Outcome::ALL.get(self.index()).copied()
    }
}
