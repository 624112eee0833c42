//! Guards and invariants, as clauses and clock rates.

use super::{Compiler, Type, Uses, Value, fold};
use crate::code::{Address, Expr, Relation};
use crate::error::{Fallible, Site, fail};
use crate::machine::{Equation, Visibility};
use crate::network::{Clause, ClockRate, Condition, Location};
use crate::syntax::{Joint, Kind, Node};
use foldhash::HashSet;

/// A label that is being taken apart.
struct Conjunction {
    condition: Condition,
    /// Only an invariant may have them.
    rates: Option<Vec<ClockRate>>,
    /// The indices of the rates that read a clock, with what else they use.
    reading_clocks: Vec<(usize, Uses)>,
    /// Inside `a || x' == 0`, this has `a`, its size and what it uses.
    alternatives: Vec<(Expr, usize, Uses)>,
}

impl Compiler {
    pub(super) fn guard(&mut self, nodes: &[Node], site: Site) -> Fallible<Condition> {
        self.conjunction(nodes, site, None).map(|guard| guard.condition)
    }

    pub(super) fn invariant(
        &mut self,
        nodes: &[Node],
        site: Site,
    ) -> Fallible<(Condition, Vec<ClockRate>)> {
        let invariant = self.conjunction(nodes, site, Some(Vec::new()))?;
        let mut rates = invariant.rates.unwrap_or_default();
        let stopped = rates.iter().filter_map(stopped_clock).collect();
        for (index, uses) in invariant.reading_clocks {
            let ClockRate { rate, unless, equation, site, .. } = &mut rates[index];
            if is_steady(rate, &stopped) && is_steady(unless, &stopped) {
                continue;
            } else if uses.chance {
                fail!(
                    site,
                    "a differential equation cannot be random; draw the number in an update"
                );
            }
            let unless = Some(std::mem::replace(unless, Expr::Const(0.0)))
                .filter(|own| own.constant() != Some(0.0));
            *equation = Some(self.machine.flow.equations.len());
            self.machine.flow.equations.push(Equation { rate: rate.clone(), unless, site: *site });
        }
        // A clock is stopped before it is read, since stopping it would wake the reader again.
        rates.sort_by_key(|claim| stopped_clock(claim).is_none());
        Ok((invariant.condition, rates))
    }

    fn conjunction(
        &mut self,
        nodes: &[Node],
        site: Site,
        rates: Option<Vec<ClockRate>>,
    ) -> Fallible<Conjunction> {
        let site = nodes.first().map_or(site, |node| node.site);
        let condition =
            Condition { clauses: Vec::new(), is_intricate: false, is_urgent: false, site };
        let mut all =
            Conjunction { condition, rates, reading_clocks: Vec::new(), alternatives: Vec::new() };
        nodes.iter().try_for_each(|node| self.conjunct(node, &mut all))?;
        Ok(all)
    }

    fn conjunct(&mut self, node: &Node, all: &mut Conjunction) -> Fallible<()> {
        match &node.kind {
            Kind::Join(Joint::All, parts) => {
                parts.iter().try_for_each(|part| self.conjunct(part, all))
            }
            Kind::Quantified(Joint::All, binding, body) => {
                self.for_each_value(binding, &mut |this| this.conjunct(body, all))
            }
            Kind::Assign(..) | Kind::Postfix(..) => {
                fail!(node.site, "only an update may assign; to compare, write `==`")
            }
            _ if all.rates.is_none() => self.clause(node, all),
            Kind::Join(Joint::Any, parts) => match parts.iter().position(has_rate) {
                Some(index) => self.rates_unless(parts, index, all),
                None => self.clause(node, all),
            },
            _ => match as_rate(node) {
                Some((clock, rate)) => self.clock_rate(clock, rate, all),
                None => self.clause(node, all),
            },
        }
    }

    /// One part of a disjunction has rates, which apply while no other part holds.
    #[inline(never)]
    fn rates_unless(
        &mut self,
        parts: &[Node],
        index: usize,
        all: &mut Conjunction,
    ) -> Fallible<()> {
        let outside = all.alternatives.len();
        for other in parts[..index].iter().chain(&parts[index + 1..]) {
            let before = self.size;
            let (expr, uses) = self.noting_uses(|this| this.integer(other))?;
            all.alternatives.push((expr, self.size - before, uses));
        }
        self.conjunct(&parts[index], all)?;
        all.alternatives.truncate(outside);
        Ok(())
    }

    /// Holds when the part that is being compiled need not.
    fn alternative(&mut self, all: &Conjunction, site: Site) -> Fallible<Expr> {
        self.grow(all.alternatives.iter().map(|(_, size, _)| size).sum(), site)?;
        let parts = all.alternatives.iter().map(|(expr, ..)| expr.clone());
        Ok(fold::join(Joint::Any, parts.collect()))
    }

