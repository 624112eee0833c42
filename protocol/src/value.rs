//! The values that travel beside events.
//!
//! A value is a tag byte and then its contents. Samples store these very bytes, so they cannot change.

use crate::wire::{MAX_VARINT_BYTES, put_varint, take_varint};

/// The longest label that `observe!` takes.
pub const MAX_LABEL_BYTES: usize = 1 << 16;

const AMOUNT: u8 = 0;
const FLAG: u8 = 1;
const NUMBER: u8 = 2;
const LABEL: u8 = 3;

/// The amount of a `cost!`, or the value of an `observe!`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Serialize))]
pub enum Value<'a> {
    /// A cost.
    Amount(u64),
    /// An observed boolean.
    Flag(bool),
    /// An observed number.
    Number(f64),
    /// An observed label.
    Label(&'a str),
}

impl<'a> Value<'a> {
    /// The room that [`Self::write`] needs.
    #[inline]
    pub fn max_bytes(&self) -> usize {
        1 + MAX_VARINT_BYTES + if let Self::Label(label) = self { label.len() } else { 0 }
    }

    /// Writes the value without allocating, and returns its size. `None` if there is too little room.
    #[inline]
    pub fn write(&self, room: &mut [u8]) -> Option<usize> {
        let (tag, room) = room.get_mut(..self.max_bytes())?.split_first_mut()?;
        let size;
        (*tag, size) = match *self {
            Self::Amount(amount) => (AMOUNT, put_varint(amount, room)),
            Self::Flag(flag) => (FLAG, put_varint(flag.into(), room)),
            Self::Number(number) => {
                room[..8].copy_from_slice(&number.to_le_bytes());
                (NUMBER, 8)
            }
            Self::Label(label) => {
                let start = put_varint(label.len() as u64, room);
                room[start..][..label.len()].copy_from_slice(label.as_bytes());
                (LABEL, start + label.len())
            }
        };
        Some(1 + size)
    }

    /// Takes the value at the start of `bytes`. `None` if [`Self::write`] did not put one there.
    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        Some(match *bytes.split_off_first()? {
            AMOUNT => Self::Amount(take_varint(bytes)?),
            FLAG => Self::Flag(take_varint(bytes)? != 0),
            NUMBER => Self::Number(f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)),
            LABEL => {
                let length = take_varint(bytes)?.try_into().ok()?;
                Self::Label(str::from_utf8(bytes.split_off(..length)?).ok()?)
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::wire::tests::seeded())]

        /// Samples of format version 1 were written by postcard.
        #[test]
        fn values_have_the_bytes_that_postcard_gives_them(
            (amount, shift) in (any::<u64>(), 0..64u32),
            flag: bool,
            number in -1e300..1e300f64,
            letters in prop::collection::vec(any::<char>(), 0..200),
        ) {
            let label = String::from_iter(letters);
            let amount = Value::Amount(amount >> shift);
            for value in [amount, Value::Flag(flag), Value::Number(number), Value::Label(&label)] {
                let mut room = vec![0; value.max_bytes()];
                prop_assert_eq!(value.write(&mut room[1..]), None);
                let size = value.write(&mut room).unwrap();
                prop_assert_eq!(&room[..size], postcard::to_stdvec(&value).unwrap());

                let mut unread = &room[..size];
                prop_assert_eq!((Value::take(&mut unread), unread.len()), (Some(value), 0));
                prop_assert_eq!(Value::take(&mut &room[..size - 1]), None);
            }
        }
    }
}
