//! Where one run's path parts from another's.

use p2vlmc_traces::{Event, Program, Run};

/// The first step at which two runs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parting {
    /// Its number, from 1.
    pub step: u64,
    /// What the earlier run did there, in its own program. It may be the run's end.
    pub before: Event,
    /// What the later run did.
    pub now: Event,
}

/// The blocks that it visited: those of its own thread in order, and then each other thread's.
pub fn steps_of<'a>(run: &'a Run, program: &Program) -> impl Iterator<Item = Event> + use<'a> {
    let alphabet = program.alphabet();
    let symbols = run.strands.iter().flat_map(|strand| strand.symbols());
    let first_step = alphabet.first_step;
    symbols.filter(move |&&symbol| symbol >= first_step).map(move |&symbol| alphabet[symbol])
}

impl Parting {
    /// Functions are matched by path and not by hash, so an added `println!` does not make another path.
    pub fn between((old, before): (&Program, &Run), (new, now): (&Program, &Run)) -> Option<Self> {
        let path = |run, program| steps_of(run, program).chain([Event::End(run.outcome)]);
        let differs = |pair: &(Event, Event)| match *pair {
            (Event::Block { function: a, block }, Event::Block { function: b, block: other }) => {
                block != other || old[a].path != new[b].path
            }
            (before, now) => before != now,
        };
        let first =
            (1..).zip(path(before, old).zip(path(now, new))).find(|(_, pair)| differs(pair));
        first.map(|(step, (before, now))| Self { step, before, now })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Toy, sample};
    use p2vlmc_traces::Outcome;

    #[test]
    fn a_shorter_run_parts_where_it_ends() {
        let sample = sample([Toy::looping(3), Toy::looping(2)]);
        let program = &sample.summary.program;
        let [long, short] = [0, 1].map(|run| sample.run(run).unwrap().unwrap());
        assert_eq!(Parting::between((program, &long), (program, &long)), None);
        let parting = Parting::between((program, &long), (program, &short)).unwrap();
        assert_eq!((parting.step, parting.now), (4, Event::End(Outcome::Returned)));
    }
}
