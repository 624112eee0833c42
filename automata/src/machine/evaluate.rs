//! Expressions and statements, at one instant.

use super::{EACH_STEP, Machine};
use crate::code::{Builtin, Element, Expr, Function, Loop, Operator, Statement};
use crate::error::Site;
use p2vlmc::RunRng;

/// How a statement ended.
enum Flow {
    Next,
    Break,
    Continue,
    Return(f64),
}

impl Machine {
    /// Most operands are leaves, which cost no call.
    #[inline(always)]
    pub fn value(&mut self, expr: &Expr) -> f64 {
        match *expr {
            Expr::Const(value) => value,
            Expr::Local(address) => self.values[address as usize],
            Expr::Cell(address) => self.read(address as usize),
            _ => self.compute(expr),
        }
    }

    #[inline(always)]
    pub fn holds(&mut self, expr: &Expr) -> bool {
        self.value(expr) != 0.0
    }

    #[inline(always)]
    pub fn address(&mut self, expr: &Expr) -> usize {
        self.value(expr) as u32 as usize
    }

    /// Evaluates for the effect. Plain assignments cost no call.
    #[inline(always)]
    pub fn perform(&mut self, expr: &Expr) {
        match expr {
            Expr::Store(site, operands) => self.store(operands, *site),
            Expr::SetClock(site, operands) => self.store_clock(operands, *site),
            _ => self.compute(expr),
        };
    }

    #[inline(always)]
    fn store(&mut self, [address, value]: &[Expr; 2], site: Site) -> f64 {
        let (address, value) = (self.address(address), self.value(value));
        self.write(address, value, site);
        value
    }

    #[inline(always)]
    fn store_clock(&mut self, [address, value]: &[Expr; 2], site: Site) -> f64 {
        let (address, value) = (self.address(address), self.value(value));
        self.set_clock(address, value, site);
        value
    }

    fn compute(&mut self, expr: &Expr) -> f64 {
        match expr {
            Expr::Const(_) | Expr::Local(_) | Expr::Cell(_) => self.value(expr),
            Expr::Load(address) => {
                let address = match &**address {
                    Expr::Element(element) => self.element(element) as u32 as usize,
                    other => self.address(other),
                };
                self.read(address)
            }
            Expr::Element(element) => self.element(element),
            Expr::Not(operand) => f64::from(!self.holds(operand)),
            Expr::Arithmetic(operator, site, operands) => {
                let (a, b) = (self.value(&operands[0]), self.value(&operands[1]));
                self.apply(*operator, a, b, *site)
            }
            Expr::Compare(relation, operands) => {
                let (a, b) = (self.value(&operands[0]), self.value(&operands[1]));
                if self.is_probing {
                    self.probe_gap(a, b, 0.0);
                }
                f64::from(relation.holds(a, b))
            }
            Expr::All(parts) => f64::from(parts.iter().all(|part| self.holds(part))),
            Expr::Any(parts) => f64::from(parts.iter().any(|part| self.holds(part))),
            Expr::Sum(parts) => parts.iter().fold(0.0, |sum, part| sum + self.value(part)),
            Expr::Choose(parts) => {
                let chosen = if self.holds(&parts[0]) { &parts[1] } else { &parts[2] };
                self.value(chosen)
            }
            Expr::Store(site, operands) => self.store(operands, *site),
            Expr::SetClock(site, operands) => self.store_clock(operands, *site),
            Expr::Modify { operator, yields_old, site, operands } => {
                let (address, operand) = (self.address(&operands[0]), self.value(&operands[1]));
                let old = self.values[address];
                let new = self.apply(*operator, old, operand, *site);
                self.write(address, new, *site);
                if *yields_old { old } else { new }
            }
            Expr::Call(site, function, arguments) => self.call(function, arguments, *site),
            Expr::Clock(address) => self.clock_value(address),
            Expr::Race(relation, operands) => f64::from(self.race(*relation, operands)),
            Expr::Pick(index, options) => {
                let index = self.address(index);
                self.value(&options[index])
            }
            Expr::Same(length, site, operands) => f64::from(self.same(*length, operands, *site)),
            Expr::Copy(length, site, operands) => self.copy(*length, operands, *site),
            Expr::Builtin(site, builtin, arguments) => self.builtin(*builtin, arguments, *site),
        }
    }

    #[inline]
    pub(super) fn apply(&mut self, operator: Operator, a: f64, b: f64, site: Site) -> f64 {
        if self.is_probing {
            self.probe_operator(operator, a, b);
        }
        operator.apply(a, b).unwrap_or_else(|problem| self.fail(site, format_args!("{problem}")))
    }

