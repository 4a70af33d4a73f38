//! The network between ssh and one sshd: a TCP relay that counts bytes, and can go silent or be cut.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::spawn;

/// Which way a packet travels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    ToFar,
    ToNear,
}

/// What becomes of the packet at which a connection is cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Lost,
    /// Half of the packet arrives.
    Torn,
    /// The packet arrives, but no answer to it can.
    Arrives,
    /// Only its sender sees the cut, and the packet arrives at [`Relay::deliver_late`].
    Late,
}

/// A cut to come. A packet is what one read of the socket gives.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub direction: Direction,
    /// How many packets pass in that direction first.
    pub after: u32,
    pub fate: Fate,
    /// Whether the relay then goes silent, so that no new connection gets through.
    pub then_silent: bool,
}

#[derive(Default)]
struct State {
    bytes: u64,
    is_silent: bool,
    cut: Option<Cut>,
    /// The packets that are late, each with the socket that it is for.
    late: Vec<(TcpStream, Vec<u8>)>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    silence_ended: Condvar,
}

/// A relay on loopback, which runs until the journey ends.
pub struct Relay {
    pub port: u16,
    shared: Arc<Shared>,
}

impl Relay {
    /// Starts a relay to this port of loopback.
    pub(super) fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = relay.shared.clone();
        spawn(move || {
            for near in listener.incoming().flatten() {
                let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
                let is_cut = Arc::new(Mutex::new(false));
                for (direction, from, to) in
                    [(Direction::ToFar, &near, &far), (Direction::ToNear, &far, &near)]
                {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let (shared, is_cut) = (shared.clone(), is_cut.clone());
                    spawn(move || forward(&shared, &is_cut, direction, from, to));
                }
            }
        });
        relay
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }

    /// Returns how many bytes have been sent, both ways. They are ssh's packets, without TCP's headers.
    pub fn bytes(&self) -> u64 {
        self.state().bytes
    }

    /// Stops or starts passing anything on, as when a laptop leaves its network. No connection is closed.
    pub fn set_silent(&self, is_silent: bool) {
        self.state().is_silent = is_silent;
        self.shared.silence_ended.notify_all();
    }

    /// Has one connection cut, at a packet to come.
    pub fn plan(&self, cut: Cut) {
        self.state().cut = Some(cut);
    }

    /// Whether the planned cut has happened.
    pub fn has_cut(&self) -> bool {
        self.state().cut.is_none()
    }

    /// Delivers the packets that are late, and then lets their receivers see the cut too.
    pub fn deliver_late(&self) {
        for (mut to, packet) in std::mem::take(&mut self.state().late) {
            // The receiver may have given up by itself.
            _ = to.write_all(&packet);
            _ = to.shutdown(Shutdown::Write);
        }
    }
}

/// Passes on one direction of a connection. After a cut it reads on and drops what comes, since closing a
/// socket that has unread bytes would reset it, and take back a packet that is meant to arrive.
fn forward(
    shared: &Shared,
    is_cut: &Mutex<bool>,
    direction: Direction,
    mut from: TcpStream,
    mut to: TcpStream,
) {
    to.set_nodelay(true).unwrap();
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        let mut state =
            shared.silence_ended.wait_while(shared.state.lock().unwrap(), |state| state.is_silent).unwrap();
        let mut is_cut = is_cut.lock().unwrap();
        match (length, *is_cut) {
            (0, true) => return,
            (0, false) => return drop(to.shutdown(Shutdown::Write)),
            (_, true) => continue,
            _ => state.bytes += length as u64,
        }
        let fate = state.fate_of_next_packet(direction);
        *is_cut = fate.is_some();
        if fate == Some(Fate::Late) {
            state.late.push((to.try_clone().unwrap(), buffer[..length].to_vec()));
        }
        drop((state, is_cut));
        let arriving = match fate {
            None | Some(Fate::Arrives) => length,
            Some(Fate::Torn) => length / 2,
            Some(Fate::Lost | Fate::Late) => 0,
        };
        // A receiver that has gone is noticed by the other direction.
        _ = to.write_all(&buffer[..arriving]);
        if let Some(fate) = fate {
            _ = from.shutdown(Shutdown::Write);
            if fate != Fate::Late {
                _ = to.shutdown(Shutdown::Write);
            }
        }
    }
}

impl State {
    /// Counts a packet, and returns its fate if the connection is to be cut at it.
    fn fate_of_next_packet(&mut self, direction: Direction) -> Option<Fate> {
        let cut = self.cut.as_mut().filter(|cut| cut.direction == direction)?;
        if cut.after > 0 {
            cut.after -= 1;
            return None;
        }
        self.is_silent = cut.then_silent;
        self.cut.take().map(|cut| cut.fate)
    }
}
