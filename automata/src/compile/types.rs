//! Types, and the cells that their values take.

use super::Compiler;
use super::scope::Symbol;
use crate::code::Address;
use crate::error::{Fallible, Site, fail};
use crate::limits;
use crate::machine::{FRESH_CLOCK, Slot, Visibility};
use crate::syntax::{Base, Declarator, Dimension, TypeName, Variables};
use std::ops::RangeInclusive;
use std::sync::Arc;

#[derive(Clone)]
pub enum Type {
    Void,
    Bool,
    Int { low: f64, high: f64 },
    Double,
    Clock,
    Channel { urgent: bool, broadcast: bool },
    Compound(Arc<Compound>),
}

pub struct Compound {
    pub shape: Shape,
    size: u32,
    depth: usize,
    /// Whether it holds only numbers, and so can be copied.
    is_plain: bool,
}

pub enum Shape {
    Array {
        low: f64,
        high: f64,
        element: Type,
    },
    /// Each field with its offset.
    Struct(Vec<(String, u32, Type)>),
}

impl Type {
    /// What arithmetic gives, and the type of `const int`.
    pub const WHOLE: Self = Self::Int { low: i32::MIN as f64, high: i32::MAX as f64 };
    const INT: Self = Self::Int { low: i16::MIN as f64, high: i16::MAX as f64 };

    pub fn size(&self) -> u32 {
        match self {
            Self::Compound(compound) => compound.size,
            Self::Clock => FRESH_CLOCK.len() as u32,
            _ => 1,
        }
    }

    pub fn shape(&self) -> Option<&Shape> {
        if let Self::Compound(compound) = self { Some(&compound.shape) } else { None }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Bool | Self::Int { .. })
    }

    pub fn is_number(&self) -> bool {
        self.is_whole() || matches!(self, Self::Double | Self::Clock)
    }

    pub fn is_plain(&self) -> bool {
        match self {
            Self::Compound(compound) => compound.is_plain,
            _ => self.is_whole() || matches!(self, Self::Double),
        }
    }

    /// Whether the two are laid out alike. Ranges are checked by the cells themselves.
    pub fn matches(&self, other: &Self) -> bool {
        let (Self::Compound(a), Self::Compound(b)) = (self, other) else {
            let is_same_kind = std::mem::discriminant(self) == std::mem::discriminant(other);
            return is_same_kind || (self.is_whole() && other.is_whole());
        };
        match (&a.shape, &b.shape) {
            _ if Arc::ptr_eq(a, b) => true,
            _ if a.size != b.size => false,
            (Shape::Array { element: a, .. }, Shape::Array { element: b, .. }) => a.matches(b),
            (Shape::Struct(a), Shape::Struct(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && a.2.matches(&b.2))
            }
            _ => false,
        }
    }

    /// For messages.
    pub fn noun(&self) -> String {
        match (self, self.shape()) {
            (_, Some(Shape::Array { low, high, .. })) => {
                return format!("an array of {}", high - low + 1.0);
            }
            (Self::Compound(_), _) => "a struct",
            (Self::Void, _) => "nothing (`void`)",
            (Self::Bool, _) => "a boolean",
            (Self::Int { .. }, _) => "an integer",
            (Self::Double, _) => "a double",
            (Self::Clock, _) => "a clock",
            (Self::Channel { .. }, _) => "a channel",
        }
        .to_owned()
    }

    fn compound(shape: Shape, site: Site) -> Fallible<Self> {
        let (parts, copies): (Vec<&Self>, f64) = match &shape {
            Shape::Array { low, high, element } => (vec![element], high - low + 1.0),
            Shape::Struct(fields) => (fields.iter().map(|field| &field.2).collect(), 1.0),
        };
        let size = copies * parts.iter().map(|part| f64::from(part.size())).sum::<f64>();
        let depth_of = |part: &&Self| if let Self::Compound(part) = part { part.depth } else { 0 };
        let depth = 1 + parts.iter().map(depth_of).max().unwrap_or(0);
        if size < 1.0 {
            fail!(site, "an array or a struct cannot be empty");
        } else if size > limits::CELLS as f64 {
            fail!(site, "this holds {size} numbers, over the limit of {}", limits::CELLS);
        } else if depth > limits::STRUCTURE_DEPTH {
            fail!(site, "the type nests deeper than the limit of {}", limits::STRUCTURE_DEPTH);
        }
        let is_plain = parts.iter().all(|part| part.is_plain());
        Ok(Self::Compound(Arc::new(Compound { shape, size: size as u32, depth, is_plain })))
    }
}

