//! Mail from and to another machine, which the test plays frame by frame.

use muxhive_core::hive::text::NUDGE;
use muxhive_protocol::request::hive::{MailReply, MailSend, Roster, TaskAdd};
use muxhive_protocol::{
    Act, Agent, AgentId, ErrorCode, Excerpt, FarMail, Host, HostState, MailFrame, MailHost, MailPeer,
    Membership, OPERATOR, Parcel, far_id,
};
use tokio::sync::mpsc::{Receiver, Sender};

use crate::rig::{self, AGENT, Rig, paste};

const KEY: &str = "0123456789abcdef0123456789abcdef";

/// The other end of a link.
struct Far(Sender<MailFrame>, Receiver<MailFrame>);

impl Far {
    async fn connect(rig: &Rig, peer: MailPeer) -> Self {
        let (sender, mut receiver) = (rig.features.open_mail)(peer);
        assert!(matches!(receiver.recv().await, Some(MailFrame::Hello(_))));
        sender.send(MailFrame::Hello(KEY.into())).await.unwrap();
        Self(sender, receiver)
    }

    /// Sends a mail, and checks that it is accepted.
    async fn send(&mut self, mail: FarMail) {
        let mails = vec![FarMail { key: KEY.into(), body: "hello".into(), ..mail }];
        self.0.send(MailFrame::Parcel(Parcel { mails, read: Vec::new() })).await.unwrap();
        assert_eq!(self.1.recv().await, Some(MailFrame::Receipts(vec![None])));
    }

    async fn receive(&mut self) -> FarMail {
        let Some(MailFrame::Parcel(mut parcel)) = self.1.recv().await else { panic!("no parcel has come") };
        self.0.send(MailFrame::Receipts(vec![None])).await.unwrap();
        parcel.mails.remove(0)
    }
}

/// Puts the host gpu on the floor, with the member `web`, whose question has the id 7 there.
fn add_host(rig: &Rig) {
    let question = Some(Excerpt { id: far_id(1, 7), text: "hello".into() });
    let hive = Some(Membership { question, ..Membership::default() });
    let id = AgentId(far_id(1, 1));
    let web = Agent { id, name: "web@gpu".into(), host: Some("gpu".into()), hive, ..rig.agent() };
    rig.engine.command(|change| {
        change.set_host(1, Host { name: "gpu".into(), state: HostState::Connected, reason: None });
        change.set_far_agents(1, vec![web], |_| true);
    });
}

#[test]
fn the_persons_mail_from_a_guest_joins_and_nudges_an_agent_whose_reply_goes_back() {
    rig::run(async |rig| {
        let mut laptop = Far::connect(rig, MailPeer::Guest("laptop".into())).await;
        laptop.send(FarMail { from: OPERATOR.into(), to: AGENT.into(), ..FarMail::default() }).await;
        rig.until(|| rig.writes().contains(&paste(NUDGE))).await;
        let sent = rig.request_as_agent(MailReply { id: 1, body: "done".into(), act: None }).await.unwrap();
        assert!(sent.copies[0].outlook.starts_with("it is on its way to laptop"));
        let reply = laptop.receive().await;
        assert_eq!((&*reply.from, &*reply.to, reply.reply_to.as_deref()), (AGENT, OPERATOR, Some(KEY)));
    });
}

#[test]
fn a_far_member_is_in_the_roster_and_gets_mail_once_its_host_connects_but_no_task() {
    rig::run(async |rig| {
        add_host(rig);
        let mail = MailSend { to: "web@gpu".into(), body: "hello".into(), act: Act::Request };
        let sent = rig.request_as_agent(mail).await.unwrap();
        assert_eq!(sent.copies[0].outlook, "it waits until gpu is connected");
        let roster = rig.request_as_agent(Roster {}).await.unwrap();
        assert_eq!(roster.members.iter().map(|it| &*it.name).collect::<Vec<_>>(), [AGENT, "web@gpu"]);
        assert_eq!(roster.hosts, [MailHost { name: "gpu".into(), connected: false, waiting: 1 }]);
        let mail = Far::connect(rig, MailPeer::Host("gpu".into())).await.receive().await;
        assert_eq!((&*mail.from, &*mail.to, mail.hops), (AGENT, "web", 1));
        let task =
            TaskAdd { title: "work".into(), detail: None, to: Some("web@gpu".into()), after: Vec::new() };
        let refusal = rig.request(task).await.unwrap_err();
        assert!(
            refusal.code == ErrorCode::Refused && refusal.message.starts_with("a task stays on its host")
        );
    });
}

#[test]
fn the_question_in_a_far_row_is_answered_by_its_id_and_a_bad_frame_ends_the_exchange() {
    rig::run(async |rig| {
        add_host(rig);
        let mut gpu = Far::connect(rig, MailPeer::Host("gpu".into())).await;
        let question = FarMail { is_copy: true, question: Some(7), ..FarMail::default() };
        gpu.send(FarMail { from: "web".into(), to: OPERATOR.into(), ..question }).await;
        rig.request(MailReply { id: far_id(1, 7), body: "8080".into(), act: None }).await.unwrap();
        let answer = gpu.receive().await;
        assert_eq!((&*answer.from, &*answer.to, answer.reply_to.as_deref()), (OPERATOR, "web", Some(KEY)));
        gpu.0.send(MailFrame::Receipts(Vec::new())).await.unwrap();
        assert_eq!(gpu.1.recv().await, None);
    });
}
