//! Sending a message to a host so that it is queued there once or not at all, and the person is told which.
//!
//! A send is never repeated. It carries a key, by which the host is asked about it if no answer comes. The key ends
//! with the id of the host's store, since another store cannot know that the message was not queued.

use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_core::secrets;
use muxhive_os::lock;
use muxhive_protocol::{Message, Messages, Request, SentToMany, ToFar, fail, require};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::forward::{self, Accept};
use super::link::Link;
use super::queries::{self, Unsettled};
use super::replies::accept;
use super::session::Unanswered;

/// How many characters of a message a notice quotes.
const EXCERPT_CHARS: usize = 40;

/// How long it is until a host that could not say what became of a send is asked again.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);

/// Makes a request that queues messages on a host, and returns the reply or says why there is none.
pub async fn send(link: &Link, request: Request, accept: Accept) -> Result<Value> {
    let deadline = Instant::now() + forward::QUICK_TIMEOUT;
    let session = link.session()?;
    let (name, store) = (&link.name, link.engine.store());
    let key = format!("{:016x}{:016x}:{}", random(), random(), lock(&link.memory).origin.store);
    let target = request.target().unwrap_or_default().to_owned();
    let unsettled = Unsettled { key: key.clone(), host: link.number, target, excerpt: excerpt(&request) };
    let row = unsettled.clone();
    store.call(move |db| queries::add_unsettled(db, &row)).await.context("the message is not queued")?;
    let frame = |id| ToFar::Request { id, request: json!(request), key: Some(key.clone()) };
    let outcome = match timeout_at(deadline, session.call(frame)).await {
        Ok(Ok(answer)) => match forward::read(answer, accept).await {
            // The reply makes no sense, so it says nothing of the message.
            Err(error) if error.is::<serde_json::Error>() => None,
            outcome => Some(outcome),
        },
        Ok(Err(Unanswered::NotSent)) => Some(Err(forward::not_sent(link).into())),
        Ok(Err(Unanswered::Lost)) => {
            let asked = timeout_at(deadline, ask(link, &key)).await;
            asked.ok().and_then(Result::ok).flatten().map(|messages| reply_from(messages, &request, name))
        }
        Err(_) => None,
    };
    let Some(outcome) = outcome else {
        let look = "`muxhive queue list` there says whether the message is queued";
        require!(!link.is_removed(), InDoubt, "{name} was removed before it answered; {look}");
        link.doubts.send_modify(|doubts| doubts.push_back(unsettled));
        let later = format!("a notice says which once {name} answers, so do not send it again yet");
        fail!(InDoubt, "{name} has not answered, so the message may or may not be queued there; {later}");
    };
    store.save(move |db| queries::remove_unsettled(db, &key));
    outcome
}

/// Tells the person what became of each send that is in doubt, as soon as the host can say.
pub async fn settle_doubts(link: &Link) {
    let mut doubts = link.doubts.subscribe();
    loop {
        let first =
            doubts.wait_for(|doubts| !doubts.is_empty()).await.ok().and_then(|it| it.front().cloned());
        let Some(Unsettled { key, target, excerpt, .. }) = first else { return };
        let Ok(messages) = ask(link, &key).await else {
            sleep(ASK_AGAIN_AFTER).await;
            continue;
        };
        let fate = match messages.as_deref() {
            None => format!("may or may not have arrived: {} has another store now", link.name),
            Some([]) => "was not queued; send it again".to_owned(),
            Some(messages) => {
                let ids = Vec::from_iter(messages.iter().take(20).map(|message| message.id.to_string()));
                format!("is queued as message {}", ids.join(", "))
            }
        };
        tell(link, &target, format!("your message {excerpt:?} {fate}"));
        link.doubts.send_modify(|doubts| drop(doubts.pop_front()));
        link.engine.store().save(move |db| queries::remove_unsettled(db, &key));
    }
}

/// Tells the person that the fate of the sends that are in doubt will not be known, since their host is removed.
pub fn give_up(link: &Link) {
    for Unsettled { target, excerpt, .. } in link.doubts.send_replace(Default::default()) {
        let text = format!(
            "your message {excerpt:?} may or may not be queued; `muxhive queue list` there says which"
        );
        tell(link, &target, text);
    }
}

fn tell(link: &Link, target: &str, text: String) {
    link.engine.command(|change| change.notify(Some(format!("{target}@{}", link.name)), text));
}

/// Returns the messages that a host has queued with a key, once it is connected. It queues none with it afterwards.
///
/// It returns `None` if the host cannot know, because its store is not the one that the send went to.
async fn ask(link: &Link, key: &str) -> Result<Option<Vec<Message>>> {
    let answer = link.call_until_answered(|id| ToFar::Settle { id, key: key.to_owned() }).await?;
    let is_same_store = key.split_once(':').is_some_and(|(_, store)| store == answer.1.store);
    let Messages { messages } = serde_json::from_value(forward::read(answer, accept::<Messages>).await?)?;
    Ok((is_same_store || !messages.is_empty()).then_some(messages))
}

/// Makes the reply that was lost, from the messages that the request has queued.
fn reply_from(messages: Vec<Message>, request: &Request, host: &str) -> Result<Value> {
    match (messages.first(), request) {
        (None, _) => {
            fail!(Unavailable, "the link to {host} was cut, and the message was not queued; send it again")
        }
        (_, Request::SendMany(_)) => {
            let refused =
                format!("the link to {host} was cut; any agent there that is not listed has no message");
            Ok(json!(SentToMany { messages, refused: vec![refused] }))
        }
        (Some(message), _) => Ok(json!(message)),
    }
}

fn excerpt(request: &Request) -> String {
    let text = match request {
        Request::Send(send) => &send.text,
        Request::SendMany(send) => &send.text,
        Request::SendCommand(send) => &send.text,
        Request::Handoff(_) => "the handoff",
        _ => "the failure",
    };
    secrets::mask_and_cut(text, EXCERPT_CHARS)
}

/// Returns a number that no other call gives, on any machine.
pub fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
