//! The ways into and out of translated code.

use super::emit::{Emitter, Jump, Site};
use crate::cache::Cache;
use p2vlmc_protocol::counting::{FrameRule, Places, Stop};

/// A function may keep data in this many bytes below the stack pointer.
const RED_ZONE: i32 = 128;
/// `xsave`'s mask for the x87, SSE, AVX and AVX-512 registers, and the room that they take.
const VECTOR_STATE: u8 = 0xe7;
const VECTOR_BYTES: u32 = 2752;
/// From where a stub's call returns, past a `lea` and an aligned `jmp`, to its [`Stop`].
const STOP_DISTANCE: u8 = 13;

impl Emitter {
    /// Writes the code that all translations share. `indirect` is the id of the stop for indirect jumps.
    ///
    /// Also returns the address that an entered function returns to. Its translation must be [`Self::leave`].
    pub fn new(cache: Cache, places: &Places, indirect: u32) -> (Self, u64) {
        let (table, scratch) = (places.table as u32, places.scratch as u32);
        let mut emitter = Self { cache, table, scratch, thunk: 0, lacks_target: 0 };
        let way_out = emitter.enter();
        emitter.thunk = emitter.here();
        emitter.call_slow_path(places.slow_path);

        let again = emitter.here();
        emitter.look_up(0x24); // jmp
        let stop = Stop { id: indirect, stripe: Stop::LACKS_CODE, rule: FrameRule::default() };
        emitter.lacks_target = emitter.stub(stop, again).0;
        (0..=u16::MAX).for_each(|bucket| emitter.cache.set_bucket(bucket, emitter.lacks_target));
        (emitter, way_out)
    }

    /// The `Enter` function. Returns its return address, which only code that has escaped really runs.
    fn enter(&mut self) -> u64 {
        // push rbx, for alignment; mov rax, rdi; mov rdi, rsi; mov rsi, rdx; mov rdx, rcx
        self.put(&[0x53, 0x48, 0x89, 0xf8, 0x48, 0x89, 0xf7, 0x48, 0x89, 0xd6, 0x48, 0x89, 0xca]);
        self.park_both();
        // The `push` has six bytes, and the look-up ten.
        let way_out = self.here() + 16;
        self.push_return_address(way_out);
        self.look_up(0x14); // call
        assert_eq!(self.here(), way_out);
        self.put(&[0xba, 1, 0, 0, 0, 0x5b, 0xc3]); // mov edx, 1; pop rbx; ret
        way_out
    }

    /// Returns from the `Enter` function.
    pub fn leave(&mut self) {
        self.drop_word();
        self.put(&[0x31, 0xd2, 0x5b, 0xc3]); // xor edx, edx; pop rbx; ret
    }

    /// Keeps all that a function may overwrite, and calls the `SlowPath`.
    fn call_slow_path(&mut self, slow_path: u64) {
        // pushf; push rax, rcx, rdx, rsi, rdi, r8 to r11, rbp; mov rbp, rsp
        self.put(&[
            0x9c, 0x50, 0x51, 0x52, 0x56, 0x57, 0x41, 0x50, 0x41, 0x51, 0x41, 0x52, 0x41, 0x53,
            0x55,
        ]);
        self.put(&[0x48, 0x89, 0xe5]);
        const PUSHED: u8 = 11 * 8;
        self.put(&[0x48, 0x89, 0xc1]); // mov rcx, rax
        self.move_stack(-(VECTOR_BYTES as i32));
        self.put(&[0x48, 0x83, 0xe4, 0xc0, 0x31, 0xd2]); // and rsp, -64; xor edx, edx
        // `xrstor` wants zeros in the header, most of which `xsave` leaves as it finds it.
        for offset in (512..576u32).step_by(8) {
            self.put(&[[0x48, 0x89, 0x94, 0x24], offset.to_le_bytes()].concat()); // mov [rsp + offset], rdx
        }
        self.put(&[0xb8, VECTOR_STATE, 0, 0, 0, 0x48, 0x0f, 0xae, 0x24, 0x24, 0xfc]); // mov eax, ...; xsave64 [rsp]; cld

        self.put(&[0x48, 0x8b, 0x7d, PUSHED, 0x48, 0x83, 0xc7, STOP_DISTANCE]); // mov rdi, [rbp + ...]; add rdi, ...
        self.put(&[0x48, 0x8d, 0xb5]); // lea rsi, [the program's own stack pointer]
        self.put(&(i32::from(PUSHED) + 8 + RED_ZONE).to_le_bytes());
        self.put(&[0x48, 0x8b, 0x55, 0x00]); // mov rdx, [rbp]
        self.through_constant(0x15, slow_path); // call [constant]

        // mov eax, ...; xor edx, edx; xrstor64 [rsp]; mov rsp, rbp
        self.put(&[
            0xb8,
            VECTOR_STATE,
            0,
            0,
            0,
            0x31,
            0xd2,
            0x48,
            0x0f,
            0xae,
            0x2c,
            0x24,
            0x48,
            0x89,
            0xec,
        ]);
        // pop what was pushed; ret
        self.put(&[
            0x5d, 0x41, 0x5b, 0x41, 0x5a, 0x41, 0x59, 0x41, 0x58, 0x5f, 0x5e, 0x5a, 0x59, 0x58,
            0x9d, 0xc3,
        ]);
    }

    /// Writes, out of the way, code that calls the slow path with `stop` and then jumps to `then`.
    ///
    /// Returns its address, and that jump.
    pub fn stub(&mut self, stop: Stop, then: u64) -> (u64, Site) {
        self.cache.switch_halves();
        // The jump's distance is 19 bytes in. With that aligned, the jump needs no padding of its own.
        let padding = (self.here() + 19).wrapping_neg() % 4;
        self.put(&[0xcc; 3][..padding as usize]);
        let start = self.here();
        self.move_stack(-RED_ZONE);
        self.put(&[0xe8]); // call thunk
        self.distance_to(self.thunk);
        let returns_to = self.here();
        self.move_stack(RED_ZONE);
        let onward = self.jump(Jump::Always, then);
        assert_eq!(self.here() - returns_to, STOP_DISTANCE.into());

        let Stop { id, stripe, rule } = stop;
        [id, stripe, rule.size].iter().for_each(|word| self.put(&word.to_le_bytes()));
        [rule.saved_frame_pointer, rule.is_from_frame_pointer]
            .iter()
            .for_each(|half| self.put(&half.to_le_bytes()));
        self.cache.switch_halves();
        (start, onward)
    }
}
