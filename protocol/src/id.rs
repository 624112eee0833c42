//! Numbers that identify things, each kind with a type of its own so that none is taken for another.

/// Defines a 32-bit id. Attributes, such as its documentation, go before its name.
#[macro_export]
macro_rules! id_type {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(u32);

        impl $name {
            /// The id with this number.
            #[inline(always)]
            pub const fn new(number: u32) -> Self {
                Self(number)
            }

            /// Its number.
            #[inline(always)]
            pub const fn get(self) -> u32 {
                self.0
            }

            /// Its number, as a position in a table.
            #[inline(always)]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            /// The first `count` ids, in order.
            pub fn first(count: usize) -> impl DoubleEndedIterator<Item = Self> + Clone {
                (0..count as u32).map(Self)
            }
        }

        /// The id that is so many places further on.
        impl ::core::ops::Add<u32> for $name {
            type Output = Self;

            #[inline(always)]
            fn add(self, places: u32) -> Self {
                Self(self.0.wrapping_add(places))
            }
        }

        impl From<$name> for u32 {
            #[inline(always)]
            fn from(id: $name) -> u32 {
                id.0
            }
        }
    };
}

id_type! {
    /// An event as a probe writes it: the low half of the address of a static byte.
    ///
    /// It means something only in the process that wrote it. The ids of one process may wrap around.
    ProbeId
}

impl ProbeId {
    /// What the shared memory holds where no probe has written.
    pub const NONE: Self = Self(0);

    /// The event that this byte stands for.
    #[inline(always)]
    pub fn of(byte: &'static u8) -> Self {
        Self(std::ptr::from_ref(byte).addr() as u32)
    }
}
