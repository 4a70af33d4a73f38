//! The far end of a link: it reports this machine's own floor, and carries out the requests of the near end.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use muxhive_engine::requests::queue;
use muxhive_engine::{Caller, Engine};
use muxhive_protocol::{
    Error, HiveCall, MAX_LINK_LINE, MailFrame, MailPeer, Request, Response, RowChanges, ToFar, ToNear, error,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::keeper::OpenMail;
use super::report::Report;
use super::send_keys::SendKeys;
use super::wire::{self, Broken, HEARTBEAT};

/// How long the near end has to say hello.
const HELLO_TIMEOUT: Duration = Duration::from_secs(30);

/// The least time between two looks for changes that no request has caused.
const MIN_INTERVAL: Duration = Duration::from_millis(15);

/// One link from another machine.
pub struct Guest<Answer> {
    /// The process of `muxhive bridge`, which is the operator.
    pub caller: Caller,
    /// Answers a request on this machine alone.
    pub answer: Answer,
    pub keys: Arc<SendKeys>,
    pub open_mail: OpenMail,
}

impl<Answer, Answering> Guest<Answer>
where
    Answer: Fn(Caller, Request) -> Answering,
    Answering: Future<Output = Response> + Send + 'static,
{
    /// Carries the link until it ends, and returns why it did.
    pub async fn serve(
        &self,
        mut reader: impl AsyncBufRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> Broken {
        let name = match read_frame(&mut reader, Some(Instant::now() + HELLO_TIMEOUT)).await {
            Ok(ToFar::Hello { name }) => name,
            Ok(_) => return Broken::Malformed,
            Err(broken) => return broken,
        };
        let (to_hive, from_hive) = (self.open_mail)(MailPeer::Guest(name));
        let (replies, answered) = mpsc::unbounded_channel();
        let Err(broken) = tokio::select! {
            ended = self.take_frames(reader, replies, to_hive) => ended,
            ended = write_frames(&self.caller.engine, writer, answered, from_hive) => ended,
        };
        broken
    }

    async fn take_frames(
        &self,
        mut reader: impl AsyncBufRead + Unpin,
        replies: mpsc::UnboundedSender<(u64, Response)>,
        mail: mpsc::Sender<MailFrame>,
    ) -> Result<std::convert::Infallible, Broken> {
        let engine = &self.caller.engine;
        // A request that only waits ends when its entry here is dropped. Any other runs to its end.
        let mut waits = HashMap::<u64, oneshot::Sender<()>>::new();
        loop {
            let frame = read_frame(&mut reader, None).await?;
            let replies = replies.clone();
            match frame {
                ToFar::Request { id, request, key } => {
                    let running = key.as_deref().map(|key| self.keys.begin(key));
                    let request = match (parse(request), &running) {
                        (_, Some(None)) => Err(error!(Refused, "this send has been given up")),
                        (parsed, _) => parsed,
                    };
                    let only_waits = matches!(request, Ok(Request::Await(_)));
                    let (wait, cancelled) = oneshot::channel();
                    waits.retain(|_, wait| !wait.is_closed());
                    waits.insert(id, wait);
                    let answering =
                        request.map(|request| (self.answer)(self.caller.across_bridge(key), request));
                    engine.spawn("a request from another machine", async move {
                        let _running = running;
                        let response = match answering {
                            Ok(answering) => tokio::select! {
                                response = answering => response,
                                _ = cancelled, if only_waits => return,
                            },
                            Err(error) => Response::Error(error),
                        };
                        _ = replies.send((id, response));
                    });
                }
                ToFar::Settle { id, key } => {
                    let (keys, for_task) = (self.keys.clone(), engine.clone());
                    engine.spawn("the settling of a send", async move {
                        keys.settle(&key).await;
                        let messages = queue::sent_with_key(&for_task, key).await;
                        let result =
                            messages.map(|it| json!(it)).map_err(|error| Error::from_chain(error.as_ref()));
                        _ = replies.send((id, result.into()));
                    });
                }
                ToFar::Cancel { id } => drop(waits.remove(&id)),
                ToFar::Mail { mail: frame } => mail.try_send(frame).map_err(|_| Broken::Mail)?,
                ToFar::Hello { .. } | ToFar::Unknown => {}
            }
        }
    }
}

async fn read_frame(
    reader: &mut (impl AsyncBufRead + Unpin),
    deadline: Option<Instant>,
) -> Result<ToFar, Broken> {
    serde_json::from_slice(&wire::read_line(reader, deadline).await?).map_err(|_| Broken::Malformed)
}

/// Reads a request, and takes the folder of a new agent as being under HOME unless it is absolute.
fn parse(request: Value) -> Result<Request, Error> {
    let too_old =
        |why| error!(Invalid, "its muxhive does not understand this request; upgrade it there: {why}");
    let mut request = serde_json::from_value(request).map_err(too_old)?;
    if let Request::Hive(hive) = &mut request
        && let HiveCall::Spawn(spawn) = &mut hive.call
    {
        let given = Path::new(&spawn.cwd);
        let folder = muxhive_os::paths::home().join(given.strip_prefix("~").unwrap_or(given));
        spawn.cwd = folder.components().collect::<std::path::PathBuf>().to_string_lossy().into_owned();
    }
    Ok(request)
}

/// Writes the floor, and then its changes, the replies, the mail and the heartbeats.
async fn write_frames(
    engine: &Engine,
    mut writer: impl AsyncWrite + Unpin,
    mut replies: mpsc::UnboundedReceiver<(u64, Response)>,
    mut mail: mpsc::Receiver<MailFrame>,
) -> Result<std::convert::Infallible, Broken> {
    let mut changes = engine.changes();
    let mut report = Report::default();
    wire::write(&mut writer, &wire::encode(&ToNear::Rows(update(&mut report, engine)))).await?;
    let mut written_at = Instant::now();
    let mut not_before = written_at;
    loop {
        let floor_changes = async {
            sleep_until(not_before).await;
            changes.changed().await
        };
        let line = tokio::select! {
            Some((id, response)) = replies.recv() => reply_line(id, response, engine),
            mail = mail.recv() => wire::encode(&ToNear::Mail { mail: mail.ok_or(Broken::Mail)? }),
            () = sleep_until(written_at + HEARTBEAT) => b"\n".to_vec(),
            _ = floor_changes => Vec::new(),
        };
        // The changes that a request has caused arrive before its reply, so that the next command sees them.
        let began = Instant::now();
        let rows = Some(update(&mut report, engine)).filter(|rows| rows.count() > 0);
        not_before = began + MIN_INTERVAL.max(began.elapsed() * 10);
        let lines = [rows.map(|rows| wire::encode(&ToNear::Rows(rows))).unwrap_or_default(), line].concat();
        if !lines.is_empty() {
            wire::write(&mut writer, &lines).await?;
            written_at = Instant::now();
        }
    }
}

/// Returns what has changed among this machine's own agents and notices.
fn update(report: &mut Report, engine: &Engine) -> RowChanges {
    let (agents, notices, now) = engine.query(|state, now| {
        (state.on_floor().map(|entry| state.view(entry, now)).collect(), state.own_notices(now), now)
    });
    report.update(agents, notices, now)
}

/// Returns a reply as a line, or an error in its place if it is too long for a link.
fn reply_line(id: u64, response: Response, engine: &Engine) -> Vec<u8> {
    let encode = |response| wire::encode(&ToNear::Reply { id, now: engine.now(), response });
    let line = encode(response);
    if line.len() <= MAX_LINK_LINE {
        return line;
    }
    let limit = MAX_LINK_LINE >> 20;
    encode(Response::Error(error!(
        Limit,
        "the reply is over the {limit} MiB that a link carries; ask for less"
    )))
}
