//! The crate's result type.

use std::io;
use std::path::Path;

use muxhive_protocol::{Error, error};

use crate::names::quote;

/// The result of every function of this crate. The error has a code, and names the cause and the fix.
pub type Result<T> = std::result::Result<T, Error>;

/// Adds the file's name to an I/O error.
pub trait At<T> {
    /// Turns an I/O error into one that names `path`.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| error!(Failed, "{}: {}", quote(path), cause.into()))
    }
}
