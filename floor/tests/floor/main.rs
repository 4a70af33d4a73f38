//! The floor, as the person sees and drives it.

mod acting;
mod drafts;
mod fixtures;
mod office;
mod seeing;
mod typing;
