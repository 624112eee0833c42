//! The grammar of MITL. UPPAAL wants parentheses around each operator; here those of `<>`, `[]` and `X` may be left out.

use super::parser::{Class, Parser};
use super::{Kind, Node, Temporal};
use crate::error::{Fallible, fail};

impl Parser<'_> {
    /// What stands between parentheses: an expression, or two around `U` or `R`.
    #[inline(never)]
    pub(super) fn temporal(&mut self) -> Fallible<Node> {
        let left = self.expression()?;
        let operator = match self.peek(0).text {
            "U" => Temporal::Until,
            "R" => Temporal::Release,
            _ => return Ok(left),
        };
        let site = self.advance().site;
        let temporal = operator(left, self.time_bounds()?, self.expression()?);
        Ok(Node { kind: Kind::Temporal(Box::new(temporal)), site })
    }

    pub(super) fn sees_temporal_prefix(&self) -> bool {
        // A variable may be called `X`, and then an operator follows it.
        let is_operand = match self.peek(1).text {
            "U" | "R" | "and" | "or" | "xor" | "imply" => false,
            "(" | "!" => true,
            "<" | "[" => [">", "]"].contains(&self.peek(2).text),
            _ => matches!(self.peek(1).class, Class::Word | Class::Number),
        };
        self.sees(&["<", ">"]) || self.sees(&["[", "]"]) || (self.sees(&["X"]) && is_operand)
    }

    #[inline(never)]
    pub(super) fn temporal_prefix(&mut self) -> Fallible<Kind> {
        let temporal = match self.advance().text {
            "X" => Temporal::Next(self.expression()?),
            first => {
                self.advance();
                let operator = if first == "<" { Temporal::Eventually } else { Temporal::Always };
                operator(self.time_bounds()?, self.expression()?)
            }
        };
        Ok(Kind::Temporal(Box::new(temporal)))
    }

    fn time_bounds(&mut self) -> Fallible<[Node; 2]> {
        if !self.eat("[") {
            fail!(self.site(), "an operator of MITL needs bounds on time, as in `<>[0, 10] p`");
        }
        let (low, (), high) = (self.expression()?, self.expect(",")?, self.expression()?);
        self.expect("]").map(|()| [low, high])
    }
}
