//! Why a request or a command failed: a code for programs, and a message for people.

use serde::{Deserialize, Serialize};

use crate::words;

words! {
    /// The kind of an error.
    ErrorCode {
        /// An argument or a file is malformed, or asks for something impossible.
        Invalid,
        /// The agent, pane, message or other thing that was named does not exist.
        NotFound,
        /// The caller may not do this.
        Forbidden,
        /// The request cannot be done in the present state, or by this harness.
        Refused,
        /// A limit of size, count or rate has been reached.
        Limit,
        /// The store cannot be read or written.
        Store,
        /// The sidecar, the multiplexer or another program cannot be reached.
        Unavailable,
        /// What was waited for did not happen in time.
        Timeout,
        /// A host got the request, or may have, and gave no answer. It alone may have changed something.
        InDoubt,
        /// The failure is of another kind, or a newer peer names a code that this version lacks.
        Failed,
    } else Failed
}

/// An error with its code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The kind of the error.
    pub code: ErrorCode,
    /// The cause and the fix, for a person.
    pub message: String,
}

impl ErrorCode {
    /// Makes an error with this code.
    pub fn error(self, message: impl std::fmt::Display) -> Error {
        Error { code: self, message: message.to_string() }
    }
}

impl Error {
    /// Joins the messages of an error and its sources, under the first code that one of them has.
    pub fn from_chain(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = || std::iter::successors(Some(error), |error| error.source());
        let coded = chain().find_map(|error| error.downcast_ref::<Self>());
        let messages: Vec<String> = chain().map(ToString::to_string).collect();
        coded.map_or(ErrorCode::Failed, |error| error.code).error(messages.join(": "))
    }
}

/// Makes an [`Error`] from the name of a code and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => { $crate::ErrorCode::$code.error(format_args!($($message)+)) };
}

/// Returns from the function with an [`Error`], given as for [`error!`].
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+).into()) };
}

/// Returns from the function with an [`Error`] unless a condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($error:tt)+) => {
        let is_met: bool = $condition;
        if !is_met {
            $crate::fail!($($error)+);
        }
    };
}
