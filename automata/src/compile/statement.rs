//! Statements. Short counted loops are unrolled, so that their indices become constants.

use super::scope::Symbol;
use super::{Access, Compiler, Type, Value, fold};
use crate::code::{self, Address, Expr, Operator, Relation, Statement};
use crate::error::{Fallible, Site, fail};
use crate::machine::Visibility;
use crate::syntax::{self, Binding, Body, Kind, Loop, Node};
use std::ops::RangeInclusive;

/// The most copies of a loop's body, with those of the loops around it.
const COPIES: usize = 64;

type Code = Vec<Statement>;

impl Compiler {
    /// Adds a statement's code. The site is of what encloses it.
    pub(super) fn statement(
        &mut self,
        statement: &syntax::Statement,
        site: Site,
        code: &mut Code,
    ) -> Fallible<()> {
        use syntax::Statement as Written;
        self.nested(site, |this| {
            let compiled = match statement {
                Written::Declare(declaration) => {
                    return this.declare(declaration, Visibility::Local, code);
                }
                Written::Evaluate(nodes) => return this.actions(nodes, code),
                Written::Block(inner) => {
                    return this.block(|this| {
                        inner.iter().try_for_each(|one| this.statement(one, site, code))
                    });
                }
                Written::If(branches, otherwise) => {
                    return this.conditional(branches, otherwise.as_deref(), code);
                }
                Written::Loop(repeated) => {
                    return this.block(|this| this.repetition(repeated, code));
                }
                Written::Iterate(binding, body) => {
                    return this.block(|this| this.iteration(binding, body, code));
                }
                Written::Return(value, site) => {
                    Statement::Return(this.result(value.as_ref(), *site)?)
                }
                Written::Assert(node) => {
                    let failure = Statement::Fail(node.site, "the assertion failed");
                    Statement::If(vec![(fold::not(this.integer(node)?), vec![failure])])
                }
                Written::Break(site) | Written::Continue(site) if !this.functions.is_in_loop => {
                    fail!(site, "this is not inside a loop")
                }
                Written::Break(_) => Statement::Break,
                Written::Continue(_) => Statement::Continue,
            };
            code.push(compiled);
            Ok(())
        })
    }

    #[inline(never)]
    fn actions(&mut self, nodes: &[Node], code: &mut Code) -> Fallible<()> {
        nodes
            .iter()
            .try_for_each(|node| self.action(node).map(|expr| code.push(Statement::Evaluate(expr))))
    }

    fn branch(&mut self, statement: &syntax::Statement, site: Site) -> Fallible<Code> {
        let mut code = Vec::new();
        self.block(|this| this.statement(statement, site, &mut code)).map(|()| code)
    }

    #[inline(never)]
    fn conditional(
        &mut self,
        written: &[(Node, syntax::Statement)],
        otherwise: Option<&syntax::Statement>,
        code: &mut Code,
    ) -> Fallible<()> {
        let mut branches = Vec::new();
        for (condition, statement) in written {
            branches.push((self.integer(condition)?, self.branch(statement, condition.site)?));
        }
        if let Some(statement) = otherwise {
            branches.push((Expr::Const(1.0), self.branch(statement, written[0].0.site)?));
        }
        branches.retain(|branch| branch.0.constant() != Some(0.0));
        match branches.first_mut() {
            None => {}
            Some((Expr::Const(_), taken)) => code.append(taken),
            Some(_) => code.push(Statement::If(branches)),
        }
        Ok(())
    }

    #[inline(never)]
    fn repetition(&mut self, repeated: &Loop, code: &mut Code) -> Fallible<()> {
        let Loop { site, start, condition, tests_first, advance, body } = repeated;
        self.statement(start, *site, code)?;
        if let Some((name, cell, values)) = self.counter(repeated, code)?
            && self.unroll(name, values.clone(), body, *site, code)?
        {
            code.push(store(cell, *values.end() as f64 + 1.0, *site));
            return Ok(());
        }
        let before = self.size;
        let condition =
            condition.as_ref().map_or(Ok(Expr::Const(1.0)), |node| self.integer(node))?;
        let advance = advance.iter().map(|node| self.action(node)).collect::<Fallible<_>>()?;
        self.looped((condition, *tests_first, advance), body, (*site, before), code)
    }

