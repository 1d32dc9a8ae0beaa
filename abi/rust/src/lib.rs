//! The SDK for writing Ferrule plugins in Rust.
//!
//! A plugin is a `cdylib` for `wasm32-unknown-unknown` that names what it provides with [`plugin!`].
#![warn(missing_docs)]

mod batch;
mod field;
mod host;
mod judge;
mod lookup;
mod module;
mod origin;
mod provider;
mod record;
mod request;
mod schema;
mod settings;
mod sink;
mod slot;
mod source;
mod value;
mod value_buf;

pub use field::{Field, Fields};
pub use host::{log, now, Level};
pub use judge::{Judgement, Outcome};
pub use lookup::{Lookup, LookupError};
#[doc(hidden)]
pub use module::register;
pub use origin::{origin, Origin};
pub use provider::{Error, Form, Provider, Result, Stage};
pub use record::{Data, Header, Parts, Record};
pub use request::{Request, Response};
pub use settings::{Setting, SettingError, Settings, Surroundings, Variable};
pub use sink::{Batch, Sink};
pub use source::{Entry, Page, Poll, Source};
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