    #[inline(never)]
    fn clause(&mut self, node: &Node, all: &mut Conjunction) -> Fallible<()> {
        let (mut expr, mut uses) = self.noting_uses(|this| this.integer(node))?;
        all.alternatives.iter().for_each(|other| uses |= other.2);
        if !all.alternatives.is_empty() {
            expr = fold::join(Joint::Any, vec![self.alternative(all, node.site)?, expr]);
        }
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
            (expr, _) => as_shared(&expr).unwrap_or(Clause::Holds(expr)),
        };
        all.condition.is_intricate |= uses.clocks && matches!(clause, Clause::Holds(_));
        all.condition.clauses.push(match clause {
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
    fn clock_rate(&mut self, clock: &Node, rate: &Node, all: &mut Conjunction) -> Fallible<()> {
        let (Value { expr: address, ty, .. }, site) = (self.expression(clock)?, clock.site);
        if !matches!(ty, Type::Clock) {
            fail!(site, "only a clock has a rate, and this is {}", ty.noun());
        }
        let (rate, mut uses) = self.noting_uses(|this| this.number(rate))?;
        all.alternatives.iter().for_each(|other| uses |= other.2);
        let unless = self.alternative(all, site)?;
        let rates = all.rates.get_or_insert_default();
        all.reading_clocks.extend(uses.clocks.then_some((rates.len(), uses)));
        rates.push(ClockRate { clock: address, rate, unless, equation: None, site });
        Ok(())
    }
}

/// A bound on a clock is solved as if the clock were a line. Those on clocks that an equation may drive must be searched for.
pub(super) fn search_for_driven_bounds(locations: &mut [Location]) {
    let claims =
        locations.iter().flat_map(|own| &own.clock_rates).filter(|claim| claim.equation.is_some());
    // A clock whose address is computed could be any.
    let driven: HashSet<_> =
        claims.map(|claim| claim.clock.constant().map(|own| own as Address)).collect();
    let may_be_driven = |clock: &Expr| match clock.constant() {
        Some(address) => driven.contains(&None) || driven.contains(&Some(address as Address)),
        None => !driven.is_empty(),
    };
    let conditions =
        locations.iter_mut().flat_map(|Location { invariant, outputs, inputs, .. }| {
            outputs.iter_mut().chain(inputs).map(|edge| &mut edge.guard).chain([invariant])
        });
    for Condition { clauses, is_intricate, .. } in conditions {
        for clause in clauses {
            let (clock, relation, limit) = match *clause {
                Clause::Own { clock, relation, limit } => {
                    (Expr::address(clock as Address), relation, Expr::Const(limit))
                }
                Clause::Bound { ref clock, relation, ref limit } => {
                    (clock.clone(), relation, limit.clone())
                }
                _ => continue,
            };
            if may_be_driven(&clock) {
                *clause = Clause::Holds(Expr::Race(
                    relation,
                    Box::new([Expr::Clock(Box::new(clock)), limit]),
                ));
                *is_intricate = true;
            }
        }
    }
}

/// The clock of `x' == 0`.
fn stopped_clock(claim: &ClockRate) -> Option<Address> {
    let stops = claim.rate.constant() == Some(0.0) && claim.unless.constant() == Some(0.0);
    claim.clock.constant().filter(|_| stops).map(|address| address as Address)
}

/// Whether it is plain to see that an expression reads no clock but these.
fn is_steady(expr: &Expr, stopped: &HashSet<Address>) -> bool {
    let are_steady = |parts: &[Expr]| parts.iter().all(|part| is_steady(part, stopped));
    match expr {
        Expr::Const(_) | Expr::Local(_) | Expr::Cell(_) => true,
        Expr::Clock(address) => {
            address.constant().is_some_and(|at| stopped.contains(&(at as Address)))
        }
        Expr::Not(operand) | Expr::Load(operand) => is_steady(operand, stopped),
        Expr::Element(element) => {
            is_steady(&element.base, stopped) && is_steady(&element.index, stopped)
        }
        Expr::Arithmetic(_, _, sides) | Expr::Compare(_, sides) | Expr::Race(_, sides) => {
            are_steady(&**sides)
        }
        Expr::Choose(parts) => are_steady(&**parts),
        Expr::All(parts) | Expr::Any(parts) | Expr::Sum(parts) | Expr::Builtin(_, _, parts) => {
            are_steady(parts)
        }
        _ => false,
    }
}

fn as_shared(expr: &Expr) -> Option<Clause> {
    let (operand, relation, limit) = match expr {
        Expr::Compare(relation, sides) => (&sides[0], *relation, sides[1].constant()?),
        Expr::Not(operand) => (&**operand, Relation::EQUAL, 0.0),
        _ => (expr, Relation::UNEQUAL, 0.0),
    };
    let Expr::Cell(cell) = *operand else { return None };
    Some(Clause::Shared { cell: cell as usize, relation, limit })
}

/// The clock and the rate of `x' == rate`.
fn as_rate(node: &Node) -> Option<(&Node, &Node)> {
    let Kind::Compare(Relation::EQUAL, sides) = &node.kind else { return None };
    match &**sides {
        [Node { kind: Kind::Rate(clock), .. }, rate]
        | [rate, Node { kind: Kind::Rate(clock), .. }] => Some((clock, rate)),
        _ => None,
    }
}

fn has_rate(node: &Node) -> bool {
    match &node.kind {
        Kind::Join(_, parts) => parts.iter().any(has_rate),
        Kind::Quantified(Joint::All, _, body) => has_rate(body),
        _ => as_rate(node).is_some(),
    }
}
