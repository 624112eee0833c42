//! Expressions: their types and their code.

use super::scope::Symbol;
use super::types::Shape;
use super::{Access, Compiler, Type, Value, fold};
use crate::code::{Address, Element, Expr, Operator, Relation};
use crate::error::{Fallible, Site, fail};
use crate::machine::Visibility;
use crate::syntax::{Binding, Joint, Kind, Node};

impl Compiler {
    pub fn number(&mut self, node: &Node) -> Fallible<Expr> {
        self.operand(node).map(|value| value.expr)
    }

    /// An integer or a boolean.
    pub fn integer(&mut self, node: &Node) -> Fallible<Expr> {
        let value = self.operand(node)?;
        if !value.ty.is_whole() {
            fail!(node.site, "expected an integer or a boolean, but this is {}", value.ty.noun());
        }
        Ok(value.expr)
    }

    /// Something done for its effect.
    pub(super) fn action(&mut self, node: &Node) -> Fallible<Expr> {
        self.expression(node).map(|value| value.expr)
    }

    pub(super) fn operand(&mut self, node: &Node) -> Fallible<Value> {
        let value = self.expression(node)?;
        self.read(value, node.site)
    }

    /// The number that a value is, or is the address of.
    pub(super) fn read(&mut self, value: Value, site: Site) -> Fallible<Value> {
        let expr = match (&value.ty, value.expr) {
            (ty, _) if !ty.is_number() => {
                fail!(site, "expected a number, but this is {}", ty.noun())
            }
            (_, expr) if value.access == Access::Computed => expr,
            (Type::Clock, address) => {
                self.uses.clocks = true;
                return Ok(Value::computed(Expr::Clock(Box::new(address)), Type::Double));
            }
            (_, Expr::Const(address)) => match self.machine.visibility(address as Address) {
                Visibility::Constant => Expr::Const(self.machine.values[address as usize]),
                Visibility::Local => Expr::Local(address as Address),
                // A process plans again after each of its moves in any case.
                Visibility::Process if self.families.is_empty() => Expr::Local(address as Address),
                _ => Expr::Cell(address as Address),
            },
            (_, address) => Expr::Load(Box::new(address)),
        };
        Ok(Value::computed(expr, value.ty))
    }

    pub(super) fn expression(&mut self, node: &Node) -> Fallible<Value> {
        let site = node.site;
        self.nested(site, |this| match &node.kind {
            &Kind::Int(number) => Ok(Value::whole(number)),
            &Kind::Real(number) => Ok(Value::computed(Expr::Const(number), Type::Double)),
            &Kind::Bool(truth) => Ok(boolean(Expr::Const(truth.into()))),
            Kind::Name(name) => this.variable(name, site),
            Kind::Index(operands) => this.index(operands),
            Kind::Member(owner, name) => this.member(owner, name),
            Kind::Call(callee, arguments) => this.call(callee, arguments),
            Kind::Not(operand) => this.integer(operand).map(fold::not).map(boolean),
            Kind::Arithmetic(operator, operands) => this.arithmetic(*operator, operands, site),
            Kind::Compare(relation, operands) => this.comparison(*relation, operands),
            Kind::Join(joint, parts) => this.join(*joint, parts),
            Kind::Quantified(joint, binding, body) => this.quantified(*joint, binding, body),
            Kind::Choose(parts) => this.choice(parts),
            Kind::Assign(None, operands) => this.assignment(operands),
            Kind::Assign(Some(operator), operands) => this.modification(*operator, false, operands),
            Kind::Postfix(operator, operands) => this.modification(*operator, true, operands),
            Kind::Rate(_) => {
                fail!(site, "a rate is written `x' == e`, as a part of an invariant")
            }
            Kind::Sequence(parts) => this.sequence(parts),
            Kind::Temporal(_) => {
                fail!(site, "a temporal operator can only be joined by `!`, `&&`, `||` and `imply`")
            }
            Kind::List(_) | Kind::Field(..) => {
                fail!(site, "a list in braces can only fill an array or a struct")
            }
        })
    }

    /// It has the truth of its last part.
    #[inline(never)]
    fn sequence(&mut self, parts: &[Node]) -> Fallible<Value> {
        let (last, others) = parts.split_last().expect("a sequence has parts");
        let as_false = |node| Ok(Expr::All(Box::new([self.action(node)?, Expr::Const(0.0)])));
        let mut parts = others.iter().map(as_false).collect::<Fallible<Vec<_>>>()?;
        parts.push(self.integer(last)?);
        Ok(boolean(Expr::Any(parts.into())))
    }

    #[inline(never)]
    fn variable(&mut self, name: &str, site: Site) -> Fallible<Value> {
        let symbol = self.scopes.find(name).cloned();
        self.value_of(symbol, name, site)
    }

