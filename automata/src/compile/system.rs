//! The system declarations: which processes there are, and how queries name them.

use super::builtins::PRELUDE;
use super::condition::search_for_driven_bounds;
use super::scope::{Symbol, View};
use super::template::Template;
use super::types::Shape;
use super::{Compiler, Type, Uses, Value, fold};
use crate::code::{Element, Expr, Statement};
use crate::document::{self, Document};
use crate::error::{Error, Fallible, Result, Site, Sources, fail};
use crate::limits;
use crate::machine::Visibility;
use crate::network::Network;
use crate::syntax::{Base, Declaration, Kind, Node, Parameter, Parser, parse};
use foldhash::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

/// The functions that are called at the start of each run, in this order.
pub(super) const STARTING_HOOKS: [&str; 2] = ["__ON_CONSTRUCT__", "__ON_BEGIN__"];

/// A name on the `system` line, with a process for each value of its free parameters.
#[derive(Clone)]
pub struct Family {
    ranges: Vec<RangeInclusive<i64>>,
    /// The last parameter changes fastest.
    members: Arc<[View]>,
}

type Argument = ((Value, Site), Uses);

pub fn compile(
    document: &Document,
    sources: Sources,
    constants: &[(&str, &str)],
) -> Result<(Network, Compiler)> {
    let mut compiler = Compiler::new(sources);
    let mut build = || {
        for (name, value) in constants {
            let text = compiler.sources.add(&format!("the value for `{name}`"), value, None);
            compiler.overrides.insert(name.to_string(), parse(&text, Parser::initialiser)?.into());
        }
        Builder::new(&mut compiler, document)?.build(&mut compiler, document)
    };
    let network = build().map_err(|fault| compiler.sources.explain(fault))?;
    match compiler.overrides.keys().min() {
        Some(name) => Err(Error::new(format!("the model has no global constant `{name}`"))),
        None => Ok((network, compiler)),
    }
}

struct Builder<'a> {
    /// Each is parsed on first use.
    templates: HashMap<&'a str, (&'a document::Template, Option<Rc<Template<'a>>>)>,
    /// What templates see.
    globals: View,
    network: Network,
}

impl<'a> Builder<'a> {
    fn new(compiler: &mut Compiler, document: &'a Document) -> Fallible<Self> {
        let (mut network, mut parent) = (Network::default(), None);
        let prelude = [compiler.sources.add("the built-in declarations", PRELUDE, None)];
        for texts in [&prelude[..], &document.declarations] {
            compiler.scopes.open(parent);
            for text in texts {
                for declaration in parse(text, Parser::declarations)? {
                    compiler.declare(&declaration, Visibility::Global, &mut network.setup)?;
                }
            }
            parent = Some(compiler.scopes.view());
        }
        let mut templates = HashMap::default();
        for template in &document.templates {
            if templates.insert(&*template.name, (template, None)).is_some() {
                fail!(template.site, "two templates are called `{}`", template.name);
            }
        }
        Ok(Self { templates, globals: compiler.scopes.view(), network })
    }

    fn build(mut self, compiler: &mut Compiler, document: &Document) -> Fallible<Network> {
        compiler.scopes.open(Some(self.globals));
        let mut names = None;
        for text in &document.system {
            for declaration in parse(text, Parser::declarations)? {
                match declaration {
                    Declaration::System(_, listed) if names.is_none() => names = Some(listed),
                    other => {
                        compiler.declare(&other, Visibility::Global, &mut self.network.setup)?
                    }
                }
            }
        }
        let Some(names) = names.filter(|names| !names.is_empty()) else {
            let site = document.system.last().map_or(document.site, |text| text.site);
            fail!(site, "the model has no line `system A, B;` that lists its processes");
        };
        let mut families = HashMap::default();
        for (name, site) in names {
            let family = self.family(compiler, &name, site)?;
            if families.insert(name.clone(), family).is_some() {
                fail!(site, "`{name}` is listed twice");
            }
        }
        for (name, own) in STARTING_HOOKS.into_iter().zip(std::mem::take(&mut compiler.own_hooks)) {
            self.network
                .setup
                .extend(compiler.hook(name)?.into_iter().chain(own).map(Statement::Evaluate));
        }
        search_for_driven_bounds(&mut self.network.locations);
        self.network.before_step = compiler.hook("before_update")?;
        self.network.after_step = compiler.hook("after_update")?;
        // Unlike a process, a query must watch the variables of processes.
        (compiler.families, compiler.functions) = (families, Default::default());
        self.network.listeners.resize(compiler.machine.values.len(), Vec::new());
        Ok(self.network)
    }

