//! Decides what to translate and when, and keeps track of what has been.

use crate::cache::Cache;
use crate::image::{Ground, Image};
use crate::x86_64::{Block, Callee, Emitter, Ending, Jump, Site};
use crate::{Address, Error, symbols};
use foldhash::{HashMap, HashSet};
use p2vlmc_protocol::counting::{Board, FrameRule, Leaf, Places, Replaced, STRIPES, Stop};

/// How many blocks to translate for one request, if the code goes on without a jump.
const BLOCKS_AT_ONCE: usize = 256;
/// A loop of one block with at most this many instructions is written out [`UNROLLED`] times, each
/// with a stripe of its own. Otherwise each round would wait for the last one's addition.
const SHORT_LOOP: usize = 24;
const UNROLLED: u64 = 4;
/// The id of the stop where indirect jumps end up if their target has no translation.
const INDIRECT: u32 = 0;

/// The recorder's own view of the memory that it shares with a worker.
#[derive(Clone, Copy)]
pub struct Shared {
    /// The start of the board.
    pub board: *const Board,
    /// The start of the table.
    pub table: *mut u8,
    /// The start of the code.
    pub code: *mut u8,
}

/// Translates the code of one worker and its children.
pub struct Translator {
    emitter: Emitter,
    board: *const Board,
    image: Image,
    replaced: HashMap<u64, Replaced>,
    handlers: Vec<u64>,
    /// The functions that do one-time set-up.
    set_ups: HashSet<u64>,
    /// The translation of each original address, for each way in that has been needed.
    entries: HashMap<(u64, WayIn), u64>,
    /// For each bucket of the table that is in use, the jump that its last entry takes for another target.
    last_in_bucket: HashMap<u16, Site>,
    stops: Vec<StopFor>,
    /// Original addresses that only the current child has, and whose translations must not outlive it.
    passing: Vec<u64>,
    passing_in_table: Vec<u64>,
}

// SAFETY: the pointers are to shared memory that no other thread of this process touches.
unsafe impl Send for Translator {}

/// How control comes to a block. Each way does something, and then goes on as the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum WayIn {
    /// From the table. It checks the target, since others share its bucket.
    LookUp,
    /// From a call. It drops the word that keeps the processor's prediction of returns in step.
    Call,
    /// From a direct jump.
    Jump,
    /// This is no way into the block, but to the call that returns to it. Blocks that overlap share
    /// that call, since the table leads each return to one place, and the processor must expect it.
    CallBefore,
}

enum StopFor {
    IndirectJump,
    /// These jumps are to be redirected to the translation of an address.
    Code {
        target: u64,
        way: WayIn,
        sites: [Site; 2],
    },
    /// A stack sample in a block, whose instructions are at these distances from its start.
    Sample {
        start: u64,
        offsets: Box<[u16]>,
    },
    /// An instruction that cannot be followed. It is an error only if it is reached.
    Refusal {
        address: u64,
        what: String,
    },
}

impl Translator {
    /// For the worker with this process id. It writes the code that [`Enter`](p2vlmc_protocol::counting::Enter) calls.
    ///
    /// # Safety
    ///
    /// `shared` must be writable mappings of the worker's board, table and code, which outlive the result.
    pub unsafe fn new(process: u32, places: &Places, shared: Shared) -> Result<Self, Error> {
        let mut image = Image::of(process)?;
        let mut replaced =
            HashMap::from_iter(places.replaced.iter().map(|own| (own.address, own.clone())));
        let mut set_ups = HashSet::default();
        if image.read_code(places.slow_path, &mut [0]) == 0 {
            return Err(Error::Forbidden(std::io::ErrorKind::PermissionDenied.into()));
        }
        image.module(places.slow_path).ok_or(Error::Damaged)?.each_function(|name, address| {
            if let Some(stand_in) = symbols::stand_in_for(name) {
                replaced.insert(
                    address,
                    Replaced {
                        name: String::from_utf8_lossy(name).into_owned(),
                        address,
                        stand_in,
                    },
                );
            } else if symbols::does_set_up(name) {
                set_ups.insert(address);
            }
        });
        // SAFETY: the caller has promised just what the cache needs.
        let cache = unsafe { Cache::new(shared.code, shared.table, places.code) };
        let (emitter, way_out) = Emitter::new(cache, places, INDIRECT);
        let mut translator = Self {
            emitter,
            board: shared.board,
            image,
            replaced,
            handlers: places.handlers.clone(),
            set_ups,
            entries: HashMap::default(),
            last_in_bucket: HashMap::default(),
            stops: vec![StopFor::IndirectJump],
            passing: Vec::new(),
            passing_in_table: Vec::new(),
        };
        let (start, otherwise) = translator.emitter.check_target(way_out);
        translator.emitter.leave();
        translator.add_to_table(way_out, start, otherwise);
        Ok(translator)
    }

