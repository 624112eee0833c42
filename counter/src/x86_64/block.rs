//! Reads a block of the original code, and finds a place in it where the flags may be overwritten.

use crate::image::Image;
use iced_x86::{
    Code, ConditionCode, Decoder, DecoderError, DecoderOptions, FlowControl, Instruction, Mnemonic,
    OpKind, Register, RflagsBits,
};

/// A longer stretch is cut into several blocks, so that a block's length fits in a signed byte.
const MAX_INSTRUCTIONS: usize = 64;
const MAX_INSTRUCTION_BYTES: usize = 15;
/// How many jumps and calls to follow in search of an instruction that overwrites the flags.
const FLAG_HOPS: usize = 3;
const STATUS_FLAGS: u32 = RflagsBits::CF
    | RflagsBits::PF
    | RflagsBits::AF
    | RflagsBits::ZF
    | RflagsBits::SF
    | RflagsBits::OF;

/// Instructions that all run if the first does.
pub struct Block {
    pub start: u64,
    pub ending: Ending,
    pub(super) instructions: Vec<Instruction>,
    bytes: [u8; MAX_INSTRUCTIONS * MAX_INSTRUCTION_BYTES],
    /// The position of an instruction before which nothing needs the flags.
    pub(super) spare_flags_at: Option<usize>,
}

/// What a block's last instruction does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Nothing special: the block was cut short.
    GoesOn,
    SystemCall,
    Branch(ConditionCode, u64),
    /// `jrcxz` or a kind of `loop`, which have no form that reaches far.
    BranchOnCounter(u64),
    Jump(u64),
    Call(u64),
    IndirectJump,
    IndirectCall,
    Return,
    /// It raises a signal. What comes after it is seldom code.
    Trap,
    /// The next address holds nothing that can be run.
    NoCode,
    /// The next instruction, which is not in the block, would not do the same from a copy.
    Unsupported(String),
}

impl Block {
    /// `is_replaced` knows the functions that are not translated, and need no flags from their callers.
    pub fn read(image: &mut Image, start: u64, is_replaced: impl Fn(u64) -> bool) -> Self {
        let mut block = Self::decode(image, start);
        block.spare_flags_at = block.instructions.iter().position(overwrites_flags).or_else(|| {
            let (Ending::Jump(target) | Ending::Call(target)) = block.ending else { return None };
            ignores_flags(image, target, &is_replaced).then(|| block.len() - 1)
        });
        block
    }

