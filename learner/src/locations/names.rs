//! Locations as text.

use super::unwind::{Part, ROOT};
use super::{ENDINGS, LocationId, Locations, START, Scheme};
use crate::Cost;
use p2vlmc_traces::{Outcome, Program};

impl Locations {
    /// A name of its own for each location, by number.
    ///
    /// It starts from [`Program::step_names`]. `[2][0]` after a block counts loop iterations, `>`
    /// leads from a caller into its first call and `>1>` into its second, `@7` is the cost so far,
    /// and `+3` is the amount of a named cost.
    pub fn names(&self, program: &Program, cost: Cost) -> Vec<String> {
        LocationId::first(ENDINGS as usize + self.count()).map(self.namer(program, cost)).collect()
    }

    /// Returns a function that gives [`Self::names`] one at a time.
    pub fn namer<'a>(
        &'a self,
        program: &Program,
        cost: Cost,
    ) -> impl Fn(LocationId) -> String + use<'a> {
        let symbols = program.step_names();
        move |id| {
            let Some(location) = self.get(id) else {
                return Outcome::ALL[id.index()].symbol_name();
            };
            let mut name = match self.scheme {
                Scheme::Histogram => return format!("total={}", location.amount),
                _ if location.place == START => "start".to_owned(),
                Scheme::Unwound => self.place_name(location.place, &symbols),
                Scheme::Folded | Scheme::Stepwise => symbols[location.place as usize].clone(),
            };
            if self.scheme == Scheme::Stepwise {
                name += &format!("@{}", location.before);
            }
            if cost != Cost::Steps && location.amount > 0 {
                name += &format!("+{}", location.amount);
            }
            name
        }
    }

    fn place_name(&self, place: u32, symbols: &[String]) -> String {
        let outwards =
            std::iter::successors(Some(place), |&at| Some(self.places[at as usize].parent));
        let path: Vec<u32> = outwards.take_while(|&at| at != ROOT).collect();
        let (mut name, mut iterations) = (String::new(), String::new());
        for &at in path.iter().rev() {
            match self.places[at as usize].part {
                Part::Call { ordinal: 0, .. } if name.is_empty() => {}
                Part::Call { ordinal: 0, .. } => name += ">",
                Part::Call { ordinal, .. } => name += &format!(">{ordinal}>"),
                Part::Iteration { count, .. } => iterations += &format!("[{count}]"),
                Part::Start => name += "resumed",
                Part::Block(symbol) => {
                    name += &symbols[symbol.index()];
                    name += &std::mem::take(&mut iterations);
                }
            }
        }
        name
    }
}
