//! What the names in an executable say: which functions to treat apart, and where an address is in the source.

use crate::Address;
use gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection};
use p2vlmc_protocol::counting::StandIn;
use std::borrow::Cow;
use std::collections::BTreeSet;

/// The stand-in for a function of an allocator that is linked into the program: mimalloc or jemalloc.
pub fn stand_in_for(symbol: &[u8]) -> Option<StandIn> {
    let name = symbol.strip_prefix(b"mi_").or_else(|| symbol.strip_prefix(b"_rjem_"))?;
    Some(match name {
        b"malloc" | b"malloc_aligned" | b"mallocx" => StandIn::Allocate,
        b"zalloc" | b"zalloc_aligned" => StandIn::AllocateZeroed,
        b"calloc" => StandIn::AllocateArray,
        b"realloc" | b"realloc_aligned" | b"rallocx" => StandIn::Reallocate,
        b"free" | b"free_size" | b"free_size_aligned" | b"dallocx" | b"sdallocx" => StandIn::Free,
        _ => return None,
    })
}

/// Whether a function runs only when a lazy value is first used: that of a `Once`, a `LazyLock`, a
/// `thread_local!`, or the crate `once_cell`.
pub fn does_set_up(symbol: &[u8]) -> bool {
    let has = |part: &[u8]| memchr::memmem::find(symbol, part).is_some();
    // Both of rustc's manglings write each part of a path after its length.
    (has(b"3sys4sync4once") && has(b"4Once4call"))
        || (has(b"thread_local")
            && has(b"lazy")
            && (has(b"get_or_init_slow") || has(b"10initialize")))
        || (has(b"once_cell") && has(b"initialize_or_wait"))
}

/// A function that is running, which may have been inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Its path, or the name of its library if it has no symbol.
    pub function: String,
    /// The file and the line that it has got to, if it was built with debug information.
    pub place: Option<(String, u32)>,
}

/// For each address, the functions that are running there, outermost first. There is at least one.
pub fn frames_at(addresses: &[Address]) -> Vec<Vec<Frame>> {
    let mut all = vec![Vec::new(); addresses.len()];
    for path in BTreeSet::from_iter(addresses.iter().map(|address| &address.file)) {
        let bytes = crate::module::map(path).ok();
        let file = bytes.as_ref().and_then(|bytes| object::File::parse(&bytes[..]).ok());
        let section = |id: SectionId| {
            let section = file.as_ref().and_then(|file| file.section_by_name(id.name()));
            Ok::<_, gimli::Error>(EndianSlice::new(
                section.and_then(|own| own.data().ok()).unwrap_or_default(),
                NativeEndian,
            ))
        };
        let context = Dwarf::load(section).and_then(addr2line::Context::from_dwarf).ok();
        let symbols = file.as_ref().map(Object::symbol_map);
        let library = format!(
            "[{}]",
            path.file_name().unwrap_or_default().to_string_lossy().trim_matches(['[', ']'])
        );

        for (address, frames) in addresses.iter().zip(&mut all).filter(|pair| pair.0.file == *path)
        {
            let symbol = symbols
                .as_ref()
                .and_then(|all| all.containing(address.in_file))
                .map(|symbol| addr2line::demangle_auto(symbol.name().into(), None));
            let outermost = symbol.map_or_else(|| library.clone(), Cow::into_owned);
            let mut inlined = context
                .as_ref()
                .and_then(|context| context.find_frames(address.in_file).skip_all_loads().ok());
            while let Some(frame) = inlined.as_mut().and_then(|inlined| inlined.next().ok()?) {
                let function = frame.function.as_ref().and_then(|name| name.demangle().ok());
                let place =
                    frame.location.and_then(|at| Some((at.file?.to_owned(), at.line.unwrap_or(0))));
                frames.push(Frame {
                    function: function.map_or_else(|| outermost.clone(), Cow::into_owned),
                    place,
                });
            }
            frames.extend(frames.is_empty().then_some(Frame { function: outermost, place: None }));
            frames.reverse();
        }
    }
    all
}