    pub(super) fn value_of(
        &mut self,
        symbol: Option<Symbol>,
        name: &str,
        site: Site,
    ) -> Fallible<Value> {
        let value = match symbol {
            Some(Symbol::Value(value)) => value,
            Some(Symbol::Function(..)) => fail!(site, "`{name}` is a function; call it"),
            Some(Symbol::Type(_)) => fail!(site, "`{name}` is a type, not a value"),
            Some(Symbol::Instance(..)) if !self.families.contains_key(name) => {
                fail!(
                    site,
                    "`{name}` is an instance that is not on the `system` line, so it does not run"
                )
            }
            None if !self.families.contains_key(name) => fail!(site, "`{name}` is not declared"),
            _ => fail!(site, "`{name}` is a process; name one of its locations or variables"),
        };
        if let Expr::Sum(terms) = &value.expr {
            // It is a process's `location`.
            self.uses.state = true;
            self.grow(terms.len(), site)?;
        } else if value.access != Access::Computed {
            match value.expr.constant().map(|address| self.machine.visibility(address as Address)) {
                Some(Visibility::Constant) => {}
                Some(Visibility::Local) | None => self.uses.locals = true,
                Some(_) => self.uses.state = true,
            }
        }
        Ok(value)
    }

    #[inline(never)]
    fn index(&mut self, [array, index]: &[Node; 2]) -> Fallible<Value> {
        let (Value { expr: base, ty, access }, site) = (self.expression(array)?, index.site);
        let Some(&Shape::Array { low, high, ref element }) = ty.shape() else {
            fail!(array.site, "expected an array, but this is {}", ty.noun());
        };
        let (index, stride) = (self.integer(index)?, element.size().into());
        let expr = fold::element(Element { base, index, low, high, stride, site });
        Ok(Value { expr, ty: element.clone(), access })
    }

    #[inline(never)]
    fn member(&mut self, owner: &Node, name: &str) -> Fallible<Value> {
        let site = owner.site;
        let of_process = |this: &mut Self, symbol| this.value_of(symbol, name, site);
        if let Some(value) = self.in_process(owner, name, of_process)? {
            return Ok(value);
        }
        let Value { expr, ty, access } = self.expression(owner)?;
        let Some(Shape::Struct(fields)) = ty.shape() else {
            fail!(
                site,
                "expected a struct or a process before `.{name}`, but this is {}",
                ty.noun()
            );
        };
        self.grow(fields.len() / 64, site)?;
        let Some((_, offset, ty)) = fields.iter().find(|field| field.0 == name) else {
            fail!(site, "the struct has no field `{name}`");
        };
        let expr = fold::offset(expr, (*offset).into(), site);
        Ok(Value { expr, ty: ty.clone(), access })
    }

    #[inline(never)]
    fn arithmetic(
        &mut self,
        operator: Operator,
        [a, b]: &[Node; 2],
        site: Site,
    ) -> Fallible<Value> {
        let (a, b) = (self.operand(a)?, self.operand(b)?);
        let (operator, ty) = typed(operator, &a.ty, &b.ty, site)?;
        Ok(Value::computed(fold::arithmetic(operator, a.expr, b.expr, site), ty))
    }

    #[inline(never)]
    fn comparison(&mut self, relation: Relation, [left, right]: &[Node; 2]) -> Fallible<Value> {
        let (expr, uses) = self.noting_uses(|this| {
            let (a, b) = (this.expression(left)?, this.expression(right)?);
            let is_equality = [Relation::EQUAL, Relation::UNEQUAL].contains(&relation);
            if is_equality && a.ty.shape().is_some() && a.ty.is_plain() && a.ty.matches(&b.ty) {
                let same = Expr::Same(a.ty.size(), left.site, Box::new([a.expr, b.expr]));
                return Ok(if relation == Relation::EQUAL { same } else { fold::not(same) });
            }
            Ok(fold::compare(
                relation,
                this.read(a, left.site)?.expr,
                this.read(b, right.site)?.expr,
            ))
        })?;
        Ok(boolean(match expr {
            Expr::Compare(relation, operands) if uses.clocks => Expr::Race(relation, operands),
            expr => expr,
        }))
    }

    #[inline(never)]
    fn join(&mut self, joint: Joint, parts: &[Node]) -> Fallible<Value> {
        let parts = parts.iter().map(|part| self.integer(part)).collect::<Fallible<_>>()?;
        Ok(boolean(fold::join(joint, parts)))
    }

    #[inline(never)]
    fn quantified(&mut self, joint: Joint, binding: &Binding, body: &Node) -> Fallible<Value> {
        let (mut parts, mut ty) = (Vec::new(), Type::Bool);
        self.for_each_value(binding, &mut |this| {
            parts.push(match joint {
                Joint::Sum => {
                    let term = this.operand(body)?;
                    ty = typed(Operator::Add, &ty, &term.ty, body.site)?.1;
                    term.expr
                }
                _ => this.integer(body)?,
            });
            Ok(())
        })?;
        Ok(Value::computed(fold::join(joint, parts), ty))
    }