    fn decode(image: &mut Image, start: u64) -> Self {
        let mut bytes = [0; MAX_INSTRUCTIONS * MAX_INSTRUCTION_BYTES];
        let size = image.read_code(start, &mut bytes);
        let mut decoder = Decoder::with_ip(64, &bytes[..size], start, DecoderOptions::NONE);
        let (mut instructions, mut ending) = (Vec::new(), Ending::GoesOn);
        while ending == Ending::GoesOn && instructions.len() < MAX_INSTRUCTIONS {
            let instruction = decoder.decode();
            ending = match decoder.last_error() {
                DecoderError::None => ending_of(&instruction, image),
                DecoderError::NoMoreBytes => Ending::NoCode,
                _ => Ending::Unsupported("one that it does not know".to_owned()),
            };
            if !matches!(ending, Ending::NoCode | Ending::Unsupported(_)) {
                instructions.push(instruction);
            }
        }
        Self { start, ending, instructions, bytes, spare_flags_at: None }
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    /// The address after its last instruction.
    pub fn end(&self) -> u64 {
        self.instructions.last().map_or(self.start, Instruction::next_ip)
    }

    /// How far each instruction is from the start.
    pub fn offsets(&self) -> Box<[u16]> {
        self.instructions.iter().map(|instruction| (instruction.ip() - self.start) as u16).collect()
    }

    /// The instruction before which the block is counted.
    pub fn place_of_count(&self) -> u64 {
        self.instructions[self.spare_flags_at.unwrap_or(0)].ip()
    }

    /// Whether the last instruction is copied as the others are.
    pub(super) fn copies_last(&self) -> bool {
        matches!(
            self.ending,
            Ending::GoesOn | Ending::Trap | Ending::NoCode | Ending::Unsupported(_)
        )
    }

    pub(super) fn last(&self) -> &Instruction {
        &self.instructions[self.len() - 1]
    }

    pub(super) fn bytes_of(&self, instruction: &Instruction) -> &[u8] {
        &self.bytes[(instruction.ip() - self.start) as usize..][..instruction.len()]
    }
}

fn ending_of(instruction: &Instruction, image: &Image) -> Ending {
    let unsupported =
        || Ending::Unsupported(format!("{:?}", instruction.mnemonic()).to_lowercase());
    // The counters are reached through `gs`, which Linux programs otherwise leave alone.
    let writes_gs =
        instruction.mnemonic() == Mnemonic::Wrgsbase || instruction.op0_register() == Register::GS;
    if writes_gs
        || instruction.segment_prefix() == Register::GS
        || instruction.memory_base() == Register::EIP
    {
        return unsupported();
    }
    let target = instruction.near_branch_target();
    // A call to another crate goes through a word that the loader has filled in and made read-only.
    let is_through_word =
        instruction.is_ip_rel_memory_operand() && !instruction.has_segment_prefix();
    let fixed_target = || {
        let word =
            is_through_word.then(|| image.constant(instruction.ip_rel_memory_address()))??;
        image.is_lasting(word).then_some(word)
    };
    match (instruction.flow_control(), instruction.code()) {
        (FlowControl::Next, _) => Ending::GoesOn,
        (_, Code::Syscall) => Ending::SystemCall,
        (_, Code::Jmp_rel8_64 | Code::Jmp_rel32_64) => Ending::Jump(target),
        (_, Code::Call_rel32_64) => Ending::Call(target),
        (_, Code::Jmp_rm64) => fixed_target().map_or(Ending::IndirectJump, Ending::Jump),
        (_, Code::Call_rm64) => fixed_target().map_or(Ending::IndirectCall, Ending::Call),
        (_, Code::Retnq | Code::Retnq_imm16) => Ending::Return,
        (FlowControl::ConditionalBranch, _) if instruction.op0_kind() == OpKind::NearBranch64 => {
            match instruction.is_jcc_short_or_near() {
                true => Ending::Branch(instruction.condition_code(), target),
                false => Ending::BranchOnCounter(target),
            }
        }
        (FlowControl::Interrupt | FlowControl::Exception, _) => Ending::Trap,
        _ => unsupported(),
    }
}

fn overwrites_flags(instruction: &Instruction) -> bool {
    // A shift or a repeat by a register that holds zero leaves the flags as they were.
    let may_do_nothing = instruction.is_string_instruction()
        || matches!(
            instruction.mnemonic(),
            Mnemonic::Shl
                | Mnemonic::Sal
                | Mnemonic::Shr
                | Mnemonic::Sar
                | Mnemonic::Shld
                | Mnemonic::Shrd
        ) && instruction.op_kind(instruction.op_count() - 1) == OpKind::Register;
    instruction.flow_control() == FlowControl::Next
        && instruction.rflags_read() & STATUS_FLAGS == 0
        && instruction.rflags_modified() & STATUS_FLAGS == STATUS_FLAGS
        && !may_do_nothing
}

/// Whether the code at an address certainly overwrites the flags before it reads them.
///
/// Compilers never pass flags to a function, but hand-written assembly may, so nothing is assumed.
fn ignores_flags(image: &mut Image, mut address: u64, is_replaced: impl Fn(u64) -> bool) -> bool {
    for _ in 0..FLAG_HOPS {
        if is_replaced(address) {
            return true;
        }
        let block = Block::decode(image, address);
        let cares =
            |own: &&Instruction| own.rflags_read() & STATUS_FLAGS != 0 || overwrites_flags(own);
        match (block.instructions.iter().find(cares), block.ending) {
            (Some(first), _) => return overwrites_flags(first),
            (None, Ending::Jump(target) | Ending::Call(target)) => address = target,
            (None, _) => return false,
        }
    }
    false
}
