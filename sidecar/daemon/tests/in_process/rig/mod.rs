//! A sidecar inside the test's process, with one agent at rest on its floor.

mod fakes;
mod scratch;
mod shim;

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use muxhive_core::light::SETTLE_MS;
use muxhive_daemon::Features;
use muxhive_engine::{Caller, Engine};
use muxhive_hooks::profiles::Profiles;
use muxhive_protocol::{
    Agent, Call, Error, Event, Floor, Hook, Message, MessageId, Millis, MuxKind, Operation, Place,
    StartCause, State, request,
};
use muxhive_setup::{Options, Setup};
use muxhive_state::Origin;
use serde_json::Value;
use tokio::time::timeout;

pub use self::fakes::{ENTER, NEW_PANE, PANE, Screen, paste};
use self::fakes::{FakeMux, FakePane, FakeSystem};
use self::scratch::{AgentProcess, Folders};
pub use self::shim::{PROCEED, Shim};

/// The name of the agent on the floor.
pub const AGENT: &str = "api";

/// The id of the agent's harness.
pub const HARNESS: &str = "claude";

/// How much real time a test may take.
const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs a test against a sidecar of its own, in a process of its own that has a scratch HOME.
pub fn run(test: impl AsyncFnOnce(&Rig)) {
    run_in(make_agents_folder, test);
}

/// Runs a test as [`run`] does, with an agent whose terminal is watched. While that is silent, its screen is not read.
#[cfg(target_os = "linux")]
pub fn run_on_terminal(test: impl AsyncFnOnce(&Rig)) {
    run_with(|| AgentProcess::start(&make_agents_folder(), /* holds_terminal */ true), test);
}

fn make_agents_folder() -> PathBuf {
    let folder = muxhive_os::paths::home().join(AGENT);
    std::fs::create_dir(&folder).unwrap();
    folder
}

/// Runs a test as [`run`] does, with the agent in the folder that `make_folder` returns, whose name it gets.
pub fn run_in(make_folder: fn() -> PathBuf, test: impl AsyncFnOnce(&Rig)) {
    run_with(|| AgentProcess::start(&make_folder(), /* holds_terminal */ false), test);
}

fn run_with(start_agent: impl FnOnce() -> AgentProcess, test: impl AsyncFnOnce(&Rig)) {
    // The test runner's process gets `None`, and runs this test again in a child that has the scratch HOME.
    let Some(_folders) = Folders::create() else { return scratch::rerun_current_test() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let rig = Rig::start(start_agent).await.unwrap();
        let steps = async {
            rig.discover_agent().await;
            test(&rig).await;
        };
        if timeout(TEST_TIMEOUT, steps).await.is_err() {
            panic!("the test waited too long, with writes {:?} and {:#?}", rig.writes(), rig.floor());
        }
    });
}

/// The sidecar, with the fakes and the agent's process around it.
pub struct Rig {
    pub engine: Arc<Engine>,
    pub features: Arc<Features>,
    system: Arc<FakeSystem>,
    process: AgentProcess,
}

impl Rig {
    async fn start(start_agent: impl FnOnce() -> AgentProcess) -> anyhow::Result<Self> {
        // A control is refused unless the agent's hooks are installed.
        Setup::plan(&Options { harnesses: vec![HARNESS.into()], ..Options::default() }).apply()?;
        let process = start_agent();
        let mux = Arc::new(FakeMux::new(process.pid()));
        let system = Arc::new(FakeSystem { clock: muxhive_os::now().into(), mux });
        let db = muxhive_store::open(&muxhive_store::file::path())?;
        let engine = Engine::restore(db, Profiles::load(None), system.clone())?;
        let features = Arc::new(Features::load(engine.clone()).await?);
        features.reload_config().await?;
        muxhive_engine::start(&engine, Vec::new()).await?;
        features.start();
        Ok(Self { engine, features, system, process })
    }

    /// Runs `up`, and waits until the agent is on the floor with its hooks tied to it.
    async fn discover_agent(&self) {
        self.request(request::Up {}).await.unwrap();
        self.until(|| self.floor().agents.iter().any(|agent| agent.state == State::Idle)).await;
        // The first hook is applied directly: the intake would trace the test runner's ancestors, and read their HOME.
        let hook = self.new_hook("SessionStart", Event::SessionStart { cause: StartCause::Startup });
        let process = muxhive_os::process(self.process.pid()).unwrap().key;
        self.engine.command(|change| change.apply_hook(&hook, Origin::Agent(process), &[process]));
        self.advance(SETTLE_MS).await;
    }

