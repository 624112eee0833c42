//! Locations as text.

use super::unwind::{Part, ROOT};
use super::{LocationId, Locations, START, Scheme};
use crate::Cost;
use foldhash::HashSet;
use p2vlmc_traces::{Event, Outcome, Program};

impl Locations {
    /// Returns a function that gives each location a name of its own.
    ///
    /// A block is `file:line:column`, and an imported symbol is itself. `[2][0]` after it counts
    /// loop iterations, `>` leads from a caller into its first call and `>1>` into its second,
    /// `@7` is the cost so far, and `+3` is the amount of a named cost. The end of a run is `$`, or
    /// `$` and the outcome if it did not return. A symbol that could be mistaken for one of these
    /// endings, or that starts with `\`, gets a `\` in front.
    pub fn namer<'a>(
        &'a self,
        program: &Program,
        cost: Cost,
    ) -> impl Fn(LocationId) -> String + use<'a> {
        let symbols = symbol_names(program);
        move |id| {
            let Some(location) = self.get(id) else {
                return ending_name(Outcome::ALL[id as usize]);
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
                    name += &symbols[symbol as usize];
                    name += &std::mem::take(&mut iterations);
                }
            }
        }
        name
    }
}

fn ending_name(outcome: Outcome) -> String {
    match outcome {
        Outcome::Returned => "$".to_owned(),
        _ => format!("${}", outcome.name()),
    }
}

fn symbol_names(program: &Program) -> Vec<String> {
    let endings = Outcome::ALL.map(ending_name);
    let mut taken = HashSet::default();
    let name = |(symbol, event): (usize, Event)| match event {
        Event::Block { function, block } => {
            let function = &program.functions[function as usize];
            let column = function.blocks[block as usize].column;
            let position = format!("{}:{column}", function.position(block));
            // A macro can make many blocks at one position.
            match taken.insert(position.clone()) {
                true => position,
                false => format!("{position}#{symbol}"),
            }
        }
        Event::Label(label) => match &program.labels[label as usize] {
            text if endings.contains(text) || text.starts_with('\\') => format!("\\{text}"),
            text => text.clone(),
        },
        _ => String::new(),
    };
    program.alphabet().events.into_iter().enumerate().map(name).collect()
}