    /// Compiles something once for each value of a name.
    pub fn for_each_value(
        &mut self,
        Binding { name, range }: &Binding,
        work: &mut dyn FnMut(&mut Self) -> Fallible<()>,
    ) -> Fallible<()> {
        self.range(range)?.try_for_each(|value| {
            self.block(|this| {
                this.scopes.bind(name, Symbol::Value(Value::whole(value as f64)));
                this.nested(range.site, &mut *work)
            })
        })
    }

    #[inline(never)]
    fn choice(&mut self, [condition, yes, no]: &[Node; 3]) -> Fallible<Value> {
        let test = self.integer(condition)?;
        let (mut a, mut b) = (self.expression(yes)?, self.expression(no)?);
        let are_places = a.access != Access::Computed && b.access != Access::Computed;
        let is_void = |value: &Value| matches!(value.ty, Type::Void);
        if !(a.ty.matches(&b.ty) && (are_places || is_void(&a))) {
            (a, b) = (self.read(a, yes.site)?, self.read(b, no.site)?);
        }
        let ty = match a.ty.is_whole() || b.ty.is_whole() {
            true => typed(Operator::Add, &a.ty, &b.ty, yes.site)?.1,
            false => a.ty,
        };
        let access = if a.access == b.access { a.access } else { Access::ReadOnly };
        Ok(Value { expr: fold::choose(test, a.expr, b.expr), ty, access })
    }

    fn target(&mut self, node: &Node) -> Fallible<Value> {
        match self.expression(node)? {
            target if target.access == Access::Writable => Ok(target),
            _ => fail!(node.site, "this cannot be assigned: it is a constant, or no variable"),
        }
    }

    #[inline(never)]
    fn assignment(&mut self, [target, source]: &[Node; 2]) -> Fallible<Value> {
        let (to, from) = (self.target(target)?, self.expression(source)?);
        self.assign(to, from, target.site)
    }

    pub(super) fn assign(&mut self, to: Value, from: Value, site: Site) -> Fallible<Value> {
        let Value { expr: address, ty, .. } = to;
        if ty.shape().is_some() && ty.is_plain() && ty.matches(&from.ty) {
            let expr = Expr::Copy(ty.size(), site, Box::new([address, from.expr]));
            return Ok(Value { expr, ty, access: Access::ReadOnly });
        }
        let operands = Box::new([address, self.convert(from, &ty, site)?]);
        Ok(match ty {
            Type::Clock => Value::computed(Expr::SetClock(site, operands), Type::Double),
            ty => Value::computed(Expr::Store(site, operands), ty),
        })
    }

    /// A number that a variable of this type can be given.
    pub(super) fn convert(&mut self, value: Value, ty: &Type, site: Site) -> Fallible<Expr> {
        if !ty.is_number() || !value.ty.is_number() {
            fail!(site, "{} cannot be copied to {}", value.ty.noun(), ty.noun());
        }
        let value = self.read(value, site)?;
        match (ty, &value.ty) {
            (_, Type::Double) if ty.is_whole() => {
                fail!(site, "a double cannot become {}; convert it with `fint`", ty.noun())
            }
            (Type::Bool, Type::Int { .. }) => Ok(fold::truth(value.expr)),
            _ => Ok(value.expr),
        }
    }

    #[inline(never)]
    fn modification(
        &mut self,
        operator: Operator,
        yields_old: bool,
        [target, source]: &[Node; 2],
    ) -> Fallible<Value> {
        let (to, from, site) = (self.target(target)?, self.operand(source)?, target.site);
        let old = self.read(to.clone(), site)?;
        let (operator, ty) = typed(operator, &old.ty, &from.ty, site)?;
        if matches!(to.ty, Type::Clock | Type::Bool) || !ty.matches(&to.ty) {
            if yields_old && !matches!(to.ty, Type::Clock) {
                fail!(site, "{} cannot be counted up or down", to.ty.noun());
            }
            // The address appears twice, so it counts twice.
            self.target(target)?;
            let new = fold::arithmetic(operator, old.expr, from.expr, site);
            return self.assign(to, Value::computed(new, ty), site);
        }
        let operands = Box::new([to.expr, from.expr]);
        Ok(Value::computed(Expr::Modify { operator, yields_old, site, operands }, ty))
    }
}

fn boolean(expr: Expr) -> Value {
    Value::computed(expr, Type::Bool)
}

/// The form of an operator for these operands, and what it gives.
fn typed(operator: Operator, a: &Type, b: &Type, site: Site) -> Fallible<(Operator, Type)> {
    use Operator::*;
    Ok(match (operator, a.is_whole() && b.is_whole()) {
        (Multiply, true) => (WholeMultiply, Type::WHOLE),
        (Divide, true) => (WholeDivide, Type::WHOLE),
        (Power, true) => (WholePower, Type::WHOLE),
        (_, true) => (operator, Type::WHOLE),
        (Add | Subtract | Multiply | Divide | Power | Min | Max, false) => (operator, Type::Double),
        _ => fail!(site, "this operator takes only integers"),
    })
}
