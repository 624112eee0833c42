//! The envelope of every stored file: its kind and version, records, and a checksum.
//!
//! ```text
//! "p2vlmc KIND VERSION\n"   record ...   length of the last record (u64)   XXH3 of all before (u64)
//! ```
//!
//! Records are postcard. The last one comes with its length so that it can be read first.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, Read, Write};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// No last record unpacks to more than this. The largest model that `fit` makes is smaller.
const MAX_VALUE_BYTES: u64 = 1 << 32;

/// A kind of stored file.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// One word for it.
    pub kind: &'static str,
    /// The version that this release writes. It reads the earlier ones too.
    pub version: u32,
}

/// Why a stored file cannot be read. The messages continue a sentence that names the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// It is some other file.
    #[error("is not a p2vlmc {0}")]
    OtherKind(&'static str),
    /// Another release wrote it.
    #[error("has format version {found}, but this cargo-p2vlmc reads version {supported} at most")]
    OtherVersion {
        /// The file's version.
        found: u32,
        /// The latest version that this release reads.
        supported: u32,
    },
    /// It is not as it was written.
    #[error("is truncated or damaged")]
    Damaged,
}

/// A file whose envelope has been checked.
pub struct Contents<'a> {
    version: u32,
    pub records: &'a [u8],
    last_record: &'a [u8],
    pub checksum: u64,
}

impl Contents<'_> {
    /// `First` is the type that the value had in version 1 of the format.
    pub fn last_value<First, T>(&self) -> Result<T, FormatError>
    where
        First: DeserializeOwned + Into<T>,
        T: DeserializeOwned,
    {
        if self.version == 1 { self.unpack().map(First::into) } else { self.unpack() }
    }

    fn unpack<T: DeserializeOwned>(&self) -> Result<T, FormatError> {
        let mut bytes = Vec::new();
        let unpacked = zstd::Decoder::with_buffer(self.last_record)
            .and_then(|decoder| decoder.take(MAX_VALUE_BYTES).read_to_end(&mut bytes));
        unpacked.ok().and_then(|_| postcard::from_bytes(&bytes).ok()).ok_or(FormatError::Damaged)
    }
}

impl Format {
    /// Writes a file that holds one compressed value.
    pub fn write_value(self, output: impl Write, value: &impl Serialize) -> io::Result<()> {
        self.begin(output)?.finish(value).map(drop)
    }

    /// Reads what [`Self::write_value`] wrote, in a format that has had only one version.
    pub fn read_value<T: DeserializeOwned>(self, file: &[u8]) -> Result<T, FormatError> {
        self.read_upgraded::<T, T>(file)
    }

    /// As [`Self::read_value`], in a format whose version 1 held a `First`.
    pub fn read_upgraded<First, T>(self, file: &[u8]) -> Result<T, FormatError>
    where
        First: DeserializeOwned + Into<T>,
        T: DeserializeOwned,
    {
        self.open(file)?.last_value::<First, T>()
    }

    pub(super) fn begin<W: Write>(self, output: W) -> io::Result<Envelope<W>> {
        let mut envelope = Envelope { output, hasher: Xxh3::new() };
        envelope.write(format!("p2vlmc {} {}\n", self.kind, self.version).as_bytes())?;
        Ok(envelope)
    }

    pub(super) fn open(self, file: &[u8]) -> Result<Contents<'_>, FormatError> {
        let prefix = format!("p2vlmc {} ", self.kind);
        let Some(rest) = file.strip_prefix(prefix.as_bytes()) else {
            return Err(match prefix.as_bytes().starts_with(file) {
                true => FormatError::Damaged,
                false => FormatError::OtherKind(self.kind),
            });
        };
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let version = str::from_utf8(&rest[..digits]).ok().and_then(|text| text.parse().ok());
        let found = version.ok_or(FormatError::Damaged)?;
        if !(1..=self.version).contains(&found) {
            return Err(FormatError::OtherVersion { found, supported: self.version });
        }
        split(file, prefix.len() + digits + 1, found).ok_or(FormatError::Damaged)
    }
}

fn split(file: &[u8], header: usize, version: u32) -> Option<Contents<'_>> {
    let (covered, checksum) = file.split_last_chunk()?;
    let checksum = u64::from_le_bytes(*checksum);
    let (body, last_length) = covered.get(header..)?.split_last_chunk()?;
    let last_start = body.len().checked_sub(u64::from_le_bytes(*last_length).try_into().ok()?)?;
    let (records, last_record) = body.split_at(last_start);
    (!last_record.is_empty() && xxh3_64(covered) == checksum).then_some(Contents {
        version,
        records,
        last_record,
        checksum,
    })
}

pub struct Envelope<W> {
    output: W,
    hasher: Xxh3,
}

impl<W: Write> Envelope<W> {
    pub fn write(&mut self, record: &[u8]) -> io::Result<()> {
        self.hasher.update(record);
        self.output.write_all(record)
    }

    /// Returns the checksum.
    pub fn finish(mut self, last_value: &impl Serialize) -> io::Result<u64> {
        let bytes = postcard::to_stdvec(last_value).map_err(io::Error::other)?;
        let last_record = zstd::bulk::compress(&bytes, 1)?;
        self.write(&last_record)?;
        self.write(&(last_record.len() as u64).to_le_bytes())?;
        self.output.write_all(&self.hasher.digest().to_le_bytes())?;
        Ok(self.hasher.digest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { kind: "note", version: 3 };

    fn written(format: Format) -> Vec<u8> {
        let mut file = Vec::new();
        format.write_value(&mut file, &"some text").unwrap();
        file
    }

    #[test]
    fn every_truncation_and_flipped_bit_is_refused() {
        let file = written(FORMAT);
        assert_eq!(FORMAT.read_value(&file), Ok("some text".to_owned()));
        for at in 0..file.len() {
            assert_eq!(FORMAT.read_value::<String>(&file[..at]), Err(FormatError::Damaged));
            let mut flipped = file.clone();
            flipped[at] ^= 4;
            assert!(FORMAT.read_value::<String>(&flipped).is_err());
        }
    }

    #[test]
    fn other_kinds_and_versions_are_named() {
        let read = |format| FORMAT.read_value::<String>(&written(format)).unwrap_err();
        assert_eq!(read(Format { kind: "list", ..FORMAT }), FormatError::OtherKind("note"));
        assert_eq!(
            read(Format { version: 12, ..FORMAT }),
            FormatError::OtherVersion { found: 12, supported: 3 }
        );
    }
}
