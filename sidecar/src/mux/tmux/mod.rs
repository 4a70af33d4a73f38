//! tmux, through its command line. Control mode would be faster, but it counts as a client: it changes where
//! `tmux attach` goes, and stops applications from hearing of the focus.

mod bar;
mod keys;
mod panes;

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use muxhive_core::screen::Capture;
use muxhive_hooks::os;
use muxhive_protocol::{Floor, Keys, Split};

use super::{Mux, Opening, Pane, WriteError};
use crate::process;
use crate::sidecar::lock;
use crate::writer::Keystrokes;

const OLDEST: (u32, u32) = (3, 3);
const LIMIT: Duration = Duration::from_secs(4);

pub struct Tmux {
    program: PathBuf,
    socket: PathBuf,
    server: u32,
    version: String,
    writes: AtomicU64,
    people: Mutex<panes::People>,
    shown: Mutex<Option<bar::Shown>>,
    /// The latest messages and their times, the newest first.
    said: Mutex<Vec<(String, u64)>>,
    /// What became of each key.
    bound: Mutex<Vec<String>>,
}

pub fn connect(socket: &Path) -> Result<Arc<dyn Mux>> {
    let stream = UnixStream::connect(socket);
    let stream = stream.with_context(|| format!("no tmux server listens on {}", socket.display()))?;
    // The server's own binary speaks its protocol, whatever is on our PATH.
    let program = os::peer_pid(&stream).and_then(os::executable).filter(|path| path.is_file());
    let program = program
        .filter(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmux")));
    let (writes, people, shown, said, bound) = Default::default();
    let (program, socket) = (program.unwrap_or_else(|| "tmux".into()), socket.to_owned());
    let mut tmux =
        Tmux { program, socket, server: 0, version: String::new(), writes, people, shown, said, bound };
    let answer = tmux.run(&[&["display", "-p", "#{pid} #{version}"]])?;
    let (pid, version) = answer.trim().split_once(' ').unwrap_or((answer.trim(), "older than 2.4"));
    check_version(version)?;
    (tmux.server, tmux.version) = (pid.parse().context("tmux did not give its pid")?, version.to_owned());
    Ok(Arc::new(tmux))
}

fn check_version(version: &str) -> Result<()> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    // A build from git has no number.
    let recent = numbers.next().zip(numbers.next()).is_none_or(|found| found >= OLDEST);
    ensure!(
        recent,
        "this tmux is {version}, and muxhive needs {}.{} or later; upgrade it",
        OLDEST.0,
        OLDEST.1
    );
    Ok(())
}

impl Tmux {
    /// Runs commands as one list, which nothing is interleaved with. The first that fails ends it.
    fn attempt(&self, commands: &[&[&str]], input: Option<&[u8]>) -> Result<(String, Result<()>)> {
        let mut tmux = Command::new(&self.program);
        // Without TMUX_PANE, no command is about the pane that started the sidecar.
        tmux.args(["-u", "-S"]).arg(&self.socket).env_remove("TMUX").env_remove("TMUX_PANE");
        for (index, command) in commands.iter().enumerate() {
            tmux.args((index > 0).then_some(";")).args(command.iter().map(|word| literal(word)));
        }
        let output = process::output(&mut tmux, input, LIMIT).context("tmux")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let ran =
            if output.status.success() { Ok(()) } else { Err(anyhow::anyhow!("tmux: {}", complaint.trim())) };
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), ran))
    }

    fn run(&self, commands: &[&[&str]]) -> Result<String> {
        let (output, ran) = self.attempt(commands, None)?;
        ran.map(|()| output)
    }
}

/// tmux takes a `;` at the end of any argument for the end of the command.
fn literal(word: &str) -> String {
    word.strip_suffix(';').map_or_else(|| word.to_owned(), |start| format!("{start}\\;"))
}

impl Mux for Tmux {
    fn server(&self) -> u32 {
        self.server
    }

    fn version(&self) -> String {
        self.version.clone()
    }

    fn panes(&self) -> Result<Vec<Pane>> {
        panes::list(self)
    }

    fn capture(&self, panes: &[&Pane]) -> Result<Vec<Option<Capture>>> {
        panes::capture(self, panes)
    }

