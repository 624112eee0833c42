//! What a count of instructions depends on, beside the program and its compiler.

use p2vlmc_protocol::counting::SHOWN_FEATURES;
use std::arch::x86_64::{__cpuid_count, CpuidResult};

// `is_x86_feature_detected!` would keep this processor's own answers for the counted code too.
fn cpuid(leaf: u32) -> CpuidResult {
    #[allow(unused_unsafe, reason = "later compilers have made it safe")]
    // SAFETY: every x86-64 processor has the instruction, which only writes registers.
    unsafe {
        __cpuid_count(leaf, 0)
    }
}

pub fn has_xsave() -> bool {
    const ENABLED_BY_SYSTEM: u32 = 1 << 27;
    cpuid(1).ecx & ENABLED_BY_SYSTEM != 0
}

/// The target, and whatever sets the instructions that its code may choose apart from the usual ones.
pub fn target() -> String {
    let lacks_shown = SHOWN_FEATURES.iter().any(|&(leaf, [_, b, c, _])| {
        let found = cpuid(leaf);
        // A register that is shown as it is holds no features.
        [(found.ebx, b), (found.ecx, c)]
            .iter()
            .any(|&(own, shown)| shown != !0 && shown & !own != 0)
    });
    let parts = [
        ("x86_64-linux", true),
        ("-musl", cfg!(target_env = "musl")),
        (" +sse4.2", cfg!(target_feature = "sse4.2")),
        (" +avx2", cfg!(target_feature = "avx2")),
        (" +avx512f", cfg!(target_feature = "avx512f")),
        (" on a processor below x86-64-v3", lacks_shown),
    ];
    parts.iter().filter(|part| part.1).map(|part| part.0).collect()
}

/// The version of the shared C library, with the setting that makes it choose other code.
pub fn libraries() -> String {
    #[cfg(target_env = "gnu")]
    let version = {
        // SAFETY: that is its signature in glibc.
        unsafe extern "C" {
            safe fn gnu_get_libc_version() -> *const std::ffi::c_char;
        }
        // SAFETY: it returns a constant string.
        let version = unsafe { std::ffi::CStr::from_ptr(gnu_get_libc_version()) };
        format!("glibc {}", version.to_string_lossy())
    };
    #[cfg(not(target_env = "gnu"))]
    let version = String::new();
    match std::env::var("GLIBC_TUNABLES") {
        Ok(setting) => format!("{version} with {setting}"),
        Err(_) => version,
    }
}
