//! Writes random functions, and keeps their structure for the interpreter.
//!
//! Whatever can start a block is on a line of its own, so a line tells which it is.

use super::dice::Dice;

pub type Line = u32;

pub struct Function {
    pub line: Line,
    pub body: Body,
}

pub type Body = Vec<(Line, Statement)>;

/// A loop or a labelled block is known by its line.
pub enum Statement {
    Plain,
    Block(Body),
    Labelled(Body),
    If(Condition, Body, Option<Body>),
    Match(Vec<Arm>),
    While(Condition, Body),
    For(Body),
    Loop(Body),
    LetElse(Body),
    Evaluate(Condition),
    /// Parts of one expression.
    Tuple(Body),
    Closure(Function),
    Call {
        function: usize,
        is_awaited: bool,
    },
    Pause,
    Break(Line),
    Continue(Line),
    Return,
}

pub struct Arm {
    /// For each alternative, which of two flips must be true. None means a wildcard.
    pub alternatives: &'static [usize],
    pub guard: Option<(Line, Condition)>,
    pub body: Body,
}

pub enum Condition {
    Flip,
    Let,
    Try,
    Not(Box<Condition>),
    /// Operands joined by `&&` or by `||`.
    Chain {
        is_and: bool,
        operands: Vec<(Line, Condition)>,
    },
}

pub fn is_async(function: usize) -> bool {
    function % 3 == 2
}

/// `count` functions and their source, which lists them in `FUNCTIONS`.
pub fn generate(seed: u32, count: usize) -> (Vec<Function>, String) {
    let dice = Dice::new(seed, u32::MAX);
    let mut writer =
        Writer { dice, count, lines: Vec::new(), targets: Vec::new(), can_await: false };
    let function = |index| {
        writer.can_await = is_async(index);
        writer.write("#[trace_locations]");
        let keyword = if writer.can_await { "async fn" } else { "fn" };
        writer.function(&format!("{keyword} f{index}(d: &Dice) -> Option<()> {{"), 3)
    };
    let functions = (0..count).map(function).collect();
    writer.write("const FUNCTIONS: &[fn(&Dice) -> Option<()>] = &[");
    for index in 0..count {
        writer.write(&match is_async(index) {
            true => format!("|d| block_on(f{index}(d)),"),
            false => format!("f{index},"),
        });
    }
    writer.write("];");
    (functions, writer.lines.join("\n"))
}

struct Writer {
    dice: Dice,
    count: usize,
    lines: Vec<String>,
    /// The loops and labelled blocks around this point, and whether each is a loop.
    targets: Vec<(Line, bool)>,
    can_await: bool,
}

impl Writer {
    fn write(&mut self, text: &str) -> Line {
        self.lines.push(text.to_owned());
        self.lines.len() as Line
    }

    fn next_line(&self) -> Line {
        self.lines.len() as Line + 1
    }

    fn function(&mut self, head: &str, depth: u32) -> Function {
        let line = self.write(head);
        let mut body = self.statements(depth);
        body.push((self.write("Some(()) }"), Statement::Plain));
        Function { line, body }
    }

    fn statements(&mut self, depth: u32) -> Body {
        let statement = |writer: &mut Self| {
            let statement = (writer.next_line(), writer.statement(depth));
            writer.write(";");
            statement
        };
        (0..=self.dice.roll(3)).map(|_| statement(self)).collect()
    }

    fn braces(&mut self, depth: u32, ends_in_jump: bool) -> Body {
        self.write("{");
        let mut body = self.statements(depth);
        if ends_in_jump {
            body.push((self.next_line(), self.jump()));
        }
        self.write("}");
        body
    }

    fn branch(&mut self, depth: u32) -> Body {
        self.braces(depth, self.dice.roll(4) == 0)
    }

    fn statement(&mut self, depth: u32) -> Statement {
        match (depth, self.dice.roll(10)) {
            (1.., 0..6) => self.expression(depth - 1),
            (1.., 6) => {
                self.write("let Some(_) = d.option() else");
                Statement::LetElse(self.braces(depth - 1, true))
            }
            (_, 0 | 7) => {
                self.write("let _ =");
                Statement::Evaluate(self.condition(2, false))
            }
            (_, 1 | 8) => self.call(),
            (_, 2 | 3 | 9) if self.can_await => {
                self.write("pause().await");
                Statement::Pause
            }
            _ => self.plain(),
        }
    }

    fn plain(&mut self) -> Statement {
        self.write("unit");
        Statement::Plain
    }

    /// One whose type is `()`.
    fn expression(&mut self, depth: u32) -> Statement {
        match self.dice.roll(12) {
            0..3 => self.conditional(depth),
            3..5 => self.choice(depth),
            5..8 => self.repetition(depth),
            8 => {
                self.enter_target("", false);
                let body = self.branch(depth);
                self.targets.pop();
                Statement::Labelled(body)
            }
            9 => Statement::Block(self.braces(depth, false)),
            10 => {
                self.write("drop((");
                let part = |_| {
                    let part = (self.next_line(), self.expression(depth));
                    self.write(",");
                    part
                };
                let parts = (0..2).map(part).collect();
                self.write("))");
                Statement::Tuple(parts)
            }
            _ => {
                let outer =
                    (std::mem::take(&mut self.targets), std::mem::take(&mut self.can_await));
                let closure = self.function("drop((0..d.roll(3)).try_for_each(|_| {", depth);
                self.write("))");
                (self.targets, self.can_await) = outer;
                Statement::Closure(closure)
            }
        }
    }

