//! A Bayesian network: variables, their parents, and a table of probabilities for each.

use crate::bins::Bins;
use crate::error::{bail, ensure, quoted, unknown_variable};
use crate::infer::Plan;
use crate::regression::Regression;
use crate::{MEMORY_LIMIT, Result};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ops::Index;
use std::sync::OnceLock;

/// The most variables in a network.
pub const MAX_VARIABLES: usize = 100_000;
/// The most probabilities in all the tables of a network.
pub const MAX_PROBABILITIES: usize = 1 << 25;
/// The name of the state of a number that never came to be. It is greater than every number.
pub const NEVER: &str = "never";

/// A variable's place in its [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VariableId(pub(crate) u32);

impl VariableId {
    /// Its position in [`Network::variables`].
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn at(index: usize) -> Self {
        Self(index as u32)
    }
}

/// What makes a variable, for [`Network::new`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// Any text.
    pub name: String,
    /// The states' names.
    pub states: Vec<String>,
    /// The parents' names.
    #[serde(default)]
    pub parents: Vec<String>,
    /// A row of probabilities for each state of the parents. The last parent changes fastest.
    pub table: Vec<f64>,
    /// The numbers that the states stand for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numbers: Option<Bins>,
}

/// A property of a run.
#[derive(Clone, Debug)]
pub struct Variable {
    pub(crate) definition: Definition,
    parents: Vec<VariableId>,
    pub(crate) children: Vec<VariableId>,
    /// The neighbour whose state says where in a bin the number lies.
    pub(crate) guide: Option<VariableId>,
    /// For a label, the variables that it is the guide of.
    pub(crate) guided: Vec<VariableId>,
    /// The least probability above zero in the table.
    pub(crate) least: f64,
    /// The first whose inputs are all known answers for it.
    pub(crate) regressions: Vec<Regression>,
}

impl Variable {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// Its states' names. Those of a binned variable ascend, and [`NEVER`] is the last.
    pub fn states(&self) -> &[String] {
        &self.definition.states
    }

    /// The position of the state with this name, if there is one.
    pub(crate) fn state_named(&self, name: &str) -> Option<usize> {
        // States often differ only at their ends, and a byte is cheaper to compare than a text.
        let last = name.as_bytes().last();
        self.states().iter().position(|state| state.as_bytes().last() == last && state == name)
    }

    /// Its parents.
    pub fn parents(&self) -> &[VariableId] {
        &self.parents
    }

    /// As [`Definition::table`]. Each row sums to 1.
    pub fn table(&self) -> &[f64] {
        &self.definition.table
    }

    /// Its bins, if it is a number.
    pub fn bins(&self) -> Option<&Bins> {
        self.definition.numbers.as_ref()
    }

    /// The variables whose very numbers and labels give its best forecast, once they are all known.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.regressions.iter().take(1).flat_map(|own| &own.inputs).map(|input| input.name.as_str())
    }

    /// Whether it is a time, `time(...)`, which [`Watcher::set_now`](crate::Watcher::set_now) bounds.
    pub fn is_time(&self) -> bool {
        self.name().starts_with("time(") && self.name().ends_with(')')
    }
}

/// A Bayesian network. It never changes, so threads can share it.
#[derive(Clone, Debug)]
pub struct Network {
    variables: Vec<Variable>,
    ids: HashMap<String, VariableId>,
    parents_first: Vec<VariableId>,
    annotations: Value,
    plan: OnceLock<Result<Plan>>,
}

impl Network {
    /// Checks the definitions, and scales each row of probabilities to sum to 1.
    pub fn new(definitions: Vec<Definition>) -> Result<Self> {
        ensure!(!definitions.is_empty(), "the network has no variables");
        ensure!(
            definitions.len() <= MAX_VARIABLES,
            "the network has more than the limit of {MAX_VARIABLES} variables"
        );
        ensure!(
            definitions.iter().map(|d| d.table.len()).sum::<usize>() <= MAX_PROBABILITIES,
            "the network has more than the limit of {MAX_PROBABILITIES} probabilities"
        );
        let mut ids = HashMap::default();
        for (index, Definition { name, .. }) in definitions.iter().enumerate() {
            let is_new = ids.insert(name.clone(), VariableId::at(index)).is_none();
            ensure!(is_new, "two variables are named {}", quoted(name));
        }
        let sizes: Vec<usize> = definitions.iter().map(|d| d.states.len()).collect();
        let link = |definition| Variable::new(definition, &ids, &sizes);
        let mut variables = definitions.into_iter().map(link).collect::<Result<Vec<_>>>()?;
        for child in 0..variables.len() {
            if let Some(guide) =
                variables[child].guide.filter(|id| variables[id.index()].bins().is_none())
            {
                variables[guide.index()].guided.push(VariableId::at(child));
            }
            for parent in variables[child].parents.clone() {
                variables[parent.index()].children.push(VariableId::at(child));
            }
        }
        for Variable { definition, parents, children, guide, .. } in &variables {
            ensure!(
                guide.is_none_or(|guide| parents.contains(&guide) || children.contains(&guide)),
                "the guide of {} is neither its parent nor its child",
                quoted(&definition.name)
            );
        }
        let parents_first = parents_first(&variables)?;
        Ok(Self { variables, ids, parents_first, annotations: Value::Null, plan: OnceLock::new() })
    }

