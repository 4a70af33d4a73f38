//! The task that exchanges mail over one link to another machine. It is given frames, and knows nothing of ssh.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_core::rate::{Rate, RateLimiter};
use muxhive_protocol::{MAX_PARCEL, MailFrame, MailPeer, OPERATOR, Parcel};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::{sleep, timeout};

use super::feature::Hive;
use super::transaction::exchange::{BadFrame, Exchange};

/// How many frames may wait in each direction. A muxhive sends at most three before it has an answer.
const MAX_FRAMES: usize = 4;

/// The rate at which one machine's mail is taken in. What comes faster waits for its receipt, and so in its outbox.
const MAIL_RATE: Rate = Rate { burst: 200, per_second: 20 };

/// How long a step waits before it is tried again, if the store has failed.
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// One link, whose machine counts as connected from its hello until this is dropped.
struct Link {
    hive: Arc<Hive>,
    exchange: Exchange,
    incoming: Receiver<MailFrame>,
    outgoing: Sender<MailFrame>,
    limiter: RateLimiter,
}

impl Hive {
    /// Starts to exchange mail over a new link, and returns where its frames go and where those for it come from.
    ///
    /// Dropping the two ends the exchange. If either is closed, or the first is full, the other side has misbehaved.
    pub fn open_mail(self: &Arc<Self>, peer: MailPeer) -> (Sender<MailFrame>, Receiver<MailFrame>) {
        let (to_hive, incoming) = mpsc::channel(MAX_FRAMES);
        let (outgoing, from_hive) = mpsc::channel(MAX_FRAMES);
        let name = peer.name().to_owned();
        let limiter = RateLimiter::default();
        let mut link =
            Link { hive: self.clone(), exchange: Exchange::new(peer), incoming, outgoing, limiter };
        // A task of its own is never cancelled between a commit and the nudge that follows from it.
        self.engine.spawn("the exchange of mail", async move {
            if let Err(error) = link.run().await {
                tracing::warn!("the exchange of mail with {name:?} has ended: {error:#}");
            }
        });
        (to_hive, from_hive)
    }
}

impl Link {
    async fn run(&mut self) -> Result<()> {
        let mut news = self.hive.news_for_hosts();
        let mut frame = None;
        loop {
            if let Some(MailFrame::Parcel(parcel)) = &frame {
                self.pace(parcel).await;
            }
            if self.outgoing.is_closed() {
                return Ok(());
            }
            news.mark_unchanged();
            for frame in self.step_until_stored(frame).await? {
                if self.outgoing.send(frame).await.is_err() {
                    return Ok(());
                }
            }
            frame = tokio::select! {
                received = self.incoming.recv() => match received {
                    None => return Ok(()),
                    frame => frame,
                },
                _ = news.changed() => None,
            };
        }
    }

    /// Waits until the rate allows a parcel. One with no mail counts as one mail.
    async fn pace(&mut self, parcel: &Parcel) {
        for _ in 0..parcel.mails.len().clamp(1, MAX_PARCEL) {
            while let Err(wait) = self.limiter.take(MAIL_RATE, muxhive_os::now()) {
                sleep(Duration::from_millis(wait)).await;
            }
        }
    }

    /// Takes a step, again and again while the store fails and the link lasts. A full disk thus cuts no link.
    async fn step_until_stored(&mut self, frame: Option<MailFrame>) -> Result<Vec<MailFrame>> {
        loop {
            match self.step(frame.clone()).await {
                Err(error) if !error.is::<BadFrame>() => {
                    tracing::debug!("mail between hosts waits: {error:#}");
                    if timeout(RETRY_AFTER, self.outgoing.closed()).await.is_ok() {
                        return Err(error);
                    }
                }
                result => return result,
            }
        }
    }

    async fn step(&mut self, frame: Option<MailFrame>) -> Result<Vec<MailFrame>> {
        if let (Some(MailPeer::Guest(_)), Some(MailFrame::Parcel(parcel))) = (self.exchange.peer(), &frame) {
            self.join_recipients(parcel).await?;
        }
        let mut next = self.exchange.clone();
        let step = self.hive.transact_own(move |tx| Ok((tx.exchange(&mut next, frame)?, next)));
        let (frames, next) = step.await?;
        self.hive.replace_connected(self.exchange.peer(), next.peer());
        self.exchange = next;
        Ok(frames)
    }

    /// Makes members of the agents that the person writes to, as mail from the operator does on this machine.
    async fn join_recipients(&self, parcel: &Parcel) -> Result<()> {
        for mail in parcel.mails.iter().filter(|mail| mail.from == OPERATOR && mail.reply_to.is_none()) {
            let outsider = self.hive.engine.query(|state, _| {
                state.running_named(&mail.to).filter(|_| !state.is_member(&mail.to)).map(|entry| entry.id())
            });
            if let Some(id) = outsider {
                self.hive.commit(|members, change| members.join(change, id, OPERATOR)).await?;
            }
        }
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hive.replace_connected(self.exchange.peer(), None);
    }
}
