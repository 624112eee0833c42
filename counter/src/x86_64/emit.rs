//! Writes translated code. Nothing here changes a flag that the original code may still read, or
//! writes to the 128 bytes below the stack pointer, which belong to the running function.
//!
//! A look-up of the table starts with the target in `rax`, the program's own `rax` and `rcx` parked in
//! thread-local words, and one spare word on the stack. For a return, that word is the return address.
//! For a call, it is what a real `call` has pushed, so that the processor predicts the return.

use super::Block;
use crate::cache::Cache;
use iced_x86::{Code, ConditionCode};
use p2vlmc_protocol::counting::{SHOWN_FEATURES, Slot, Stop};
use std::mem::offset_of;

/// The numbers by which instructions name registers.
pub(super) const RAX: u8 = 0;
pub(super) const RCX: u8 = 1;
const RDX: u8 = 2;
const RBX: u8 = 3;
const RDI: u8 = 7;

/// The thread-local words that registers are parked in.
#[derive(Clone, Copy)]
pub(super) enum Parking {
    Rax,
    Rcx,
    Other,
}

/// The system calls that return twice: `clone`, `fork`, `vfork` and `clone3`.
const SPAWNS: [i32; 4] = [56, 57, 58, 435];

pub struct Emitter {
    pub(super) cache: Cache,
    pub(super) table: u32,
    pub(super) scratch: u32,
    /// The code that calls the slow path, and the stop for indirect jumps.
    pub(super) thunk: u64,
    pub(super) lacks_target: u64,
}

/// The place of a jump's distance, which can be changed while other threads run it.
#[derive(Clone, Copy)]
pub struct Site(u64);

/// The place of a short jump's distance, which is filled in before any thread can run it.
pub struct ShortSite(u64);

#[derive(Clone, Copy)]
pub enum Jump {
    Always,
    If(ConditionCode),
    Call,
}

/// A function that is not translated, and the handler that calls it.
#[derive(Clone, Copy)]
pub struct Callee {
    pub original: u64,
    pub handler: u64,
}

impl Jump {
    pub fn opposite(self) -> Self {
        let Self::If(condition) = self else { unreachable!("only a branch has an opposite") };
        // Conditions come in pairs, after the one that stands for none.
        let number = ((condition as usize - 1) ^ 1) + 1;
        Self::If(ConditionCode::try_from(number).expect("each condition has an opposite"))
    }
}

impl Emitter {
    pub fn here(&self) -> u64 {
        self.cache.here()
    }

    pub fn has_room(&self) -> bool {
        self.cache.has_room()
    }

    pub fn set_bucket(&mut self, bucket: u16, entry: u64) {
        self.cache.set_bucket(bucket, entry);
    }

    /// Copies a block up to what ends it, and counts it. `stop` says how, and is for its samples.
    pub fn body(&mut self, block: &Block, stop: Stop) {
        let (stripe, length) =
            (offset_of!(Slot, stripes) as u32 + 8 * stop.stripe, block.len() as u8);
        for (position, instruction) in block.instructions.iter().enumerate() {
            match block.spare_flags_at {
                Some(spare) if spare == position => self.count_with_flags(stripe, length, stop),
                None if position == 0 => self.count_without_flags(stripe, length, stop),
                _ => {}
            }
            let repeats = instruction.is_string_instruction()
                && (instruction.has_rep_prefix() || instruction.has_repne_prefix());
            if repeats {
                self.count_repeats(stripe, |emitter| emitter.copy(block, instruction));
            } else if instruction.code() == Code::Cpuid {
                self.cpuid();
            } else if position + 1 < block.len() || block.copies_last() {
                self.copy(block, instruction);
            }
        }
    }

