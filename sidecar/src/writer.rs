//! The one writer: nothing else can make the keystrokes that a multiplexer accepts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use muxhive_core::Agent;
use muxhive_core::delivery::Letter;
use muxhive_core::delivery::guard::{self, Permit};
use muxhive_core::light::Kind;
use muxhive_protocol::{AgentId, Hold, MessageId, MessageState, Millis};
use tokio::time::{sleep, timeout};

use crate::mux::WriteError;
use crate::roster::Roster;
use crate::sidecar::Sidecar;
use crate::watch::Watched;

/// How long a look may take. One that takes longer is too old for a permit anyway.
const LOOK: Duration = Duration::from_secs(2);

/// How long a paste has to show in the box as just our text.
const PASTE: Duration = Duration::from_secs(10);

/// The least time for which it must stay so: a long paste arrives in pieces.
const STEADY_MS: u64 = 40;

/// The pause before a message that could not be written is tried again.
const BACK_OFF: Duration = Duration::from_secs(1);

/// Bytes for a pane.
pub struct Keystrokes {
    pub pane: String,
    /// The pane's own process when the guard looked; a pane that has another by now refuses.
    pub pane_pid: u32,
    pub text: String,
    _from_a_permit: (),
}

/// Takes a message that the drain has marked `sending` as far as its Enter.
pub async fn deliver(sidecar: Arc<Sidecar>, watched: Arc<Watched>, agent: AgentId, message: MessageId) {
    let delivery = Delivery { sidecar, watched, agent, message };
    if let Err(why) = delivery.paste().await {
        tracing::info!("message {message} was not written: {why}");
        delivery.change(|agent, _| agent.queue.put_back(message));
    } else if let Err(why) = delivery.enter().await {
        delivery.change(|agent, _| agent.queue.unconfirm(message, &why));
    }
}

/// `pane type`.
pub async fn type_keys(
    sidecar: &Sidecar,
    watched: &Watched,
    agent: AgentId,
    keys: &str,
) -> anyhow::Result<()> {
    watched.look(LOOK).await;
    let permit =
        sidecar.read(|roster, now| anyhow::Ok(guard::keys(&roster.seat(agent)?.agent, keys, now)))?;
    Ok(write(
        watched,
        permit.map_err(|hold| anyhow::anyhow!("nothing was typed: {}; try again", hold.reason()))?,
    )
    .await?)
}

/// Presses the harness's interrupt keys, each under a permit of its own.
pub async fn interrupt(sidecar: &Sidecar, watched: &Watched, agent: AgentId) -> anyhow::Result<()> {
    // A second Esc, at rest by then, would open a menu.
    let _turn = watched.interrupting.lock().await;
    let keys =
        sidecar.read(|roster, _| roster.seat(agent).map(|it| it.agent.profile.typing.interrupt.len()))?;
    for key in 0..keys {
        watched.look(LOOK).await;
        let permit =
            sidecar.read(|roster, now| anyhow::Ok(guard::interrupt(&roster.seat(agent)?.agent, key, now)))?;
        write(watched, permit.map_err(|hold| anyhow::anyhow!(hold.reason()))?).await?;
    }
    let ended = |roster: &Roster, _| {
        roster
            .seat(agent)
            .ok()
            .is_none_or(|seat| !seat.agent.light.every_source_says(Kind::Working))
            .then_some(())
    };
    Ok(timeout(LOOK, sidecar.until(ended)).await?)
}

struct Delivery {
    sidecar: Arc<Sidecar>,
    watched: Arc<Watched>,
    agent: AgentId,
    message: MessageId,
}

type Check = fn(&Agent, &Letter, Millis) -> Result<Permit, Hold>;

impl Delivery {
    /// An error means that nothing reached the pane.
    async fn paste(&self) -> Result<(), String> {
        // After a crash, a message that the store still calls `queued` would be typed again.
        let refusal = match self.sidecar.store.sync().await {
            Err(error) => format!("{error:#}"),
            Ok(()) => {
                let permit = self.permit(guard::paste).await.ok_or("it is no longer being sent")?;
                match write(&self.watched, permit.map_err(Hold::reason)?).await {
                    Err(WriteError::Refused(why)) => why,
                    // The box will show whether it arrived.
                    Ok(()) | Err(WriteError::Unsure(_)) => return Ok(()),
                }
            }
        };
        sleep(BACK_OFF).await;
        Err(refusal)
    }

    async fn enter(&self) -> Result<(), String> {
        let delay = self.sidecar.read(|roster, _| {
            roster.seat(self.agent).map_or(0, |seat| seat.agent.profile.typing.enter_delay_ms)
        });
        let (deadline, mut steady) = (Instant::now() + PASTE, false);
        loop {
            let hold = match self.permit(guard::enter).await {
                // The person pressed Enter first, or the agent has left.
                None => return Ok(()),
                Some(Ok(permit)) if steady => {
                    self.change(|agent, now| agent.entering(self.message, now));
                    let Err(WriteError::Refused(why)) = write(&self.watched, permit).await else {
                        return Ok(());
                    };
                    tracing::info!("the Enter of message {} was not written: {why}", self.message);
                    self.change(|agent, _| agent.not_entered());
                    Some(Hold::Person)
                }
                Some(checked) => checked.err(),
            };
            steady = hold.is_none();
            match hold {
                Some(hold) if hold == Hold::Gone || Instant::now() >= deadline => {
                    return Err(not_entered(hold));
                }
                Some(_) => sleep(Duration::from_millis(STEADY_MS)).await,
                None => sleep(Duration::from_millis(delay.max(STEADY_MS))).await,
            }
        }
    }

    /// Asks the guard, on a fresh look. None if the message is no longer ours to write.
    async fn permit(&self, check: Check) -> Option<Result<Permit, Hold>> {
        self.watched.look(LOOK).await;
        self.sidecar.read(|roster, now| {
            let agent = &roster.seat(self.agent).ok()?.agent;
            let letter =
                agent.queue.get(self.message).filter(|letter| letter.state == MessageState::Sending)?;
            Some(check(agent, letter, now))
        })
    }

    fn change(&self, change: impl FnOnce(&mut Agent, Millis)) {
        self.sidecar.update(|roster, now| {
            if let Ok(seat) = roster.seat_mut(self.agent) {
                change(&mut seat.agent, now);
                seat.agent.judge(now);
            }
        });
    }
}

fn not_entered(hold: Hold) -> String {
    let why = match hold {
        Hold::Draft => "the box held more than the message",
        Hold::Unknown => "the box did not show it",
        Hold::Busy => "the pane could not be read in time",
        hold => hold.reason(),
    };
    format!("it was pasted, but Enter was not pressed, because {why}")
}

async fn write(watched: &Watched, permit: Permit) -> Result<(), WriteError> {
    let (mux, (pane, pane_pid, text)) = (watched.mux.clone(), permit.spend());
    let keys = Keystrokes { pane, pane_pid, text, _from_a_permit: () };
    let written = tokio::task::spawn_blocking(move || mux.write(&keys)).await;
    written.unwrap_or_else(|panic| Err(WriteError::Unsure(panic.to_string())))
}