    /// The name, cell and values of `i` in `for (i = 0; i < 3; i++)`, whose start is the last of `code`.
    #[inline(never)]
    fn counter<'a>(
        &mut self,
        Loop { start, condition, advance, .. }: &'a Loop,
        code: &Code,
    ) -> Fallible<Option<(&'a str, Address, RangeInclusive<i64>)>> {
        if !matches!(start, syntax::Statement::Block(_))
            && let Some(Node { kind: Kind::Compare(relation, sides), .. }) = condition
            && [Relation::LESS, Relation::AT_MOST].contains(relation)
            && let [
                Node {
                    kind:
                        Kind::Postfix(Operator::Add, step) | Kind::Assign(Some(Operator::Add), step),
                    ..
                },
            ] = &advance[..]
            && let (Some(name), Kind::Int(1.0)) = (sides[0].name(), &step[1].kind)
            && step[0].name() == Some(name)
            && let Value { expr: Expr::Local(cell), ty: Type::Int { low, high }, .. } =
                self.operand(&sides[0])?
            && self.is_own_local(cell)
            && let Some(Statement::Evaluate(Expr::Store(_, stored))) = code.last()
            && let [Expr::Const(address), Expr::Const(first)] = **stored
            && address == f64::from(cell)
            && let Value { expr: Expr::Const(limit), ty: Type::Int { .. }, .. } =
                self.operand(&sides[1])?
        {
            let last = if *relation == Relation::LESS { limit - 1.0 } else { limit };
            let is_in_range = low <= first && first <= last && last < high;
            return Ok(is_in_range.then_some((name, cell, first as i64..=last as i64)));
        }
        Ok(None)
    }

    #[inline(never)]
    fn iteration(
        &mut self,
        Binding { name, range }: &Binding,
        body: &Body,
        code: &mut Code,
    ) -> Fallible<()> {
        let (values, site) = (self.range(range)?, range.site);
        if self.unroll(name, values.clone(), body, site, code)? {
            return Ok(());
        }
        let (before, cell) =
            (self.size, self.allocate((name, site), &Type::Double, Visibility::Local)?);
        let counter =
            Value { expr: Expr::address(cell), ty: Type::WHOLE, access: Access::Writable };
        self.scopes.bind(name, Symbol::Value(counter));
        code.push(store(cell, *values.start() as f64, site));
        let condition =
            fold::compare(Relation::AT_MOST, Expr::Local(cell), Expr::Const(*values.end() as f64));
        let operands = Box::new([Expr::address(cell), Expr::Const(1.0)]);
        let advance = Expr::Modify { operator: Operator::Add, yields_old: false, site, operands };
        self.looped((condition, true, vec![advance]), body, (site, before), code)
    }

    /// `before` is the size of the model without the loop.
    fn looped(
        &mut self,
        (condition, tests_first, advance): (Expr, bool, Vec<Expr>),
        body: &Body,
        (site, before): (Site, usize),
        code: &mut Code,
    ) -> Fallible<()> {
        let was_in_loop = std::mem::replace(&mut self.functions.is_in_loop, true);
        let body = self.branch(&body.statement, site)?;
        self.functions.is_in_loop = was_in_loop;
        let size = (self.size - before) as u64;
        code.push(Statement::Loop(Box::new(code::Loop {
            site,
            condition,
            tests_first,
            body,
            advance,
            size,
        })));
        Ok(())
    }

    /// Adds the body once for each value, if that is right and small.
    fn unroll(
        &mut self,
        name: &str,
        values: RangeInclusive<i64>,
        body: &Body,
        site: Site,
        code: &mut Code,
    ) -> Fallible<bool> {
        let outside = self.functions.copies;
        let copies = outside.max(1).saturating_mul(values.size_hint().0);
        if copies > COPIES
            || !self.has_room()
            || body.may_change.contains(name)
            || jumps(&body.statement)
        {
            return Ok(false);
        }
        self.functions.copies = copies;
        for value in values {
            self.block(|this| {
                this.scopes.bind(name, Symbol::Value(Value::whole(value as f64)));
                this.statement(&body.statement, site, code)
            })?;
        }
        self.functions.copies = outside;
        Ok(true)
    }
}

fn store(cell: Address, value: f64, site: Site) -> Statement {
    Statement::Evaluate(Expr::Store(site, Box::new([Expr::address(cell), Expr::Const(value)])))
}

/// Whether it has a `break` or a `continue` outside any loop of its own.
fn jumps(statement: &syntax::Statement) -> bool {
    use syntax::Statement::{Block, Break, Continue, If};
    match statement {
        Break(_) | Continue(_) => true,
        Block(inner) => inner.iter().any(jumps),
        If(branches, otherwise) => {
            branches.iter().map(|branch| &branch.1).chain(otherwise.as_deref()).any(jumps)
        }
        _ => false,
    }
}
