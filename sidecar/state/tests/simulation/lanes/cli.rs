//! What is true of one simulated agent and its calls, whatever the sidecar believes.

use fastrand::Rng;
use muxhive_core::lanes::TicketId;
use muxhive_core::report::Status;
use muxhive_protocol::{AgentId, Call, Event, Hook, Millis, ProcessKey};

use crate::world::Time;

/// What becomes of a call once its hook lets it go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It runs, and a hook reports its end.
    Ends,
    /// It runs, and the hook for its end is lost.
    EndsUnheard,
    /// The CLI's own rules refuse it, with no hook.
    Denied,
    /// Esc ends it and its turn, with no hook.
    Interrupted,
    /// It returns at once, and its command runs on.
    Background,
    /// It returns at once, and its command never ends.
    Watches,
    /// Its agent is killed, and the command dies a moment later.
    Killed,
    /// It opens a dialog that is never answered.
    Unanswered,
    /// It opens a dialog, in which the person says No.
    Refused,
    /// It opens a dialog, in which the person says Yes.
    ApprovedInPane,
    /// It opens a dialog, and the person says Yes through muxhive.
    ApprovedByHook,
}

impl Fate {
    pub fn pick(rng: &mut Rng) -> Self {
        use Fate::*;
        let usual = [
            Ends,
            Ends,
            EndsUnheard,
            Denied,
            Interrupted,
            Background,
            Refused,
            ApprovedInPane,
            ApprovedByHook,
        ];
        match rng.u16(..1000) {
            0..3 => Watches,
            3..40 => Killed,
            40..80 => Unanswered,
            _ => usual[rng.usize(..usual.len())],
        }
    }

    pub fn asks(self) -> bool {
        matches!(self, Self::Unanswered | Self::Refused | Self::ApprovedInPane | Self::ApprovedByHook)
    }
}

/// How far a call has truly come. A `Time` is when it goes on by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// The hook before the tool waits.
    Held,
    /// The hook has returned, and the CLI waits for the other hooks of the batch.
    Ready,
    Asking(Time),
    /// The hook that grants the permission waits.
    Granted,
    Running(Time),
    /// The call is over, and its command runs on.
    Lingering(Time),
    Done,
}

/// One tool call.
#[derive(Clone, Debug)]
pub struct TrueCall {
    pub agent: usize,
    pub subagent: Option<String>,
    pub lanes: Vec<String>,
    pub fate: Fate,
    pub phase: Phase,
    /// Its ticket in the present sidecar.
    pub ticket: Option<TicketId>,
    /// Whether it came in the place of a call of its agent's that left the queue without running.
    pub is_retry: bool,
    /// When its hook gives up.
    pub times_out_at: Time,
    /// When its command began.
    pub started_at: Time,
}

impl TrueCall {
    /// Whether the call's command is running.
    pub fn runs(&self) -> bool {
        matches!(self.phase, Phase::Running(_) | Phase::Lingering(_))
    }

    /// Whether the call's turn waits for it.
    pub fn is_open(&self) -> bool {
        !matches!(self.phase, Phase::Lingering(_) | Phase::Done)
    }
}

/// Returns the call with this index as its hooks describe it.
pub fn describe(index: usize) -> Call {
    Call { id: Some(index.to_string()), tool: "Bash".into(), summary: "make test".into(), ..Call::default() }
}

/// One agent CLI.
pub struct Cli {
    pub id: AgentId,
    pub process: ProcessKey,
    pub is_dead: bool,
    /// What its session file says, and since when.
    pub status: (Status, Millis),
    /// Whether it starts no call of a batch until the hooks of all have returned.
    pub starts_batches: bool,
    /// Whether a call of its own has left the queue without running, since it last came to rest.
    pub has_kept_turn: bool,
    pub turns_left: u32,
}

impl Cli {
    pub fn hook(&self, event: Event, subagent: Option<String>, at: Millis) -> Hook {
        Hook {
            session: Some(self.process.pid.to_string()),
            subagent,
            ..Hook::new("claude", "hook", at, event)
        }
    }
}