    fn count_with_flags(&mut self, stripe: u32, length: u8, stop: Stop) {
        self.on_slot(0x83, 0, stripe); // add gs:[stripe], length
        self.put(&[length]);
        // The stub comes back to just after this jump, which is never redirected and so needs no padding.
        let (stub, _) = self.stub(stop, self.here() + 6);
        self.put(&[0x0f, 0x89]); // jns stub
        self.distance_to(stub);
    }

    fn count_without_flags(&mut self, stripe: u32, length: u8, stop: Stop) {
        self.park(RCX, Parking::Rcx);
        self.add_in_rcx(stripe, length);
        // not rcx; bswap rcx; movzx ecx, cl. That leaves zero as long as the stripe is negative.
        self.put(&[0x48, 0xf7, 0xd1, 0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9]);
        let is_negative = self.short_jump(0xe3); // jrcxz
        let (stub, _) = self.stub(stop, self.here() + 5);
        self.put(&[0xe9]); // jmp stub
        self.distance_to(stub);
        self.land(is_negative);
        self.unpark(RCX, Parking::Rcx);
    }

    /// Leaves the sum in `rcx` too.
    fn add_in_rcx(&mut self, counter: u32, amount: u8) {
        self.on_slot(0x8b, RCX, counter); // mov rcx, gs:[counter]
        self.put(&[0x48, 0x8d, 0x49, amount]); // lea rcx, [rcx + amount]
        self.on_slot(0x89, RCX, counter); // mov gs:[counter], rcx
    }

    /// Also counts each round of a `rep`, as callgrind does: `rcx` before, less `rcx` after.
    fn count_repeats(&mut self, stripe: u32, repeat: impl FnOnce(&mut Self)) {
        self.park(RCX, Parking::Other);
        repeat(self);
        self.park_both();
        self.unpark(RAX, Parking::Other);
        self.put(&[0x48, 0xf7, 0xd1, 0x48, 0x8d, 0x44, 0x08, 0x01]); // not rcx; lea rax, [rax + rcx + 1]
        self.on_slot(0x8b, RCX, stripe);
        self.put(&[0x48, 0x8d, 0x0c, 0x01]); // lea rcx, [rcx + rax]
        self.on_slot(0x89, RCX, stripe);
        self.unpark_both();
    }

    /// Asks the processor, and hides the features that not every machine has.
    fn cpuid(&mut self) {
        const RED_ZONE: i32 = 128;
        self.move_stack(-RED_ZONE);
        self.put(&[0x9c, 0x50, 0x0f, 0xa2]); // pushfq; push rax; cpuid
        for (leaf, masks) in SHOWN_FEATURES {
            self.put(&[0x81, 0x3c, 0x24]); // cmp dword [rsp], leaf
            self.put(&leaf.to_le_bytes());
            let is_other = self.short_jump(0x75); // jne
            for (register, mask) in [RAX, RBX, RCX, RDX].into_iter().zip(masks) {
                self.put(&[0x81, 0xe0 | register]); // and register, mask
                self.put(&mask.to_le_bytes());
            }
            self.land(is_other);
        }
        self.drop_word();
        self.put(&[0x9d]); // popfq
        self.move_stack(RED_ZONE);
    }

    pub fn count_set_up(&mut self) {
        self.park(RCX, Parking::Rcx);
        self.add_in_rcx(offset_of!(Slot, set_ups) as u32, 1);
        self.unpark(RCX, Parking::Rcx);
    }

    pub fn jump(&mut self, jump: Jump, target: u64) -> Site {
        let opcode = match jump {
            Jump::Always => &[0xe9][..],
            Jump::Call => &[0xe8],
            Jump::If(condition) => &[0x0f, 0x80 + (condition as u8 - 1)],
        };
        // Only an aligned word changes all at once. A `cs` prefix means nothing, and costs no instruction.
        let padding = (self.here() + opcode.len() as u64).wrapping_neg() % 4;
        self.put(&[0x2e; 3][..padding as usize]);
        self.put(opcode);
        let site = Site(self.here());
        self.distance_to(target);
        site
    }

