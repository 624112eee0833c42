//! The way out of local optima.
//!
//! A climb's early choices of direction are often wrong, and mending one takes several moves that
//! each lose. Say the truth is `A → C ← B`, and the climb began with `C → A`. It then needs `C → B`
//! and `A → B` too, and once they are there, no single move helps. So the search goes on as an
//! iterated local search (Lourenço, Martin and Stützle, 2003), with two kinds of step. Each is undone
//! if it leaves the score worse.
//!
//! - A *turn* reverses an arc, and lets both its ends choose their parents again from those that
//!   either had, much as GRaSP's tuck does (Lam, Andrews and Ramsey, 2022). Above, turning `C → A`
//!   costs nothing. Turning `C → B` then gives `C` both parents, and `B` drops `A`. Turns are cheap,
//!   since they score few families.
//! - A *kick* puts some neighbouring variables in a random order, climbs with that order held, and
//!   then climbs freely. It finds arcs that no turn brings in.

use super::climb::{Climber, Rules};
use super::graph::{Graph, hash};

/// The most arcs that one step turns in a row.
const MAX_TURNED: usize = 3;
/// The most draws of a neighbour for a kick.
const MAX_KICKED: usize = 20;
/// Up to so many columns, where the search starts does not matter.
const NARROW: usize = 24;
/// Beyond so many, trying every parent takes most of the time.
const WIDE: usize = 300;

/// Improves a graph that has the required arcs. `places` gives each variable's place in the table,
/// and `effort` scales the number of steps.
pub fn search(graph: &mut Graph, rules: &Rules, places: &[usize], effort: f64, seed: u64) {
    let count = graph.data.len();
    let mut search = Search { climber: Climber::new(graph, rules), draws: hash(seed) };
    search.start(places);
    // For each variable, and kicks in hundredths. A wide table is slow anyway, and can afford more.
    let (turns, kicks) = ((count / 3).clamp(12, 24), (count * count / 100).clamp(10, 400));
    for step in 0..(effort * (turns * count) as f64) as usize {
        search.turn_about(step % count);
        if search.below(100 * turns) < kicks {
            let centre = search.below(count);
            search.kick(centre);
        }
        // Trying every parent is slow, but brings in new candidates, so a long search does it too.
        if (step + 1) % (turns * count) == 0 {
            search.climber.climb_to_top();
        }
    }
    search.climber.climb_to_top();
}

struct Search<'a, 'b> {
    climber: Climber<'a, 'b>,
    draws: u64,
}

impl Search<'_, '_> {
    /// Climbs with tied arcs following the names, and then the table's order, in which causes often
    /// come first. Keeps the better.
    fn start(&mut self, places: &[usize]) {
        let climber = &mut self.climber;
        let climb =
            if places.len() <= WIDE { Climber::climb_to_top } else { Climber::climb_everywhere };
        let required = climber.graph.arcs();
        climb(climber);
        if places.len() > NARROW && !places.is_sorted() {
            let (first, score) = (climber.graph.arcs(), climber.graph.total);
            climber.graph.set_arcs(&required);
            climber.precedence = places.to_vec();
            climb(climber);
            if climber.graph.total <= score {
                climber.graph.set_arcs(&first);
            }
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.draws = self.draws.wrapping_add(1);
        (hash(self.draws) % bound as u64) as usize
    }

    fn random_neighbour(&mut self, variable: usize) -> Option<usize> {
        let count = self.climber.graph.neighbours(variable).count();
        let at = self.below(count.max(1));
        self.climber.graph.neighbours(variable).nth(at)
    }

    /// Turns a few arcs that touch, until that gains.
    fn turn_about(&mut self, mut variable: usize) {
        let (before, mut last) = (self.climber.graph.total, None);
        for _ in 0..MAX_TURNED {
            let Some(other) = self.random_neighbour(variable) else { break };
            if last == Some(other) || !self.turn(variable, other) {
                continue;
            }
            let has_gained = self.climber.graph.total > before;
            if has_gained {
                self.climber.climb_near_changes();
            }
            if self.climber.graph.total >= before {
                self.climber.graph.commit();
            }
            if has_gained {
                return;
            }
            let ends = [(variable, Some(other)), (other, Some(variable))];
            (variable, last) = ends[self.below(2)];
        }
        self.climber.graph.roll_back();
    }

    /// Returns whether the arc between these two could be turned.
    fn turn(&mut self, one: usize, other: usize) -> bool {
        let climber = &mut self.climber;
        let (parent, child) =
            if climber.graph.has_arc(one, other) { (one, other) } else { (other, one) };
        if !climber.may_remove(parent, child) || climber.graph.has_detour(parent, child) {
            return false;
        }
        climber.graph.toggle(parent, child);
        let pool = [climber.graph.parents(parent), climber.graph.parents(child), &[child]].concat();
        climber.settle(child, &pool[..pool.len() - 1]);
        if climber.may_add(child, parent) {
            climber.graph.toggle(child, parent);
        }
        climber.settle(parent, &pool);
        true
    }

    fn kick(&mut self, centre: usize) {
        let (before, mut order) = (self.climber.graph.total, vec![centre]);
        for _ in 0..=self.below(MAX_KICKED) {
            let from = order[self.below(order.len())];
            if let Some(next) = self.random_neighbour(from).filter(|next| !order.contains(next)) {
                order.insert(self.below(order.len() + 1), next);
            }
        }
        let climber = &mut self.climber;
        for (at, &child) in order.iter().enumerate() {
            for &parent in &order[at + 1..] {
                if climber.may_remove(parent, child) {
                    climber.graph.toggle(parent, child);
                }
            }
        }
        climber.held = order;
        climber.climb_near_changes();
        climber.held.clear();
        climber.climb_near_changes();
        if climber.graph.total < before {
            climber.graph.roll_back()
        } else {
            climber.graph.commit()
        }
    }
}
