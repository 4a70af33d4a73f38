//! Tests the floor through its public API: what it draws, and what keys and clicks ask for.

mod actions;
mod answering;
mod drafts;
mod drawing;
mod failures;
mod fixtures;
mod hosts;
mod list;
mod many;
mod office;
mod plan;
mod random;
mod review;
mod rich;
mod tabs;
mod trampling;
mod typing;
