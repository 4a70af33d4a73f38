//! The one view: state and keys in, cells and actions out.
