//! A template's locations and edges, compiled for one process.

use super::scope::Symbol;
use super::system::STARTING_HOOKS;
use super::{Access, Compiler, Type, Value, fold};
use crate::code::{Address, Expr, Operator};
use crate::document;
use crate::error::{Fallible, Site, fail};
use crate::machine::Visibility;
use crate::network::{Action, Clause, Edge, Haste, Location, Network, Process};
use crate::syntax::{self, Binding, Declaration, Joint, Node, Parameter, Parser, parse};

/// What a location or an edge adds to a model's size, apart from its labels.
const BARE_SIZE: usize = 8;

type Ratio = Option<(Node, Option<Node>)>;

/// A template with its labels parsed.
pub struct Template<'a> {
    written: &'a document::Template,
    pub parameters: Vec<Parameter>,
    declarations: Vec<Declaration>,
    /// The invariant and the rate of each vertex.
    vertices: Vec<(Vec<Node>, Ratio)>,
    edges: Vec<Labels>,
}

struct Labels {
    select: Vec<Binding>,
    guard: Vec<Node>,
    sync: Option<syntax::Sync>,
    update: Vec<Node>,
    weight: Ratio,
}

impl<'a> Template<'a> {
    pub fn parse(written: &'a document::Template) -> Fallible<Self> {
        let vertices = written.vertices.iter().map(|vertex| {
            Ok((
                parse(&vertex.invariant, Parser::expressions)?,
                parse(&vertex.rate, Parser::ratio)?,
            ))
        });
        let edges = written.edges.iter().map(|edge| {
            Ok(Labels {
                select: parse(&edge.select, Parser::select)?,
                guard: parse(&edge.guard, Parser::expressions)?,
                sync: parse(&edge.sync, Parser::sync)?,
                update: parse(&edge.update, Parser::expressions)?,
                weight: parse(&edge.weight, Parser::ratio)?,
            })
        });
        Ok(Self {
            written,
            parameters: parse(&written.parameters, Parser::parameters)?,
            declarations: parse(&written.declarations, Parser::declarations)?,
            vertices: vertices.collect::<Fallible<_>>()?,
            edges: edges.collect::<Fallible<_>>()?,
        })
    }
}

impl Compiler {
    /// Adds a process, whose parameters are already in the current table.
    pub(super) fn process(
        &mut self,
        name: &str,
        template: &Template,
        network: &mut Network,
    ) -> Fallible<()> {
        for declaration in &template.declarations {
            self.declare(declaration, Visibility::Process, &mut network.setup)?;
        }
        for (index, hook) in STARTING_HOOKS.into_iter().enumerate() {
            if self.scopes.is_own(hook) {
                let call = self.hook(hook)?;
                self.own_hooks[index].extend(call);
            }
        }
        let (written, first) = (template.written, network.locations.len());
        for (vertex, (invariant, rate)) in written.vertices.iter().zip(&template.vertices) {
            network.locations.push(self.location(vertex, invariant, rate)?);
        }
        for (edge, labels) in written.edges.iter().zip(&template.edges) {
            self.for_each_selection(&labels.select, &mut |this| {
                this.edge(edge, labels, first, network)
            })?;
        }

        let (own, initial) = (&mut network.locations[first..], first + written.initial);
        self.machine.values[own[written.initial].cell as usize] = 1.0;
        for (location, vertex) in own.iter_mut().zip(&written.vertices) {
            location.inputs.sort_by_key(|edge| edge.known_channel);
            location.is_passive = location.haste == Haste::None
                && location.outputs.is_empty()
                && location.invariant.clauses.is_empty();
            if location.is_named {
                let cell = Value {
                    expr: Expr::address(location.cell),
                    ty: Type::Bool,
                    access: Access::ReadOnly,
                };
                self.scopes.define(&location.name, vertex.site, Symbol::Value(cell))?;
            }
        }
        self.define_location_index(own, written.site)?;
        let is_monitor = own.iter().any(|location| !location.inputs.is_empty())
            && own.iter().all(|location| location.outputs.is_empty());
        let locations = first..network.locations.len();
        network.processes.push(Process { name: name.to_owned(), initial, locations, is_monitor });
        Ok(())
    }

    /// `P.location` is the place of the current location among those in the file, from 0.
    fn define_location_index(&mut self, own: &[Location], site: Site) -> Fallible<()> {
        if self.scopes.is_own("location") {
            return Ok(());
        }
        let terms = own.iter().zip(0..).map(|(location, index)| {
            let (is_here, index) = (Expr::Cell(location.cell), Expr::Const(f64::from(index)));
            fold::arithmetic(Operator::Multiply, is_here, index, site)
        });
        let index = Value::computed(fold::join(Joint::Sum, terms.collect()), Type::WHOLE);
        self.scopes.define("location", site, Symbol::Value(index))
    }

