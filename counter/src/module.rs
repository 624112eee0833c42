//! An executable or a library in a process: its symbols, and its tables for unwinding.

use crate::Address;
use crate::x86_64::{FRAME_POINTER, STACK_POINTER};
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection,
};
use memmap2::{Mmap, MmapMut};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};
use p2vlmc_protocol::counting::FrameRule;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

pub struct Module {
    path: Arc<Path>,
    /// What is added to the file's own addresses in this process.
    bias: u64,
    bytes: Option<Mmap>,
    tables: Option<Tables>,
    context: UnwindContext<usize>,
}

/// Where `.eh_frame` and its index are, in the file's bytes and in its addresses.
struct Tables {
    frames: Range<usize>,
    index: Range<usize>,
    bases: BaseAddresses,
}

impl Module {
    /// That of the mapping with this range and this offset in its file. One that cannot be read has no tables.
    pub fn open(path: Arc<Path>, range: Range<u64>, offset: u64, memory: &File) -> Self {
        // The kernel's own library is in no file, but is mapped whole.
        let bytes = if path.is_absolute() { map(&path) } else { copy(memory, &range) }.ok();
        let file = bytes.as_ref().and_then(|bytes| object::File::parse(&bytes[..]).ok());
        let own_address = |file: &object::File<'_>| {
            // A mapping starts at a page, and so may start in the segment before the one that it is for.
            let end = offset + (range.end - range.start);
            let segment = file
                .segments()
                .filter(|segment| (offset..end).contains(&segment.file_range().0))
                .max_by_key(|segment| segment.file_range().1.min(end - segment.file_range().0))?;
            Some(segment.address().wrapping_sub(segment.file_range().0 - offset))
        };
        let bias = range.start.wrapping_sub(file.as_ref().and_then(own_address).unwrap_or(offset));
        let tables = file.as_ref().and_then(Tables::of);
        Self { path, bias, bytes, tables, context: UnwindContext::new() }
    }

    pub fn in_file(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }

    pub fn locate(&self, address: u64) -> Address {
        Address { file: self.path.clone(), in_file: self.in_file(address) }
    }

    /// Passes on the name, as the linker has it, and the address of each function.
    pub fn each_function(&self, mut visit: impl FnMut(&[u8], u64)) {
        let Some(file) = self.bytes.as_ref().and_then(|bytes| object::File::parse(&bytes[..]).ok())
        else {
            return;
        };
        for symbol in file
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
        {
            visit(
                symbol.name_bytes().unwrap_or_default(),
                symbol.address().wrapping_add(self.bias),
            );
        }
    }

    /// `None` if the tables have no rule there, or one that needs more than a register and an offset.
    pub fn rule(&mut self, address: u64) -> Option<FrameRule> {
        let (bytes, Tables { frames, index, bases }) =
            (self.bytes.as_ref()?, self.tables.as_ref()?);
        let (frames, address) =
            (EhFrame::new(bytes.get(frames.clone())?, NativeEndian), self.in_file(address));
        let index =
            EhFrameHdr::new(bytes.get(index.clone())?, NativeEndian).parse(bases, 8).ok()?;
        let row = index
            .table()?
            .unwind_info_for_address(
                &frames,
                bases,
                &mut self.context,
                address,
                EhFrame::cie_from_offset,
            )
            .ok()?;
        let &CfaRule::RegisterAndOffset {
            register: base @ (STACK_POINTER | FRAME_POINTER),
            offset,
        } = row.cfa()
        else {
            return None;
        };
        let saved_frame_pointer = match row.register(FRAME_POINTER) {
            Some(RegisterRule::Offset(below)) => (-below).try_into().ok()?,
            _ => 0,
        };
        Some(FrameRule {
            size: offset.try_into().ok()?,
            saved_frame_pointer,
            is_from_frame_pointer: (base == FRAME_POINTER).into(),
        })
    }
}

impl Tables {
    fn of(file: &object::File<'_>) -> Option<Self> {
        let section = |name| {
            let section = file.section_by_name(name)?;
            let (start, size) = section.file_range()?;
            Some((start as usize..(start + size) as usize, section.address()))
        };
        let (frames, index) = (section(".eh_frame")?, section(".eh_frame_hdr")?);
        let bases = BaseAddresses::default().set_eh_frame(frames.1).set_eh_frame_hdr(index.1);
        Some(Self { frames: frames.0, index: index.0, bases })
    }
}

pub fn map(path: &Path) -> std::io::Result<Mmap> {
    // SAFETY: linkers and package managers replace an executable file, and never write into the old one.
    unsafe { Mmap::map(&File::open(path)?) }
}

fn copy(memory: &File, range: &Range<u64>) -> std::io::Result<Mmap> {
    let mut copy = MmapMut::map_anon((range.end - range.start) as usize)?;
    memory.read_exact_at(&mut copy, range.start)?;
    copy.make_read_only()
}
