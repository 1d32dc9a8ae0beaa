// This file's name is that of the module that its functions are imported from.

export declare function log(level: u32, text: usize, size: u32): void;