    /// Makes a request as the operator.
    pub async fn request<Op: Operation>(&self, operation: Op) -> Result<Op::Reply, Error> {
        let socket = muxhive_os::paths::home().join("no-such-socket").to_string_lossy().into_owned();
        let place = Place { mux: MuxKind::Tmux, socket, pane: None };
        self.route(Caller::operator(self.engine.clone(), place), operation).await
    }

    /// Makes a request from the agent's process.
    pub async fn request_as_agent<Op: Operation>(&self, operation: Op) -> Result<Op::Reply, Error> {
        let caller = Caller::identify(&self.engine, Some(self.process.pid()), Vec::new()).await.unwrap();
        self.route(caller, operation).await
    }

    async fn route<Op: Operation>(&self, caller: Caller, operation: Op) -> Result<Op::Reply, Error> {
        let response = muxhive_daemon::answer(&self.features, &caller, operation.into()).await;
        Result::<Value, Error>::from(response).map(|reply| serde_json::from_value(reply).unwrap())
    }

    /// Sends the agent a message from the operator.
    pub async fn send(&self, text: &str) -> MessageId {
        self.request(request::Send { target: AGENT.into(), text: text.into() }).await.unwrap().id
    }

    /// Pauses the agent as the operator.
    pub async fn pause(&self) {
        self.request(request::Pause { target: Some(AGENT.into()), deny: false, reason: None }).await.unwrap();
    }

    fn new_hook(&self, name: &str, event: Event) -> Hook {
        Hook { session: Some("session".into()), ..Hook::new(HARNESS, name, self.engine.now(), event) }
    }

    /// Has the agent run the hook with this name.
    pub fn send_hook(&self, name: &str, event: Event) -> Shim {
        Shim::send(&self.engine, Some(self.process.pid()), self.new_hook(name, event))
    }

    /// Has the agent begin a turn with this prompt, as its hook and then its screen show.
    pub async fn begin_turn(&self, prompt: &str) {
        let shim = self.send_hook("UserPromptSubmit", Event::Prompt { text: prompt.into(), system: false });
        assert_eq!(shim.decision().await, PROCEED);
        self.pane().screen = Screen::Working;
    }

    /// Has the agent end its turn with this answer, as its hook and then its screen show.
    pub async fn end_turn(&self, answer: &str) {
        let event = Event::TurnEnd { answer: Some(answer.into()), subagents: None, background: None };
        assert_eq!(self.send_hook("Stop", event).decision().await, PROCEED);
        self.pane().screen = Screen::AtRest;
    }

    /// Has the agent run the hook that comes before a shell command.
    pub fn start_tool(&self, command: &str) -> Shim {
        let call = Call { tool: "Bash".into(), summary: command.into(), ..Call::default() };
        self.send_hook("PreToolUse", Event::ToolStart { call })
    }

    /// Locks the fake pane, to read or change it.
    pub fn pane(&self) -> MutexGuard<'_, FakePane> {
        self.system.mux.pane()
    }

    /// Returns the keys of each write that has reached the pane.
    pub fn writes(&self) -> Vec<String> {
        self.pane().writes.clone()
    }

    pub fn floor(&self) -> Floor {
        self.engine.query(|state, now| state.floor(now))
    }

    pub fn agent(&self) -> Agent {
        self.floor().agents.remove(0)
    }

    pub fn message(&self, id: MessageId) -> Message {
        self.engine.query(|state, _| state.message(id)).unwrap()
    }

    /// Waits until a condition holds, checking it after each fresh poll of the pane.
    pub async fn until(&self, condition: impl Fn() -> bool) {
        while !condition() {
            self.engine.refresh().await;
        }
    }

    /// Waits until the engine has read the pane as it is now, and has had several chances to act on that.
    pub async fn wait_for_polls(&self) {
        let before = self.pane().captures;
        self.until(|| self.pane().captures >= before + 5).await;
    }

    /// Moves the clock forward, for an agent whose screen is not read.
    pub fn pass_time(&self, span: Millis) {
        self.system.clock.fetch_add(span, Ordering::SeqCst);
    }

    /// Moves the clock forward, with polls before and after.
    pub async fn advance(&self, span: Millis) {
        self.wait_for_polls().await;
        self.system.clock.fetch_add(span, Ordering::SeqCst);
        self.wait_for_polls().await;
    }
}
