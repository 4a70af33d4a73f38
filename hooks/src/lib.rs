//! The hook shim, and one folder for each harness.

pub mod os;
pub mod paths;
pub mod place;