    /// A paste, unlike `send-keys`, does not fan out under `synchronize-panes`. One into a dead pane crashes 3.3a.
    fn write(&self, keys: &Keystrokes) -> Result<(), WriteError> {
        let buffer =
            format!("muxhive-{}-{}", std::process::id(), self.writes.fetch_add(1, Ordering::Relaxed));
        let (pane, pid, deadline) = (&keys.pane, keys.pane_pid, os::now() / 1000 + 2);
        // A server that hung may get to this long after the guard looked.
        let in_time = format!("#{{e|<=:#{{T:@muxhive_clock}},{deadline}}}");
        let ready = format!(
            "#{{&&:#{{==:#{{pane_pid}},{pid}}},#{{&&:{in_time},\
             #{{==:#{{pane_dead}}#{{pane_in_mode}}#{{pane_input_off}},000}}}}}}"
        );
        let paste = format!("paste-buffer -r -d -b {buffer} -t {pane} ; display -p sent");
        let refuse = format!("delete-buffer -b {buffer} ; display -p refused");
        let commands: [&[&str]; 4] = [
            &["load-buffer", "-b", &buffer, "-"],
            &["set", "-s", "@muxhive_clock", "%s"],
            &["if", "-F", "-t", pane, &ready, &paste, &refuse],
            &["set", "-su", "@muxhive_clock"],
        ];
        match self.attempt(&commands, Some(keys.text.as_bytes())) {
            Ok((said, _)) if said.trim() == "sent" => Ok(()),
            Ok((said, _)) if said.trim() == "refused" => {
                Err(WriteError::Refused("the pane has changed, or is in copy mode".into()))
            }
            Ok((said, Ok(()))) => Err(WriteError::Unsure(format!("tmux said {said:?}"))),
            Ok((_, Err(error))) | Err(error) => Err(WriteError::Unsure(format!("{error:#}"))),
        }
    }

    fn focus(&self, pane: &str, from: Option<&str>) -> Result<()> {
        let clients = panes::clients(self)?;
        let person = clients.iter().max_by_key(|client| (Some(&*client.pane) == from, client.activity));
        match person {
            Some(person) => self.run(&[&["switch-client", "-c", &person.name, "-t", pane]]),
            None => self.run(&[&["select-window", "-t", pane], &["select-pane", "-t", pane]]),
        }
        .map(drop)
    }

    fn up(&self) -> Result<Vec<String>> {
        Ok([lock(&self.bound).clone(), bar::up(self)?].concat())
    }

    fn down(&self) -> Result<()> {
        keys::unbind(self).and(bar::down(self))
    }

    fn show(&self, floor: &Floor) -> Result<()> {
        bar::show(self, floor)
    }

    fn problems(&self) -> Vec<String> {
        bar::problems(self).unwrap_or_else(|error| vec![format!("{error:#}; see whether it hangs")])
    }

    fn bind(&self, keys: &Keys) -> Result<()> {
        keys::bind(self, keys).map(|notes| *lock(&self.bound) = notes)
    }

    fn say(&self, text: &str, pane: Option<&str>) -> Result<()> {
        bar::say(self, text, pane)
    }

    fn terminals(&self) -> Result<Vec<PathBuf>> {
        let listed = self.run(&[&["list-clients", "-F", "#{?client_control_mode,,#{client_tty}}"]])?;
        Ok(listed.lines().filter(|tty| !tty.is_empty()).map(Into::into).collect())
    }

    fn split(&self, pane: &str, Split { down, cwd, command }: &Split) -> Result<String> {
        // `split-window` would expand that format for the session's active pane.
        let own = || {
            self.run(&[&["display", "-p", "-t", pane, "#{pane_current_path}"]])
                .map(|it| it.trim_end_matches('\n').into())
        };
        let cwd = cwd.clone().map_or_else(own, Ok)?.replace('#', "##");
        let mut split = vec!["split-window", "-d", if *down { "-v" } else { "-h" }, "-t", pane, "-c", &cwd];
        split.extend(["-P", "-F", "#{pane_id}", "--"]);
        // tmux gives a command of one word to a shell.
        split.extend((command.len() == 1).then_some("env"));
        split.extend(command.iter().map(String::as_str));
        Ok(self.run(&[&split])?.trim().to_owned())
    }

    fn open(&self, Opening { title, cwd, command, near, instead_of }: &Opening) -> Result<String> {
        let cwd = cwd.replace('#', "##");
        let tail = ["-c", &cwd, "--"].into_iter().chain(command.iter().map(String::as_str));
        if let Some(pane) = instead_of {
            let respawn: Vec<&str> = ["respawn-pane", "-k", "-t", pane].into_iter().chain(tail).collect();
            return self.run(&[&respawn]).map(|_| pane.clone());
        }
        let session = near.as_ref().map(|pane| self.run(&[&["display", "-p", "-t", pane, "#{session_id}"]]));
        let session = format!("{}:", session.transpose()?.unwrap_or_default().trim());
        let open = ["new-window", "-d", "-t", &session, "-n", title, "-P", "-F", "#{pane_id}"];
        Ok(self.run(&[&open.into_iter().chain(tail).collect::<Vec<_>>()])?.trim().to_owned())
    }

    fn close(&self, pane: &str) -> Result<()> {
        self.run(&[&["kill-pane", "-t", pane]]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tmux_that_is_too_old_is_told_what_is_needed() {
        assert_eq!(
            check_version("3.2a").unwrap_err().to_string(),
            "this tmux is 3.2a, and muxhive needs 3.3 or later; upgrade it"
        );
        for version in ["3.3a", "3.10", "next-3.7", "master", "openbsd-7.4"] {
            assert!(check_version(version).is_ok(), "{version}");
        }
    }
}
