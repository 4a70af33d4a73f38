//! A message arrives once and as text, with a receipt if there is one; so do commands and mail.

use muxhive_protocol::{MailBatch, Message, MessageState};

use super::subject::Subject;
use crate::rig::{step, until};

pub fn arrive_once_and_as_text(subject: &Subject) {
    let long: String = (0..120).map(|number| format!("\nlongmessage line {number} of a long text")).collect();
    let texts = [
        "multilinetext one\n\n  line two\nline three\nline four".to_owned(),
        "日本語と한국어 🐝 widecharacters".to_owned(),
        format!("first{long}"),
        "!touch exclamation".to_owned(),
        format!("{} slashcommand", subject.harness.clear),
        "mentioning @notes".to_owned(),
        "backslash at the end \\".to_owned(),
    ];
    let mut sent = Vec::new();
    for text in texts {
        step(&format!("{:?}", text.chars().take(30).collect::<String>()));
        let message = subject.send(&text);
        subject.gets(&message);
        sent.push(message);
    }
    step("no second copy came later");
    subject.settles();
    sent.iter().for_each(|message| subject.model_gets(message));
    assert!(!subject.dir.join("exclamation").exists(), "`!touch` ran");
}

/// Sends a message that has to be delivered, and returns where its receipt came from.
#[track_caller]
fn receipt(subject: &Subject, text: &str) -> String {
    let message = subject.deliver(text);
    subject.settles();
    subject.rig.muxhive.message(message.id).note.unwrap_or_default()
}

pub fn gets_a_receipt(subject: &Subject) {
    let note = receipt(subject, "receiptwanted");
    assert!(note.starts_with("receipt from the"), "{note:?}");
}

pub fn transcript_gives_a_receipt(subject: &Subject) {
    assert_eq!(receipt(subject, "withouthooks"), "receipt from the transcript");
}

pub fn stays_unconfirmed(subject: &Subject) {
    let message = subject.send("noreceipt");
    subject.arrives_without_receipt(&message);
    subject.settles();
    let now = subject.rig.muxhive.message(message.id);
    assert_eq!(now.state, MessageState::Unconfirmed, "it gives receipts, so its profile should claim them");
    assert!(now.note.is_some(), "the message should say why it is unconfirmed");
}

pub fn command_runs(subject: &Subject) {
    let (harness, model) = (subject.harness, &subject.rig.model);
    let earlier = subject.turn("");
    let command = if harness.compact.is_empty() { harness.clear } else { harness.compact };
    let requests = model.request_count();
    let sent: Message =
        subject.rig.muxhive.json(&["send", &subject.name, command, "--command", "--wait", "50"]);
    assert!(sent.note.as_ref().is_some_and(|note| note.starts_with("command receipt")), "{sent:?}");
    if command == harness.compact {
        until("a summary to be asked for", || model.request_count() > requests);
    }
    subject.settles();
    let next = subject.send("afterthecommand");
    subject.gets(&next);
    assert!(model.prompts_with(command).iter().all(|prompt| prompt.trim() != command), "it went as text");
    let remembers = model.receives(&next.text, 0).raw.contains(&earlier.last_word);
    assert!(command == harness.compact || !remembers, "the conversation was not cleared");
    subject.settles();
}

pub fn command_is_refused(subject: &Subject) {
    subject.assert_refused("send", &["/help", "--command"], &["takes no commands"]);
}

/// Mails the agent, waits until that is read, and returns the prompts that have the mail's text.
fn mail(subject: &Subject) -> Vec<String> {
    let (muxhive, model) = (&subject.rig.muxhive, &subject.rig.model);
    muxhive.ok(&["mail", "send", &subject.name, "bodyofthemail"]);
    subject.allow_until("the mail to reach the model", || model.has_seen("bodyofthemail"));
    until("the mail to be read", || {
        muxhive.json::<MailBatch>(&["mail", "list", &subject.name]).mail.iter().all(|mail| mail.read)
    });
    subject.settles();
    subject.control("leave", &[]);
    model.prompts_with("bodyofthemail")
}

pub fn mail_is_fetched(subject: &Subject) {
    assert_eq!(mail(subject), [""; 0], "the mail should be fetched, and not typed");
}

pub fn mail_is_typed(subject: &Subject) {
    let prompts = mail(subject);
    assert!(matches!(&prompts[..], [only] if only.contains("from the operator")), "{prompts:?}");
}
