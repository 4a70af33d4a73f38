//! Reads what the kernel of macOS gives. Nothing here calls it, so that every system runs the tests.

use std::path::PathBuf;

use muxhive_protocol::{Millis, ProcessKey};

use crate::Process;

// Two values of `p_stat` and two bits of `p_flag`, from <sys/proc.h>.
const SSTOP: i8 = 4;
const SZOMB: i8 = 5;
const P_CONTROLT: i32 = 0x2;
const P_WEXIT: i32 = 0x2000;

/// The names of the values that the kernel puts after the environment, for the loader.
const LOADER_VALUES: &str = "pfz stack_guard malloc_entropy ptr_munge main_stack executable_file dyld_file \
                             executable_cdhash executable_boothash arm64e_abi th_port";

/// The fields of a `kinfo_proc` that describe a process.
#[derive(Clone, Copy, Default)]
pub struct Kinfo {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub terminal_group: i32,
    pub started_secs: i64,
    pub status: i8,
    pub flags: i32,
    pub name: [i8; 17],
}

impl Kinfo {
    /// Returns the process, unless it has exited or is exiting.
    pub fn process(&self) -> Option<Process> {
        let has_terminal = self.flags & P_CONTROLT != 0 && self.terminal_group > 0;
        (self.status != SZOMB && self.flags & P_WEXIT == 0).then(|| Process {
            key: ProcessKey { pid: self.pid.cast_unsigned(), started: self.started_secs.cast_unsigned() },
            parent: self.parent.cast_unsigned(),
            group: self.group.cast_unsigned(),
            foreground: has_terminal.then_some(self.terminal_group.cast_unsigned()),
            stopped: self.status == SSTOP,
            name: String::from_utf8_lossy(&c_string(&self.name)).into_owned(),
        })
    }
}

/// What a process was started with, as `KERN_PROCARGS2` gives it.
#[derive(Debug, Default, PartialEq)]
pub struct Launch<'a> {
    /// The path that was executed.
    pub program: &'a [u8],
    /// The arguments, with the program's name first.
    pub arguments: Vec<&'a [u8]>,
    /// The `NAME=value` entries. The kernel leaves them out for Apple's own programs, such as /bin/zsh.
    pub environment: Vec<&'a [u8]>,
}

impl<'a> Launch<'a> {
    /// Parses the number of arguments, then the program, padding, arguments and environment, which each end in a NUL.
    pub fn parse(bytes: &'a [u8]) -> Self {
        let Some((count, strings)) = bytes.split_first_chunk() else { return Self::default() };
        let count = i32::from_ne_bytes(*count).try_into().unwrap_or(0);
        let mut strings = strings.split(|byte| *byte == 0);
        let program = strings.next().unwrap_or_default();
        let mut strings = strings.skip_while(|padding| padding.is_empty());
        let arguments = strings.by_ref().take(count).collect();
        let is_variable = |entry: &&[u8]| {
            let name = entry.split(|byte| *byte == b'=').next();
            !entry.is_empty() && !LOADER_VALUES.split(' ').any(|value| name == Some(value.as_bytes()))
        };
        // A program that sets its title, as Node does, fills the rest of its arguments with NULs.
        let environment = strings.skip_while(|filler| filler.is_empty()).take_while(is_variable).collect();
        Self { program, arguments, environment }
    }
}

/// Returns the bytes of a C string, up to its NUL.
pub fn c_string(characters: &[i8]) -> Vec<u8> {
    characters.iter().map(|character| character.cast_unsigned()).take_while(|byte| *byte != 0).collect()
}

/// Returns the path that a pseudo-terminal with this device number has.
pub fn pty_path(device: i32) -> PathBuf {
    format!("/dev/ttys{:03}", device & 0xff_ffff).into()
}

/// Returns the port that a socket's record holds in network order, in the low half of an `int`.
pub fn port(field: i32) -> u16 {
    u16::from_be(field as u16)
}