    pub fn redirect(&mut self, Site(at): Site, target: u64) {
        self.cache.patch(at, target.wrapping_sub(at + 4) as u32);
    }

    /// Copies a block's `jrcxz` or `loop`, and returns a jump that is taken if that is not.
    pub fn skip_unless_taken(&mut self, block: &Block) -> ShortSite {
        let bytes = block.bytes_of(block.last());
        self.put(&bytes[..bytes.len() - 1]);
        self.put(&[2]);
        self.short_jump(0xeb)
    }

    /// A new process goes on in the original code, since it must not write to its parent's counters.
    pub fn system_call(&mut self, next: u64) {
        // `syscall` overwrites `rcx` in any case.
        self.add_in_rcx(offset_of!(Slot, system_calls) as u32, 1);
        let [clone, others @ ..] = SPAWNS.map(|number| {
            self.put(&[0x8d, 0x88]); // lea ecx, [rax - number]
            self.put(&(-number).to_le_bytes());
            self.short_jump(0xe3) // jrcxz
        });
        self.put(&[0x0f, 0x05]); // syscall
        let is_plain = self.short_jump(0xeb);

        self.land(clone);
        self.on_slot(0x89, RDI, offset_of!(Slot, clone_flags) as u32);
        others.into_iter().for_each(|other| self.land(other));
        self.put(&[0x0f, 0x05, 0x48, 0x89, 0xc1, 0xe3, 2]); // syscall; mov rcx, rax; jrcxz over the next jump
        let is_parent = self.short_jump(0xeb);
        self.jump_to_original(next);
        self.land(is_plain);
        self.land(is_parent);
    }

    pub fn jump_to_original(&mut self, address: u64) {
        self.through_constant(0x25, address); // jmp [constant]
    }

    pub fn push_return_address(&mut self, address: u64) {
        self.through_constant(0x35, address); // push [constant]
    }

    /// For a block that ends with an indirect call.
    pub fn call_by_table(&mut self, block: &Block) {
        self.park_both();
        self.load_target(block.last());
        self.push_return_address(block.end());
        self.look_up(0x14); // call
    }

    /// For a block that ends with an indirect jump or a return.
    pub fn leave_by_table(&mut self, block: &Block) {
        let last = block.last();
        if last.code() == Code::Retnq {
            return self.plain_return();
        }
        self.park_both();
        if last.code() == Code::Retnq_imm16 {
            self.put(&[0x48, 0x8b, 0x04, 0x24]); // mov rax, [rsp]
            self.move_stack(last.immediate16().into());
        } else {
            self.load_target(last);
            self.move_stack(-8);
        }
        self.look_up(0x24); // jmp
    }

    fn plain_return(&mut self) {
        self.park_both();
        self.put(&[0x48, 0x8b, 0x04, 0x24]); // mov rax, [rsp]
        self.look_up(0x34); // push
        self.put(&[0xc3]); // ret
    }

    /// Calls, jumps to or pushes the table's entry for `rax`, by the operation's ModRM byte.
    pub(super) fn look_up(&mut self, operation: u8) {
        self.put(&[0x0f, 0xb7, 0xc8, 0xff, operation, 0xcd]); // movzx ecx, ax; ... [table + 8 * rcx]
        self.put(&self.table.to_le_bytes());
    }

    /// Starts an entry of the table. Returns its address, and the jump that it takes for any other target.
    pub fn check_target(&mut self, target: u64) -> (u64, Site) {
        let start = self.here();
        self.put(&[0x48, 0xb9]); // mov rcx, -target
        self.put(&target.wrapping_neg().to_le_bytes());
        self.put(&[0x48, 0x8d, 0x0c, 0x01]); // lea rcx, [rcx + rax]
        let is_target = self.short_jump(0xe3); // jrcxz
        let otherwise = self.jump(Jump::Always, self.lacks_target);
        self.land(is_target);
        self.unpark_both();
        (start, otherwise)
    }

