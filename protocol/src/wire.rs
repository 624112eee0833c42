//! Messages as bytes. Both ends are of one release, so nothing here has to stay as it is.

use crate::counting::{Errand, Hello, Places, Replaced, StandIn};
use crate::{Block, BlockId, BlockKind, Catalogue, CodeHash, Description, Function};
use crate::{Input, InputList, ProbeId, Request, Site};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;

/// Something that can be sent.
pub trait Wire: Sized {
    /// Appends its bytes.
    fn put(&self, bytes: &mut Vec<u8>);
    /// Takes what [`Self::put`] appended from the start of `bytes`.
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

/// Sends a message, after its length.
pub fn send(mut stream: impl Write, message: &impl Wire) -> io::Result<()> {
    let mut frame = vec![0; 4];
    message.put(&mut frame);
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

/// Receives a message.
pub fn receive<T: Wire>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut message = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut message)?;
    T::take(&mut &message[..]).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

pub const MAX_VARINT_BYTES: usize = 10;

/// Writes seven bits in each byte, lowest first, with the top bit set in all but the last (LEB128).
#[inline]
pub fn put_varint(mut number: u64, room: &mut [u8]) -> usize {
    let mut size = 0;
    while number >= 0x80 {
        room[size] = number as u8 | 0x80;
        (number, size) = (number >> 7, size + 1);
    }
    room[size] = number as u8;
    size + 1
}

#[inline]
pub fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

impl Wire for u64 {
    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.to_le_bytes());
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
    }
}

/// Sends each type as a `u64`, with a conversion there and one back that may fail.
macro_rules! as_numbers {
    ($($ty:ty: $there:expr, $back:expr;)*) => {$(
        impl Wire for $ty {
            fn put(&self, bytes: &mut Vec<u8>) {
                ($there as fn(Self) -> u64)(*self).put(bytes);
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                u64::take(bytes).and_then($back)
            }
        }
    )*};
}
as_numbers! {
    bool: u64::from, |number| Some(number != 0);
    u32: u64::from, |number| number.try_into().ok();
    usize: |size| size as u64, |number| number.try_into().ok();
    BlockId: |id| id.get().into(), |number| number.try_into().ok().map(Self::new);
    ProbeId: |id| id.get().into(), |number| number.try_into().ok().map(Self::new);
    StandIn: |kind| kind as u64, |number| Self::ALL.get(number as usize).copied();
    BlockKind: |kind| kind as u64, |number| Self::ALL.get(number as usize).copied();
}

/// Sends each type as a run of bytes, with a conversion there and one back that may fail.
macro_rules! as_bytes {
    ($($ty:ty: $there:expr, $back:expr;)*) => {$(
        impl Wire for $ty {
            fn put(&self, bytes: &mut Vec<u8>) {
                let own = ($there as fn(&Self) -> &[u8])(self);
                own.len().put(bytes);
                bytes.extend(own);
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let length = usize::take(bytes)?;
                bytes.split_off(..length).map(<[u8]>::to_vec).and_then($back)
            }
        }
    )*};
}
as_bytes! {
    String: String::as_bytes, |bytes| String::from_utf8(bytes).ok();
    OsString: |text| text.as_encoded_bytes(), os_string;
    PathBuf: |path| path.as_os_str().as_encoded_bytes(), |bytes| os_string(bytes).map(Self::from);
}

fn os_string(bytes: Vec<u8>) -> Option<OsString> {
    #[cfg(unix)]
    return Some(std::os::unix::ffi::OsStringExt::from_vec(bytes));
    #[cfg(not(unix))]
    return String::from_utf8(bytes).ok().map(OsString::from);
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.len().put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..usize::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.is_some().put(bytes);
        self.iter().for_each(|item| item.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        if bool::take(bytes)? { T::take(bytes).map(Some) } else { Some(None) }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, bytes: &mut Vec<u8>) {
        self.0.put(bytes);
        self.1.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::take(bytes)?, B::take(bytes)?))
    }
}

/// Sends each struct as its fields in turn. Leaving one out does not compile.
macro_rules! as_fields {
    ($($ty:ident { $($field:ident),* })*) => {$(
        impl Wire for $ty {
            fn put(&self, bytes: &mut Vec<u8>) {
                $(self.$field.put(bytes);)*
            }

            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(bytes)?),* })
            }
        }
    )*};
}
as_fields! {
    Block { line, column, kind, statement_lines, enclosing_loop, successors, exits }
    Catalogue { file, files, hash, functions, sites, endings }
    CodeHash { loose, exact }
    Description { executable, environment }
    Errand { warm_up, inputs, first, doubtful, limit, only_measure, budget, periods, timings }
    Hello { file, files, hash, library_folder, target, libraries, places, obstacle }
    Places { table, code, scratch, slow_path, handlers, replaced }
    Replaced { name, address, stand_in }
    Function { path, file, blocks, last_line, hash }
    Request { inputs, max_steps, is_replay }
    Site { name, position, unit, valued }
}

impl Wire for Input {
    fn put(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Seed { seed, run } => [0, *seed, *run].iter().for_each(|word| word.put(bytes)),
            Self::File(path) => (1u64, path.clone()).put(bytes),
            Self::Bytes(own) => {
                (3u64, own.len()).put(bytes);
                bytes.extend(own);
            }
            // A search sends millions of these, so their words go as one run of bytes.
            Self::Tape(words) => {
                (2u64, words.len()).put(bytes);
                let start = bytes.len();
                bytes.resize(start + 8 * words.len(), 0);
                bytes[start..]
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(words)
                    .for_each(|(room, word)| *room = word.to_le_bytes());
            }
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        match u64::take(bytes)? {
            0 => Wire::take(bytes).map(|(seed, run)| Self::Seed { seed, run }),
            1 => Wire::take(bytes).map(Self::File),
            3 => {
                let size = usize::take(bytes)?;
                Some(Self::Bytes(bytes.split_off(..size)?.to_vec()))
            }
            _ => {
                let size = usize::take(bytes)?.checked_mul(8)?;
                Some(Self::Tape(
                    bytes
                        .split_off(..size)?
                        .as_chunks()
                        .0
                        .iter()
                        .map(|word| u64::from_le_bytes(*word))
                        .collect(),
                ))
            }
        }
    }
}

impl Wire for InputList {
    fn put(&self, bytes: &mut Vec<u8>) {
        matches!(self, Self::Seeded { .. }).put(bytes);
        match self {
            Self::Seeded { seed, runs } => (*seed, (runs.start, runs.end)).put(bytes),
            Self::Each(inputs) => inputs.put(bytes),
        }
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        if !bool::take(bytes)? {
            return Wire::take(bytes).map(Self::Each);
        }
        Wire::take(bytes).map(|(seed, (start, end))| Self::Seeded { seed, runs: start..end })
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use proptest::test_runner::{Config, RngSeed};

    pub fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }

    #[test]
    fn a_request_comes_back_and_a_part_of_one_does_not() {
        let each = vec![
            Input::Seed { seed: u64::MAX, run: 7 },
            Input::File("corpus/é.json".into()),
            Input::Bytes(vec![0, 255]),
            Input::Tape(vec![0, 1 << 63]),
        ];
        for inputs in [InputList::Each(each), InputList::Seeded { seed: 3, runs: 5..9 }] {
            let (request, mut bytes) = (Request { inputs, max_steps: 2, is_replay: true }, vec![]);
            request.put(&mut bytes);
            assert_eq!(Request::take(&mut &bytes[..]), Some(request));
            assert!((0..bytes.len()).all(|end| Request::take(&mut &bytes[..end]).is_none()));
        }
    }
}
