//! Taking in what a host sends on one connection, at a bounded rate and off the thread that answers hooks.

use std::sync::Arc;
use std::time::Duration;

use muxhive_core::rate::Rate;
use muxhive_engine::blocking;
use muxhive_os::lock;
use muxhive_protocol::{HostState, MailFrame, Millis, Notice, RowChanges, ToNear};
use tokio::io::AsyncBufRead;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::inert;
use super::link::Link;
use super::origin::Origin;
use super::rows::{MAX_ROWS, Rows};
use super::session::Session;
use super::wire::{self, Broken, MAX_SILENCE};

/// What each line costs of a host's time, which allows 250 lines a second.
const LINE_COST: Duration = Duration::from_millis(4);

/// What each row and each KiB costs besides, which allows 2,000 rows or 2 MiB a second.
const UNIT_COST: Duration = Duration::from_micros(500);

/// How far a host may be ahead of that pace before it is slowed, and for how long it is slowed before it is cut off.
const BURST: Duration = Duration::from_secs(3);

/// The rate of a host's notices, on a clock that runs [`NOTICE_SLOWDOWN`] times slower.
const NOTICE_RATE: Rate = Rate { burst: 10, per_second: 1 };

/// After a burst, a host may raise one notice in this many seconds.
const NOTICE_SLOWDOWN: Millis = 10;

/// The most characters of a host's notice.
const MAX_NOTICE_CHARS: usize = 500;

/// The reader of one connection.
pub struct Receiver {
    link: Arc<Link>,
    session: Arc<Session>,
    rows: Rows,
    dropped_notices: usize,
    /// The time until which the host has used up its rate.
    paid_until: Instant,
    /// Since when the host has been slowed for lines that nobody asked for.
    slowed_since: Option<Instant>,
}

impl Receiver {
    /// Puts a host's floor in place of the rows that it had, and lets requests use the session.
    pub async fn start(
        link: Arc<Link>,
        session: Arc<Session>,
        mut first: RowChanges,
    ) -> Result<Self, Broken> {
        // The person has had the notices from before the last connection ended, and wants none from before the first.
        let heard_until = lock(&link.memory).heard_until.unwrap_or(Millis::MAX);
        first.notices.retain(|notice| first.now.saturating_sub(notice.age_ms) > heard_until);
        let paid_until = Instant::now();
        let mut receiver =
            Self { link, session, rows: Rows::default(), dropped_notices: 0, paid_until, slowed_since: None };
        receiver.take_rows(first).await?;
        receiver.link.set_session(Some(receiver.session.clone()));
        Ok(receiver)
    }

    /// Reads until the connection has to end, and returns why.
    pub async fn run(
        &mut self,
        reader: &mut (impl AsyncBufRead + Unpin),
        mail: mpsc::Sender<MailFrame>,
    ) -> Broken {
        let mut deadline = Instant::now() + MAX_SILENCE;
        loop {
            let line = match wire::read_line(reader, Some(deadline)).await {
                Ok(line) => line,
                Err(broken) => return broken,
            };
            if line.is_empty() || wire::is_frame(&line) {
                deadline = Instant::now() + MAX_SILENCE;
            }
            if let Err(broken) = self.take_line(line, &mail).await {
                return broken;
            }
        }
    }

    async fn take_line(&mut self, line: Vec<u8>, mail: &mpsc::Sender<MailFrame>) -> Result<(), Broken> {
        let began = Instant::now();
        let mut units = line.len() / 1024;
        let frame = match wire::is_frame(&line) {
            true => wire::decode(line).await?,
            false => ToNear::Unknown,
        };
        let was_asked_for = match frame {
            ToNear::Rows(changes) => {
                units += changes.count().max(self.take_rows(changes).await?);
                false
            }
            ToNear::Reply { id, now, response } => {
                let mut origin = lock(&self.link.memory).origin.clone();
                origin.set_clock(now, self.link.engine.now());
                self.session.resolve(id, (response, origin))
            }
            // The hive takes mail at a pace of its own, and an honest host waits for it.
            ToNear::Mail { mail: frame } => mail.try_send(frame).map(|()| true).map_err(|_| Broken::Mail)?,
            ToNear::Hello(_) | ToNear::Refused(_) | ToNear::Unknown => false,
        };
        // The time that the line has taken counts too, or a flood would keep to the rate on a machine that is busy.
        let cost =
            LINE_COST + UNIT_COST.saturating_mul(units.try_into().unwrap_or(u32::MAX)) + began.elapsed();
        self.keep_pace(cost, was_asked_for).await
    }

