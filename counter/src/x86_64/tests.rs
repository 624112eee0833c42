//! Generated machine code, run both ways in this process. The processor's single steps judge the count.

use crate::{Shared, Translator};
use iced_x86::code_asm::*;
use memmap2::MmapOptions;
use p2vlmc_protocol::counting::{BOARD, Board, CODE, Enter, Places, Stop, TABLE};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::cell::{Cell, RefCell};
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The registers that programs compute in. `rdi` points to the state, and `rbx` counts the rounds of loops.
const WORK: [AsmRegister64; 7] = [rax, rcx, rdx, rsi, r8, r9, r11];
/// The registers, then a word for each time that the program looks at its flags, then memory to copy.
type State = [u64; 64];

thread_local! {
    static SCRATCH: Cell<[u64; 3]> = const { Cell::new([0; 3]) };
    static TRANSLATOR: RefCell<Option<(Translator, &'static Board)>> = const { RefCell::new(None) };
}
static STEPS: AtomicU64 = AtomicU64::new(0);
static SAMPLES: AtomicU64 = AtomicU64::new(0);

struct Generator {
    code: CodeAssembler,
    rng: Xoshiro256PlusPlus,
    /// Those that the code being written may call.
    functions: Vec<CodeLabel>,
    data: CodeLabel,
}

impl Generator {
    /// Every instruction leaves each flag defined or as it was, so the two ways must agree on all of them.
    fn statements(&mut self, depth: u32) -> Result<(), IcedError> {
        for _ in 0..self.rng.random_range(1..7) {
            let [a, b] = [(); 2].map(|()| *WORK.choose(&mut self.rng).unwrap());
            let (small, mut label) = (self.rng.random_range(0..8i32), self.code.create_label());
            let (callee, code) = (self.functions.choose(&mut self.rng).copied(), &mut self.code);
            match (self.rng.random_range(0..if depth == 0 { 15 } else { 24 }), callee) {
                (0, _) => code.add(a, b)?,
                (1, _) => code.adc(a, b)?,
                (2, _) => code.cmp(a, b)?,
                (3, _) => code.lea(a, qword_ptr(a + b * 2 + small))?,
                (4, _) => code.cmovl(a, b)?,
                (5, _) => code.inc(a)?,
                (6, _) => code.add(a, qword_ptr(self.data))?,
                (7, _) => code.lea(a, qword_ptr(self.data))?,
                (8, _) => code.mov(ah, byte_ptr(self.data))?,
                (9, _) => code.movq(xmm3, a).and(code.paddq(xmm4, xmm3)).and(code.movq(b, xmm4))?,
                (10, _) => code
                    .lahf()
                    .and(code.seto(al))
                    .and(code.mov(qword_ptr(rdi + 64 + 8 * small), rax))?,
                // A shift by zero leaves the flags alone.
                (11, _) => code.mov(ecx, 0).and(code.shl(a, cl))?,
                (12, _) => code
                    .mov(ecx, small)
                    .and(code.lea(rsi, rdi + 64))
                    .and(code.push(rdi))
                    .and(code.lea(rdi, rdi + 256))
                    .and(code.rep().movsq())
                    .and(code.pop(rdi))
                    .and(code.mov(esi, 1))?,
                (13, Some(callee)) => code.call(callee)?,
                (14, Some(callee)) => code
                    .lea(a, qword_ptr(callee))
                    .and(code.push(a))
                    .and(code.call(qword_ptr(rsp)))
                    .and(code.pop(b))?,
                (13 | 14, None) => code
                    .mov(eax, libc::SYS_getpid as u32)
                    .and(code.syscall())
                    .and(code.mov(ecx, 1))
                    .and(code.mov(r11d, 2))?,
                (kind @ 15..=19, _) => {
                    match kind {
                        15 => code.jb(label)?,
                        16 => code.jg(label)?,
                        17 => code.jp(label)?,
                        18 => code.movzx(ecx, cl).and(code.jrcxz(label))?,
                        _ => code.jmp(label)?,
                    }
                    if kind == 18 {
                        self.code.inc(a)?
                    } else {
                        self.statements(depth - 1)?
                    }
                    self.code.set_label(&mut label).and(self.code.nop())?;
                }
                // Data in the red zone must outlive an indirect jump, and the stop on the way.
                (20, _) => {
                    code.mov(qword_ptr(rsp - 8), a).and(code.mov(qword_ptr(rsp - 128), b))?;
                    code.lea(b, qword_ptr(label)).and(code.jmp(b)).and(code.ud2())?;
                    code.set_label(&mut label)
                        .and(code.mov(b, qword_ptr(rsp - 8)))
                        .and(code.mov(a, qword_ptr(rsp - 128)))?;
                }
                // A return to somewhere else than after a call.
                (21, _) => {
                    code.lea(a, qword_ptr(label))
                        .and(code.push(b))
                        .and(code.push(a))
                        .and(code.ret_1(8))?;
                    code.set_label(&mut label).and(code.nop())?;
                }
                (kind, _) => {
                    code.push(rbx)
                        .and(code.mov(ebx, 1 + if kind == 22 { small } else { small % 2 }))
                        .and(code.set_label(&mut label))
                        .and(code.nop())?;
                    if kind == 22 {
                        self.code.adc(a, b)?
                    } else {
                        self.statements(depth - 1)?
                    }
                    self.code.dec(ebx).and(self.code.jnz(label)).and(self.code.pop(rbx))?;
                }
            }
        }
        Ok(())
    }
}

/// A function of a `*mut State`, whose callees get and return flags.
fn program(seed: u64, address: u64) -> Result<Vec<u8>, IcedError> {
    let mut code = CodeAssembler::new(64)?;
    let (mut main, data) = (code.create_label(), code.create_label());
    let mut generator =
        Generator { code, rng: SeedableRng::seed_from_u64(seed), functions: Vec::new(), data };
    generator.code.jmp(main)?;
    for _ in 0..3 {
        let mut function = generator.code.create_label();
        generator
            .code
            .set_label(&mut function)
            .and(generator.statements(1))
            .and(generator.code.ret())?;
        generator.functions.push(function);
    }
    generator
        .code
        .set_label(&mut main)
        .and(generator.code.pxor(xmm4, xmm4))
        .and(generator.code.cmp(rdi, rdi))?;
    (0..)
        .zip(WORK)
        .try_for_each(|(at, register)| generator.code.mov(register, qword_ptr(rdi + 8 * at)))?;
    generator.statements(3)?;
    let Generator { mut code, mut data, mut rng, .. } = generator;
    (0..).zip(WORK).try_for_each(|(at, register)| code.mov(qword_ptr(rdi + 8 * at), register))?;
    code.ret().and(code.set_label(&mut data)).and(code.dq(&[rng.random()]))?;
    code.assemble(address)
}

/// A `SlowPath` that also overwrites what any function may.
unsafe extern "C" fn slow_path(stop: &Stop, _: usize, _: usize, target: usize) {
    TRANSLATOR.with_borrow_mut(|both| {
        let (translator, board) = both.as_mut().unwrap();
        let slot = &board.slots[0];
        match slot.stripes.get(stop.stripe as usize) {
            None => translator.translate(std::process::id(), stop.id, target as u64).unwrap(),
            Some(stripe) => {
                slot.carried.fetch_add(stripe.swap(-9, Relaxed) + 9, Relaxed);
                SAMPLES.fetch_add(1, Relaxed);
            }
        }
    });
    // SAFETY: it declares what it overwrites.
    unsafe { std::arch::asm!("pcmpeqb xmm3, xmm3", "pcmpeqb xmm4, xmm4", "stc", clobber_abi("C")) };
}

/// Counts the steps that end in the program's page, as callgrind would: a `rep` has one more than its rounds.
extern "C" fn on_step(_: i32, _: *mut libc::siginfo_t, context: &libc::ucontext_t) {
    let (next, rounds) = (
        context.uc_mcontext.gregs[libc::REG_RIP as usize],
        context.uc_mcontext.gregs[libc::REG_RCX as usize],
    );
    if (next as u64).wrapping_sub(PROGRAM.load(Relaxed)) < PROGRAM_BYTES {
        // SAFETY: the program's pages are readable, and its data follows its last instruction.
        let bytes = unsafe { (next as *const [u8; 2]).read() };
        // The instruction after a `syscall` runs before the next trap.
        let is_double = bytes == [0x0f, 0x05] || (bytes == [0xf3, 0x48] && rounds == 1);
        STEPS.fetch_add(1 + u64::from(is_double), Relaxed);
    }
}

static PROGRAM: AtomicU64 = AtomicU64::new(0);
const PROGRAM_BYTES: u64 = 1 << 18;

#[test]
fn generated_code_does_the_same_translated_and_is_counted_exactly() {
    let file = tempfile::tempfile().unwrap();
    file.set_len(CODE.end as u64).unwrap();
    let shared = MmapOptions::new().map_raw(&file).unwrap();
    let map = |file: &std::fs::File, range: std::ops::Range<usize>, hint: u64, access, flags| {
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
        // SAFETY: a new mapping, or one in place of the last program's, which nothing refers to any more.
        let start = unsafe {
            libc::mmap(hint as _, range.len(), access, flags, descriptor, range.start as i64)
        };
        assert_ne!(start, libc::MAP_FAILED);
        start as u64
    };
    let executable = libc::PROT_READ | libc::PROT_EXEC;
    let table = map(&file, TABLE, 0, libc::PROT_READ, libc::MAP_SHARED | libc::MAP_32BIT);
    let code = map(&file, CODE, 0x2000_0000_0000, executable, libc::MAP_SHARED);
    // SAFETY: zeros are a board, and the mapping is there to the end of the test. The rest are plain system calls.
    let (board, own_pointer) = unsafe {
        let board = &*shared.as_ptr().add(BOARD.start).cast::<Board>();
        const ARCH_SET_GS: i32 = 0x1001;
        assert_eq!(libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, &raw const board.slots[0]), 0);
        let action = libc::sigaction {
            sa_sigaction: on_step as *const () as usize,
            sa_flags: libc::SA_SIGINFO,
            ..std::mem::zeroed()
        };
        libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut());
        (board, libc::pthread_self())
    };
    let scratch = SCRATCH.with(|words| words.as_ptr() as u64).wrapping_sub(own_pointer);
    let places = Places {
        table,
        code,
        scratch,
        slow_path: slow_path as *const () as u64,
        handlers: Vec::new(),
        replaced: Vec::new(),
    };
    let at = |offset| shared.as_mut_ptr().wrapping_add(offset);
    // SAFETY: they are the mappings of `places`, and outlive the translator.
    let translator = unsafe {
        Translator::new(
            std::process::id(),
            &places,
            Shared { board, table: at(TABLE.start), code: at(CODE.start) },
        )
    };
    TRANSLATOR.set(Some((translator.unwrap(), board)));

    // Each program takes the place of an earlier one, in reach of the cache or out of it, as a library that is loaded may.
    for seed in 0..300 {
        let address = [code - 2 * PROGRAM_BYTES, 0x3000_0000_0000][seed as usize % 2];
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&program(seed, address).unwrap()).unwrap();
        file.as_file().set_len(PROGRAM_BYTES).unwrap();
        PROGRAM.store(
            map(
                file.as_file(),
                0..PROGRAM_BYTES as usize,
                address,
                executable,
                libc::MAP_PRIVATE | libc::MAP_FIXED,
            ),
            Relaxed,
        );
        TRANSLATOR.with_borrow_mut(|both| both.as_mut().unwrap().0.forget_loaded_code());

        let start: State = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        let mut native = start;
        // SAFETY: the program follows the C convention, and touches only the state and the stack.
        unsafe {
            std::arch::asm!(
                "pushf", "or qword ptr [rsp], 0x100", "popf", "call {}", "pushf", "and qword ptr [rsp], ~0x100", "popf",
                in(reg) address, in("rdi") &raw mut native, clobber_abi("C"),
            );
        }
        let steps = STEPS.swap(0, Relaxed);
        // The second time, every jump has been redirected.
        for _ in 0..2 {
            let (mut translated, before) = (start, board.slots[0].instructions());
            // SAFETY: the translator has put this function at the start of the code.
            let left = unsafe {
                std::mem::transmute::<u64, Enter>(code)(
                    address as usize,
                    &raw mut translated as usize,
                    0,
                    0,
                )
            };
            assert_eq!((translated, left.has_escaped), (native, 0), "seed {seed}");
            assert_eq!(board.slots[0].instructions() - before, steps, "seed {seed}");
        }
    }
    assert!(SAMPLES.load(Relaxed) > 1000);
    TRANSLATOR.set(None);
}
