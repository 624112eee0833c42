//! Calls. A function is compiled for the arguments that are known, and a lone `return` is inlined.

use super::scope::{Symbol, View};
use super::{Access, Compiler, Type, Uses, Value};
use crate::code::{self, Address, Expr, Statement};
use crate::error::{Fallible, Site, fail};
use crate::machine::Visibility;
use crate::syntax::{Function, Kind, Node, Parameter};
use foldhash::HashMap;
use std::sync::Arc;

/// Past this many versions of a function, calls share one that knows no argument.
const VERSIONS: usize = 64;
/// The largest function that is inlined.
const INLINED_SIZE: u64 = 200;

#[derive(Clone, Default)]
pub(super) struct Functions {
    /// A function is known by what it sees, which no other does.
    versions: HashMap<View, Vec<Arc<Version>>>,
    /// Those that are being compiled, innermost last.
    open: Vec<Open>,
    /// How many copies of a loop's body are being made.
    pub copies: usize,
    /// Whether a `break` has a loop to leave.
    pub is_in_loop: bool,
}

#[derive(Clone)]
struct Open {
    name: String,
    result: Type,
    /// Where the result is put, if it is to be checked or copied.
    cell: Option<Address>,
    /// Its variables come after this, and its callers' before.
    first_cell: usize,
}

struct Version {
    /// For each parameter, its value or address if that is built in.
    known: Vec<Option<f64>>,
    code: Arc<code::Function>,
    result: Type,
    uses: Uses,
    height: usize,
}

/// A parameter's type, and what a call passes for it.
struct Passed {
    ty: Type,
    expr: Expr,
    is_alias: bool,
}

impl Compiler {
    #[inline(never)]
    pub(super) fn call(&mut self, callee: &Node, nodes: &[Node]) -> Fallible<Value> {
        let site = callee.site;
        let name = match &callee.kind {
            Kind::Name(name) => name,
            Kind::Member(owner, name) => {
                let call = |this: &mut Self, symbol| this.call_symbol(symbol, name, nodes, site);
                return match self.in_process(owner, name, call)? {
                    Some(value) => Ok(value),
                    None => fail!(site, "expected a process before `.{name}()`"),
                };
            }
            _ => fail!(site, "this is not a function"),
        };
        match self.scopes.find(name).cloned() {
            None if self.functions.open.iter().any(|open| open.name == *name) => {
                fail!(site, "`{name}` calls itself, and UPPAAL's language has no recursion")
            }
            None if !self.families.contains_key(name) => self.builtin(name, nodes, site),
            symbol => self.call_symbol(symbol, name, nodes, site),
        }
    }

    /// A call of a function that UPPAAL calls by itself, if the model has one of this name.
    pub(super) fn hook(&mut self, name: &str) -> Fallible<Option<Expr>> {
        let symbol = self.scopes.find(name).cloned();
        let Some(Symbol::Function(function, _)) = &symbol else { return Ok(None) };
        let site = function.site;
        self.call_symbol(symbol, name, &[], site).map(|call| Some(call.expr))
    }

    fn call_symbol(
        &mut self,
        symbol: Option<Symbol>,
        name: &str,
        nodes: &[Node],
        site: Site,
    ) -> Fallible<Value> {
        let Some(Symbol::Function(function, view)) = symbol else {
            self.value_of(symbol, name, site)?;
            fail!(site, "`{name}` is not a function");
        };
        if nodes.len() != function.parameters.len() {
            fail!(
                site,
                "`{name}` takes {} arguments, not {}",
                function.parameters.len(),
                nodes.len()
            );
        }
        let passed =
            function.parameters.iter().zip(nodes).map(|(to, node)| self.argument(to, view, node));
        let passed = passed.collect::<Fallible<Vec<_>>>()?;
        let version = self.version(&function, view, &passed)?;
        self.uses |= version.uses;
        self.reach(version.height, site)?;
        self.invoke(&version, passed, (name, site))
    }