    /// Lets a child go on from a stop that lacks code. `target` is that of an indirect jump.
    pub fn translate(&mut self, child: u32, stop: u32, target: u64) -> Result<(), Error> {
        if child != self.image.child_id() {
            self.forget_loaded_code();
            self.image.follow_child(child);
        }
        match self.stops.get(stop as usize) {
            Some(StopFor::IndirectJump) => _ = self.entry(target, WayIn::LookUp)?,
            Some(&StopFor::Code { target, way, sites }) => {
                let translation = self.entry(target, way)?;
                sites.into_iter().for_each(|site| self.emitter.redirect(site, translation));
            }
            Some(StopFor::Refusal { address, what }) => {
                let place = self
                    .image
                    .locate(*address)
                    .map(|at| format!("{:#x} in {}", at.in_file, at.file.display()));
                return Err(Error::Unsupported {
                    what: what.clone(),
                    place: place.unwrap_or_default(),
                });
            }
            Some(StopFor::Sample { .. }) | None => return Err(Error::Damaged),
        }
        Ok(())
    }

    /// Forgets the code of the libraries that a child has loaded, for when it unloads one or ends.
    pub fn forget_loaded_code(&mut self) {
        for address in std::mem::take(&mut self.passing) {
            for way in [WayIn::LookUp, WayIn::Call, WayIn::Jump, WayIn::CallBefore] {
                self.entries.remove(&(address, way));
            }
        }
        self.passing_in_table.drain(..).for_each(|entry| self.emitter.never_match(entry));
        self.image.follow_child(self.image.child_id());
    }

    /// The address that a sample's leaf stands for.
    pub fn address_of(&self, leaf: Leaf) -> Option<u64> {
        let (stop, from_end) = match leaf {
            Leaf::Block { stop, from_end } => (stop, from_end),
            Leaf::Replaced(address) => return Some(address),
        };
        let StopFor::Sample { start, offsets } = self.stops.get(stop as usize)? else {
            return None;
        };
        Some(start + u64::from(offsets[offsets.len().saturating_sub(1 + usize::from(from_end))]))
    }

    /// The name of the replaced function at an address. Its library's symbols may call it anything.
    pub fn replaced_name(&self, address: u64) -> Option<&str> {
        self.replaced.get(&address).map(|function| function.name.as_str())
    }

    /// Where an address of the worker is in its file.
    pub fn locate(&mut self, address: u64) -> Option<Address> {
        self.image.locate(address)
    }

    /// The translation of an address for a way in, which it writes if there is none.
    fn entry(&mut self, address: u64, way: WayIn) -> Result<u64, Error> {
        if let Some(&translation) = self.entries.get(&(address, way)) {
            return Ok(translation);
        }
        let ground = self.image.ground(address);
        if ground == Ground::Generated {
            return Err(Error::GeneratedCode);
        } else if !self.emitter.has_room() {
            return Err(Error::Full);
        }
        // Other threads are running, so the table learns of the new code only when all of it is there.
        let mut new_in_table = Vec::new();
        let mut next = Some((address, way));
        for count in 0.. {
            let Some((address, way)) = next else { break };
            self.write_way_in(address, way, &mut new_in_table);
            next = match self.entries.contains_key(&(address, WayIn::Jump))
                || count == BLOCKS_AT_ONCE
            {
                true => self.jump(Jump::Always, address, WayIn::Jump).and(None),
                false => self.write_block(address),
            };
        }
        new_in_table
            .into_iter()
            .for_each(|(target, start, otherwise)| self.add_to_table(target, start, otherwise));
        Ok(self.entries[&(address, way)])
    }

    fn write_way_in(&mut self, address: u64, way: WayIn, new_in_table: &mut Vec<(u64, u64, Site)>) {
        if way == WayIn::LookUp {
            let (start, otherwise) = self.emitter.check_target(address);
            new_in_table.push((address, start, otherwise));
            self.passing_in_table.extend((!self.image.is_lasting(address)).then_some(start));
            self.note_entry(address, WayIn::LookUp, start);
        }
        if way != WayIn::Jump {
            self.note_entry(address, WayIn::Call, self.emitter.here());
            self.emitter.drop_word();
        }
    }

    fn note_entry(&mut self, address: u64, way: WayIn, translation: u64) {
        self.entries.entry((address, way)).or_insert(translation);
        if !self.image.is_lasting(address) {
            self.passing.push(address);
        }
    }

    /// Later entries go to the end of their bucket, since what ran first tends to run most.
    fn add_to_table(&mut self, target: u64, entry: u64, otherwise: Site) {
        match self.last_in_bucket.insert(target as u16, otherwise) {
            Some(last) => self.emitter.redirect(last, entry),
            None => self.emitter.set_bucket(target as u16, entry),
        }
    }

