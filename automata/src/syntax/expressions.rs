//! The grammar of expressions, and of the labels that are made of them.

use super::parser::{Class, Parser};
use super::{Binding, Joint, Kind, Node, Sync};
use crate::code::{Operator, Relation};
use crate::error::{Fallible, Site, fail};

#[derive(Clone, Copy)]
enum Infix {
    Assign(Option<Operator>),
    Choose,
    Join(Joint),
    Imply,
    Xor,
    Compare(Relation),
    Arithmetic(Operator),
}

const LOOSEST: u8 = 1;
/// Binds tighter than any comparison.
pub(super) const TERM: u8 = 10;
const UNARY: u8 = 15;

/// An operator and how tightly it binds.
fn infix(symbol: &str) -> Option<(Infix, u8)> {
    use {Infix::*, Operator::*};
    Some(match symbol {
        "=" | ":=" => (Assign(None), LOOSEST),
        "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=" => {
            let Arithmetic(operator) = infix(&symbol[..symbol.len() - 1])?.0 else { return None };
            (Assign(Some(operator)), LOOSEST)
        }
        "?" => (Choose, 2),
        "||" | "or" => (Join(Joint::Any), 3),
        "imply" => (Imply, 3),
        "xor" => (Xor, 3),
        "&&" | "and" => (Join(Joint::All), 4),
        "|" => (Arithmetic(BitOr), 5),
        "^" => (Arithmetic(BitXor), 6),
        "&" => (Arithmetic(BitAnd), 7),
        "==" => (Compare(Relation::EQUAL), 8),
        "!=" => (Compare(Relation::UNEQUAL), 8),
        "<" => (Compare(Relation::LESS), 9),
        "<=" => (Compare(Relation::AT_MOST), 9),
        ">=" => (Compare(Relation::AT_LEAST), 9),
        ">" => (Compare(Relation::GREATER), 9),
        "<?" => (Arithmetic(Min), TERM),
        ">?" => (Arithmetic(Max), TERM),
        "<<" => (Arithmetic(ShiftLeft), 11),
        ">>" => (Arithmetic(ShiftRight), 11),
        "+" => (Arithmetic(Add), 12),
        "-" => (Arithmetic(Subtract), 12),
        "*" => (Arithmetic(Multiply), 13),
        "/" => (Arithmetic(Divide), 13),
        "%" => (Arithmetic(Remainder), 13),
        "**" => (Arithmetic(Power), 14),
        _ => return None,
    })
}

fn not(operand: Node) -> Node {
    Node { site: operand.site, kind: Kind::Not(Box::new(operand)) }
}

