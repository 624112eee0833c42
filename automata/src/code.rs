//! Compiled expressions and statements.
//!
//! Names, types and constants are gone. Every value is an `f64`, which holds each integer of 32 bits
//! exactly, and the value of an array or a struct is the address of its first cell.

use crate::error::Site;
use p2vlmc::RunRng;
use std::sync::Arc;

/// The index of a cell of the machine's memory.
pub type Address = u32;

#[derive(Clone, Debug)]
pub enum Expr {
    Const(f64),
    /// A cell that nobody need watch: a function's variable, or a process's own.
    Local(Address),
    Cell(Address),
    /// The cell at a computed address.
    Load(Box<Expr>),
    /// The clock at an address.
    Clock(Box<Expr>),
    /// The address of an array's element.
    Element(Box<Element>),
    /// The option that the first expression numbers.
    Pick(Box<Expr>, Box<[Expr]>),
    Not(Box<Expr>),
    Arithmetic(Operator, Site, Box<[Expr; 2]>),
    Compare(Relation, Box<[Expr; 2]>),
    /// A comparison that involves clocks, and so may change during a delay.
    Race(Relation, Box<[Expr; 2]>),
    /// Whether this many cells are the same, from two addresses.
    Same(u32, Site, Box<[Expr; 2]>),
    All(Box<[Expr]>),
    Any(Box<[Expr]>),
    Sum(Box<[Expr]>),
    Choose(Box<[Expr; 3]>),
    /// An address and a value.
    Store(Site, Box<[Expr; 2]>),
    SetClock(Site, Box<[Expr; 2]>),
    /// `a += b`. Its own value is the old one or the new.
    Modify {
        operator: Operator,
        yields_old: bool,
        site: Site,
        operands: Box<[Expr; 2]>,
    },
    /// Copies this many cells to the first address from the second.
    Copy(u32, Site, Box<[Expr; 2]>),
    Call(Site, Arc<Function>, Box<[Expr]>),
    Builtin(Site, Builtin, Box<[Expr]>),
}

#[derive(Clone, Debug)]
pub struct Element {
    pub base: Expr,
    pub index: Expr,
    pub low: f64,
    pub high: f64,
    pub stride: f64,
    pub site: Site,
}

/// Takes up to three arguments.
#[derive(Clone, Copy, Debug)]
pub enum Builtin {
    Pure(fn([f64; 3]) -> f64, Shape),
    /// Gives nothing if the arguments describe no distribution.
    Random(fn([f64; 3], &mut RunRng) -> Option<f64>),
}

/// Where a built-in function can change suddenly, while its arguments change smoothly.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Only where an argument is near zero.
    Smooth,
    /// Again and again, within any stretch of a few radians.
    Periodic,
    /// Where its argument is a multiple of a half.
    Rounding,
    /// Where the quotient of its arguments is whole.
    Remainder,
}

/// The language has no recursion, so a function's variables have fixed addresses.
#[derive(Debug)]
pub struct Function {
    pub parameters: Vec<Address>,
    pub body: Vec<Statement>,
    /// What a call costs, towards the limit on a step's work.
    pub size: u64,
}

#[derive(Debug)]
pub enum Statement {
    Evaluate(Expr),
    /// Gives the cells from an address their default values.
    Clear(Address, u32),
    /// Runs the first branch whose condition holds.
    If(Vec<(Expr, Vec<Statement>)>),
    Loop(Box<Loop>),
    Return(Expr),
    Break,
    Continue,
    Fail(Site, &'static str),
}

#[derive(Debug)]
pub struct Loop {
    pub site: Site,
    pub condition: Expr,
    pub tests_first: bool,
    pub body: Vec<Statement>,
    pub advance: Vec<Expr>,
    /// What a round costs.
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
    /// The absolute difference.
    Distance,
    WholeMultiply,
    WholeDivide,
    WholePower,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
}

impl Operator {
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> Result<f64, &'static str> {
        /// Up to here, an `f64` holds every integer.
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let exact =
            |whole: f64| if whole.abs() < EXACT { Ok(whole) } else { Err("integer overflow") };
        let whole = || (a as i64, b as i64);
        Ok(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => libm::pow(a, b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Distance => (a - b).abs(),
            Self::WholeMultiply => exact(a * b + 0.0)?,
            Self::WholePower => exact(libm::pow(a, b).trunc())?,
            Self::WholeDivide => whole().0.checked_div(whole().1).ok_or("division by zero")? as f64,
            Self::Remainder => whole().0.checked_rem(whole().1).ok_or("division by zero")? as f64,
            Self::ShiftLeft | Self::ShiftRight if b < 0.0 => return Err("a negative shift"),
            Self::ShiftLeft => f64::from((whole().0 as i32).unbounded_shl(b as u32)),
            Self::ShiftRight => whole().0.unbounded_shr(b as u32) as f64,
            Self::BitAnd => (whole().0 & whole().1) as f64,
            Self::BitOr => (whole().0 | whole().1) as f64,
            Self::BitXor => (whole().0 ^ whole().1) as f64,
        })
    }
}

/// The outcomes of a comparison that satisfy it, as bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relation(u8);

impl Relation {
    pub const LESS: Self = Self(0b0001);
    pub const EQUAL: Self = Self(0b0010);
    pub const GREATER: Self = Self(0b0100);
    pub const AT_MOST: Self = Self(0b0011);
    pub const AT_LEAST: Self = Self(0b0110);
    /// The fourth bit is for NaN.
    pub const UNEQUAL: Self = Self(0b1101);

    #[inline]
    pub fn holds(self, a: f64, b: f64) -> bool {
        let outcome = 3 - 2 * u8::from(a <= b) - u8::from(a < b) - u8::from(a > b);
        self.0 >> outcome & 1 != 0
    }

    #[inline]
    pub fn allows(self, outcome: Self) -> bool {
        self.0 & outcome.0 != 0
    }

    /// The same relation, with its sides exchanged.
    #[inline]
    pub fn flipped(self) -> Self {
        Self(self.0 & 0b1010 | (self.0 & 1) << 2 | self.0 >> 2 & 1)
    }
}

impl Expr {
    pub fn constant(&self) -> Option<f64> {
        match *self {
            Self::Const(value) => Some(value),
            _ => None,
        }
    }

    pub fn address(address: Address) -> Self {
        Self::Const(address.into())
    }
}
