//! What a panel asks of the view.

use muxhive_protocol::{Error, Request};

use crate::keys::Command;

pub(crate) const NO_KEY: &str = "That is no key here, and m writes a message";
pub(crate) const PANE_ONLY: &str = "Only its pane can take the answer, and Enter goes there";
pub(crate) const REQUEST_CLOSED: &str = "That request is no longer open";

/// What the view should do after a key, or after a panel's contents have arrived.
///
/// It is generic so that the parts of a panel can return one without depending on the panel's own type.
pub(crate) enum Outcome<Panel> {
    Stay,
    /// The person may be typing a word, so further letters do not run as commands. The text gives the reason.
    IgnoreWords(&'static str),
    /// The selected entry has left the list, and another is selected in its place.
    SelectionGone,
    /// Closes the panel, for this reason, although the person may be about to press one of its keys.
    Withdraw(&'static str),
    /// Shows the error, and keeps the panel open.
    Fail(Error),
    /// Sends the request, and keeps the panel open.
    Send(Request),
    /// Sends the request, and closes the panel.
    SendAndClose(Request),
    /// Adds this comment to the unsent ones on the panel's agent, and closes the panel.
    AddComment(String),
    /// Closes the panel, and runs the command as if no panel had been open.
    PassToFloor(Command),
    /// Opens this panel in place of any other.
    Open(Box<Panel>),
    Close,
}

impl<Panel> From<Result<(), Error>> for Outcome<Panel> {
    fn from(edit: Result<(), Error>) -> Self {
        edit.map_or_else(Self::Fail, |()| Self::Stay)
    }
}

/// Returns the outcome that sends a request, and keeps the panel open.
pub(crate) fn send<Panel>(request: impl Into<Request>) -> Outcome<Panel> {
    Outcome::Send(request.into())
}

pub(super) fn send_and_close<Panel>(request: impl Into<Request>) -> Outcome<Panel> {
    Outcome::SendAndClose(request.into())
}
