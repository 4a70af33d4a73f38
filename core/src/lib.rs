//! muxhive's rules. No I/O and no clock: events and the time go in, effects come out.

pub mod screen;