    /// Its variables, in the order of their definitions.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Its variables' ids, in the same order.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = VariableId> + Clone + use<> {
        (0..self.variables.len()).map(VariableId::at)
    }

    /// Its variables' ids, each after those of its parents.
    pub fn parents_first(&self) -> &[VariableId] {
        &self.parents_first
    }

    /// The variable with this name.
    pub fn id(&self, name: &str) -> Result<VariableId> {
        let unknown = || unknown_variable(name, self.variables.iter().map(Variable::name));
        self.find(name).ok_or_else(unknown)
    }

    /// The variable with this name, if there is one.
    pub fn find(&self, name: &str) -> Option<VariableId> {
        self.ids.get(name).copied()
    }

    /// Each arc, as a parent and its child.
    pub fn arcs(&self) -> impl Iterator<Item = (VariableId, VariableId)> {
        self.ids().flat_map(|child| self[child].parents.iter().map(move |&parent| (parent, child)))
    }

    /// Whatever its maker attached. This crate only carries it.
    pub fn annotations(&self) -> &Value {
        &self.annotations
    }

    /// Attaches a value, which the JSON keeps.
    pub fn with_annotations(self, annotations: Value) -> Self {
        Self { annotations, ..self }
    }

    pub(crate) fn with_regressions(mut self, regressions: Vec<Regression>) -> Result<Self> {
        for mut regression in regressions {
            let target = regression.prepare(&self)?;
            self.variables[target.index()].regressions.push(regression);
        }
        Ok(self)
    }

    /// The most bytes of tables that inference needs, or [`TooDense`](crate::Error::TooDense) if
    /// that passes [`MEMORY_LIMIT`].
    pub fn inference_memory(&self) -> Result<u64> {
        self.plan().map(Plan::memory)
    }

    pub(crate) fn plan(&self) -> Result<&Plan> {
        let plan = self.plan.get_or_init(|| {
            let sizes: Vec<usize> = self.variables.iter().map(|v| v.states().len()).collect();
            let parents = |v: &Variable| v.parents.iter().map(|id| id.index()).collect();
            Plan::new(&sizes, &self.variables.iter().map(parents).collect::<Vec<_>>(), MEMORY_LIMIT)
        });
        plan.as_ref().map_err(Clone::clone)
    }
}

impl Index<VariableId> for Network {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.index()]
    }
}

impl Variable {
    fn new(
        mut definition: Definition,
        ids: &HashMap<String, VariableId>,
        sizes: &[usize],
    ) -> Result<Self> {
        let Definition { name, states, parents, table, numbers } = &mut definition;
        let name = quoted(name);
        let id = |other: &String| match ids.get(other) {
            Some(&id) => Ok(id),
            None => bail!("{name} refers to {}, which is not a variable", quoted(other)),
        };
        ensure!(!states.is_empty(), "{name} has no states");
        for (names, what) in [(&*states, "state"), (&*parents, "parent")] {
            let mut seen = HashSet::default();
            if let Some(twice) = names.iter().find(|&name| !seen.insert(name)) {
                bail!("{name} has the {what} {} twice", quoted(twice));
            }
        }
        let parents = parents.iter().map(id).collect::<Result<Vec<_>>>()?;
        let needed = parents.iter().fold(states.len(), |n, p| n.saturating_mul(sizes[p.index()]));
        ensure!(
            table.len() == needed,
            "{name} has {} probabilities, but its states and its parents' need {needed}",
            table.len()
        );
        for (number, row) in (1..).zip(table.chunks_mut(states.len())) {
            let sum: f64 = row.iter().sum();
            ensure!(
                row.iter().all(|&p| p >= 0.0) && sum > 0.0 && sum.is_finite(),
                "row {number} of the table of {name} is not a distribution: it has a negative or \
                 infinite probability, or only zeros"
            );
            // A row that is right but for rounding reads back as it was written.
            if (sum - 1.0).abs() > 1e-14 {
                row.iter_mut().for_each(|p| *p /= sum);
            }
        }
        let least = table.iter().copied().filter(|&p| p > 0.0).fold(1.0, f64::min);
        let guide = numbers.as_ref().and_then(|bins| bins.guide.as_ref()).map(id).transpose()?;
        if let Some(bins) = numbers
            && let Err(fault) = bins.prepare(states, guide.map_or(1, |id| sizes[id.index()]))
        {
            bail!("the bins of {name} are wrong: {fault}");
        }
        Ok(Self {
            definition,
            parents,
            children: Vec::new(),
            guide,
            guided: Vec::new(),
            least,
            regressions: Vec::new(),
        })
    }
}

fn parents_first(variables: &[Variable]) -> Result<Vec<VariableId>> {
    let mut waiting: Vec<usize> = variables.iter().map(|v| v.parents.len()).collect();
    let mut order: Vec<_> =
        (0..variables.len()).filter(|&v| waiting[v] == 0).map(VariableId::at).collect();
    let mut next = 0;
    while let Some(&parent) = order.get(next) {
        next += 1;
        for &child in &variables[parent.index()].children {
            waiting[child.index()] -= 1;
            order.extend((waiting[child.index()] == 0).then_some(child));
        }
    }
    let Some(mut stuck) = waiting.iter().position(|&parents| parents > 0) else {
        return Ok(order);
    };
    // Going up through parents that wait must come round.
    let mut seen = vec![false; variables.len()];
    while !std::mem::replace(&mut seen[stuck], true) {
        let mut parents = variables[stuck].parents.iter().map(|id| id.index());
        stuck = parents.find(|&parent| waiting[parent] > 0).unwrap_or(stuck);
    }
    bail!("the arcs make a cycle through {}", quoted(variables[stuck].name()))
}