    /// After a fault it gives the first element, so every address stays within its variable.
    #[inline(always)]
    fn element(&mut self, element: &Element) -> f64 {
        let (base, index) = (self.value(&element.base), self.value(&element.index));
        if element.low <= index && index <= element.high {
            return base + (index - element.low) * element.stride;
        }
        self.reject_index(element, index);
        base
    }

    #[cold]
    fn reject_index(&mut self, &Element { low, high, site, .. }: &Element, index: f64) {
        self.fail(site, format_args!("the index {index} is out of range: {low} to {high}"));
    }

    #[inline(never)]
    fn same(&mut self, length: u32, operands: &[Expr; 2], site: Site) -> bool {
        let (a, b) = (self.address(&operands[0]), self.address(&operands[1]));
        self.spend(length.into(), site)
            && (0..length as usize).all(|i| self.read(a + i) == self.read(b + i))
    }

    #[inline(never)]
    fn copy(&mut self, length: u32, operands: &[Expr; 2], site: Site) -> f64 {
        let (to, from) = (self.address(&operands[0]), self.address(&operands[1]));
        if self.spend(length.into(), site) {
            for offset in 0..length as usize {
                let value = self.read(from + offset);
                self.write(to + offset, value, site);
            }
        }
        to as f64
    }

    #[inline(never)]
    fn builtin(&mut self, builtin: Builtin, arguments: &[Expr], site: Site) -> f64 {
        let mut values = [0.0; 3];
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = self.value(argument);
        }
        match builtin {
            Builtin::Pure(function, shape) => {
                if self.is_probing {
                    self.probe_builtin(shape, &values[..arguments.len()]);
                }
                function(values)
            }
            Builtin::Random(draw) => {
                self.read(EACH_STEP);
                let drawn = match self.held_seed {
                    Some(seed) => draw(values, &mut RunRng::new(seed, site.0.into())),
                    None => {
                        self.has_drawn = true;
                        draw(values, &mut self.rng)
                    }
                };
                drawn.unwrap_or_else(|| {
                    let values = &values[..arguments.len()];
                    self.fail(
                        site,
                        format_args!("no such distribution has the parameters {values:?}"),
                    )
                })
            }
        }
    }

    #[inline(never)]
    fn call(&mut self, function: &Function, arguments: &[Expr], site: Site) -> f64 {
        // An argument may call the same function, so none is stored until all are known.
        for argument in arguments {
            let value = self.value(argument);
            self.arguments.push(value);
        }
        for &parameter in function.parameters.iter().rev() {
            let value = self.arguments.pop().unwrap_or_default();
            self.write(parameter as usize, value, site);
        }
        match self.spend(function.size, site).then(|| self.run(&function.body)) {
            Some(Flow::Return(value)) => value,
            _ => 0.0,
        }
    }

    /// Runs statements outside any function.
    pub fn execute(&mut self, statements: &[Statement]) {
        self.run(statements);
    }

    fn run(&mut self, statements: &[Statement]) -> Flow {
        for statement in statements {
            let flow = match statement {
                Statement::Evaluate(expr) => {
                    self.perform(expr);
                    continue;
                }
                Statement::Clear(first, length) => {
                    for address in *first as usize..(first + length) as usize {
                        self.values[address] = self.slots[address].default_value();
                    }
                    continue;
                }
                Statement::If(branches) => {
                    match branches.iter().find(|branch| self.holds(&branch.0)) {
                        Some(branch) => self.run(&branch.1),
                        None => continue,
                    }
                }
                Statement::Loop(repeated) => self.repeat(repeated),
                Statement::Return(value) => Flow::Return(self.value(value)),
                Statement::Break => Flow::Break,
                Statement::Continue => Flow::Continue,
                Statement::Fail(site, why) => Flow::Return(self.fail(*site, format_args!("{why}"))),
            };
            if !matches!(flow, Flow::Next) {
                return flow;
            }
        }
        Flow::Next
    }

    fn repeat(&mut self, repeated: &Loop) -> Flow {
        let mut goes_on = !repeated.tests_first || self.holds(&repeated.condition);
        while goes_on && self.spend(repeated.size, repeated.site) {
            match self.run(&repeated.body) {
                Flow::Break => break,
                Flow::Return(value) => return Flow::Return(value),
                Flow::Next | Flow::Continue => {}
            }
            repeated.advance.iter().for_each(|expr| _ = self.compute(expr));
            goes_on = self.holds(&repeated.condition);
        }
        Flow::Next
    }
}
