//! The grammar of types, declarations and statements.

use super::parser::{Class, Parser};
use super::{
    Base, Body, Declaration, Declarator, Dimension, Function, Instance, Kind, Loop, Node,
    Parameter, Statement, TypeName, Variables,
};
use crate::error::{Fallible, fail};
use std::sync::Arc;

const TYPE_WORDS: [&str; 13] = [
    "const",
    "meta",
    "urgent",
    "broadcast",
    "hybrid",
    "void",
    "bool",
    "int",
    "scalar",
    "double",
    "clock",
    "chan",
    "struct",
];

impl Parser<'_> {
    pub fn declarations(&mut self) -> Fallible<Vec<Declaration>> {
        let mut declarations = Vec::new();
        while !self.is_done() {
            // These two blocks only steer UPPAAL's own search and display.
            if self.sees(&["gantt", "{"]) || self.sees(&["progress", "{"]) {
                while !self.is_done() && self.advance().text != "}" {}
            } else if !self.eat(";") {
                declarations.push(self.declaration()?);
            }
        }
        Ok(declarations)
    }

    pub fn parameters(&mut self) -> Fallible<Vec<Parameter>> {
        self.list("", Self::parameter)
    }

    fn declaration(&mut self) -> Fallible<Declaration> {
        let site = self.site();
        match [0, 1].map(|distance| self.peek(distance).text) {
            ["dynamic", _] => fail!(site, "dynamic spawning (`dynamic`) is not supported"),
            ["chan", "priority"] => fail!(site, "channel priorities are not supported"),
            ["import", _] => fail!(site, "external functions (`import`) are not supported"),
            ["before_update" | "after_update", "{"] => self.hook(),
            ["system", _] => self.system(),
            [_, "=" | ":=" | "("] => self.instance(),
            _ => self.local_declaration(true),
        }
    }

    /// `after_update { a, b }` is the older way to write a function of that name.
    fn hook(&mut self) -> Fallible<Declaration> {
        let (site, name, ()) = (self.site(), self.name()?, self.expect("{")?);
        let statement = Box::new(Statement::Evaluate(self.list("}", Self::expression)?));
        self.expect("}")?;
        let (result, parameters) =
            (TypeName { base: Base::Void, is_const: false, site }, Vec::new());
        let body = Body { statement, may_change: Default::default() };
        Ok(Declaration::Function(Arc::new(Function { name, site, result, parameters, body })))
    }

    fn system(&mut self) -> Fallible<Declaration> {
        let site = self.advance().site;
        let names = self.list(";", |parser| {
            let site = parser.site();
            Ok((parser.name()?, site))
        })?;
        if self.sees(&["<"]) {
            fail!(self.site(), "process priorities are not supported");
        }
        self.expect(";").map(|()| Declaration::System(site, names))
    }

    fn instance(&mut self) -> Fallible<Declaration> {
        let (site, name) = (self.site(), self.name()?);
        let parameters = if self.sees(&["("]) { self.signature()? } else { Vec::new() };
        if !self.eat(":=") {
            self.expect("=")?;
        }
        let (template_site, template) = (self.site(), self.name()?);
        self.expect("(")?;
        let (template, arguments) = ((template, template_site), self.arguments()?);
        self.expect(";")?;
        Ok(Declaration::Instance(Arc::new(Instance {
            name,
            site,
            parameters,
            template,
            arguments,
        })))
    }

    #[inline(never)]
    fn local_declaration(&mut self, may_be_function: bool) -> Fallible<Declaration> {
        if self.eat("typedef") {
            let ty = self.type_name()?;
            return self.variables(ty).map(Declaration::Types);
        }
        let ty = self.type_name()?;
        if !may_be_function || self.peek(1).text != "(" {
            return self.variables(ty).map(Declaration::Variables);
        }
        let (site, name, parameters) = (self.site(), self.name()?, self.signature()?);
        if !self.sees(&["{"]) {
            return self.unexpected("`{`");
        }
        let function = Function { name, site, result: ty, parameters, body: self.body()? };
        Ok(Declaration::Function(Arc::new(function)))
    }

    fn signature(&mut self) -> Fallible<Vec<Parameter>> {
        self.expect("(")?;
        let parameters = self.list(")", Self::parameter)?;
        self.expect(")").map(|()| parameters)
    }

    fn parameter(&mut self) -> Fallible<Parameter> {
        let (ty, is_reference) = (self.type_name()?, self.eat("&"));
        Ok(Parameter { ty, is_reference, declarator: self.declarator()? })
    }

    fn variables(&mut self, ty: TypeName) -> Fallible<Variables> {
        let declarators = self.list("", |parser| {
            let mut declarator = parser.declarator()?;
            // UPPAAL 3 wrote `const N 5;`.
            let is_bare = ty.is_const && parser.peek(0).class == Class::Number;
            if parser.eat("=") || parser.eat(":=") || is_bare {
                declarator.initial = Some(parser.initialiser()?);
            }
            Ok(declarator)
        })?;
        self.expect(";").map(|()| Variables { ty, declarators })
    }

    fn declarator(&mut self) -> Fallible<Declarator> {
        let (site, name, mut dimensions) = (self.site(), self.name()?, Vec::new());
        while self.eat("[") {
            dimensions.push(match TYPE_WORDS.contains(&self.peek(0).text) {
                true => Dimension::Range(self.type_name()?),
                false => Dimension::Length(self.expression()?),
            });
            self.expect("]")?;
        }
        Ok(Declarator { name, site, dimensions, initial: None })
    }

    pub fn initialiser(&mut self) -> Fallible<Node> {
        let site = self.site();
        if self.peek(0).class == Class::Word && self.peek(1).text == ":" {
            let (name, (), value) =
                (self.name()?, self.expect(":")?, self.nested(Self::initialiser)?);
            return Ok(Node { kind: Kind::Field(name, Box::new(value)), site });
        }
        if !self.eat("{") {
            return self.expression();
        }
        let items = self.nested(|parser| parser.list("}", Self::initialiser))?;
        self.expect("}").map(|()| Node { kind: Kind::List(items), site })
    }

    pub(super) fn type_name(&mut self) -> Fallible<TypeName> {
        let (site, mut is_const, mut urgent, mut broadcast) = (self.site(), false, false, false);
        while let word @ ("const" | "meta" | "urgent" | "broadcast" | "hybrid") = self.peek(0).text
        {
            is_const |= word == "const";
            urgent |= word == "urgent";
            broadcast |= word == "broadcast";
            self.advance();
        }
        // UPPAAL 3's constants had no type.
        if is_const && self.peek(1).class == Class::Number {
            return Ok(TypeName { base: Base::Int(None), is_const, site });
        }
        if self.peek(0).class != Class::Word {
            return self.unexpected("a type");
        }
        let base = match self.advance().text {
            "void" => Base::Void,
            "bool" => Base::Bool,
            "double" => Base::Double,
            "clock" => Base::Clock,
            "chan" => Base::Channel { urgent, broadcast },
            "int" if self.eat("[") => {
                let (low, (), high) = (self.expression()?, self.expect(",")?, self.expression()?);
                self.expect("]").map(|()| Base::Int(Some(Box::new([low, high]))))?
            }
            "int" => Base::Int(None),
            "scalar" => {
                let ((), size) = (self.expect("[")?, self.expression()?);
                self.expect("]").map(|()| Base::Scalar(Box::new(size)))?
            }
            "struct" => Base::Struct(self.braced(|parser| {
                let ty = parser.nested(Self::type_name)?;
                parser.variables(ty)
            })?),
            name => Base::Named(name.to_owned()),
        };
        Ok(TypeName { base, is_const, site })
    }

    fn braced<T>(&mut self, item: impl Fn(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        self.expect("{")?;
        let mut items = Vec::new();
        while !self.sees(&["}"]) && !self.is_done() {
            items.push(self.nested(&item)?);
        }
        self.expect("}").map(|()| items)
    }

    fn body(&mut self) -> Fallible<Body> {
        let outside = std::mem::take(&mut self.may_change);
        let statement = Box::new(self.nested(Self::statement)?);
        let may_change = std::mem::replace(&mut self.may_change, outside);
        self.may_change.extend(may_change.iter().cloned());
        Ok(Body { statement, may_change })
    }

    fn statement(&mut self) -> Fallible<Statement> {
        match self.peek(0).text {
            "{" => self.braced(Self::statement).map(Statement::Block),
            "if" => self.conditional(),
            "for" | "while" | "do" => self.repetition(),
            _ => self.simple_statement(),
        }
    }

    #[inline(never)]
    fn simple_statement(&mut self) -> Fallible<Statement> {
        let (first, site) = (self.peek(0), self.site());
        let is_named_type = first.class == Class::Word && self.peek(1).class == Class::Word;
        let statement = if self.eat("return") {
            Statement::Return((!self.sees(&[";"])).then(|| self.expression()).transpose()?, site)
        } else if self.eat("assert") {
            Statement::Assert(self.expression()?)
        } else if self.eat("break") {
            Statement::Break(site)
        } else if self.eat("continue") {
            Statement::Continue(site)
        } else if TYPE_WORDS.contains(&first.text) || (is_named_type && first.text != "spawn") {
            return self.local_declaration(false).map(Statement::Declare);
        } else {
            Statement::Evaluate(self.list(";", Self::expression)?)
        };
        self.expect(";").map(|()| statement)
    }

    fn condition(&mut self) -> Fallible<Node> {
        let ((), condition) = (self.expect("(")?, self.sequence()?);
        self.expect(")").map(|()| condition)
    }

    /// One expression, or several between commas.
    fn sequence(&mut self) -> Fallible<Node> {
        let (site, mut parts) = (self.site(), self.list("", Self::expression)?);
        match parts.len() {
            0 => self.unexpected("an expression"),
            1 => Ok(parts.remove(0)),
            _ => Ok(Node { kind: Kind::Sequence(parts), site }),
        }
    }

    /// A chain of `else if` is flat, however long.
    #[inline(never)]
    fn conditional(&mut self) -> Fallible<Statement> {
        let mut branches = Vec::new();
        while self.eat("if") {
            branches.push((self.condition()?, self.nested(Self::statement)?));
            if !self.eat("else") {
                return Ok(Statement::If(branches, None));
            }
        }
        Ok(Statement::If(branches, Some(Box::new(self.nested(Self::statement)?))))
    }

    #[inline(never)]
    fn repetition(&mut self) -> Fallible<Statement> {
        let (site, keyword) = (self.site(), self.advance().text);
        let (mut start, mut advance) = (Statement::Block(Vec::new()), Vec::new());
        let (condition, body) = match keyword {
            "while" => (Some(self.condition()?), self.body()?),
            "do" => {
                let (body, ()) = (self.body()?, self.expect("while")?);
                (Some(self.condition()?), body)
            }
            _ if self.peek(2).text == ":" => {
                let ((), binding, ()) = (self.expect("(")?, self.binding()?, self.expect(")")?);
                return Ok(Statement::Iterate(Box::new(binding), self.body()?));
            }
            _ => {
                self.expect("(")?;
                start = self.simple_statement()?;
                let condition = (!self.sees(&[";"])).then(|| self.sequence()).transpose()?;
                self.expect(";")?;
                advance = self.list(")", Self::expression)?;
                self.expect(")")?;
                (condition, self.body()?)
            }
        };
        let tests_first = keyword != "do";
        if !tests_first {
            self.eat(";");
        }
        Ok(Statement::Loop(Box::new(Loop { site, start, condition, tests_first, advance, body })))
    }
}
