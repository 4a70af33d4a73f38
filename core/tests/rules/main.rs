//! The rules of the light and of delivery, driven by events and a clock of the test's own.

mod bench;
mod delivery;
mod light;