/// Converts ticks of the processor's clock, each of which lasts `numerator / denominator` nanoseconds.
pub fn ticks_to_millis(ticks: u64, numerator: u32, denominator: u32) -> Option<Millis> {
    let nanoseconds = (u128::from(ticks) * u128::from(numerator)).checked_div(denominator.into())?;
    (nanoseconds / 1_000_000).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn procargs(count: i32, strings: &str) -> Vec<u8> {
        [&count.to_ne_bytes(), strings.as_bytes()].concat()
    }

    /// Returns the arguments and the environment, each joined by `|`.
    fn parsed(count: i32, strings: &str) -> [String; 2] {
        let bytes = procargs(count, strings);
        let launch = Launch::parse(&bytes);
        [launch.arguments, launch.environment].map(|list| String::from_utf8(list.join(&b'|')).unwrap())
    }

    #[test]
    fn arguments_and_values_keep_their_spaces_and_are_told_apart_by_their_number() {
        let strings = "/opt/my tools/claude\0\0\0\0claude\0fix A=b\0\0X=1\0HOME=/Users/A B\0Y=a Z=b\0\0\0";
        assert_eq!(parsed(4, strings), ["claude|fix A=b||X=1", "HOME=/Users/A B|Y=a Z=b"]);
        assert_eq!(Launch::parse(&procargs(4, strings)).program, b"/opt/my tools/claude");
    }

    #[test]
    fn the_environment_is_found_behind_a_title_and_ends_before_the_values_for_the_loader() {
        assert_eq!(parsed(3, "/bin/node\0gemini\0\0\0\0\0\0\0A=1\0\0\0new=2\0"), ["gemini||", "A=1"]);
        assert_eq!(parsed(1, "/a\0a\0A=1\0ptr_munge=\0th_port=\0"), ["a", "A=1"]);
        assert_eq!(parsed(1, "/a\0a\0\0\0\0ptr_munge=\0executable_file=0x1\0"), ["a", ""]);
        assert_eq!(parsed(1, "/bin/zsh\0\0-zsh\0"), ["-zsh", ""]);
    }

    #[test]
    fn a_launch_that_is_cut_or_miscounted_invents_no_variable() {
        let strings = "/a\0\0a\0B=1\0C=2\0";
        let bytes = procargs(2, strings);
        for length in 0..bytes.len() {
            let launch = Launch::parse(&bytes[..length]);
            assert!(launch.environment.iter().all(|entry| b"C=2".starts_with(entry)), "{launch:?}");
        }
        assert_eq!(parsed(i32::MAX, strings), ["a|B=1|C=2|", ""]);
        assert_eq!(parsed(-1, strings)[0], "");
    }

    #[test]
    fn a_process_counts_until_it_starts_to_exit() {
        let name = b"2.1.246\0left over".map(u8::cast_signed);
        let running = Kinfo { pid: 9, group: 9, terminal_group: 9, status: 2, name, ..Kinfo::default() };
        let on_terminal = Kinfo { flags: P_CONTROLT, ..running };
        assert_eq!(running.process().map(|it| (it.name, it.foreground)), Some(("2.1.246".into(), None)));
        assert!(on_terminal.process().unwrap().has_keyboard());
        assert!(!Kinfo { status: SSTOP, ..on_terminal }.process().unwrap().has_keyboard());
        assert_eq!(Kinfo { status: SZOMB, ..running }.process(), None);
        assert_eq!(Kinfo { flags: P_WEXIT, ..running }.process(), None);
    }

    #[test]
    fn numbers_are_read_in_the_kernels_units() {
        assert_eq!(
            [7, 1234].map(|minor| pty_path(16 << 24 | minor)),
            ["/dev/ttys007", "/dev/ttys1234"].map(PathBuf::from)
        );
        assert_eq!(port(8080_u16.to_be().into()), 8080);
        // The clock of Apple's own processors ticks 24 million times a second.
        assert_eq!(ticks_to_millis(24_000_000, 125, 3), Some(1000));
        assert_eq!(ticks_to_millis(1, 0, 0), None);
    }
}
