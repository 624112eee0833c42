//! A template's locations and edges, compiled for one process.

use super::scope::Symbol;
use super::{Access, Compiler, Type, Value, fold};
use crate::code::{Address, Expr, Operator, Relation};
use crate::document;
use crate::error::{Fallible, Site, fail};
use crate::machine::Visibility;
use crate::network::{Clause, ClockRate, Condition, Edge, Haste, Location, Network, Process};
use crate::syntax::{self, Binding, Declaration, Joint, Kind, Node, Parameter, Parser, parse};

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
        let is_monitor = own.iter().any(|location| !location.inputs.is_empty())
            && own.iter().all(|location| location.outputs.is_empty());
        let locations = first..network.locations.len();
        network.processes.push(Process { name: name.to_owned(), initial, locations, is_monitor });
        Ok(())
    }

    fn location(
        &mut self,
        vertex: &document::Vertex,
        invariant: &[Node],
        rate: &Ratio,
    ) -> Fallible<Location> {
        let mut clock_rates = Vec::new();
        self.grow(BARE_SIZE, vertex.site)?;
        Ok(Location {
            name: vertex.name.clone(),
            is_named: vertex.is_named,
            is_branchpoint: vertex.is_branchpoint,
            cell: self.allocate((&vertex.name, vertex.site), &Type::Bool, Visibility::Process)?,
            haste: vertex.haste,
            is_passive: false,
            invariant: self.condition(invariant, vertex.invariant.site, Some(&mut clock_rates))?,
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
            guard: self.condition(&labels.guard, written.guard.site, None)?,
            channel: None,
            known_channel: Edge::COMPUTED,
            is_urgent: false,
            weight,
            update: labels.update.iter().map(|node| self.action(node)).collect::<Fallible<_>>()?,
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

    fn synchronise(&mut self, edge: &mut Edge, channel: &Node) -> Fallible<()> {
        let (Value { expr, ty, .. }, site) = (self.expression(channel)?, channel.site);
        edge.is_urgent = match ty {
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
        let channels = match edge.channel.as_ref().and_then(root) {
            _ if edge.known_channel != Edge::COMPUTED => edge.known_channel..edge.known_channel + 1,
            Some(address) => self.machine.variable(address).1,
            None => fail!(edge.site, "expected a channel, or an element of an array of them"),
        };
        self.grow(channels.len() / 8, edge.site)?;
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

    /// An invariant has somewhere to put its rates.
    fn condition(
        &mut self,
        nodes: &[Node],
        site: Site,
        mut rates: Option<&mut Vec<ClockRate>>,
    ) -> Fallible<Condition> {
        let site = nodes.first().map_or(site, |node| node.site);
        let mut condition = Condition { clauses: Vec::new(), is_intricate: false, site };
        nodes.iter().try_for_each(|node| self.conjunct(node, &mut condition, &mut rates))?;
        Ok(condition)
    }

    fn conjunct(
        &mut self,
        node: &Node,
        condition: &mut Condition,
        rates: &mut Option<&mut Vec<ClockRate>>,
    ) -> Fallible<()> {
        match (&node.kind, &mut *rates) {
            (Kind::Join(Joint::All, parts), _) => {
                return parts.iter().try_for_each(|part| self.conjunct(part, condition, rates));
            }
            (Kind::Quantified(Joint::All, binding, body), _) => {
                return self
                    .for_each_value(binding, &mut |this| this.conjunct(body, condition, rates));
            }
            (Kind::Assign(..) | Kind::Postfix(..), _) => {
                fail!(node.site, "only an update may assign; to compare, write `==`")
            }
            (Kind::Compare(Relation::EQUAL, sides), Some(rates)) => {
                if let [Node { kind: Kind::Rate(clock), .. }, rate]
                | [rate, Node { kind: Kind::Rate(clock), .. }] = &**sides
                {
                    return self.clock_rate(clock, rate).map(|rate| rates.push(rate));
                }
            }
            _ => {}
        }
        self.clause(node, condition)
    }

    #[inline(never)]
    fn clause(&mut self, node: &Node, condition: &mut Condition) -> Fallible<()> {
        let (expr, uses) = self.noting_uses(|this| this.integer(node))?;
        let clause = match (expr, &node.kind) {
            (Expr::Const(truth), _) if truth != 0.0 => return Ok(()),
            (Expr::Race(relation, sides), Kind::Compare(_, written))
                if relation != Relation::UNEQUAL =>
            {
                let mut is_fixed =
                    |node| self.noting_uses(|this| this.number(node)).map(|(_, uses)| !uses.clocks);
                match *sides {
                    [Expr::Clock(clock), limit] if is_fixed(&written[1])? => {
                        Clause::Bound { clock: *clock, relation, limit }
                    }
                    [limit, Expr::Clock(clock)] if is_fixed(&written[0])? => {
                        Clause::Bound { clock: *clock, relation: relation.flipped(), limit }
                    }
                    sides => Clause::Holds(Expr::Race(relation, Box::new(sides))),
                }
            }
            (expr, _) => Clause::Holds(expr),
        };
        condition.is_intricate |= uses.clocks && matches!(clause, Clause::Holds(_));
        condition.clauses.push(match clause {
            Clause::Bound { clock: Expr::Const(clock), relation, limit: Expr::Const(limit) }
                if self.machine.visibility(clock as Address) == Visibility::Process =>
            {
                Clause::Own { clock: clock as usize, relation, limit }
            }
            clause => clause,
        });
        Ok(())
    }

    #[inline(never)]
    fn clock_rate(&mut self, clock: &Node, rate: &Node) -> Fallible<ClockRate> {
        let (Value { expr, ty, .. }, site) = (self.expression(clock)?, clock.site);
        if !matches!(ty, Type::Clock) {
            fail!(site, "only a clock has a rate, and this is {}", ty.noun());
        }
        match self.noting_uses(|this| this.number(rate))? {
            (_, uses) if uses.clocks => {
                fail!(
                    site,
                    "this rate depends on a clock: ODEs (differential equations) are not supported"
                )
            }
            (rate, _) => Ok(ClockRate { clock: expr, rate, site }),
        }
    }
}

/// An address within the variable that a computed address lies in.
fn root(address: &Expr) -> Option<Address> {
    match address {
        Expr::Const(address) => Some(*address as Address),
        Expr::Element(element) => root(&element.base),
        Expr::Arithmetic(_, _, operands) => root(&operands[0]),
        _ => None,
    }
}