impl Compiler {
    pub(super) fn resolve(&mut self, name: &TypeName) -> Fallible<Type> {
        let int = |low: f64, high: f64| match low <= high {
            true => Ok(Type::Int { low, high }),
            false => fail!(name.site, "the range from {low} to {high} is empty"),
        };
        Ok(match &name.base {
            Base::Void => Type::Void,
            Base::Bool => Type::Bool,
            Base::Int(None) if name.is_const => Type::WHOLE,
            Base::Int(None) => Type::INT,
            Base::Int(Some(ends)) => {
                int(self.whole_constant(&ends[0])?, self.whole_constant(&ends[1])?)?
            }
            Base::Scalar(size) => int(0.0, self.whole_constant(size)? - 1.0)?,
            Base::Double => Type::Double,
            Base::Clock => Type::Clock,
            &Base::Channel { urgent, broadcast } => Type::Channel { urgent, broadcast },
            Base::Struct(fields) => {
                self.nested(name.site, |this| this.structure(fields, name.site))?
            }
            Base::Named(word) => match self.scopes.find(word) {
                Some(Symbol::Type(ty)) => ty.clone(),
                _ => fail!(name.site, "`{word}` is not a type"),
            },
        })
    }

    fn structure(&mut self, groups: &[Variables], site: Site) -> Fallible<Type> {
        let (mut fields, mut offset) = (Vec::new(), 0u32);
        for Variables { ty, declarators } in groups {
            let base = self.resolve(ty)?;
            for declarator in declarators {
                let ty = self.declared_type(&base, declarator)?;
                let next = offset.saturating_add(ty.size());
                fields.push((declarator.name.clone(), std::mem::replace(&mut offset, next), ty));
            }
        }
        Type::compound(Shape::Struct(fields), site)
    }

    /// A base type with a declarator's dimensions.
    pub(super) fn declared_type(&mut self, base: &Type, declarator: &Declarator) -> Fallible<Type> {
        self.grow(1, declarator.site)?;
        if matches!(base, Type::Void) {
            fail!(declarator.site, "only a function can be `void`");
        }
        declarator.dimensions.iter().try_rfold(base.clone(), |element, dimension| {
            let range = match dimension {
                Dimension::Range(name) => self.range(name)?,
                Dimension::Length(node) => {
                    match node.name().and_then(|name| self.scopes.find(name)) {
                        Some(Symbol::Type(ty)) => values_of(ty, node.site)?,
                        _ => 0..=self.whole_constant(node)? as i64 - 1,
                    }
                }
            };
            let (low, high) = (*range.start() as f64, *range.end() as f64);
            Type::compound(Shape::Array { low, high, element }, declarator.site)
        })
    }

    /// The values of an integer type.
    pub(super) fn range(&mut self, name: &TypeName) -> Fallible<RangeInclusive<i64>> {
        values_of(&self.resolve(name)?, name.site)
    }

    pub(super) fn allocate(
        &mut self,
        (name, site): (&str, Site),
        ty: &Type,
        visibility: Visibility,
    ) -> Fallible<Address> {
        if self.machine.values.len() + ty.size() as usize > limits::CELLS {
            fail!(site, "the model's variables hold over the limit of {} numbers", limits::CELLS);
        }
        let address = self.machine.name_next(name);
        self.push_cells(ty, visibility);
        Ok(address)
    }

    fn push_cells(&mut self, ty: &Type, visibility: Visibility) {
        let (low, high) = match (ty, ty.shape()) {
            (_, Some(Shape::Array { low, high, element })) => {
                return (*low as i64..=*high as i64)
                    .for_each(|_| self.push_cells(element, visibility));
            }
            (_, Some(Shape::Struct(fields))) => {
                return fields.iter().for_each(|field| self.push_cells(&field.2, visibility));
            }
            (&Type::Int { low, high }, _) => (low, high),
            (Type::Bool, _) => (0.0, 1.0),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        };
        let slot = Slot { low, high, visibility };
        match ty {
            Type::Clock => FRESH_CLOCK.into_iter().for_each(|value| self.machine.push(slot, value)),
            _ => self.machine.push(slot, slot.default_value()),
        }
    }
}

fn values_of(ty: &Type, site: Site) -> Fallible<RangeInclusive<i64>> {
    match *ty {
        Type::Int { low, high } => Ok(low as i64..=high as i64),
        Type::Bool => Ok(0..=1),
        _ => fail!(site, "expected a range of integers, but this is {}", ty.noun()),
    }
}
