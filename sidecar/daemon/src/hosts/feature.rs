//! The hosts as a feature: loading them, `host add`, `host list` and `host remove`, and serving a bridge.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_engine::{Caller, Engine};
use muxhive_os::lock;
use muxhive_protocol::request::{HostAdd, HostList, HostRemove};
use muxhive_protocol::{
    self as protocol, FarHello, Host, LINK_VERSION, Request, Response, check_host_name, error, fail, require,
};
use tokio::io::{AsyncBufRead, AsyncWrite};
use tokio::time::timeout;

use super::connect::connect;
use super::guest::Guest;
use super::keeper::{Keeper, OpenMail};
use super::link::Link;
use super::queries::{self, HostRow};
use super::send_keys::SendKeys;
use super::sends;
use super::transport::{SSH_AGENT, Transport};

/// How many hosts there may be.
const MAX_HOSTS: usize = 64;

/// How long `host add` waits for the floor of a host that has answered to be taken in.
const FIRST_ROWS_TIMEOUT: Duration = Duration::from_secs(5);

/// The links to other machines, and what the links from other machines share.
pub struct Hosts {
    pub(super) engine: Arc<Engine>,
    links: Mutex<Vec<Arc<Link>>>,
    /// Held while a host is stored or removed, so that the store and the links agree.
    editing: tokio::sync::Mutex<()>,
    open_mail: OpenMail,
    keys: Arc<SendKeys>,
    /// The number that identifies this run of this sidecar.
    instance: u64,
}

impl Hosts {
    /// Reads the hosts from the store, and puts them on the floor as being connected to.
    pub async fn load(engine: &Arc<Engine>, open_mail: OpenMail) -> Result<Arc<Self>> {
        let (rows, unsettled) =
            engine.store().read(|db| Ok((queries::hosts(db)?, queries::unsettled(db)?))).await?;
        let link = |row: HostRow| {
            let doubts = unsettled.iter().filter(|send| send.host == row.number).cloned().collect();
            Link::new(engine, row, doubts)
        };
        Ok(Arc::new(Self {
            engine: engine.clone(),
            links: Mutex::new(rows.into_iter().map(link).collect()),
            editing: Default::default(),
            open_mail,
            keys: Arc::default(),
            instance: sends::random(),
        }))
    }

    /// Starts a task for each host. Without hosts, nothing runs.
    pub fn start(self: &Arc<Self>) {
        self.follow_revisits();
        self.links().into_iter().for_each(|link| self.keep_connected(link));
    }

    fn keep_connected(&self, link: Arc<Link>) {
        let keeper = Keeper { link, open_mail: self.open_mail.clone(), instance: self.instance };
        self.engine.supervise("the link to a host", keeper, Keeper::run);
    }

    pub(super) fn links(&self) -> Vec<Arc<Link>> {
        lock(&self.links).clone()
    }

    /// Returns the link to the host with this name.
    pub(super) fn link(&self, name: &str) -> Result<Arc<Link>> {
        let fix = "`muxhive host list` shows them, and `muxhive host add` adds one";
        let found = self.links().into_iter().find(|link| link.name == name);
        Ok(found.ok_or_else(|| error!(NotFound, "there is no host named {name:?}; {fix}"))?)
    }

