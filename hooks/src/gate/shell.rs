//! Finding a command inside a shell script.
//!
//! Quotes are ignored on purpose. To honour them would take a whole shell parser, and one apostrophe in a
//! here-document would hide every command after it.

use super::glob;

/// Words after which another command may start, past any options.
const WRAPPERS: &[&str] = &[
    "!", "bash", "builtin", "command", "dash", "do", "doas", "elif", "else", "env", "eval", "exec", "find",
    "fish", "if", "nice", "nohup", "setsid", "sh", "stdbuf", "sudo", "then", "time", "timeout", "until",
    "watch", "while", "xargs", "zsh",
];
const WRAPPER_REACH: usize = 32;

pub fn runs(pattern: &str, script: &str) -> bool {
    if glob(pattern, script.trim()) {
        return true;
    }
    let pattern = unquoted(pattern).split_whitespace().collect::<Vec<_>>().join(" ");
    let script = unquoted(script);
    let needed = pattern.split(['*', ' ']).max_by_key(|word| word.len()).unwrap_or_default();
    if !script.contains(needed) {
        return false;
    }
    // A pattern that spans a pipe or a list has to see it whole.
    let spans = |separator: char| separator != '\n' && pattern.contains(separator);
    let separators: Vec<char> = "\n;&|()`".chars().filter(|separator| !spans(*separator)).collect();
    script.split(&separators[..]).filter(|command| command.contains(needed)).any(|command| {
        let words: Vec<_> = command.split_whitespace().filter(|word| !matches!(*word, "{" | "}")).collect();
        let wrapped = words
            .first()
            .is_some_and(|word| word.contains(['=', '<', '>']) || WRAPPERS.contains(&name(word)));
        let starts = words.len().min(if wrapped { WRAPPER_REACH } else { 1 });
        (0..starts).any(|start| is(&pattern, words[start], &words[start + 1..]))
    })
}

fn is(pattern: &str, program: &str, arguments: &[&str]) -> bool {
    let spelt = |program: &str, arguments: &[&str]| {
        let line = [&[program], arguments].concat().join(" ");
        // `git push *` covers a bare `git push` too.
        glob(pattern, &line) || pattern.strip_suffix(" *").is_some_and(|bare| glob(bare, &line))
    };
    spelt(program, arguments)
        || spelt(name(program), arguments)
        || spelt(name(program), subcommand(arguments))
}

/// What follows the leading options, as in `git -C web push`.
fn subcommand<'a>(mut arguments: &'a [&'a str]) -> &'a [&'a str] {
    loop {
        arguments = match arguments {
            ["-C" | "-c" | "--git-dir" | "--work-tree", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return arguments,
        };
    }
}

fn name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn unquoted(text: &str) -> String {
    text.replace("\\\n", "").replace(['\\', '"', '\''], "")
}
