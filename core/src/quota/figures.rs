//! The latest figure of each of a plan's windows.

use muxhive_protocol::{Millis, UsageWindow};
use serde::{Deserialize, Serialize};

/// The age at which a figure is no longer acted on.
pub const STALE_AFTER_MS: Millis = 30 * 60_000;

/// How far apart two answers may put the reset time of one window.
pub const SAME_RESET_MS: Millis = 60_000;

/// How far ahead of the sidecar's clock a figure may be dated. A later one is from before the clock was set back.
const SKEW_MS: Millis = 2000;

/// The smallest fall in an agent's own figures that is not just parallel requests ending out of order.
const MIN_FALL_PERCENT: u8 = 5;

/// How many windows of different lengths are kept.
const MAX_WINDOWS: usize = 8;

/// A window as a harness reported it at one time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// The window, with its share used.
    pub window: UsageWindow,
    /// When the server gave the figure.
    pub at: Millis,
    /// When the window's share was last seen to fall, as it does with a larger plan. Earlier figures are void.
    #[serde(default)]
    fell_at: Millis,
}

impl Figure {
    /// Whether the figure is too old to act on, or of unknown age.
    pub fn is_stale(&self, now: Millis) -> bool {
        self.is_from_the_future(now) || now >= self.at.saturating_add(STALE_AFTER_MS)
    }

    fn is_of_same_window(&self, other: &Self) -> bool {
        let resets = self.window.resets_at_ms.zip(other.window.resets_at_ms);
        self.window.minutes == other.window.minutes
            && resets.is_some_and(|(one, other)| one.abs_diff(other) <= SAME_RESET_MS)
    }

    fn replaces(&self, known: &Self, now: Millis) -> bool {
        let is_valid = |figure: &Self| !figure.is_stale(now) && figure.at >= self.fell_at.max(known.fell_at);
        // Usage grows within a window, and a CLI may write a figure long after it got it.
        if self.is_of_same_window(known) && is_valid(self) && is_valid(known) {
            return (self.window.used_percent, self.at) >= (known.window.used_percent, known.at);
        }
        (!self.is_from_the_future(now), self.at) >= (!known.is_from_the_future(now), known.at)
    }

    fn is_from_the_future(&self, now: Millis) -> bool {
        self.at > now + SKEW_MS
    }
}

/// One figure for each length of window, the shortest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Figures(Vec<Figure>);

impl Figures {
    /// Adds to one agent's figures what that agent has reported at `at`.
    pub(super) fn report(&mut self, window: UsageWindow, at: Millis, now: Millis) {
        let mut figure = Figure { window, at, fell_at: 0 };
        if let Some(last) = self.iter().find(|last| last.is_of_same_window(&figure)) {
            let has_fallen = at > last.at
                && last.window.used_percent.saturating_sub(window.used_percent) >= MIN_FALL_PERCENT;
            figure.fell_at = if has_fallen { at } else { last.fell_at };
        }
        self.update(figure, now);
    }

    /// Keeps a figure, unless a better one of its window is known.
    pub fn update(&mut self, figure: Figure, now: Millis) {
        match self.0.binary_search_by_key(&figure.window.minutes, |known| known.window.minutes) {
            Ok(index) if figure.replaces(&self.0[index], now) => {
                let known = &mut self.0[index];
                let fell_at = if figure.is_of_same_window(known) { known.fell_at } else { 0 };
                *known = Figure { fell_at: fell_at.max(figure.fell_at), ..figure };
            }
            Err(index) if self.0.len() < MAX_WINDOWS => self.0.insert(index, figure),
            _ => {}
        }
    }

    /// Whether no figure is known.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns every figure, also those of windows that have reset since.
    pub fn iter(&self) -> impl Iterator<Item = &Figure> {
        self.0.iter()
    }

    /// Returns the figures of the windows that have not reset.
    pub fn current(&self, now: Millis) -> impl Iterator<Item = &Figure> {
        self.iter().filter(move |figure| figure.window.resets_at_ms.is_none_or(|reset| now < reset))
    }

    /// Returns the window that has only `reserve` percent left, or of several the last to reset. A window with a
    /// stale figure or no reset time does not count, since a hold for it might never end.
    pub fn in_reserve(&self, reserve: u8, now: Millis) -> Option<UsageWindow> {
        let fresh = self.current(now).filter(|figure| !figure.is_stale(now)).map(|figure| figure.window);
        fresh
            .filter(|window| {
                window.resets_at_ms.is_some() && window.used_percent.saturating_add(reserve) >= 100
            })
            .max_by_key(|window| window.resets_at_ms)
    }
}
