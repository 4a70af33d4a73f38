//! Keeps words that were typed with no text box open from running as commands, one letter at a time.

use muxhive_protocol::Millis;

use crate::keys::Input;

/// Letters are commands again once none has been typed for this long.
const TYPING_PAUSE_MS: Millis = 2000;

/// Ignores letters from the moment that they are probably not meant for what is on the screen.
#[derive(Default)]
pub(super) struct TypingGuard {
    lock: Option<Lock>,
    /// The last key was an `n` that declined something, and may be the start of "no".
    after_no: bool,
}

struct Lock {
    reason: &'static str,
    /// When the view was first drawn after the last key, since keys carry no time.
    since: Option<Millis>,
    /// Whether words are being typed, which an Enter would be meant to send.
    typing: bool,
}

impl TypingGuard {
    /// Starts to ignore letters because the person is typing words.
    pub fn words(&mut self, reason: &'static str) {
        self.lock = Some(Lock { reason, since: None, typing: true });
    }

    /// Starts to ignore letters because what they would act on has changed by itself.
    pub fn changed(&mut self, reason: &'static str) {
        self.lock.get_or_insert(Lock { reason, since: None, typing: false });
    }

    /// Notes that the last key was an `n` that declined something.
    pub fn declined(&mut self) {
        self.after_no = true;
    }

    /// Returns whether this key is to be ignored. Any key that is no part of a word ends the lock.
    pub fn swallows(&mut self, input: &Input) -> bool {
        let after_no = std::mem::take(&mut self.after_no);
        if after_no && *input == Input::Char('o') {
            self.words("That is declined");
        }
        let Some(lock) = self.lock.take() else { return false };
        match input {
            Input::Char(_) | Input::Backspace | Input::Newline => {
                self.words(lock.reason);
                true
            }
            Input::Enter => lock.typing,
            Input::Esc => true,
            _ => false,
        }
    }

    /// Ends the lock once the person has stopped typing.
    pub fn expire(&mut self, now: Millis) {
        let Some(lock) = &mut self.lock else { return };
        let since = *lock.since.get_or_insert(now);
        if now.abs_diff(since) >= TYPING_PAUSE_MS {
            self.lock = None;
        }
    }

    /// Returns the line that tells the person why their letters do nothing.
    pub fn warning(&self) -> Option<String> {
        self.lock
            .as_ref()
            .map(|lock| format!("{}. Letters are ignored until you pause, or press Esc.", lock.reason))
    }
}
