//! The grammar of queries.

use super::expressions::TERM;
use super::parser::{Class, Parser, continues_line, parse};
use super::{Kind, Node};
use crate::code::Relation;
use crate::error::{Fallible, Site, Text, fail};

pub enum Question {
    /// With a condition or not.
    Probability(Chance, Option<Path>),
    Hypothesis {
        chance: Chance,
        relation: Relation,
        threshold: Node,
    },
    /// Whether the first is at least as likely as the second.
    Comparison([Chance; 2]),
    Expectation {
        scope: Scope,
        is_max: bool,
        value: Node,
    },
    Simulation {
        scope: Scope,
        values: Vec<(String, Node)>,
        filter: Option<Filter>,
    },
    /// Not for a statistical checker, and why.
    Skipped(&'static str),
}

/// `[<=10; 500]`
pub struct Scope {
    pub measure: Measure,
    pub limit: Node,
    pub runs: Option<Node>,
}

pub enum Measure {
    Time,
    Steps,
    Cost(Node),
}

pub enum Chance {
    /// `Pr[<=10](<> p)`
    Bounded(Scope, Path),
    /// `Pr (<>[0, 10] p)`, a formula of MITL.
    Timed(Node),
}

pub enum Path {
    Eventually(Node),
    Always(Node),
    Until(Node, Node),
}

/// `: 3 : goal`
pub struct Filter {
    pub most: Option<Node>,
    pub goal: Node,
}

/// A query on one line and without its comments, which may leave nothing.
pub fn one_line(text: &Text) -> String {
    let mut parser = Parser::new(text);
    while !parser.is_done() {
        parser.advance();
    }
    parser.text_since(text.site)
}

/// Splits a text where a line ends between two tokens, unless a backslash continues it.
pub fn lines(text: &Text) -> Vec<&str> {
    let (mut parser, mut lines) = (Parser::new(text), Vec::new());
    let offset = |site: Site| (site.0 - text.site.0) as usize;
    let mut start = offset(parser.site());
    while !parser.is_done() {
        let token = parser.advance();
        let (end, next) = (offset(token.site) + token.text.len(), offset(parser.site()));
        let gap = text.content[end..next].trim_start_matches([' ', '\t']);
        if parser.is_done() || (gap.contains(['\n', '\r']) && !continues_line(gap)) {
            lines.push(&text.content[std::mem::replace(&mut start, next)..end]);
        }
    }
    lines
}

pub fn question(text: &Text) -> Fallible<Question> {
    if let Some(reason) = reason_to_skip(text) {
        return Ok(Question::Skipped(reason));
    }
    parse(text, |parser| {
        let question = parser.question()?;
        parser.eat("?");
        Ok(question)
    })
}

fn reason_to_skip(text: &Text) -> Option<&'static str> {
    let mut parser = Parser::new(text);
    let mut is_symbolic = match [0, 1, 2].map(|distance| parser.peek(distance).text) {
        ["A", "<" | "[", _] | ["E", "<", _] | ["E", "[", "]"] => true,
        ["sup" | "inf" | "bounds" | "sat", ":" | "{", _] | ["Pmax", ..] => true,
        ["strategy" | "saveStrategy" | "loadStrategy", ..] => return Some("a strategy query"),
        ["minE" | "maxE" | "minPr" | "maxPr", ..] => return Some("a strategy query"),
        _ => false,
    };
    while !parser.is_done() {
        // Older models may have a variable or a location called `under`.
        let is_under = parser.sees(&["under"])
            && parser.peek(1).class == Class::Word
            && ["", ">=", "imitate"].contains(&parser.peek(2).text);
        if is_under || parser.sees(&["control", ":"]) || parser.sees(&["control_t", "*"]) {
            return Some("a strategy query");
        }
        is_symbolic |= parser.sees(&["--", ">"]);
        parser.advance();
    }
    is_symbolic.then_some("a symbolic query")
}

