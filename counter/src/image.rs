//! What a process has in its memory, read through `/proc`.

use crate::module::Module;
use foldhash::HashMap;
use p2vlmc_protocol::counting::FrameRule;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const PAGE: u64 = 4096;

/// An instruction's place in its file, which is the same in every process.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The executable or the library.
    pub file: Arc<Path>,
    /// The address that the file's own tables use.
    pub in_file: u64,
}

/// What lies at an address that the program jumps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// Code from a file that the worker's first process has, and so every child.
    Lasting,
    /// Code from a file that one child has loaded.
    Passing,
    /// Code that is in no file, or that can be written to.
    Generated,
    /// Nothing that can be run.
    Nothing,
}

struct Mapping {
    range: Range<u64>,
    offset: u64,
    /// As in `r-xp`.
    access: [u8; 4],
    path: PathBuf,
}

struct Process {
    mappings: Vec<Mapping>,
    memory: File,
    pages: HashMap<u64, Box<[u8]>>,
    /// By the start of an executable mapping.
    modules: HashMap<u64, Module>,
}

/// The worker's first process, and the child that is running.
pub struct Image {
    parent: Process,
    child: Option<Process>,
    child_id: u32,
}

impl Process {
    fn open(id: u32) -> io::Result<Self> {
        let maps = std::fs::read(format!("/proc/{id}/maps"))?;
        let mappings = maps.split(|&byte| byte == b'\n').filter_map(Mapping::parse).collect();
        let memory = File::open(format!("/proc/{id}/mem"))?;
        Ok(Self { mappings, memory, pages: HashMap::default(), modules: HashMap::default() })
    }

    fn mapping(&self, address: u64) -> Option<&Mapping> {
        let after = self.mappings.partition_point(|mapping| mapping.range.end <= address);
        self.mappings.get(after).filter(|mapping| mapping.range.contains(&address))
    }

    fn has_code_at(&self, address: u64) -> bool {
        self.mapping(address).is_some_and(Mapping::is_fixed_code)
    }

    fn module(&mut self, address: u64) -> Option<&mut Module> {
        let Mapping { range, offset, path, .. } = self.mapping(address)?;
        let (range, offset, path) = (range.clone(), *offset, Arc::from(path.as_path()));
        Some(
            self.modules
                .entry(range.start)
                .or_insert_with(|| Module::open(path, range, offset, &self.memory)),
        )
    }
}

impl Mapping {
    /// Reads `START-END ACCESS OFFSET DEVICE INODE PATH`.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let number = |text: &str| u64::from_str_radix(text, 16).ok();
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let access = fields.next()?.try_into().ok()?;
        let offset = number(str::from_utf8(fields.next()?).ok()?)?;
        let path = fields.nth(2).unwrap_or_default().trim_ascii_start();
        let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path).into();
        Some(Self { range: number(start)?..number(end)?, offset, access, path })
    }

    fn is_fixed_code(&self) -> bool {
        self.access[1..] == *b"-xp" && (self.path.is_absolute() || self.path == Path::new("[vdso]"))
    }
}

impl Image {
    pub fn of(parent: u32) -> io::Result<Self> {
        Ok(Self { parent: Process::open(parent)?, child: None, child_id: parent })
    }

    /// Forgets what the last child has loaded, and reads such things from this process from now on.
    pub fn follow_child(&mut self, id: u32) {
        (self.child, self.child_id) = (None, id);
    }

    pub fn child_id(&self) -> u32 {
        self.child_id
    }

    pub fn ground(&mut self, address: u64) -> Ground {
        if self.parent.has_code_at(address) {
            return Ground::Lasting;
        }
        if !self.child.as_ref().is_some_and(|child| child.has_code_at(address)) {
            self.child = Process::open(self.child_id).ok();
        }
        match self.child.as_ref().and_then(|child| child.mapping(address)) {
            Some(mapping) if mapping.is_fixed_code() => Ground::Passing,
            Some(mapping) if mapping.access[2] == b'x' => Ground::Generated,
            _ => Ground::Nothing,
        }
    }

    pub fn is_lasting(&self, address: u64) -> bool {
        self.parent.has_code_at(address)
    }

    fn owner(&mut self, address: u64) -> Option<&mut Process> {
        [Some(&mut self.parent), self.child.as_mut()]
            .into_iter()
            .flatten()
            .find(|own| own.has_code_at(address))
    }

    /// Fills `room` with the code from an address on, and returns how much there is.
    pub fn read_code(&mut self, address: u64, room: &mut [u8]) -> usize {
        let mut filled = 0;
        while let at = address + filled as u64
            && filled < room.len()
            && let Some(Process { pages, memory, .. }) = self.owner(at)
        {
            let page = pages.entry(at / PAGE).or_insert_with(|| {
                let mut page = vec![0; PAGE as usize];
                memory
                    .read_exact_at(&mut page, at - at % PAGE)
                    .map_or_else(|_| Box::default(), |()| page.into())
            });
            let Some(rest) = page.get((at % PAGE) as usize..).filter(|rest| !rest.is_empty())
            else {
                break;
            };
            let taken = rest.len().min(room.len() - filled);
            room[filled..][..taken].copy_from_slice(&rest[..taken]);
            filled += taken;
        }
        filled
    }

    /// The word at an address, if nothing can change it. Calls between crates go through such words.
    pub fn constant(&self, address: u64) -> Option<u64> {
        let mapping = self
            .parent
            .mapping(address)
            .filter(|own| own.access == *b"r--p" && own.path.is_absolute())?;
        let mut word = [0; 8];
        self.parent
            .memory
            .read_exact_at(&mut word, address)
            .ok()
            .filter(|()| address + 8 <= mapping.range.end)?;
        Some(u64::from_le_bytes(word))
    }

    /// The file of the code at an address.
    pub fn module(&mut self, address: u64) -> Option<&mut Module> {
        self.owner(address)?.module(address)
    }

    pub fn locate(&mut self, address: u64) -> Option<Address> {
        self.module(address).map(|module| module.locate(address))
    }

    pub fn rule(&mut self, address: u64) -> FrameRule {
        self.module(address).and_then(|module| module.rule(address)).unwrap_or_default()
    }
}
