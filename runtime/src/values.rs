//! The types that `cost!` and `observe!` accept.

/// What [`cost!`](crate::cost) accepts: any integer, or a `bool` as 0 or 1.
///
/// An amount below zero or above `u64::MAX` stops the sampling with an error.
#[diagnostic::on_unimplemented(
    message = "a cost is a whole amount, and `{Self}` is not an integer",
    note = "count in a smaller unit, and round"
)]
pub trait Amount: Copy {
    #[doc(hidden)]
    fn whole(self) -> Option<u64>;
}

/// What [`observe!`](crate::observe) accepts: a number, a `bool`, a `char` or a string.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number, a boolean or a string",
    note = "observe a label for it instead"
)]
pub trait Observable {
    #[doc(hidden)]
    fn show(&self, to: impl FnOnce(Observed<'_>));
}

pub enum Observed<'a> {
    Flag(bool),
    Number(f64),
    Label(&'a str),
}

macro_rules! amounts {
    ($($ty:ty)*) => {$(
        impl Amount for $ty {
            #[inline]
            fn whole(self) -> Option<u64> {
                self.try_into().ok()
            }
        }
    )*};
}
amounts!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<T: Amount> Amount for &T {
    #[inline]
    fn whole(self) -> Option<u64> {
        T::whole(*self)
    }
}

macro_rules! observables {
    ($($($ty:ty),+: |$value:ident| $observed:expr;)*) => {$($(
        impl Observable for $ty {
            #[inline]
            fn show(&self, to: impl FnOnce(Observed<'_>)) {
                let $value = self;
                to($observed)
            }
        }
    )+)*};
}
observables! {
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32: |n| Observed::Number(*n as f64);
    f64: |number| Observed::Number(*number);
    bool: |flag| Observed::Flag(*flag);
    char: |letter| Observed::Label(letter.encode_utf8(&mut [0; 4]));
    str: |label| Observed::Label(label);
}

#[cfg(feature = "alloc")]
observables! {
    alloc::string::String, alloc::boxed::Box<str>, alloc::borrow::Cow<'_, str>: |label| Observed::Label(label);
}

impl<T: Observable + ?Sized> Observable for &T {
    #[inline]
    fn show(&self, to: impl FnOnce(Observed<'_>)) {
        T::show(self, to);
    }
}

impl<T: Observable + ?Sized> Observable for &mut T {
    #[inline]
    fn show(&self, to: impl FnOnce(Observed<'_>)) {
        T::show(self, to);
    }
}