    fn location(
        &mut self,
        vertex: &document::Vertex,
        invariant: &[Node],
        rate: &Ratio,
    ) -> Fallible<Location> {
        self.grow(BARE_SIZE, vertex.site)?;
        let (invariant, clock_rates) = self.invariant(invariant, vertex.invariant.site)?;
        Ok(Location {
            name: vertex.name.clone(),
            is_named: vertex.is_named,
            is_branchpoint: vertex.is_branchpoint,
            cell: self.allocate((&vertex.name, vertex.site), &Type::Bool, Visibility::Process)?,
            haste: vertex.haste,
            is_passive: false,
            invariant,
            clock_rates,
            exponential: self.ratio(rate)?,
            outputs: Vec::new(),
            inputs: Vec::new(),
            site: vertex.site,
        })
    }

    fn ratio(&mut self, ratio: &Ratio) -> Fallible<Option<(Expr, Site)>> {
        let Some((above, below)) = ratio else { return Ok(None) };
        let mut expr = self.number(above)?;
        if let Some(below) = below {
            expr = fold::arithmetic(Operator::Divide, expr, self.number(below)?, below.site);
        }
        Ok(Some((expr, above.site)))
    }

    fn for_each_selection(
        &mut self,
        select: &[Binding],
        work: &mut dyn FnMut(&mut Self) -> Fallible<()>,
    ) -> Fallible<()> {
        match select {
            [] => work(self),
            [first, rest @ ..] => {
                self.for_each_value(first, &mut |this| this.for_each_selection(rest, work))
            }
        }
    }

    /// `first` is the process's first location.
    fn edge(
        &mut self,
        written: &document::Edge,
        labels: &Labels,
        first: usize,
        network: &mut Network,
    ) -> Fallible<()> {
        self.grow(BARE_SIZE, written.guard.site)?;
        let (weight, site) =
            self.ratio(&labels.weight)?.unwrap_or((Expr::Const(1.0), written.weight.site));
        let mut edge = Edge {
            guard: self.guard(&labels.guard, written.guard.site)?,
            channel: None,
            known_channel: Edge::COMPUTED,
            weight,
            update: labels.update.iter().map(|node| self.update(node)).collect::<Fallible<_>>()?,
            target: first + written.target,
            site,
        };
        let source = first + written.source;
        if let Some(syntax::Sync { channel, sends }) = &labels.sync {
            if network.locations[source].is_branchpoint {
                fail!(channel.site, "an edge out of a branchpoint cannot synchronise");
            }
            self.synchronise(&mut edge, channel)?;
            if !sends {
                return self.listen(edge, source, network);
            }
        }
        if !matches!(edge.guard.clauses.first(), Some(Clause::Holds(Expr::Const(0.0)))) {
            network.locations[source].outputs.push(edge);
        }
        Ok(())
    }

    fn update(&mut self, node: &Node) -> Fallible<Action> {
        let expr = self.action(node)?;
        if let Expr::Store(_, operands) | Expr::SetClock(_, operands) = &expr
            && let [Expr::Const(address), Expr::Const(value)] = **operands
            && value.is_finite()
            && self.machine.admits(address as Address, value)
        {
            return Ok(match expr {
                Expr::Store(..) => Action::Set { cell: address as usize, value },
                _ => Action::Restart { clock: address as usize, value },
            });
        }
        Ok(Action::Evaluate(expr))
    }

    fn synchronise(&mut self, edge: &mut Edge, channel: &Node) -> Fallible<()> {
        let (Value { expr, ty, .. }, site) = (self.expression(channel)?, channel.site);
        edge.guard.is_urgent = match ty {
            Type::Channel { urgent, broadcast: true } => urgent,
            Type::Channel { .. } => {
                fail!(site, "binary channels are not supported; declare this one `broadcast chan`")
            }
            _ => fail!(site, "expected a channel, but this is {}", ty.noun()),
        };
        edge.known_channel = expr.constant().map_or(Edge::COMPUTED, |address| address as Address);
        (edge.channel, edge.site) = (Some(expr), site);
        Ok(())
    }

    /// Adds a receiving edge. One with a computed index may receive on any channel of its array.
    fn listen(&mut self, edge: Edge, source: usize, network: &mut Network) -> Fallible<()> {
        let channels: Vec<Address> = match edge.channel.as_ref().and_then(roots) {
            _ if edge.known_channel != Edge::COMPUTED => vec![edge.known_channel],
            Some(roots) => {
                let arrays: Vec<_> =
                    roots.into_iter().map(|root| self.machine.variable(root).1).collect();
                self.grow(arrays.iter().map(|array| array.len() / 8).sum(), edge.site)?;
                arrays.into_iter().flatten().collect()
            }
            None => fail!(edge.site, "expected a channel, or an element of an array of them"),
        };
        let process = network.processes.len() as u32;
        network.listeners.resize(self.machine.values.len(), Vec::new());
        for channel in channels {
            let listeners = &mut network.listeners[channel as usize];
            if listeners.last() != Some(&process) {
                listeners.push(process);
            }
        }
        network.locations[source].inputs.push(edge);
        Ok(())
    }
}

/// An address within each variable that a computed address may lie in.
fn roots(address: &Expr) -> Option<Vec<Address>> {
    match address {
        Expr::Const(address) => Some(vec![*address as Address]),
        Expr::Element(element) => roots(&element.base),
        Expr::Arithmetic(_, _, operands) => roots(&operands[0]),
        Expr::Choose(parts) => Some([roots(&parts[1])?, roots(&parts[2])?].concat()),
        _ => None,
    }
}
