//! The functions and constants that every model has.

use super::{Compiler, Type, Value, fold};
use crate::code::{Builtin, Expr, Operator, Shape};
use crate::error::{Fallible, Site, fail};
use crate::syntax::Node;
use p2vlmc::RunRng;
use rand::RngExt;
use rand_distr::{Beta, Distribution, Gamma, Normal, Poisson, Triangular, Weibull};
use std::num::FpCategory;

pub const PRELUDE: &str = "
    const int INT8_MIN = -128, INT8_MAX = 127, UINT8_MAX = 255;
    const int INT16_MIN = -32768, INT16_MAX = 32767, UINT16_MAX = 65535;
    const int INT32_MIN = -2147483648, INT32_MAX = 2147483647;
    typedef int[INT8_MIN, INT8_MAX] int8_t;
    typedef int[0, UINT8_MAX] uint8_t;
    typedef int[INT16_MIN, INT16_MAX] int16_t;
    typedef int[0, UINT16_MAX] uint16_t;
    typedef int[INT32_MIN, INT32_MAX] int32_t;
    const double FLT_MIN = exp2(-126), FLT_MAX = 3.4028234663852886e38;
    const double DBL_MIN = exp2(-1022), DBL_MAX = 1.7976931348623157e308;
    const double M_PI = 3.141592653589793, M_PI_2 = M_PI / 2, M_PI_4 = M_PI / 4;
    const double M_1_PI = 1 / M_PI, M_2_PI = 2 / M_PI, M_2_SQRTPI = 2 / sqrt(M_PI);
    const double M_E = 2.718281828459045, M_LN2 = ln(2), M_LN10 = ln(10);
    const double M_LOG2E = 1 / M_LN2, M_LOG10E = log10(M_E);
    const double M_SQRT2 = sqrt(2), M_SQRT1_2 = sqrt(0.5);";

fn draw<E>(law: Result<impl Distribution<f64>, E>, rng: &mut RunRng) -> Option<f64> {
    law.ok().map(|law| law.sample(rng))
}

/// As the GNU C library numbers the classes.
fn class_number(number: f64) -> f64 {
    match number.classify() {
        FpCategory::Nan => 0.0,
        FpCategory::Infinite => 1.0,
        FpCategory::Zero => 2.0,
        FpCategory::Subnormal => 3.0,
        FpCategory::Normal => 4.0,
    }
}

