//! Reads lines as they arrive, each up to a limit.

use anyhow::{Result, anyhow};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use std::io::{self, BufRead, BufReader, Read};

const MAX_LINE: u64 = 16 << 20;

pub struct Lines {
    input: BufReader<DecodeReaderBytes<Box<dyn Read>, Vec<u8>>>,
    line: Vec<u8>,
    pub number: u64,
}

impl Lines {
    pub fn new(input: Box<dyn Read>) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Self { input: BufReader::with_capacity(1 << 16, text), line: Vec::new(), number: 0 }
    }

    /// Whether the next line has yet to arrive.
    pub fn would_wait(&self) -> bool {
        memchr::memchr(b'\n', self.input.buffer()).is_none()
    }

    /// The next line, or what is wrong with it. `None` at the end.
    pub fn next(&mut self) -> io::Result<Option<Result<&str>>> {
        self.line.clear();
        self.number += 1;
        let length = self.input.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.line)?;
        if length as u64 == MAX_LINE && !self.line.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
            return Ok(Some(Err(anyhow!("it passes the limit of {} MiB", MAX_LINE >> 20))));
        }
        let text = str::from_utf8(&self.line).map_err(|_| anyhow!("it is not UTF-8 text"));
        Ok((length > 0).then_some(text.map(str::trim)))
    }
}
