//! Finds the processes that `pgrep` would list, without running it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use muxhive_os::{self as os, Process};
use regex::{Regex, RegexBuilder};

/// The options that take no value, each with its long spelling.
const SWITCHES: [(&str, &str); 6] = [
    ("-f", "--full"),
    ("-i", "--ignore-case"),
    ("-n", "--newest"),
    ("-o", "--oldest"),
    ("-v", "--inverse"),
    ("-x", "--exact"),
];

/// Returns the ids that `pgrep` would list for every one of these lists of arguments. One that it rejects finds none.
pub fn matching(searches: &[Vec<String>]) -> Result<BTreeSet<u32>> {
    let processes = Vec::from_iter(os::all_pids()?.into_iter().filter_map(os::process));
    let run = |arguments: &Vec<String>| Search::parse(arguments).map(|search| search.among(&processes));
    let found = searches.iter().map(|arguments| run(arguments).unwrap_or_default());
    Ok(found.reduce(|all, one| &all & &one).unwrap_or_default())
}

/// One run of `pgrep`.
#[derive(Default)]
struct Search<'a> {
    /// The short spelling of each option that has no value.
    switches: Vec<&'static str>,
    /// Each other option, with its values between commas.
    criteria: Vec<(&'a str, &'a str)>,
    pattern: Option<Regex>,
}

impl<'a> Search<'a> {
    /// Parses arguments in which each option and each value is a word of its own.
    fn parse(arguments: &'a [String]) -> Option<Self> {
        let mut search = Self::default();
        let mut words = arguments.iter().map(String::as_str).peekable();
        while let Some(option) = words.next_if(|word| word.starts_with('-')).filter(|word| *word != "--") {
            match SWITCHES.iter().find(|(short, long)| [*short, *long].contains(&option)) {
                Some((short, _)) => search.switches.push(short),
                None => search.criteria.push((option, words.next()?)),
            }
        }
        if let Some(pattern) = words.next() {
            let pattern = if search.has("-x") { format!("^({pattern})$") } else { pattern.to_owned() };
            search.pattern =
                Some(RegexBuilder::new(&pattern).case_insensitive(search.has("-i")).build().ok()?);
        }
        let has_criterion = search.pattern.is_some() || !search.criteria.is_empty();
        (words.next().is_none() && (has_criterion || search.has("-n") || search.has("-o"))).then_some(search)
    }

    fn has(&self, switch: &str) -> bool {
        self.switches.contains(&switch)
    }

    fn among(&self, processes: &[Process]) -> BTreeSet<u32> {
        let found = processes.iter().filter(|process| self.matches(process) != self.has("-v"));
        let by_age = found.map(|process| (process.key.started, process.key.pid));
        let chosen = match (self.has("-n"), self.has("-o")) {
            (true, _) => Vec::from_iter(by_age.max()),
            (_, true) => Vec::from_iter(by_age.min()),
            _ => Vec::from_iter(by_age),
        };
        chosen.into_iter().map(|(_, pid)| pid).collect()
    }

    fn matches(&self, process: &Process) -> bool {
        let meets_criterion =
            |(option, values): &(&str, &str)| values.split(',').any(|value| meets(process, option, value));
        let is_named = |pattern: &Regex| {
            let line = if self.has("-f") { os::arguments(process.key.pid).join(" ") } else { String::new() };
            let texts = if line.is_empty() { os::names(process) } else { vec![line] };
            texts.iter().any(|text| pattern.is_match(text))
        };
        self.criteria.iter().all(meets_criterion) && self.pattern.as_ref().is_none_or(is_named)
    }
}

/// Whether a process has one value of an option.
fn meets(process: &Process, option: &str, value: &str) -> bool {
    let pid = process.key.pid;
    let is = |wanted: Option<u32>, actual: Option<u32>| wanted.is_some() && wanted == actual;
    let number = value.parse().ok();
    match option {
        "-g" | "--pgroup" => number == Some(process.group),
        "-P" | "--parent" => number == Some(process.parent),
        "-s" | "--session" => is(number, os::session(pid)),
        "-u" | "--euid" => is(os::owner::user_id(value), os::owner::of(pid).map(|it| it.effective_user)),
        "-U" | "--uid" => is(os::owner::user_id(value), os::owner::of(pid).map(|it| it.user)),
        "-G" | "--group" => is(os::owner::group_id(value), os::owner::of(pid).map(|it| it.group)),
        "-t" | "--terminal" => os::terminal(pid).is_some_and(|path| path.ends_with(value)),
        "-O" | "--older" => number.is_some_and(|secs| os::age(process.key) >= Some(u64::from(secs) * 1000)),
        "-F" | "--pidfile" => {
            os::text::read(Path::new(value), /* limit_mib */ 1)
                .is_ok_and(|text| text.trim().parse() == Ok(pid))
        }
        // A process that is not stopped may be in any of these states when the signal is sent.
        "-r" | "--runstates" => {
            value.contains(|state| if process.stopped { "T" } else { "DRS" }.contains(state))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_search_finds_what_the_real_pgrep_does() {
        let start = |command: &mut Command| command.stdin(Stdio::piped()).spawn().unwrap();
        let first = start(Command::new("cat").process_group(0));
        let group = first.id();
        let second = start(Command::new("cat").args(["-u", "-"]).process_group(group.cast_signed()));
        let third = start(Command::new("wc").process_group(group.cast_signed()));
        while os::arguments(third.id()) != ["wc"] || os::arguments(second.id()).len() != 3 {
            std::thread::yield_now();
        }
        let own = std::process::id();
        let os::owner::Owner { user, group: user_group, .. } = os::owner::of(own).unwrap();
        for (line, count) in [
            ("", 3),
            ("-- at", 2),
            ("-x -- at", 0),
            ("-x -- cat|wc", 3),
            ("-- CAT", 0),
            ("-i -- CAT", 2),
            ("-- cat.-u", 0),
            ("-f -- ^([^/]*/)?cat[[:space:]]-u", 1),
            ("-o -- cat", 1),
            ("-n -- cat", 1),
            ("-- (", 0),
            (&format!("-P 1,{own} -u {user} -U {user} -G {user_group} -- wc"), 1),
            (&format!("-u {}", user + 1), 0),
            ("-P 1", 0),
        ] {
            let arguments =
                Vec::from_iter(format!("-g {group} {line}").split_whitespace().map(str::to_owned));
            let real = Command::new("pgrep").args(&arguments).output().unwrap().stdout;
            let real =
                BTreeSet::from_iter(String::from_utf8(real).unwrap().lines().map(|it| it.parse().unwrap()));
            assert_eq!((matching(&[arguments]).unwrap(), real.len()), (real, count), "{line}");
        }
        let searches =
            [vec!["-g".to_owned(), group.to_string()], ["-v", "-f", "cat"].map(str::to_owned).into()];
        assert_eq!(matching(&searches).unwrap(), [third.id()].into());
        assert_eq!(matching(&[vec!["--".to_owned()]]).unwrap(), [].into());
        for mut child in [first, second, third] {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}