fn int(value: f64, site: Site) -> Node {
    Node { kind: Kind::Int(value), site }
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Fallible<Node> {
        self.binding_from(LOOSEST)
    }

    /// An update, a guard or an invariant: nothing, or expressions between commas.
    pub fn expressions(&mut self) -> Fallible<Vec<Node>> {
        let nodes = self.list("", Self::expression)?;
        self.eat(";");
        Ok(nodes)
    }

    /// A weight, or a rate, which may be written `r:q`.
    pub fn ratio(&mut self) -> Fallible<Option<(Node, Option<Node>)>> {
        if self.is_done() {
            return Ok(None);
        }
        Ok(Some((self.expression()?, self.eat(":").then(|| self.expression()).transpose()?)))
    }

    pub fn select(&mut self) -> Fallible<Vec<Binding>> {
        self.list("", Self::binding)
    }

    pub fn sync(&mut self) -> Fallible<Option<Sync>> {
        if self.is_done() {
            return Ok(None);
        }
        let channel = self.binding_from(UNARY)?;
        let sends = self.eat("!");
        if !sends && !self.eat("?") {
            return self.unexpected("`!` or `?`");
        }
        Ok(Some(Sync { channel, sends }))
    }

    pub(super) fn binding(&mut self) -> Fallible<Binding> {
        let name = self.name()?;
        self.expect(":")?;
        Ok(Binding { name, range: self.type_name()? })
    }

    /// An expression whose operators all bind at least this tightly.
    pub(super) fn binding_from(&mut self, least: u8) -> Fallible<Node> {
        self.nested(|parser| {
            let mut left = parser.prefix()?;
            while let Some((infix, power)) = parser.infix().filter(|found| found.1 >= least) {
                left = parser.extend(left, infix, power)?;
            }
            Ok(left)
        })
    }

    fn infix(&self) -> Option<(Infix, u8)> {
        // A query may have a condition after a bar, and a question mark at its end.
        let ends =
            self.sees(&["|", "<", ">"]) || self.sees(&["|", "[", "]"]) || self.sees(&["?", ""]);
        infix(self.peek(0).text).filter(|_| !ends)
    }

    #[inline(never)]
    fn extend(&mut self, mut left: Node, infix: Infix, power: u8) -> Fallible<Node> {
        let (operator, start) = (self.advance().site, left.site);
        if let (Infix::Join(joint), Kind::Join(own, parts)) = (infix, &mut left.kind)
            && joint == *own
        {
            parts.push(self.binding_from(power + 1)?);
            return Ok(left);
        }
        self.deepen()?;
        let right = match infix {
            Infix::Assign(_) | Infix::Choose => self.expression()?,
            _ => self.binding_from(power + 1)?,
        };
        let (kind, site) = match infix {
            Infix::Assign(how) => (Kind::Assign(how, self.changing([left, right])), start),
            Infix::Choose => {
                self.expect(":")?;
                // As in C++, `a ? b : c = 1` assigns only to `c`.
                (Kind::Choose(Box::new([left, right, self.expression()?])), start)
            }
            Infix::Join(joint) => (Kind::Join(joint, vec![left, right]), start),
            Infix::Imply => (Kind::Join(Joint::Any, vec![not(left), right]), start),
            Infix::Xor => {
                (Kind::Compare(Relation::UNEQUAL, Box::new([not(left), not(right)])), start)
            }
            Infix::Compare(relation) => (Kind::Compare(relation, Box::new([left, right])), start),
            Infix::Arithmetic(how) => (Kind::Arithmetic(how, Box::new([left, right])), operator),
        };
        Ok(Node { kind, site })
    }

    /// Notes that the first of these is assigned.
    fn changing(&mut self, operands: [Node; 2]) -> Box<[Node; 2]> {
        self.note_change(&operands[0]);
        Box::new(operands)
    }

    fn note_change(&mut self, target: &Node) {
        match &target.kind {
            Kind::Name(name) => drop(self.may_change.insert(name.clone())),
            Kind::Choose(parts) => parts[1..].iter().for_each(|part| self.note_change(part)),
            _ => {}
        }
    }

    /// Operands that are joined by `&&`, `||` or `imply`. A comparison after the first is not taken.
    pub(super) fn logical(&mut self) -> Fallible<Node> {
        let mut left = self.binding_from(UNARY)?;
        while let Some((infix @ (Infix::Join(_) | Infix::Imply), power)) = self.infix() {
            left = self.extend(left, infix, power)?;
        }
        Ok(left)
    }

    fn prefix(&mut self) -> Fallible<Node> {
        let (token, site) = (self.peek(0).text, self.site());
        let kind = match token {
            _ if self.is_temporal && self.sees_temporal_prefix() => self.temporal_prefix()?,
            "+" | "-" | "!" | "not" | "++" | "--" => {
                self.advance();
                let operand = self.binding_from(UNARY)?;
                let operator =
                    if token.starts_with('+') { Operator::Add } else { Operator::Subtract };
                match token {
                    "+" | "-" => Kind::Arithmetic(operator, Box::new([int(0.0, site), operand])),
                    "!" | "not" => Kind::Not(Box::new(operand)),
                    _ => Kind::Assign(Some(operator), self.changing([operand, int(1.0, site)])),
                }
            }
            "forall" | "exists" | "sum" if self.sees(&[token, "("]) && self.peek(3).text == ":" => {
                self.quantified()?
            }
            _ => return self.primary().and_then(|primary| self.postfix(primary)),
        };
        Ok(Node { kind, site })
    }

    #[inline(never)]
    fn quantified(&mut self) -> Fallible<Kind> {
        let joint = match self.advance().text {
            "forall" => Joint::All,
            "exists" => Joint::Any,
            _ => Joint::Sum,
        };
        self.expect("(")?;
        let binding = Box::new(self.binding()?);
        self.expect(")")?;
        Ok(Kind::Quantified(joint, binding, Box::new(self.expression()?)))
    }

    fn primary(&mut self) -> Fallible<Node> {
        let token = self.peek(0);
        let kind = match (token.class, token.text) {
            (_, "(") => {
                self.advance();
                let inner = if self.is_temporal { self.temporal()? } else { self.expression()? };
                return self.expect(")").map(|()| inner);
            }
            (_, "true" | "false") => Kind::Bool(token.text == "true"),
            (_, "spawn" | "numOf" | "foreach") if !self.sees(&[token.text, "="]) => {
                fail!(token.site, "dynamic spawning (`{}`) is not supported", token.text)
            }
            (_, "\"") => {
                fail!(token.site, "strings, which are for external functions, are not supported")
            }
            (Class::Word, name) => Kind::Name(name.to_owned()),
            (Class::Number, digits) => match digits.parse::<f64>() {
                Ok(value) if digits.contains(['.', 'e', 'E']) => Kind::Real(value),
                Ok(value) if value <= -f64::from(i32::MIN) => Kind::Int(value),
                _ => fail!(token.site, "the number is too large for an integer of 32 bits"),
            },
            _ => return self.unexpected("an expression"),
        };
        self.advance();
        Ok(Node { kind, site: token.site })
    }

    #[inline(never)]
    fn postfix(&mut self, mut node: Node) -> Fallible<Node> {
        while let symbol @ ("[" | "." | "(" | "'" | "++" | "--") = self.peek(0).text {
            self.advance();
            self.deepen()?;
            let site = node.site;
            let kind = match symbol {
                "[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    Kind::Index(Box::new([node, index]))
                }
                "." => Kind::Member(Box::new(node), self.name()?),
                "(" => Kind::Call(Box::new(node), self.arguments()?),
                "'" => Kind::Rate(Box::new(node)),
                "++" => Kind::Postfix(Operator::Add, self.changing([node, int(1.0, site)])),
                _ => Kind::Postfix(Operator::Subtract, self.changing([node, int(1.0, site)])),
            };
            node = Node { kind, site };
        }
        Ok(node)
    }

    /// What follows an opening parenthesis.
    pub(super) fn arguments(&mut self) -> Fallible<Vec<Node>> {
        let arguments = self.list(")", Self::expression)?;
        arguments.iter().for_each(|argument| self.note_change(argument));
        self.expect(")").map(|()| arguments)
    }
}