/// A function and how many arguments it takes.
fn find(name: &str) -> Option<(usize, Builtin)> {
    use Builtin::Random;
    let shape = match name {
        "sin" | "cos" | "tan" => Shape::Periodic,
        "fint" | "ceil" | "floor" | "trunc" | "round" => Shape::Rounding,
        "fmod" => Shape::Remainder,
        _ => Shape::Smooth,
    };
    let pure = |function| Builtin::Pure(function, shape);
    macro_rules! as_in_c {
        ($($unary:ident)+; $($binary:ident)+) => {
            match name {
                $(stringify!($unary) => (1, pure(|[x, ..]| libm::$unary(x))),)+
                $(stringify!($binary) => (2, pure(|[x, y, _]| libm::$binary(x, y))),)+
                _ => return None,
            }
        };
    }
    Some(match name {
        "abs" | "fabs" => (1, pure(|[x, ..]| x.abs())),
        "ln" => (1, pure(|[x, ..]| libm::log(x))),
        // Unlike C's.
        "log" => (1, pure(|[x, ..]| libm::log10(x))),
        "fint" => (1, pure(|[x, ..]| x.trunc() + 0.0)),
        "ilogb" => (1, pure(|[x, ..]| libm::ilogb(x).into())),
        "logb" => (
            1,
            pure(|[x, ..]| {
                if x.is_finite() && x != 0.0 { libm::ilogb(x).into() } else { libm::log2(x.abs()) }
            }),
        ),
        "fpclassify" => (1, pure(|[x, ..]| class_number(x))),
        "isunordered" => (2, pure(|[x, y, _]| (x.is_nan() || y.is_nan()).into())),
        "ldexp" => (2, pure(|[x, y, _]| libm::ldexp(x, y as i32))),
        "fma" => (3, pure(|[x, y, z]| libm::fma(x, y, z))),
        "signbit" => (1, pure(|[x, ..]| x.is_sign_negative().into())),
        "isfinite" => (1, pure(|[x, ..]| x.is_finite().into())),
        "isinf" => (1, pure(|[x, ..]| x.is_infinite().into())),
        "isnan" => (1, pure(|[x, ..]| x.is_nan().into())),
        "isnormal" => (1, pure(|[x, ..]| x.is_normal().into())),
        "random" => (1, Random(|[most, ..], rng| Some(most * rng.random::<f64>()))),
        "random_normal" | "normal" => {
            (2, Random(|[mean, sd, _], rng| draw(Normal::new(mean, sd), rng)))
        }
        "random_poisson" => (
            1,
            Random(
                |[mean, ..], rng| {
                    if mean == 0.0 { Some(0.0) } else { draw(Poisson::new(mean), rng) }
                },
            ),
        ),
        "random_arcsine" => (
            2,
            Random(|[from, to, _], rng| {
                draw(Beta::new(0.5, 0.5), rng).map(|share| from + share * (to - from))
            }),
        ),
        "random_beta" => {
            (2, Random(|[a, b, _], rng| (a + b).is_finite().then(|| draw(Beta::new(a, b), rng))?))
        }
        "random_gamma" => (2, Random(|[shape, scale, _], rng| draw(Gamma::new(shape, scale), rng))),
        "random_weibull" => {
            (2, Random(|[shape, scale, _], rng| draw(Weibull::new(scale, shape), rng)))
        }
        "random_tri" => {
            (3, Random(|[from, mode, to], rng| draw(Triangular::new(from, to, mode), rng)))
        }
        _ => as_in_c!(
            exp exp2 expm1 log10 log2 log1p sqrt cbrt sin cos tan asin acos atan sinh cosh tanh
            asinh acosh atanh erf erfc tgamma lgamma ceil floor trunc round;
            fmod fmax fmin fdim pow hypot atan2 nextafter copysign
        ),
    })
}

impl Compiler {
    #[inline(never)]
    pub(super) fn builtin(&mut self, name: &str, nodes: &[Node], site: Site) -> Fallible<Value> {
        let Some((arity, builtin)) = find(name) else { fail!(site, "`{name}` is not declared") };
        // UPPAAL's grammar gives `isunordered` one argument, and C gives it two.
        if nodes.len() != arity && (name, nodes.len()) != ("isunordered", 1) {
            fail!(site, "`{name}` takes {arity} arguments, not {}", nodes.len());
        }
        let arguments =
            nodes.iter().map(|node| self.operand(node)).collect::<Fallible<Vec<_>>>()?;
        let ty = match name {
            "abs" if arguments[0].ty.is_whole() => Type::WHOLE,
            "fint" | "ilogb" | "fpclassify" => Type::WHOLE,
            "signbit" | "isfinite" | "isinf" | "isnan" | "isnormal" | "isunordered" => Type::Bool,
            _ => Type::Double,
        };
        // As operators, these can be followed exactly while clocks run.
        if let Some(operator) = match name {
            "abs" | "fabs" => Some(Operator::Distance),
            "fmin" => Some(Operator::Min),
            "fmax" => Some(Operator::Max),
            _ => None,
        } {
            let mut operands = arguments.into_iter().map(|value| value.expr);
            let [a, b] = [(); 2].map(|()| operands.next().unwrap_or(Expr::Const(0.0)));
            return Ok(Value::computed(fold::arithmetic(operator, a, b, site), ty));
        }
        let is_random = matches!(builtin, Builtin::Random(_));
        self.uses.chance |= is_random;
        let is_known = !is_random && arguments.iter().all(|value| value.expr.constant().is_some());
        let call =
            Expr::Builtin(site, builtin, arguments.into_iter().map(|value| value.expr).collect());
        Ok(Value::computed(if is_known { Expr::Const(self.evaluate(&call)?) } else { call }, ty))
    }
}