    fn conditional(&mut self, depth: u32) -> Statement {
        self.write("if");
        let (condition, then) = (self.condition(2, true), self.branch(depth));
        let otherwise = self.dice.flip().then(|| {
            self.write("else");
            match self.dice.flip() {
                true => vec![(self.next_line(), self.conditional(depth))],
                false => self.branch(depth),
            }
        });
        Statement::If(condition, then, otherwise)
    }

    fn choice(&mut self, depth: u32) -> Statement {
        self.write("match (d.flip(), d.flip()) {");
        let mut arms = Vec::new();
        for _ in 0..self.dice.roll(3) {
            let patterns: [(_, &[usize]); 3] =
                [("(true, _)", &[0]), ("(_, true)", &[1]), ("(true, _) | (_, true)", &[0, 1])];
            let (pattern, alternatives) = patterns[self.dice.roll(3)];
            self.write(pattern);
            let guard = self.dice.flip().then(|| (self.write("if"), self.condition(1, true)));
            arms.push(Arm { alternatives, guard, body: self.arm_body(depth) });
        }
        self.write("_");
        arms.push(Arm { alternatives: &[], guard: None, body: self.arm_body(depth) });
        self.write("}");
        Statement::Match(arms)
    }

    fn arm_body(&mut self, depth: u32) -> Body {
        self.write("=>");
        let body = match self.dice.roll(5) {
            0 => vec![(self.next_line(), self.jump())],
            1 => vec![(self.next_line(), self.conditional(depth))],
            2 => vec![(self.write("unit"), Statement::Plain)],
            _ => self.branch(depth),
        };
        self.write(",");
        body
    }

    fn repetition(&mut self, depth: u32) -> Statement {
        let statement = match self.dice.roll(3) {
            0 => {
                self.enter_target("for _ in 0..d.roll(4)", true);
                Statement::For(self.branch(depth))
            }
            1 => {
                self.enter_target("while", true);
                // A flip comes first, so that the loop ends.
                let mut operands = vec![(self.write("d.flip()"), Condition::Flip)];
                if self.dice.flip() {
                    self.write("&&");
                    operands.push((self.next_line(), self.operand(1, true)));
                }
                Statement::While(Condition::Chain { is_and: true, operands }, self.branch(depth))
            }
            _ => {
                let head = self.enter_target("loop {", true);
                let (test, leave) = (self.write("if !d.flip() {"), self.write("break }"));
                let stop = Condition::Not(Condition::Flip.into());
                let mut body =
                    vec![(test, Statement::If(stop, vec![(leave, Statement::Break(head))], None))];
                body.extend(self.statements(depth));
                self.write("}");
                Statement::Loop(body)
            }
        };
        self.targets.pop();
        statement
    }

    fn enter_target(&mut self, text: &str, is_loop: bool) -> Line {
        let line = self.write(&format!("'at{}: {text}", self.next_line()));
        self.targets.push((line, is_loop));
        line
    }

    fn jump(&mut self) -> Statement {
        let index = self.dice.roll(self.targets.len() + 1);
        let Some(&(line, is_loop)) = self.targets.get(index) else {
            self.write("return None");
            return Statement::Return;
        };
        let is_implied = is_loop && index + 1 == self.targets.len() && self.dice.flip();
        let label = if is_implied { String::new() } else { format!("'at{line}") };
        let (keyword, jump) = match is_loop && self.dice.flip() {
            true => ("continue", Statement::Continue(line)),
            false => ("break", Statement::Break(line)),
        };
        self.write(&format!("{keyword} {label}"));
        jump
    }

    fn call(&mut self) -> Statement {
        let function = self.dice.roll(self.count);
        let is_awaited = self.can_await && is_async(function);
        self.write(&match (is_async(function), is_awaited) {
            (false, _) => format!("maybe_call(d, f{function})"),
            (true, false) => format!("block_on(maybe_await!(d, f{function}))"),
            (true, true) => format!("maybe_await!(d, f{function}).await"),
        });
        Statement::Call { function, is_awaited }
    }

    fn condition(&mut self, depth: u32, can_bind: bool) -> Condition {
        if depth == 0 || self.dice.flip() {
            return self.operand(depth, can_bind);
        }
        let is_and = self.dice.flip();
        let operand = |index| {
            if index > 0 {
                self.write(if is_and { "&&" } else { "||" });
            }
            (self.next_line(), self.operand(depth - 1, can_bind && is_and))
        };
        Condition::Chain { is_and, operands: (0..2 + depth as usize / 2).map(operand).collect() }
    }

    fn operand(&mut self, depth: u32, can_bind: bool) -> Condition {
        let (text, condition) = match self.dice.roll(8) {
            0 | 1 if can_bind => ("let Some(true) = d.option()", Condition::Let),
            2 => ("d.option()?", Condition::Try),
            roll @ (3 | 4) if depth > 0 => {
                self.write(if roll == 3 { "!(" } else { "(" });
                let inner = self.condition(depth, false);
                self.write(")");
                return if roll == 3 { Condition::Not(inner.into()) } else { inner };
            }
            _ => ("d.flip()", Condition::Flip),
        };
        self.write(text);
        condition
    }
}
