//! Detects what a tmux server can do by asking it, since a build from git has no version number.

use muxhive_protocol::require;

use crate::multiplexer::Result;

/// The tmux commands whose output [`Capabilities::parse`] reads. `$probe` shows whether tmux escapes a `$`.
pub const PROBE: [&[&str]; 2] = [&["display", "-p", "$probe"], &["list-commands"]];

/// The differences between supported tmux releases that matter to muxhive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// Whether `paste-buffer` escapes control bytes unless it is given `-S`, as it does since 3.7.
    pub escapes_pastes: bool,
    /// Whether `display-message` has `-C`, which lets panes go on redrawing, as it does since 3.6.
    pub redraws_under_messages: bool,
    /// Whether commands print a backslash before each `$` that starts a name, as they do in 3.4.
    pub escapes_dollars: bool,
    /// Whether `display-message` cannot be given a client, as in 3.2.
    pub picks_message_client: bool,
}

impl Capabilities {
    /// Reads the answer to `PROBE`, and refuses a tmux that is too old.
    pub fn parse(answer: &str, version: &str) -> Result<Self> {
        // Popups came in 3.2. Its fixes in 3.2a, the oldest release that muxhive is tested with, show in no command.
        let is_supported = has_switch(answer, "display-popup", 'E') && version != "3.2";
        require!(
            is_supported,
            Refused,
            "this tmux is {version}, and muxhive needs 3.2a or later; upgrade it"
        );
        Ok(Self {
            escapes_pastes: has_switch(answer, "paste-buffer", 'S'),
            redraws_under_messages: has_switch(answer, "display-message", 'C'),
            escapes_dollars: answer.starts_with('\\'),
            // The usage of 3.2a lists `-c`, which it then refuses. The release that fixed that gave popups `-B`.
            picks_message_client: !has_switch(answer, "display-popup", 'B'),
        })
    }
}

/// Whether a command's usage line, such as `paste-buffer (pasteb) [-dprS]`, has this flag with no value.
fn has_switch(usages: &str, command: &str, flag: char) -> bool {
    let usages = usages.lines().filter(|usage| usage.split(' ').next() == Some(command));
    let mut switches = usages.flat_map(|usage| usage.split(' ')).filter_map(|word| word.strip_prefix("[-"));
    switches.any(|flags| flags.ends_with(']') && flags.contains(flag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_for_an_old_tmux_names_the_version_that_is_needed() {
        let answer = "$probe\ndisplay-message (display) [-aIpv] [-c target-client]\n";
        assert_eq!(
            Capabilities::parse(answer, "3.1c").unwrap_err().to_string(),
            "this tmux is 3.1c, and muxhive needs 3.2a or later; upgrade it"
        );
    }

    #[test]
    fn a_build_with_no_number_is_judged_by_its_commands() {
        let answer = "$probe\ndisplay-message (display) [-aIlNpv] [-C other]\ndisplay-popup (popup) [-BCE]\n\
                      paste-buffer (pasteb) [-dprS] [-s separator]\n";
        let capabilities = Capabilities { escapes_pastes: true, ..Capabilities::default() };
        assert_eq!(Capabilities::parse(answer, "master").unwrap(), capabilities);
    }
}