    /// Makes an entry pass every target on. One byte changes, so a thread that is running it sees either.
    pub fn never_match(&mut self, entry: u64) {
        // The top byte of a negated address is 0xff.
        self.cache.overwrite(entry + 9, &[0x55]);
    }

    pub fn drop_word(&mut self) {
        self.move_stack(8);
    }

    /// In place of a direct call. It needs no look-up to come back.
    pub fn call_stand_in(&mut self, callee: Callee, return_address: u64) {
        self.push_return_address(return_address);
        self.call_handler(callee);
        self.move_stack(16);
    }

    /// In place of the function itself.
    pub fn stand_in_and_return(&mut self, callee: Callee) {
        self.call_handler(callee);
        self.drop_word();
        self.plain_return();
    }

    /// Completes a `Caller` on the stack, which also aligns it, and leaves that there.
    fn call_handler(&mut self, Callee { original, handler }: Callee) {
        self.put(&[0x55, 0x49, 0x89, 0xe0, 0x49, 0xb9]); // push rbp; mov r8, rsp; mov r9, original
        self.put(&original.to_le_bytes());
        self.through_constant(0x15, handler); // call [constant]
    }

    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.cache.put(bytes);
    }

    pub(super) fn distance_to(&mut self, target: u64) {
        self.put(&(target.wrapping_sub(self.here() + 4) as u32).to_le_bytes());
    }

    fn short_jump(&mut self, opcode: u8) -> ShortSite {
        self.put(&[opcode, 0]);
        ShortSite(self.here() - 1)
    }

    /// Makes a short jump come here.
    pub fn land(&mut self, ShortSite(at): ShortSite) {
        let distance = i8::try_from(self.here() - at - 1).expect("these sequences are short");
        self.cache.overwrite(at, &[distance as u8]);
    }

    /// `lea rsp, [rsp + bytes]`.
    pub(super) fn move_stack(&mut self, bytes: i32) {
        match i8::try_from(bytes) {
            Ok(small) => self.put(&[0x48, 0x8d, 0x64, 0x24, small as u8]),
            Err(_) => self.put(&[[0x48, 0x8d, 0xa4, 0x24], bytes.to_le_bytes()].concat()),
        }
    }

    /// Calls, jumps to or pushes a 64-bit value, by the operation's ModRM byte.
    pub(super) fn through_constant(&mut self, operation: u8, value: u64) {
        self.cache.switch_halves();
        let padding = self.here().wrapping_neg() % 8;
        self.put(&[0xcc; 7][..padding as usize]);
        let constant = self.here();
        self.put(&value.to_le_bytes());
        self.cache.switch_halves();
        self.put(&[0xff, operation]);
        self.distance_to(constant);
    }

    /// An operation on one of the first eight registers and a word of the thread's [`Slot`].
    fn on_slot(&mut self, opcode: u8, register: u8, offset: u32) {
        self.in_segment(0x65, opcode, register, offset);
    }

    pub(super) fn park(&mut self, register: u8, word: Parking) {
        self.in_segment(0x64, 0x89, register, self.scratch.wrapping_add(8 * word as u32));
    }

    pub(super) fn unpark(&mut self, register: u8, word: Parking) {
        self.in_segment(0x64, 0x8b, register, self.scratch.wrapping_add(8 * word as u32));
    }

    pub(super) fn park_both(&mut self) {
        self.park(RAX, Parking::Rax);
        self.park(RCX, Parking::Rcx);
    }

    fn unpark_both(&mut self) {
        self.unpark(RAX, Parking::Rax);
        self.unpark(RCX, Parking::Rcx);
    }

    fn in_segment(&mut self, segment: u8, opcode: u8, register: u8, offset: u32) {
        self.put(&[segment, 0x48, opcode, register << 3 | 4, 0x25]);
        self.put(&offset.to_le_bytes());
    }
}