impl Parser<'_> {
    fn question(&mut self) -> Fallible<Question> {
        if self.eat("simulate") {
            return self.simulation();
        }
        if self.eat("E") {
            let (scope, ()) = (self.scope()?, self.expect("(")?);
            let is_max = self.eat("max");
            if !is_max && !self.eat("min") {
                return self.unexpected("`max` or `min`");
            }
            let ((), value, ()) = (self.expect(":")?, self.expression()?, self.expect(")")?);
            return Ok(Question::Expectation { scope, is_max, value });
        }
        let (chance, condition) = self.chance()?;
        let relation = match self.peek(0).text {
            _ if condition.is_some() => return Ok(Question::Probability(chance, condition)),
            "<" => Relation::LESS,
            "<=" => Relation::AT_MOST,
            ">=" => Relation::AT_LEAST,
            ">" => Relation::GREATER,
            _ => return Ok(Question::Probability(chance, None)),
        };
        self.advance();
        if !self.sees(&["Pr"]) {
            return Ok(Question::Hypothesis { chance, relation, threshold: self.expression()? });
        }
        match (self.site(), self.chance()?) {
            (site, (_, Some(_))) => fail!(site, "a conditional probability cannot be compared"),
            (_, (other, None)) if relation.allows(Relation::GREATER) => {
                Ok(Question::Comparison([chance, other]))
            }
            (_, (other, None)) => Ok(Question::Comparison([other, chance])),
        }
    }

    fn chance(&mut self) -> Fallible<(Chance, Option<Path>)> {
        if !self.eat("Pr") {
            return self.unexpected("`Pr`, `E` or `simulate`");
        }
        if !self.sees(&["["]) || self.sees(&["[", "]"]) {
            self.is_temporal = true;
            let formula = self.logical()?;
            self.is_temporal = false;
            return Ok((Chance::Timed(formula), None));
        }
        let (scope, (), path) = (self.scope()?, self.expect("(")?, self.path()?);
        let condition = (self.eat("given") || self.eat("|")).then(|| self.path()).transpose()?;
        self.expect(")").map(|()| (Chance::Bounded(scope, path), condition))
    }

    fn path(&mut self) -> Fallible<Path> {
        if self.sees(&["<", ">"]) || self.sees(&["[", "]"]) {
            let (first, _) = (self.advance(), self.advance());
            let state = self.operand_of_path()?;
            return Ok(if first.text == "<" {
                Path::Eventually(state)
            } else {
                Path::Always(state)
            });
        }
        let before = self.expression()?;
        if !self.eat("U") {
            fail!(before.site, "expected `<> p`, `[] p` or `p U q`");
        }
        Ok(Path::Until(before, self.operand_of_path()?))
    }

    fn operand_of_path(&mut self) -> Fallible<Node> {
        if self.sees(&["["]) || self.sees(&["<", ">"]) {
            fail!(
                self.site(),
                "a formula of MITL has its bounds inside, and none after `Pr`, as in `Pr (<>[0, 10] p)`"
            );
        }
        self.expression()
    }

    fn scope(&mut self) -> Fallible<Scope> {
        self.expect("[")?;
        let measure = match self.peek(0).text {
            "<=" => Measure::Time,
            _ if self.eat("#") => Measure::Steps,
            _ => Measure::Cost(self.binding_from(TERM)?),
        };
        let ((), limit) = (self.expect("<=")?, self.expression()?);
        let runs = self.eat(";").then(|| self.expression()).transpose()?;
        self.expect("]").map(|()| Scope { measure, limit, runs })
    }

    fn simulation(&mut self) -> Fallible<Question> {
        // Older files have the number of runs in front.
        let first = self.peek(0);
        let runs = first.text.parse().ok().filter(|_| first.class == Class::Number);
        let runs = runs.map(|runs| Node { kind: Kind::Int(runs), site: self.advance().site });
        let mut scope = self.scope()?;
        scope.runs = scope.runs.or(runs);
        self.expect("{")?;
        let values = self.list("}", |parser| {
            let (start, value) = (parser.site(), parser.expression()?);
            Ok((parser.text_since(start), value))
        })?;
        if values.is_empty() {
            return self.unexpected("an expression");
        }
        self.expect("}")?;
        let filter = match self.eat(":").then(|| self.expression()).transpose()? {
            Some(most) if self.eat(":") => {
                let goal = self.expression()?;
                if matches!(goal.kind, Kind::Int(_)) && !matches!(most.kind, Kind::Int(_)) {
                    fail!(
                        goal.site,
                        "the number of runs to keep comes before the filter, as in `: 3 : P.Done`"
                    );
                }
                Some(Filter { most: Some(most), goal })
            }
            goal => goal.map(|goal| Filter { most: None, goal }),
        };
        Ok(Question::Simulation { scope, values, filter })
    }
}