    /// Connects to a host, and keeps it if that works. A known host keeps its command unless another is given.
    pub async fn add(&self, caller: &Caller, HostAdd { name, command }: HostAdd) -> Result<Host> {
        check_host_name(&name)?;
        let known = self.link(&name).ok();
        let has_room = known.is_some() || self.links().len() < MAX_HOSTS;
        require!(has_room, Limit, "there may be {MAX_HOSTS} hosts; remove one with `muxhive host remove`");
        let old_command =
            known.as_ref().map(|link| lock(&link.transport).command.clone()).unwrap_or_default();
        let transport = Transport::of(caller, if command.is_empty() { old_command.clone() } else { command });
        if let Some(link) = known.filter(|link| link.session().is_ok() && transport.command == old_command) {
            self.set_transport(&link, transport).await?;
            return Ok(link.host());
        }
        let connected = connect(&name, &transport, self.instance).await;
        let opened =
            connected.map_err(|failure| error!(Unavailable, "cannot reach {name}: {}", failure.reason))?;
        let _editing = self.editing.lock().await;
        let is_same =
            |link: &Arc<Link>| link.session().is_ok_and(|session| session.instance == opened.hello.instance);
        if let Some(other) = self.links().into_iter().find(|link| link.name != name && is_same(link)) {
            fail!(Refused, "{name} is the machine that is on the floor as {}; remove that first", other.name);
        }
        let link = match self.link(&name) {
            Ok(link) => {
                self.set_transport(&link, transport).await?;
                link.set_session(None);
                link.restart.notify_one();
                link
            }
            Err(_) => self.add_link(name, transport).await?,
        };
        *lock(&link.opened) = Some(opened);
        _ = timeout(FIRST_ROWS_TIMEOUT, link.next_session()).await;
        Ok(link.host())
    }

    async fn add_link(&self, name: String, transport: Transport) -> Result<Arc<Link>> {
        let store =
            move |db: &_| Ok(HostRow { number: queries::add_host(db, &name, &transport)?, name, transport });
        let row = self.engine.store().call(store).await.context("the host is not added")?;
        let link = Link::new(&self.engine, row, Vec::new());
        lock(&self.links).push(link.clone());
        self.keep_connected(link.clone());
        Ok(link)
    }

    async fn set_transport(&self, link: &Link, transport: Transport) -> Result<()> {
        let (number, stored) = (link.number, transport.clone());
        let store = self.engine.store();
        store
            .call(move |db| queries::set_transport(db, number, &stored))
            .await
            .context("nothing has changed")?;
        *lock(&link.transport) = transport;
        Ok(())
    }

    /// Tries the hosts that are not connected again now, with the ssh agent of the operator who has run `up`.
    pub async fn try_again(&self, caller: &Caller) {
        for link in self.links().into_iter().filter(|_| caller.is_operator()) {
            let mut transport = lock(&link.transport).clone();
            if let Some(socket) = caller.variable(SSH_AGENT) {
                transport.environment.insert(SSH_AGENT.into(), socket);
                // If the store cannot be written, the floor says so already.
                _ = self.set_transport(&link, transport.clone()).await;
            }
            if link.host().state == protocol::HostState::Unreachable {
                link.restart.notify_one();
            }
        }
    }

    /// Lists the hosts.
    pub async fn list(&self, _: HostList) -> Result<protocol::Hosts> {
        Ok(protocol::Hosts { hosts: self.links().iter().map(|link| link.host()).collect() })
    }

    /// Ends the link to a host, forgets the host, and returns it as it was.
    pub async fn remove(&self, HostRemove { name }: HostRemove) -> Result<Host> {
        let _editing = self.editing.lock().await;
        let link = self.link(&name)?;
        let (number, host) = (link.number, link.host());
        self.engine
            .store()
            .call(move |db| queries::remove_host(db, number))
            .await
            .context("nothing has changed")?;
        lock(&self.links).retain(|link| link.number != number);
        link.remove();
        sends::give_up(&link);
        Ok(host)
    }

    /// Returns what this sidecar says of itself to a machine that opens a bridge to it.
    pub async fn hello(&self) -> FarHello {
        let store = self.engine.store().call(muxhive_store::identity).await.unwrap_or_default();
        FarHello {
            link: LINK_VERSION,
            version: env!("CARGO_PKG_VERSION").into(),
            instance: self.instance,
            store,
        }
    }

    /// Is the far end of a link until that ends. `answer` answers a request on this machine alone.
    pub async fn serve_guest<Answering: Future<Output = Response> + Send + 'static>(
        &self,
        caller: Caller,
        (reader, writer): (impl AsyncBufRead + Unpin, impl AsyncWrite + Unpin),
        answer: impl Fn(Caller, Request) -> Answering,
    ) {
        let guest = Guest { caller, answer, keys: self.keys.clone(), open_mail: self.open_mail.clone() };
        let broken = guest.serve(reader, writer).await;
        tracing::info!("a link from another machine has ended: {broken}");
    }
}
