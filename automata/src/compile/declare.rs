//! Declarations of variables, types and functions.

use super::scope::Symbol;
use super::types::Shape;
use super::{Access, Compiler, Type, Uses, Value};
use crate::code::{Expr, Statement};
use crate::error::{Fallible, Site, fail};
use crate::machine::Visibility;
use crate::syntax::{Declaration, Kind, Node, Parameter, Variables};

/// The value that part of a variable starts with.
struct Start {
    offset: u32,
    ty: Type,
    value: Value,
    site: Site,
}

/// A variable that is about to get its cells.
struct Variable<'a> {
    name: (&'a str, Site),
    ty: Type,
    is_const: bool,
    starts: Vec<Start>,
    /// Of its initial values.
    uses: Uses,
}

impl Compiler {
    /// Declares names with a visibility. What cannot be initialised now is added to `later`, which
    /// is a function's body or the start of each run.
    pub(super) fn declare(
        &mut self,
        declaration: &Declaration,
        visibility: Visibility,
        later: &mut Vec<Statement>,
    ) -> Fallible<()> {
        match declaration {
            Declaration::Variables(Variables { ty, declarators }) => {
                let (base, is_const) = (self.resolve(ty)?, ty.is_const);
                for declarator in declarators {
                    let (ty, mut starts) = (self.declared_type(&base, declarator)?, Vec::new());
                    let name = (&*declarator.name, declarator.site);
                    let is_global_const = is_const && visibility == Visibility::Global;
                    let given = is_global_const.then(|| self.overrides.remove(name.0)).flatten();
                    let initial = given.as_deref().or(declarator.initial.as_ref());
                    let ((), uses) = self.noting_uses(|this| match initial {
                        Some(node) => this.starts(node, &ty, 0, &mut starts),
                        None if is_const => fail!(name.1, "the constant `{}` has no value", name.0),
                        None => Ok(()),
                    })?;
                    self.create(Variable { name, ty, is_const, starts, uses }, visibility, later)?;
                }
                Ok(())
            }
            Declaration::Types(Variables { ty, declarators }) => {
                let base = self.resolve(ty)?;
                declarators.iter().try_for_each(|declarator| {
                    let symbol = Symbol::Type(self.declared_type(&base, declarator)?);
                    self.introduce((&declarator.name, declarator.site), symbol, visibility)
                })
            }
            Declaration::Function(function) => {
                self.grow(1, function.site)?;
                let symbol = Symbol::Function(function.clone(), self.scopes.view());
                self.scopes.define(&function.name, function.site, symbol)
            }
            Declaration::Instance(instance) if visibility == Visibility::Global => {
                let symbol = Symbol::Instance(instance.clone(), self.scopes.view());
                self.scopes.define(&instance.name, instance.site, symbol)
            }
            Declaration::Instance(instance) => {
                fail!(instance.site, "expected a type before the name")
            }
            Declaration::System(site, _) => {
                fail!(site, "this belongs in the system declarations, once")
            }
        }
    }

    fn introduce(
        &mut self,
        (name, site): (&str, Site),
        symbol: Symbol,
        visibility: Visibility,
    ) -> Fallible<()> {
        match visibility {
            Visibility::Local => self.scopes.bind(name, symbol),
            _ => self.scopes.define(name, site, symbol)?,
        }
        Ok(())
    }

    fn starts(
        &mut self,
        node: &Node,
        ty: &Type,
        offset: u32,
        starts: &mut Vec<Start>,
    ) -> Fallible<()> {
        let (Kind::List(items), Some(shape)) = (&node.kind, ty.shape()) else {
            starts.push(Start {
                offset,
                ty: ty.clone(),
                value: self.expression(node)?,
                site: node.site,
            });
            return Ok(());
        };
        let length = match shape {
            Shape::Array { low, high, .. } => (high - low) as usize + 1,
            Shape::Struct(fields) => fields.len(),
        };
        if items.len() != length {
            fail!(node.site, "expected {length} values, but there are {}", items.len());
        }
        // A value with no name goes to the field after the last one.
        let (mut index, mut is_filled) = (0, vec![false; length]);
        for mut item in items {
            if let (Kind::Field(name, value), Shape::Struct(fields)) = (&item.kind, shape) {
                let Some(position) = fields.iter().position(|field| field.0 == *name) else {
                    fail!(item.site, "the struct has no field `{name}`");
                };
                (index, item) = (position, value);
            }
            if is_filled.get(index) != Some(&false) {
                fail!(item.site, "this value has no field left to fill");
            }
            let (within, part) = match shape {
                Shape::Array { element, .. } => (index as u32 * element.size(), element),
                Shape::Struct(fields) => (fields[index].1, &fields[index].2),
            };
            self.starts(item, part, offset + within, starts)?;
            is_filled[index] = true;
            index += 1;
        }
        Ok(())
    }

