//! What names stand for.

use super::{Compiler, Type, Value};
use crate::error::{Fallible, Site, fail};
use crate::syntax::{Function, Instance};
use foldhash::HashMap;
use std::sync::Arc;

#[derive(Clone)]
pub(super) enum Symbol {
    Value(Value),
    Type(Type),
    /// Functions and instances are compiled later, and see only what was declared before them.
    Function(Arc<Function>, View),
    Instance(Arc<Instance>, View),
}

/// The first names of a table, and what that table's parent shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct View {
    table: usize,
    names: usize,
}

/// The declarations of the model, the system or a process.
#[derive(Clone)]
struct Table {
    parent: Option<View>,
    /// Each with its position.
    symbols: HashMap<String, (usize, Symbol)>,
}

#[derive(Clone, Default)]
pub(super) struct Scopes {
    tables: Vec<Table>,
    view: Option<View>,
    locals: Locals,
}

/// Names bound by blocks, parameters, quantifiers and `select`.
#[derive(Clone, Default)]
struct Locals {
    /// For each name, what it has stood for, innermost last.
    symbols: HashMap<String, Vec<Symbol>>,
    order: Vec<String>,
}

impl Scopes {
    /// Starts a table inside another, and makes it the current one.
    pub fn open(&mut self, parent: Option<View>) {
        self.view = Some(View { table: self.tables.len(), names: 0 });
        self.tables.push(Table { parent, symbols: HashMap::default() });
    }

    pub fn view(&self) -> View {
        self.view.expect("a table is open")
    }

    pub fn define(&mut self, name: &str, site: Site, symbol: Symbol) -> Fallible<()> {
        let View { table, names } = self.view();
        if self.tables[table].symbols.insert(name.to_owned(), (names, symbol)).is_some() {
            fail!(site, "`{name}` is declared twice");
        }
        self.view = Some(View { table, names: names + 1 });
        Ok(())
    }

    /// Whether the current table has this name, whatever its parents have.
    pub fn is_own(&self, name: &str) -> bool {
        self.tables[self.view().table].symbols.contains_key(name)
    }

    /// Binds a name until the end of the enclosing [`Compiler::block`].
    pub fn bind(&mut self, name: &str, symbol: Symbol) {
        self.locals.symbols.entry(name.to_owned()).or_default().push(symbol);
        self.locals.order.push(name.to_owned());
    }

    pub fn find(&self, name: &str) -> Option<&Symbol> {
        let local = self.locals.symbols.get(name).and_then(|symbols| symbols.last());
        local.or_else(|| self.find_in(self.view?, name))
    }

    pub fn find_in(&self, view: View, name: &str) -> Option<&Symbol> {
        let table = &self.tables[view.table];
        match table.symbols.get(name) {
            Some((position, symbol)) if *position < view.names => Some(symbol),
            _ => self.find_in(table.parent?, name),
        }
    }
}

impl Compiler {
    pub(super) fn block<T>(&mut self, work: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<T> {
        let outside = self.scopes.locals.order.len();
        let result = work(self);
        let Locals { symbols, order } = &mut self.scopes.locals;
        for name in order.drain(outside..) {
            symbols.get_mut(&name).and_then(Vec::pop);
        }
        result
    }

    /// Works with only these names in sight.
    pub(super) fn seeing<T>(
        &mut self,
        view: View,
        work: impl FnOnce(&mut Self) -> Fallible<T>,
    ) -> Fallible<T> {
        let outside = (self.scopes.view.replace(view), std::mem::take(&mut self.scopes.locals));
        let result = work(self);
        (self.scopes.view, self.scopes.locals) = outside;
        result
    }
}
