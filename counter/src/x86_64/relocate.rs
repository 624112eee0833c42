//! Copies instructions whose operands depend on where they are.

use super::Block;
use super::emit::{Emitter, Parking};
use iced_x86::{
    Code, Decoder, DecoderOptions, Encoder, Instruction, InstructionInfoFactory, MemoryOperand,
    OpKind, Register,
};

/// Registers that can stand in for `rip`. No instruction uses all five, and none needs a REX prefix,
/// which an instruction on `ah` could not have.
const SPARE: [Register; 5] =
    [Register::RSI, Register::RDI, Register::RBX, Register::RDX, Register::RCX];

impl Emitter {
    pub(super) fn copy(&mut self, block: &Block, instruction: &Instruction) {
        let bytes = block.bytes_of(instruction);
        if !instruction.is_ip_rel_memory_operand() {
            return self.put(bytes);
        }
        let (operand, start) = (instruction.ip_rel_memory_address(), self.here());
        if let Ok(distance) = i32::try_from(operand.wrapping_sub(start + bytes.len() as u64) as i64)
        {
            let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
            let again = decoder.decode();
            let offset = decoder.get_constant_offsets(&again).displacement_offset();
            self.put(bytes);
            return self.cache.overwrite(start + offset as u64, &distance.to_le_bytes());
        }
        // The cache is near the executable, and a library's data is out of its reach.
        let mut factory = InstructionInfoFactory::new();
        let used = factory.info(instruction).used_registers();
        let is_free =
            |spare: &Register| used.iter().all(|used| used.register().full_register() != *spare);
        let spare = SPARE.into_iter().find(is_free).expect("no instruction uses all of them");
        let number = spare.number() as u8;
        self.park(number, Parking::Other);
        self.put(&[0x48, 0xb8 + number]); // mov spare, operand
        self.put(&operand.to_le_bytes());
        let mut through_spare = *instruction;
        through_spare.set_memory_base(spare);
        through_spare.set_memory_displacement64(0);
        through_spare.set_memory_displ_size(0);
        self.encode(&through_spare);
        self.unpark(number, Parking::Other);
    }

    /// Puts the target of an indirect jump or call in `rax`.
    pub(super) fn load_target(&mut self, branch: &Instruction) {
        let load = if branch.op0_kind() == OpKind::Register {
            Instruction::with2(Code::Mov_r64_rm64, Register::RAX, branch.op0_register())
        } else if branch.is_ip_rel_memory_operand() {
            self.put(&[0x48, 0xa1]); // mov rax, [a 64-bit address]
            return self.put(&branch.ip_rel_memory_address().to_le_bytes());
        } else {
            let operand = MemoryOperand::new(
                branch.memory_base(),
                branch.memory_index(),
                branch.memory_index_scale(),
                branch.memory_displacement64() as i64,
                branch.memory_displ_size(),
                false,
                branch.segment_prefix(),
            );
            Instruction::with2(Code::Mov_r64_rm64, Register::RAX, operand)
        };
        self.encode(&load.expect("a `mov` takes any operand that a `jmp` does"));
    }

    fn encode(&mut self, instruction: &Instruction) {
        let mut encoder = Encoder::new(64);
        encoder.encode(instruction, self.here()).expect("only the form of its address has changed");
        self.put(&encoder.take_buffer());
    }
}
