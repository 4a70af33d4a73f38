//! Generates the shell functions of `muxhive shell-init`, which start each agent CLI under the wrapper.
//!
//! They are functions and not programs on PATH, so that scripts do not see them, and so that the wrapper runs
//! the real CLI.

use muxhive_hooks::profiles::Profiles;

/// A shell that [`shell_init`] can write functions for.
#[derive(Clone, Copy, clap::ValueEnum)]
#[expect(missing_docs, reason = "clap would print each variant's doc in `--help`")]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// Returns a shell function for each agent CLI.
///
/// The person's own function of the same name stays, and an alias of that name calls the new function.
pub fn shell_init(shell: Shell) -> String {
    let function = |name: &str| match shell {
        Shell::Bash | Shell::Zsh => format!(
            "case $- in *i*) typeset -f {name} >/dev/null || function {name} {{\n  \
               if command -v muxhive >/dev/null; then command muxhive run -- {name} \"$@\"; \
               else command {name} \"$@\"; fi\n\
             }} ;; esac"
        ),
        Shell::Fish => format!(
            "if status is-interactive; and not functions -q {name}\n  function {name}\n    \
               if command -q muxhive; command muxhive run -- {name} $argv; else; command {name} $argv; end\n  \
             end\nend"
        ),
    };
    let profiles = Profiles::load(None);
    let is_word = |name: &&str| {
        name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) && !name.starts_with('-')
    };
    profiles.commands().into_iter().filter(is_word).map(function).collect::<Vec<_>>().join("\n")
}
