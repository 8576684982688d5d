//! The `weir` program.

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With the default of a second, the rows of a large save are still held while the next one fills.
#[expect(unsafe_code, reason = "mimalloc has no safe call for its options")]
fn return_memory_sooner() {
    // SAFETY: the option is a plain number, and no other thread has been started.
    unsafe { mimalloc::sys::mi_option_set_default(mimalloc::sys::mi_option_purge_delay, 100) }
}

fn main() -> ExitCode {
    return_memory_sooner();
    weir::cli::Cli::parse().run()
}