    /// Waits if the host is over its rate, and fails if it has been for long with lines that nobody asked for.
    async fn keep_pace(&mut self, cost: Duration, was_asked_for: bool) -> Result<(), Broken> {
        let now = Instant::now();
        self.paid_until = self.paid_until.max(now) + cost.min(BURST);
        let is_over = self.paid_until > now + BURST;
        let has_calmed = was_asked_for || self.paid_until < now + BURST / 2;
        self.slowed_since = self.slowed_since.or(is_over.then_some(now)).filter(|_| !has_calmed);
        if self.slowed_since.is_some_and(|since| now - since > BURST) {
            return Err(Broken::Floods);
        }
        match is_over {
            true => sleep_until(self.paid_until - BURST).await,
            false => tokio::task::yield_now().await,
        }
        Ok(())
    }

    /// Puts changes on the floor, and returns how many rows that has replaced.
    async fn take_rows(&mut self, mut changes: RowChanges) -> Result<usize, Broken> {
        let Link { engine, number, memory, .. } = &*self.link.clone();
        let (has_clock_moved, origin) = {
            let mut memory = lock(memory);
            memory.heard_until = Some(changes.now);
            (memory.origin.set_clock(changes.now, engine.now()), memory.origin.clone())
        };
        let notices = std::mem::take(&mut changes.notices);
        let (mut rows, for_rows) = (std::mem::take(&mut self.rows), origin.clone());
        let apply = move || Ok((rows.apply(changes, &for_rows, has_clock_moved)?, rows));
        let (agents, rows) = blocking(apply).await.map_err(|_| Broken::Malformed)?;
        self.rows = rows;
        let count = agents.len();
        let ids = self.rows.ids(&origin);
        engine.command_unhurried(|change| change.set_far_agents(*number, agents, |id| ids.contains(&id)));
        self.raise(notices, &origin);
        self.link.show(HostState::Connected, self.what_is_left_out());
        self.link.rows_changed.notify_one();
        Ok(count)
    }

    /// Shows as many of a host's notices as its rate allows. One about no agent is shown as `@HOST`.
    fn raise(&mut self, notices: Vec<Notice>, origin: &Origin) {
        let engine = &self.link.engine;
        let count = notices.len();
        let is_allowed = |_: &Notice| {
            lock(&self.link.memory).notice_limiter.take(NOTICE_RATE, engine.now() / NOTICE_SLOWDOWN).is_ok()
        };
        let allowed: Vec<Notice> = notices.into_iter().take_while(is_allowed).collect();
        self.dropped_notices += count - allowed.len();
        for Notice { mut agent, text, .. } in allowed {
            agent.iter_mut().for_each(|name| origin.name(name));
            let about = agent.unwrap_or(format!("@{}", origin.name));
            engine
                .command_unhurried(|change| change.notify(Some(about), inert::line(&text, MAX_NOTICE_CHARS)));
        }
    }

    fn what_is_left_out(&self) -> Option<String> {
        let (agents, notices) = (self.rows.left_out, self.dropped_notices);
        let parts = [
            (agents > 0)
                .then(|| format!("{agents} of its agents are left out, since a host may show {MAX_ROWS}")),
            (notices > 0).then(|| format!("{notices} of its notices came too fast to be shown")),
        ];
        parts.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
    }
}
