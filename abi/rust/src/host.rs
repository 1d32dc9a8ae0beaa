//! What a plugin imports. A native build, as for a unit test, uses the standard library instead.

/// The weight of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Writes a line to the worker's log. `println!` goes nowhere in WebAssembly.
pub fn log(level: Level, message: &str) {
    imports::log(level, message);
}

/// Returns the milliseconds since 1970-01-01T00:00Z. `SystemTime::now` panics in WebAssembly.
pub fn now() -> i64 {
    imports::now()
}

/// Returns the size of a lookup's answer, which the host has written only if it fits.
/// Only [`Lookup`](crate::Lookup) may call it, so that the linker leaves the import out of a plugin that has none.
pub(crate) fn lookup(name: &str, key: &[u8], answer: &mut [u8]) -> usize {
    imports::lookup(name, key, answer)
}

/// Has a panic say why on standard error, where the host looks for a crash's reason.
pub(crate) fn report_panics() {
    std::panic::set_hook(Box::new(|info| {
        imports::write_stderr(&(info.to_string().replace('\n', " ") + "\n"));
    }));
}

#[cfg(target_arch = "wasm32")]
mod imports {
    #[link(wasm_import_module = "ferrule_v1")]
    extern "C" {
        #[link_name = "log"]
        fn host_log(level: u32, text: *const u8, size: usize);
        #[link_name = "lookup"]
        fn host_lookup(
            name: *const u8,
            name_size: usize,
            key: *const u8,
            key_size: usize,
            answer: *mut u8,
            room: usize,
        ) -> usize;
    }

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    extern "C" {
        fn fd_write(fd: u32, spans: *const [usize; 2], count: usize, written: *mut usize) -> u32;
        fn clock_time_get(clock: u32, precision: u64, nanoseconds: *mut i64) -> u32;
    }

    pub fn log(level: super::Level, message: &str) {
        // SAFETY: the host only reads the message.
        unsafe { host_log(level as u32, message.as_ptr(), message.len()) }
    }

    pub fn lookup(name: &str, key: &[u8], answer: &mut [u8]) -> usize {
        // SAFETY: the host reads the name and the key, and writes no more than the answer has room for.
        unsafe { host_lookup(name.as_ptr(), name.len(), key.as_ptr(), key.len(), answer.as_mut_ptr(), answer.len()) }
    }

    pub fn now() -> i64 {
        let mut nanoseconds = 0;
        // SAFETY: the host writes one i64.
        unsafe { clock_time_get(0, 0, &mut nanoseconds) };
        nanoseconds / 1_000_000
    }

    pub fn write_stderr(text: &str) {
        // SAFETY: the host reads the text, and writes one usize.
        unsafe { fd_write(2, &[text.as_ptr() as usize, text.len()], 1, &mut 0) };
    }
}

#[cfg(not(target_arch = "wasm32"))]
mod imports {
    pub fn log(level: super::Level, message: &str) {
        eprintln!("{level:?}: {message}");
    }

    /// Finds no key.
    pub fn lookup(_name: &str, _key: &[u8], answer: &mut [u8]) -> usize {
        const ANSWERED_WITH_NULL: [u8; 2] = [0, 0];
        if let Some(room) = answer.first_chunk_mut() {
            *room = ANSWERED_WITH_NULL;
        }
        ANSWERED_WITH_NULL.len()
    }

    pub fn now() -> i64 {
        std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
    }

    pub fn write_stderr(text: &str) {
        eprint!("{text}");
    }
}
