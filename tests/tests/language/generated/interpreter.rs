//! Works out a run's events from the rules in `docs/annotating.md`, with no graph.

use super::dice::Dice;
use super::program::{Arm, Body, Condition, Function, Line, Statement, is_async};
use p2vlmc_traces::BlockKind as Kind;
use std::mem::{replace, take};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    Step(Kind, Line),
    Exit,
    Suspend,
    Resume,
}

pub fn run(functions: &[Function], first: usize, dice: Dice) -> Vec<Expected> {
    let mut machine =
        Machine { functions, dice, events: Vec::new(), has_branched: false, futures: 0 };
    machine.call(first, false);
    machine.events
}

struct Machine<'a> {
    functions: &'a [Function],
    dice: Dice,
    events: Vec<Expected>,
    /// Whether a branch has ended since this function's last step.
    has_branched: bool,
    /// How many async bodies a pause suspends.
    futures: usize,
}

#[derive(PartialEq)]
enum Jump {
    Break(Line),
    Continue(Line),
    Return,
}

type Flow<T = ()> = Result<T, Jump>;

impl Machine<'_> {
    fn step(&mut self, kind: Kind, line: Line) {
        self.events.push(Expected::Step(kind, line));
        self.has_branched = false;
    }

    fn call(&mut self, function: usize, is_awaited: bool) {
        let futures = if is_awaited { self.futures + 1 } else { is_async(function).into() };
        let outer = replace(&mut self.futures, futures);
        self.enter(&self.functions[function]);
        self.futures = outer;
    }

    /// Returns whether the function got to its end.
    fn enter(&mut self, function: &Function) -> bool {
        let outer = take(&mut self.has_branched);
        self.step(Kind::Entry, function.line);
        let flow = self.statements(&function.body);
        self.events.push(Expected::Exit);
        self.has_branched = outer;
        flow.is_ok()
    }

    fn branch(&mut self, kind: Kind, body: &Body) -> Flow {
        self.step(kind, body[0].0);
        self.statements(body)
    }

    fn statements(&mut self, body: &Body) -> Flow {
        body.iter().try_for_each(|(line, statement)| {
            if self.has_branched {
                self.step(Kind::Join, *line);
            }
            self.statement(*line, statement)
        })
    }

    fn statement(&mut self, line: Line, statement: &Statement) -> Flow {
        match statement {
            Statement::Plain => {}
            Statement::Block(body) => self.statements(body)?,
            Statement::Evaluate(condition) => _ = self.condition(condition)?,
            Statement::Tuple(parts) => {
                parts.iter().try_for_each(|(line, part)| self.statement(*line, part))?;
            }
            Statement::Closure(closure) => _ = (0..self.dice.roll(3)).all(|_| self.enter(closure)),
            Statement::Call { function, is_awaited } => {
                if self.dice.flip() {
                    self.call(*function, *is_awaited);
                }
            }
            Statement::Pause => {
                self.events.extend([Expected::Suspend].repeat(self.futures));
                self.events.extend([Expected::Resume].repeat(self.futures));
            }
            Statement::Break(target) => return Err(Jump::Break(*target)),
            Statement::Continue(target) => return Err(Jump::Continue(*target)),
            Statement::Return => return Err(Jump::Return),
            branching => {
                unless(Jump::Break(line), self.branching(line, branching))?;
                self.has_branched = true;
            }
        }
        Ok(())
    }

    fn branching(&mut self, line: Line, statement: &Statement) -> Flow {
        match statement {
            Statement::Labelled(body) => self.statements(body),
            Statement::If(condition, then, otherwise) => {
                match (self.condition(condition)?, otherwise) {
                    (true, _) => self.branch(Kind::Then, then),
                    (false, Some(otherwise)) => self.branch(Kind::Else, otherwise),
                    (false, None) => Ok(()),
                }
            }
            Statement::LetElse(otherwise) => match self.dice.option() {
                Some(_) => Ok(()),
                None => self.branch(Kind::Else, otherwise),
            },
            Statement::Match(arms) => self.choose(arms),
            Statement::While(condition, body) => {
                self.repeat(line, body, |m| m.condition(condition))
            }
            Statement::For(body) => {
                let mut items = 0..self.dice.roll(4);
                self.repeat(line, body, |_| Ok(items.next().is_some()))
            }
            Statement::Loop(body) => loop {
                self.step(Kind::Loop, line);
                unless(Jump::Continue(line), self.statements(body))?;
            },
            _ => unreachable!("the statement does not branch"),
        }
    }

    fn choose(&mut self, arms: &[Arm]) -> Flow {
        let flips = [self.dice.flip(), self.dice.flip()];
        for Arm { alternatives, guard, body } in arms {
            let matches = alternatives.iter().filter(|&&index| flips[index]).count();
            for _ in 0..matches.max(alternatives.is_empty().into()) {
                if let Some((line, guard)) = guard {
                    self.step(Kind::Guard, *line);
                    if !self.condition(guard)? {
                        continue;
                    }
                }
                return self.branch(Kind::Arm, body);
            }
        }
        unreachable!("the last arm is a wildcard")
    }

    fn repeat(
        &mut self,
        line: Line,
        body: &Body,
        mut test: impl FnMut(&mut Self) -> Flow<bool>,
    ) -> Flow {
        loop {
            self.step(Kind::Loop, line);
            if !test(self)? {
                return Ok(());
            }
            unless(Jump::Continue(line), self.branch(Kind::Body, body))?;
        }
    }

    fn condition(&mut self, condition: &Condition) -> Flow<bool> {
        match condition {
            Condition::Flip => Ok(self.dice.flip()),
            Condition::Let => Ok(self.dice.option() == Some(true)),
            Condition::Try => {
                self.has_branched = true;
                self.dice.option().ok_or(Jump::Return)
            }
            Condition::Not(inner) => Ok(!self.condition(inner)?),
            Condition::Chain { is_and, operands } => {
                let mut value = self.condition(&operands[0].1)?;
                for (line, operand) in &operands[1..] {
                    if value == *is_and {
                        self.step(Kind::Operand, *line);
                        value = self.condition(operand)?;
                    }
                }
                self.has_branched = true;
                Ok(value)
            }
        }
    }
}

/// Passes on every jump but this one.
fn unless(caught: Jump, flow: Flow) -> Flow {
    flow.or_else(|jump| if jump == caught { Ok(()) } else { Err(jump) })
}