    fn create(
        &mut self,
        variable: Variable,
        visibility: Visibility,
        later: &mut Vec<Statement>,
    ) -> Fallible<()> {
        let Variable { name, ty, is_const, starts, uses } = variable;
        let is_known = match visibility {
            Visibility::Local => is_const && uses == Uses::default(),
            _ => !uses.chance && (later.is_empty() || !uses.state),
        };
        if !ty.is_plain() && (is_const || visibility == Visibility::Local) {
            fail!(name.1, "a clock or a channel cannot be constant, or belong to a function");
        }
        let is_fixed = is_const && is_known;
        let address =
            self.allocate(name, &ty, if is_fixed { Visibility::Constant } else { visibility })?;
        if visibility == Visibility::Local && starts.is_empty() {
            self.grow(ty.size() as usize / 8, name.1)?;
            later.push(Statement::Clear(address, ty.size()));
        }
        for Start { offset, ty, value, site } in starts {
            let to = Value { expr: Expr::address(address + offset), ty, access: Access::Writable };
            let assignment = self.assign(to, value, site)?.expr;
            match is_known {
                true => drop(self.evaluate(&assignment)?),
                false => later.push(Statement::Evaluate(assignment)),
            }
        }
        let access = if is_const { Access::ReadOnly } else { Access::Writable };
        self.introduce(
            name,
            Symbol::Value(Value { expr: Expr::address(address), ty, access }),
            visibility,
        )
    }

    pub(super) fn parameter_type(&mut self, parameter: &Parameter) -> Fallible<Type> {
        let base = self.resolve(&parameter.ty)?;
        self.declared_type(&base, &parameter.declarator)
    }

    /// What a parameter stands for, if it is another name for its argument.
    pub(super) fn alias(
        &mut self,
        parameter: &Parameter,
        ty: &Type,
        (argument, site): &(Value, Site),
    ) -> Fallible<Option<Value>> {
        let (name, is_const) = (&parameter.declarator.name, parameter.ty.is_const);
        let is_temporary = is_const && argument.access == Access::Computed;
        if ty.is_plain() && (!parameter.is_reference || is_temporary) {
            return Ok(None);
        }
        if argument.access == Access::Computed || !ty.matches(&argument.ty) {
            let wanted = ty.noun();
            fail!(site, "`{name}` is a reference to {wanted}, but this is no such variable");
        } else if argument.access == Access::ReadOnly && !is_const {
            fail!(site, "`{name}` is a reference that may be assigned, but this is a constant");
        }
        // Whether a channel is urgent or broadcast is for its own declaration to say.
        let ty = if ty.is_plain() { ty } else { &argument.ty }.clone();
        let access = if is_const { Access::ReadOnly } else { Access::Writable };
        Ok(Some(Value { expr: argument.expr.clone(), ty, access }))
    }

    /// Declares the parameter of a template or an instance.
    pub(super) fn pass(
        &mut self,
        parameter: &Parameter,
        (argument, uses): ((Value, Site), Uses),
        later: &mut Vec<Statement>,
    ) -> Fallible<()> {
        let ty = self.parameter_type(parameter)?;
        let name = (&*parameter.declarator.name, parameter.declarator.site);
        if let Some(mut alias) = self.alias(parameter, &ty, &argument)? {
            alias.expr = Expr::Const(self.evaluate(&alias.expr)?);
            return self.scopes.define(name.0, name.1, Symbol::Value(alias));
        }
        let ((value, site), is_const) = (argument, parameter.ty.is_const);
        let starts = vec![Start { offset: 0, ty: ty.clone(), value, site }];
        self.create(Variable { name, ty, is_const, starts, uses }, Visibility::Process, later)
    }
}
