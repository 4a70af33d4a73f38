//! Why a host cannot be reached, from what ssh or the command has printed, and what the person can do.

use muxhive_protocol::LINK_VERSION;

use super::inert;

/// Why an attempt to connect has failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// The cause and the fix.
    pub reason: String,
    /// Whether it stays so until the person does something, so that attempts are made rarely.
    pub needs_person: bool,
}

impl Failure {
    /// Makes a failure that may pass by itself, as one of the network does.
    pub fn passing(reason: String) -> Self {
        Self { reason, needs_person: false }
    }

    /// Makes a failure that only the person can fix.
    pub fn lasting(reason: String) -> Self {
        Self { reason, needs_person: true }
    }

    /// Makes the failure for a far muxhive whose frames have another version.
    pub fn of_version(link: u32, version: &str) -> Self {
        let (ours, theirs) = (env!("CARGO_PKG_VERSION"), inert::line(version, 40));
        let older = if link < LINK_VERSION { "there" } else { "here" };
        Self::lasting(format!(
            "the version of muxhive there, {theirs}, is too far from {ours} here; upgrade it {older}, and run `muxhive up`"
        ))
    }

    /// Works out why a transport has ended with this exit code and this output, before the bridge began.
    pub fn of_exit(host: &str, program: &str, code: Option<i32>, printed: &str) -> Self {
        // A banner may say anything, but it comes before ssh's own last words.
        let end: Vec<&str> = printed.lines().rev().filter(|line| !line.trim().is_empty()).take(3).collect();
        let ssh_says = |phrases: &[&str]| {
            let found = end.iter().find(|line| phrases.iter().any(|phrase| line.contains(phrase)));
            found.filter(|_| code == Some(SSH_FAILED)).map(|line| inert::line(line, MAX_QUOTED))
        };
        let last = end.first().map_or("it printed nothing".into(), |line| inert::line(line, MAX_QUOTED));
        if ssh_says(&["has changed and you have requested"]).is_some() {
            let fix = format!("find out why before you trust it; `ssh {host}` has the details");
            Self::lasting(format!("its host key has changed; {fix}"))
        } else if ssh_says(&["Host key verification failed"]).is_some() {
            Self::lasting(format!(
                "its host key is unknown; run `ssh {host}` once, and check the fingerprint"
            ))
        } else if let Some(line) = ssh_says(&["Permission denied (", "Too many authentication failures"]) {
            let fix = format!("load yours with `ssh-add`, or install it with `ssh-copy-id {host}`");
            Self::lasting(format!("it accepts no key that ssh has without a prompt ({line}); {fix}"))
        } else if let Some(line) = ssh_says(&["Could not resolve hostname", "connect to host", "timed out"]) {
            Self::passing(format!(
                "there is no route to it ({line}); check its name, the network, and its sshd"
            ))
        } else if printed.contains("unrecognized subcommand 'bridge'") {
            Self::lasting("the version of muxhive there is too old to have `bridge`; upgrade it there".into())
        } else if ["subcommand 'muxhive'", "unexpected argument 'muxhive'"]
            .iter()
            .any(|it| printed.contains(it))
        {
            Self::lasting("`muxhive bridge` is added to the command for you; leave your `muxhive` out".into())
        } else if code == Some(NOT_FOUND) || last.contains("muxhive") && last.contains("not found") {
            let fix = "install it there, in a folder that is on the PATH of a shell that is not interactive";
            Self::lasting(format!("no muxhive is on its PATH ({last}); {fix}"))
        } else {
            let how = code.map_or("ended".into(), |code| format!("ended with status {code}"));
            Self::passing(format!("{program} {how} before muxhive answered ({last}); try it by hand"))
        }
    }
}

/// The exit code of ssh when it has failed itself, and has run nothing.
const SSH_FAILED: i32 = 255;

/// The exit code of a shell, of `env` and of `docker exec` for a program that does not exist.
const NOT_FOUND: i32 = 127;

/// How many characters of a program's line are quoted.
const MAX_QUOTED: usize = 200;

#[cfg(test)]
mod tests {
    use super::*;

    /// What OpenSSH 9.2 and 10.5 print, with the exit code, the start of the reason and whether it lasts.
    const SEEN: &[(&str, i32, &str, bool)] = &[
        ("bash: line 1: muxhive: command not found", 127, "no muxhive is on its PATH", true),
        ("dev@127.0.0.1: Permission denied (publickey,password).", 255, "it accepts no key", true),
        ("Host key verification failed.", 255, "its host key is unknown", true),
        (
            "Host key for h has changed and you have requested strict checking.\r\nHost key verification failed.",
            255,
            "its host key has changed",
            true,
        ),
        ("ssh: connect to host 127.0.0.1 port 2202: Connection refused", 255, "there is no route", false),
        (
            "ssh: Could not resolve hostname h: Temporary failure in name resolution",
            255,
            "there is no route",
            false,
        ),
        (
            "Connection timed out during banner exchange\r\nConnection to 127.0.0.1 port 2203 timed out",
            255,
            "there is no route",
            false,
        ),
        (
            "ssh: connect to host 127.0.0.1 port 2202: Connection refused\r\n\
             kex_exchange_identification: Connection closed by remote host\r\nConnection closed by UNKNOWN port 65535",
            255,
            "there is no route",
            false,
        ),
        ("Connection closed by 127.0.0.1 port 2204", 255, "ssh ended with status 255", false),
    ];

    #[test]
    fn each_failure_of_ssh_is_named_whatever_the_banner_says() {
        for (printed, code, start, lasts) in SEEN {
            let printed = format!("Authorised use only.\nPermission denied to all others.\n{printed}\r\n");
            let Failure { reason, needs_person } = Failure::of_exit("gpu", "ssh", Some(*code), &printed);
            assert!(reason.starts_with(start) && needs_person == *lasts, "{printed}: {reason}");
        }
    }

    #[test]
    fn what_a_host_prints_is_quoted_short_and_inert() {
        let printed = format!("\x1b]0;title\x07{}", "x".repeat(3000));
        let Failure { reason, .. } = Failure::of_exit("gpu", "ssh", Some(1), &printed);
        assert!(reason.len() < 400 && !reason.contains(char::is_control), "{reason:?}");
    }
}
