// This file's name is that of the module that its functions are imported from.

export declare function fd_write(fd: u32, spans: usize, count: u32, written: usize): u32;
export declare function clock_time_get(clock: u32, precision: u64, nanoseconds: usize): u32;
export declare function random_get(at: usize, size: u32): u32;
