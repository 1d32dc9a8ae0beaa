//! The SDK for writing Ferrule plugins in Rust.
//!
//! A plugin is a `cdylib` for `wasm32-unknown-unknown` that names what it provides with [`plugin!`].
#![warn(missing_docs)]

mod batch;
mod field;
mod host;
mod module;
mod provider;
mod record;
mod schema;
mod settings;
mod slot;
mod value;
mod value_buf;

pub use field::{Field, Fields};
pub use host::{log, now, Level};
#[doc(hidden)]
pub use module::register;
pub use provider::{Error, Form, Provider, Result, Stage};
pub use record::{Data, Header, Parts, Record};
pub use settings::{Setting, SettingError, Settings};
pub use value::{Kind, Value};
pub use value_buf::ValueBuf;

/// Gives the module's name, its version, and then each [`Provider`]. Use it once.
#[macro_export]
macro_rules! plugin {
    ($name:expr, $version:expr, $($provider:expr),+ $(,)?) => {
        #[no_mangle]
        extern "C" fn _initialize() {
            $crate::register($name, $version, vec![$($provider),+]);
        }
    };
}
