//! The one writer.

/// Bytes for a pane. Only this module makes them.
pub struct Keystrokes {
    pub pane: String,
    /// The pane's own process when the guard looked; a pane that has another by now refuses.
    pub pane_pid: u32,
    pub text: String,
}