    /// Returns the block that control falls into from this one, which must be written next.
    fn write_block(&mut self, start: u64) -> Option<(u64, WayIn)> {
        let top = self.emitter.here();
        self.note_entry(start, WayIn::Jump, top);
        if let Some(callee) = self.callee(start) {
            self.emitter.stand_in_and_return(callee);
            return None;
        }
        if self.set_ups.contains(&start) {
            self.emitter.count_set_up();
        }
        let block =
            Block::read(&mut self.image, start, |target| self.replaced.contains_key(&target));
        let next = block.end();
        match block.ending {
            Ending::Branch(condition, target) if target == start && block.len() <= SHORT_LOOP => {
                let leaves = (1..UNROLLED).map(|copy| {
                    self.write_body(&block, copy);
                    self.emitter.jump(Jump::If(condition).opposite(), top)
                });
                let leaves = Vec::from_iter(leaves);
                self.write_body(&block, 0);
                self.emitter.jump(Jump::If(condition), top);
                leaves
                    .into_iter()
                    .for_each(|leave| self.emitter.redirect(leave, self.emitter.here()));
                return Some((next, WayIn::Jump));
            }
            _ => self.write_body(&block, 0),
        }
        match block.ending {
            Ending::GoesOn => Some((next, WayIn::Jump)),
            Ending::SystemCall => {
                self.emitter.system_call(next);
                Some((next, WayIn::Jump))
            }
            Ending::Branch(condition, target) => {
                self.jump(Jump::If(condition), target, WayIn::Jump).and(Some((next, WayIn::Jump)))
            }
            Ending::BranchOnCounter(target) => {
                let past = self.emitter.skip_unless_taken(&block);
                self.jump(Jump::Always, target, WayIn::Jump);
                self.emitter.land(past);
                Some((next, WayIn::Jump))
            }
            Ending::Jump(target) => self.jump(Jump::Always, target, WayIn::Jump).and(None),
            Ending::Call(target) => self.write_call(&block, Some(target)),
            Ending::IndirectCall => self.write_call(&block, None),
            Ending::IndirectJump | Ending::Return => {
                self.emitter.leave_by_table(&block);
                None
            }
            Ending::Trap => self.jump(Jump::Always, next, WayIn::Jump).and(None),
            Ending::NoCode => {
                // The original jump would have crashed, and so does this.
                self.emitter.jump_to_original(next);
                None
            }
            Ending::Unsupported(ref what) => {
                let id = self.new_stop(StopFor::Refusal { address: next, what: what.clone() });
                let (stub, _) = self.emitter.stub(lacks_code(id), top);
                self.emitter.jump(Jump::Always, stub);
                None
            }
        }
    }

    fn write_body(&mut self, block: &Block, copy: u64) {
        if block.len() == 0 {
            return;
        }
        // The stripe must not depend on where the file was loaded, or the samples would.
        let in_file =
            self.image.module(block.start).map_or(0, |module| module.in_file(block.start));
        let stripe =
            ((in_file.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) + copy) as u32 % STRIPES as u32;
        let id = self.new_stop(StopFor::Sample { start: block.start, offsets: block.offsets() });
        let rule = self.image.rule(block.place_of_count());
        self.emitter.body(block, Stop { id, stripe, rule });
    }

    fn write_call(&mut self, block: &Block, target: Option<u64>) -> Option<(u64, WayIn)> {
        let next = block.end();
        if let Some(&call) = self.entries.get(&(next, WayIn::CallBefore)) {
            self.emitter.jump(Jump::Always, call);
            return None;
        }
        self.note_entry(next, WayIn::CallBefore, self.emitter.here());
        // A call that never returns may be the last instruction of its function, so the rule is the call's own.
        let rule = self.image.rule(next - 1);
        // SAFETY: the board outlives us, and holds only atomics.
        unsafe { &*self.board }.set_rule(next, rule);
        match (target, target.and_then(|target| self.callee(target))) {
            (_, Some(callee)) => {
                self.emitter.call_stand_in(callee, next);
                return Some((next, WayIn::Jump));
            }
            (Some(target), None) => {
                self.emitter.push_return_address(next);
                self.jump(Jump::Call, target, WayIn::Call);
            }
            (None, _) => self.emitter.call_by_table(block),
        }
        Some((next, WayIn::LookUp))
    }

    fn callee(&self, address: u64) -> Option<Callee> {
        let handler = self.handlers[self.replaced.get(&address)?.stand_in as usize];
        Some(Callee { original: address, handler })
    }

    /// Writes a jump to the translation of `target`, or to a stop that asks for one.
    fn jump(&mut self, jump: Jump, target: u64, way: WayIn) -> Option<()> {
        if let Some(&translation) = self.entries.get(&(target, way)) {
            self.emitter.jump(jump, translation);
            return Some(());
        }
        let (stub, onward) =
            self.emitter.stub(lacks_code(self.stops.len() as u32), self.emitter.here());
        let site = self.emitter.jump(jump, stub);
        self.new_stop(StopFor::Code { target, way, sites: [onward, site] });
        Some(())
    }

    fn new_stop(&mut self, stop: StopFor) -> u32 {
        self.stops.push(stop);
        self.stops.len() as u32 - 1
    }
}

fn lacks_code(id: u32) -> Stop {
    Stop { id, stripe: Stop::LACKS_CODE, rule: FrameRule::default() }
}