    #[inline(never)]
    fn invoke(
        &mut self,
        version: &Version,
        passed: Vec<Passed>,
        (name, site): (&str, Site),
    ) -> Fallible<Value> {
        let unknown = passed.into_iter().zip(&version.known).filter(|(_, known)| known.is_none());
        let (arguments, code): (Box<[Expr]>, _) =
            (unknown.map(|(passed, _)| passed.expr).collect(), &version.code);
        let expr = match &code.body[..] {
            [Statement::Return(expr)] if arguments.is_empty() && code.size <= INLINED_SIZE => {
                self.grow(code.size as usize, site)?;
                expr.clone()
            }
            _ => Expr::Call(site, code.clone(), arguments),
        };
        let ty = version.result.clone();
        if ty.shape().is_none() {
            return Ok(Value::computed(expr, ty));
        }
        // The next call will overwrite the function's own result.
        let own = Expr::address(self.allocate((name, site), &ty, Visibility::Local)?);
        let [to, from] =
            [own, expr].map(|expr| Value { expr, ty: ty.clone(), access: Access::ReadOnly });
        self.assign(to, from, site)
    }

    #[inline(never)]
    fn argument(&mut self, parameter: &Parameter, view: View, node: &Node) -> Fallible<Passed> {
        let ty = self.seeing(view, |this| this.parameter_type(parameter))?;
        let argument = (self.expression(node)?, node.site);
        // Every call must pass a parameter in the same way, and some have no address to give.
        let is_copied = parameter.ty.is_const && ty.is_plain() && ty.shape().is_none();
        Ok(match self.alias(parameter, &ty, &argument)?.filter(|_| !is_copied) {
            Some(Value { expr, .. }) => Passed { ty, expr, is_alias: true },
            None if ty.shape().is_some() && ty.matches(&argument.0.ty) => {
                Passed { ty, expr: argument.0.expr, is_alias: false }
            }
            None => Passed { expr: self.convert(argument.0, &ty, node.site)?, ty, is_alias: false },
        })
    }

    fn version(
        &mut self,
        function: &Function,
        view: View,
        passed: &[Passed],
    ) -> Fallible<Arc<Version>> {
        let known = function.parameters.iter().zip(passed).map(|(parameter, passed)| {
            let may_change = function.body.may_change.contains(&parameter.declarator.name);
            passed.expr.constant().filter(|value| match passed.ty {
                _ if passed.is_alias || passed.ty.shape().is_some() => true,
                Type::Int { low, high } if !(low..=high).contains(value) => false,
                _ => !value.is_nan() && (parameter.ty.is_const || !may_change),
            })
        });
        let (mut known, has_room) = (known.collect::<Vec<_>>(), self.has_room());
        let versions = self.functions.versions.entry(view).or_default();
        if !versions.iter().any(|version| version.known == known)
            && (versions.len() >= VERSIONS || !has_room)
        {
            known.fill(None);
        }
        if let Some(version) = versions.iter().find(|version| version.known == known) {
            return Ok(version.clone());
        }

        let (uses, size) = (std::mem::take(&mut self.uses), self.size);
        let deepest = std::mem::replace(&mut self.deepest, self.depth);
        let was_in_loop = std::mem::take(&mut self.functions.is_in_loop);
        let (parameters, body, result) =
            self.seeing(view, |this| this.body(function, passed, &known))?;
        let version = Arc::new(Version {
            known,
            code: Arc::new(code::Function { parameters, body, size: (self.size - size) as u64 }),
            result,
            uses: Uses { locals: false, ..self.uses },
            height: self.deepest - self.depth,
        });
        (self.uses, self.functions.is_in_loop) = (uses, was_in_loop);
        self.deepest = self.deepest.max(deepest);
        self.functions.versions.entry(view).or_default().push(version.clone());
        Ok(version)
    }

