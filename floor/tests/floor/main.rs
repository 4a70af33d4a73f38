//! The floor, as the person sees and drives it.

mod acting;
mod fixtures;
mod office;
mod seeing;