    fn template(&mut self, name: &str, site: Site) -> Fallible<Rc<Template<'a>>> {
        match self.templates.get_mut(name) {
            None => fail!(site, "there is no template or instance `{name}`"),
            Some((_, Some(parsed))) => Ok(parsed.clone()),
            Some((written, parsed)) => {
                Ok(parsed.insert(Rc::new(Template::parse(written)?)).clone())
            }
        }
    }

    fn family(&mut self, compiler: &mut Compiler, name: &str, site: Site) -> Fallible<Family> {
        let ranges_of = |this: &mut Compiler, parameters: &[Parameter]| -> Fallible<Vec<_>> {
            let range = |parameter: &Parameter| match this.parameter_type(parameter)? {
                Type::Int { low, high }
                    if !parameter.is_reference && !matches!(parameter.ty.base, Base::Int(None)) =>
                {
                    Ok(low as i64..=high as i64)
                }
                _ => {
                    let parameter = &parameter.declarator.name;
                    fail!(
                        site,
                        "`{name}` needs an argument for `{parameter}`, as in `P = {name}(…);`"
                    )
                }
            };
            parameters.iter().map(range).collect()
        };
        let ranges = match compiler.scopes.find(name).cloned() {
            Some(Symbol::Instance(instance, view)) => {
                compiler.seeing(view, |this| ranges_of(this, &instance.parameters))?
            }
            _ => {
                let template = self.template(name, site)?;
                compiler.seeing(self.globals, |this| ranges_of(this, &template.parameters))?
            }
        };
        let length = |range: &RangeInclusive<i64>| range.size_hint().0;
        let count = ranges.iter().map(length).fold(1, usize::saturating_mul);
        if count > limits::PROCESSES - self.network.processes.len() {
            fail!(
                site,
                "with `{name}`, the system passes the limit of {} processes",
                limits::PROCESSES
            );
        }
        let members = (0..count).map(|index| {
            let mut stride = count;
            let values = ranges.iter().map(|range| {
                stride /= length(range);
                range.start() + (index / stride % length(range)) as i64
            });
            let values: Vec<i64> = values.collect();
            let title = match values.iter().map(i64::to_string).collect::<Vec<_>>().join(",") {
                listed if listed.is_empty() => name.to_owned(),
                listed => format!("{name}({listed})"),
            };
            let arguments =
                values.iter().map(|&value| ((Value::whole(value as f64), site), Uses::default()));
            self.instantiate(compiler, &title, (name, site), arguments.collect())
        });
        Ok(Family { members: members.collect::<Fallible<_>>()?, ranges })
    }

    /// Follows instances down to a template, and gives the names of its process.
    fn instantiate(
        &mut self,
        compiler: &mut Compiler,
        title: &str,
        (name, site): (&str, Site),
        arguments: Vec<Argument>,
    ) -> Fallible<View> {
        let pass = |this: &mut Compiler, parameters: &[Parameter], network: &mut Network| {
            if arguments.len() != parameters.len() {
                fail!(
                    site,
                    "`{name}` takes {} arguments, not {}",
                    parameters.len(),
                    arguments.len()
                );
            }
            this.scopes.open(Some(this.scopes.view()));
            parameters
                .iter()
                .zip(arguments)
                .try_for_each(|(to, given)| this.pass(to, given, &mut network.setup))
        };
        let Some(Symbol::Instance(instance, view)) = compiler.scopes.find(name).cloned() else {
            let template = self.template(name, site)?;
            return compiler.seeing(self.globals, |this| {
                pass(this, &template.parameters, &mut self.network)?;
                this.process(title, &template, &mut self.network).map(|()| this.scopes.view())
            });
        };
        compiler.seeing(view, |this| {
            pass(this, &instance.parameters, &mut self.network)?;
            let argument =
                |node: &Node| this.noting_uses(|this| Ok((this.expression(node)?, node.site)));
            let arguments = instance.arguments.iter().map(argument).collect::<Fallible<_>>()?;
            let template = (&*instance.template.0, instance.template.1);
            this.nested(site, |this| self.instantiate(this, title, template, arguments))
        })
    }
}

impl Compiler {
    /// Compiles `owner.name` from what the name is there, if the owner is a process.
    pub(super) fn in_process(
        &mut self,
        owner: &Node,
        name: &str,
        mut compile: impl FnMut(&mut Self, Option<Symbol>) -> Fallible<Value>,
    ) -> Fallible<Option<Value>> {
        let Some((title, Family { members, .. }, index)) = self.process_named(owner)? else {
            return Ok(None);
        };
        let mut member = |this: &mut Self, view| match this.scopes.find_in(view, name).cloned() {
            None => fail!(owner.site, "`{title}` has no location, variable or function `{name}`"),
            symbol => this.nested(owner.site, |this| compile(this, symbol)),
        };
        if let Some(index) = index.constant() {
            return member(self, members[index as usize]).map(Some);
        }
        let options =
            members.iter().map(|&view| member(self, view)).collect::<Fallible<Vec<_>>>()?;
        let Value { ty, access, .. } = options[0].clone();
        if !options.iter().all(|option| option.ty.matches(&ty) && option.access == access) {
            fail!(
                owner.site,
                "`{name}` differs between these processes, so name one by a constant"
            );
        }
        let expr =
            Expr::Pick(Box::new(index), options.into_iter().map(|option| option.expr).collect());
        Ok(Some(Value { expr, ty, access }))
    }

    /// The family that `P` or `P(i)` names, and the index within it.
    #[inline(never)]
    fn process_named<'a>(&mut self, node: &'a Node) -> Fallible<Option<(&'a str, Family, Expr)>> {
        let (title, arguments) = match &node.kind {
            Kind::Call(callee, arguments) => (callee.name(), &arguments[..]),
            _ => (node.name(), &[][..]),
        };
        let Some((title, family)) =
            title.and_then(|title| Some((title, self.families.get(title)?.clone())))
        else {
            return Ok(None);
        };
        if let Some(Symbol::Value(nearer)) = self.scopes.find(title)
            && matches!(nearer.ty.shape(), Some(Shape::Struct(_)))
        {
            return Ok(None);
        }
        if arguments.len() != family.ranges.len() {
            fail!(
                node.site,
                "`{title}` takes {} arguments, not {}",
                family.ranges.len(),
                arguments.len()
            );
        }
        let (mut base, mut stride) = (Expr::Const(0.0), family.members.len() as f64);
        for (argument, range) in arguments.iter().zip(&family.ranges) {
            let (low, high, site) = (*range.start() as f64, *range.end() as f64, argument.site);
            stride /= high - low + 1.0;
            self.reach(arguments.len(), site)?;
            base = fold::element(Element {
                base,
                index: self.integer(argument)?,
                low,
                high,
                stride,
                site,
            });
        }
        Ok(Some((title, family, base)))
    }
}
