//! UPPAAL's language as written: its trees, and the parser that builds them.

mod declarations;
mod expressions;
mod parser;
pub mod query;
mod temporal;

pub use parser::{Parser, parse};

use crate::code::{Operator, Relation};
use crate::error::Site;
use foldhash::HashSet;
use std::sync::Arc;

/// An expression.
pub struct Node {
    pub kind: Kind,
    pub site: Site,
}

impl Node {
    /// The name that is all of it.
    pub fn name(&self) -> Option<&str> {
        if let Kind::Name(name) = &self.kind { Some(name) } else { None }
    }
}

pub enum Kind {
    Int(f64),
    Real(f64),
    Bool(bool),
    Name(String),
    /// An array and an index.
    Index(Box<[Node; 2]>),
    Member(Box<Node>, String),
    Call(Box<Node>, Vec<Node>),
    /// `x'`
    Rate(Box<Node>),
    Not(Box<Node>),
    Arithmetic(Operator, Box<[Node; 2]>),
    Compare(Relation, Box<[Node; 2]>),
    /// `a && b && c`, or the same with `||`.
    Join(Joint, Vec<Node>),
    Quantified(Joint, Box<Binding>, Box<Node>),
    /// `a ? b : c`
    Choose(Box<[Node; 3]>),
    /// `a = b`, `a += b` or `++a`.
    Assign(Option<Operator>, Box<[Node; 2]>),
    /// `a++`, which is `a += 1` with the old value as its own.
    Postfix(Operator, Box<[Node; 2]>),
    /// `{a, b}`, in an initialiser.
    List(Vec<Node>),
    /// `name: a`, in such a list.
    Field(String, Box<Node>),
    /// `a, b`, as the condition of a statement.
    Sequence(Vec<Node>),
    Temporal(Box<Temporal>),
}

/// An operator of MITL. The two nodes in brackets are the bounds on time.
pub enum Temporal {
    Next(Node),
    Eventually([Node; 2], Node),
    Always([Node; 2], Node),
    Until(Node, [Node; 2], Node),
    Release(Node, [Node; 2], Node),
}

/// How many values become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joint {
    All,
    Any,
    Sum,
}

/// `i : id_t`
pub struct Binding {
    pub name: String,
    pub range: TypeName,
}

pub struct TypeName {
    pub base: Base,
    pub is_const: bool,
    pub site: Site,
}

pub enum Base {
    Void,
    Bool,
    Int(Option<Box<[Node; 2]>>),
    Scalar(Box<Node>),
    Double,
    Clock,
    Channel { urgent: bool, broadcast: bool },
    Struct(Vec<Variables>),
    Named(String),
}

/// `int a, b[2] = {1, 2}`
pub struct Variables {
    pub ty: TypeName,
    pub declarators: Vec<Declarator>,
}

pub struct Declarator {
    pub name: String,
    pub site: Site,
    pub dimensions: Vec<Dimension>,
    pub initial: Option<Node>,
}

pub enum Dimension {
    /// A length, or the name of a type.
    Length(Node),
    Range(TypeName),
}

pub struct Parameter {
    pub ty: TypeName,
    pub is_reference: bool,
    pub declarator: Declarator,
}

pub struct Function {
    pub name: String,
    pub site: Site,
    pub result: TypeName,
    pub parameters: Vec<Parameter>,
    pub body: Body,
}

/// The statements of a function or a loop.
pub struct Body {
    pub statement: Box<Statement>,
    /// The names that it assigns, or passes to a call.
    pub may_change: HashSet<String>,
}

/// `Name(parameters) = Template(arguments);`
pub struct Instance {
    pub name: String,
    pub site: Site,
    pub parameters: Vec<Parameter>,
    pub template: (String, Site),
    pub arguments: Vec<Node>,
}

pub enum Declaration {
    Variables(Variables),
    Types(Variables),
    Function(Arc<Function>),
    Instance(Arc<Instance>),
    System(Site, Vec<(String, Site)>),
}

pub enum Statement {
    Declare(Declaration),
    Evaluate(Vec<Node>),
    Block(Vec<Statement>),
    /// Conditions with their branches, and the last `else`.
    If(Vec<(Node, Statement)>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    Iterate(Box<Binding>, Body),
    Return(Option<Node>, Site),
    Assert(Node),
    Break(Site),
    Continue(Site),
}

/// `for`, `while` or `do`.
pub struct Loop {
    pub site: Site,
    pub start: Statement,
    pub condition: Option<Node>,
    pub tests_first: bool,
    pub advance: Vec<Node>,
    pub body: Body,
}

/// `c!` or `c?`
pub struct Sync {
    pub channel: Node,
    pub sends: bool,
}