    fn body(
        &mut self,
        function: &Function,
        passed: &[Passed],
        known: &[Option<f64>],
    ) -> Fallible<(Vec<Address>, Vec<Statement>, Type)> {
        let (mut parameters, mut body) = (Vec::new(), Vec::new());
        let first_cell = self.machine.values.len();
        for ((parameter, passed), &known) in function.parameters.iter().zip(passed).zip(known) {
            let value = self.receive(parameter, passed, known, &mut parameters, &mut body)?;
            self.scopes.bind(&parameter.declarator.name, Symbol::Value(value));
        }
        let result = self.resolve(&function.result)?;
        let is_void = matches!(result, Type::Void);
        if !is_void && !result.is_plain() {
            fail!(function.site, "a function cannot return a clock or a channel");
        }
        let name = (&*format!("the result of {}", function.name), function.site);
        let needs_cell = result.shape().is_some() || matches!(result, Type::Int { .. });
        let cell =
            needs_cell.then(|| self.allocate(name, &result, Visibility::Local)).transpose()?;
        self.functions.open.push(Open {
            name: function.name.clone(),
            result: result.clone(),
            cell,
            first_cell,
        });
        self.statement(&function.body.statement, function.site, &mut body)?;
        self.functions.open.pop();
        if !is_void && !matches!(body.last(), Some(Statement::Return(_))) {
            body.push(Statement::Fail(
                function.site,
                "the function ended without returning a value",
            ));
        }
        Ok((parameters, body, result))
    }

    /// What a parameter stands for in the body.
    #[inline(never)]
    fn receive(
        &mut self,
        parameter: &Parameter,
        Passed { ty, is_alias, .. }: &Passed,
        known: Option<f64>,
        cells: &mut Vec<Address>,
        body: &mut Vec<Statement>,
    ) -> Fallible<Value> {
        let name = (&*parameter.declarator.name, parameter.declarator.site);
        let access = if parameter.ty.is_const { Access::ReadOnly } else { Access::Writable };
        let place = |expr| Value { expr, ty: ty.clone(), access };
        let is_address = *is_alias || ty.shape().is_some();
        let given = match known {
            Some(known) if is_address => place(Expr::Const(known)),
            Some(known) => Value::computed(Expr::Const(known), ty.clone()),
            None => {
                let cell = self.allocate(
                    name,
                    if is_address { &Type::WHOLE } else { ty },
                    Visibility::Local,
                )?;
                cells.push(cell);
                place(if is_address { Expr::Local(cell) } else { Expr::address(cell) })
            }
        };
        if *is_alias || !is_address {
            return Ok(given);
        }
        let copy = place(Expr::address(self.allocate(name, ty, Visibility::Local)?));
        body.push(Statement::Evaluate(self.assign(copy.clone(), given, name.1)?.expr));
        Ok(copy)
    }

    /// Whether a local variable is this function's, and not one that it has a reference to.
    pub(super) fn is_own_local(&self, cell: Address) -> bool {
        self.functions.open.last().is_some_and(|open| open.first_cell <= cell as usize)
    }

    /// What a `return` gives.
    #[inline(never)]
    pub(super) fn result(&mut self, node: Option<&Node>, site: Site) -> Fallible<Expr> {
        let Open { name, result, cell, .. } =
            self.functions.open.last().expect("in a function").clone();
        let value = match (node, &result) {
            (None, Type::Void) => return Ok(Expr::Const(0.0)),
            (Some(node), Type::Void) => return self.action(node),
            (None, _) => fail!(site, "`{name}` must return {}", result.noun()),
            (Some(node), _) => self.expression(node)?,
        };
        // A number that is surely in range needs no check, and may then be folded.
        let value =
            if result.is_whole() && value.ty.is_whole() { self.read(value, site)? } else { value };
        let is_in_range = match (&result, value.expr.constant()) {
            (&Type::Int { low, high }, Some(known)) => (low..=high).contains(&known),
            _ => false,
        };
        match cell.filter(|_| !is_in_range) {
            None => self.convert(value, &result, site),
            Some(cell) => {
                let to = Value { expr: Expr::address(cell), ty: result, access: Access::Writable };
                self.assign(to, value, site).map(|stored| stored.expr)
            }
        }
    }
}
