//! `muxhive setup`: shows the planned changes to each harness's files, asks, and makes them.

use std::ffi::OsStr;
use std::io::{Write, stderr, stdout};
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, TypedValueParser};
use clap::error::ErrorKind;
use muxhive_hooks::install::{self, Installer};
use muxhive_hooks::{PROFILES, harness};
use muxhive_protocol::{ErrorCode, require};
use muxhive_setup::{Direction, Options, Plan, Setup, display_path, harnesses_set_up, inspect};
use serde_json::{Value, json};

use super::out::{Out, confirm, outcome};

#[derive(clap::Args, Default)]
pub struct Args {
    /// The harnesses to set up; by default, every one that is found on this machine
    #[arg(value_name = "HARNESS", value_parser = HarnessId)]
    harnesses: Vec<String>,
    /// Do not ask. Your edits to muxhive's files and hooks are kept
    #[arg(long, short)]
    yes: bool,
    /// Show the changes without making them
    #[arg(long)]
    dry_run: bool,
    /// Remove what setup installed
    #[arg(long)]
    remove: bool,
    /// Also wrap Claude Code's status line, the only source of its cost. Your own status line still shows
    #[arg(long, conflicts_with = "remove")]
    status_line: bool,
    /// Also register the hive's MCP server and skill, and let agents run its mail and task commands unasked
    #[arg(long, conflicts_with = "remove")]
    mcp: bool,
    // clap copies the global `--json` flag into this field.
    #[arg(from_global)]
    json: bool,
}

/// Parses the id of a harness that is built in, is the person's own, or was set up before its files were deleted.
#[derive(Clone)]
struct HarnessId;

impl TypedValueParser for HarnessId {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        id: &OsStr,
    ) -> Result<String, clap::Error> {
        let mut ids = harness::ids();
        ids.extend(harnesses_set_up());
        let id = id.to_string_lossy();
        ids.take(&*id).ok_or_else(|| {
            let message = format!("no harness named {id:?}; there are: {}", Vec::from_iter(ids).join(", "));
            command.clone().error(ErrorKind::InvalidValue, message)
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(PROFILES.iter().map(|(id, _)| PossibleValue::new(id))))
    }
}

pub fn run(args: Args, out: Out) -> Result<()> {
    let (plans, applied) = args.plan_and_apply()?;
    let outcome = args.ensure_no_errors(&plans);
    if !out.json {
        return outcome;
    }
    let harnesses: Vec<_> = plans.iter().map(to_json).collect();
    out.print_with_outcome(&json!({"applied": applied, "harnesses": harnesses}), |_| String::new(), outcome)
}

/// Runs `setup --yes`, with or without `--remove`, and prints nothing. Returns the files that it changed.
pub fn run_silently(direction: Direction) -> Result<Vec<PathBuf>> {
    // `json` together with `yes` silences `say`.
    let args = Args { yes: true, remove: direction == Direction::Remove, json: true, ..Args::default() };
    let (plans, _) = args.plan_and_apply()?;
    args.ensure_no_errors(&plans)?;
    Ok(plans.iter().flat_map(Plan::pending).map(|change| change.path.clone()).collect())
}

/// Returns two lines for each harness, which say what `setup --yes` would change.
pub fn outline() -> Vec<String> {
    let describe = |plan: &Plan| {
        let changes = plan.pending().filter(|change| !change.is_edited());
        let files = changes.map(|change| format!("{} {}", change.action(), display_path(&change.path)));
        let files = files.reduce(|all, file| format!("{all}, {file}"))?;
        Some(format!("give {} its hooks: {files}\n  {}", plan.id, plan.next_step()))
    };
    Setup::plan(&Options::default()).plans.iter().filter_map(describe).collect()
}

impl Args {
    /// Plans, asks and applies. Returns the plans, and whether they were applied.
    fn plan_and_apply(&self) -> Result<(Vec<Plan>, bool)> {
        let Args { ref harnesses, yes, dry_run, remove, status_line, mcp, .. } = *self;
        harnesses.iter().try_for_each(|id| self.check_named(id))?;
        let direction = if remove { Direction::Remove } else { Direction::Install };
        let mut setup = Setup::plan(&Options { harnesses: harnesses.clone(), direction, status_line, mcp });
        if setup.plans.is_empty() && harnesses.is_empty() {
            let ids: Vec<_> = Installer::all().map(|installer| installer.id).collect();
            self.say(&format!("No agent CLI was found. Name one to set it up anyway: {}", ids.join(", ")))?;
        }
        setup.plans.iter_mut().try_for_each(|plan| self.propose(plan))?;
        if setup.changes_link() {
            self.say(&format!("link {} to this binary", display_path(&install::link())))?;
        }
        let has_changes = setup.changes_link() || setup.plans.iter().any(|plan| plan.pending().count() > 0);
        let agreed = !dry_run && (!has_changes || yes || ask_yes_or_no("Make these changes?")?);
        if agreed {
            setup.apply()?;
            let mut applied = setup.plans.iter().filter(|plan| plan.errors.is_empty());
            applied.try_for_each(|plan| self.report(plan))?;
        } else {
            self.say("Nothing was changed.")?;
        }
        Ok((setup.plans, agreed))
    }

    /// Fails if a harness that the person has named cannot be set up as asked, and says if it needs nothing.
    fn check_named(&self, id: &str) -> Result<()> {
        if let Some(error) = harness::error(id).filter(|_| !self.remove) {
            return Err(error.into());
        }
        match Installer::find(id) {
            Some(installer) => {
                let advice = "leave out --mcp, and its agents can still run `muxhive mail` and the rest";
                require!(
                    !self.mcp || installer.has_mcp(),
                    Refused,
                    "muxhive has no MCP setup for {id}; {advice}"
                );
                Ok(())
            }
            None if self.remove && harnesses_set_up().iter().any(|other| other == id) => Ok(()),
            None if harness::find(id).is_some() => {
                self.say(&format!("{id}: has no [hooks.install] table, so its hooks are yours to install"))
            }
            None => self.say(&format!("{id}: needs no setup; muxhive reads it from its pane")),
        }
    }

    /// Shows a plan. A change that would overwrite the user's edits is dropped, unless they agree to it.
    fn propose(&self, plan: &mut Plan) -> Result<()> {
        for change in std::mem::take(&mut plan.changes) {
            if change.is_edited() && !self.remove && !self.dry_run {
                let path = display_path(&change.path);
                let edited = format!("{}: you have edited muxhive's part of {path}", plan.id);
                if self.yes {
                    self.say(&format!("{edited}, so it is kept; run without --yes to replace it"))?;
                    continue;
                }
                // `true` asks for the diff even of a file that is created or removed whole.
                self.say(&format!("{edited}\n{}", change.describe(true)))?;
                if !ask_yes_or_no("Replace your edits?")? {
                    continue;
                }
            }
            plan.changes.push(change);
        }
        let changes: Vec<_> = plan.pending().map(|change| change.describe(self.dry_run)).collect();
        if !changes.is_empty() {
            self.say(&format!("{}:\n{}", plan.id, changes.join("\n")))?;
        }
        Ok(())
    }

    /// Says what came of an applied plan, and what may still keep its hooks from running.
    fn report(&self, plan: &Plan) -> Result<()> {
        let id = &plan.id;
        let changed = plan.pending().count() > 0;
        self.say(&match (self.remove, changed) {
            (true, true) => format!("{id}: removed"),
            (true, false) => format!("{id}: nothing to remove"),
            (false, true) => format!("{id}: set up. {}", plan.next_step()),
            (false, false) => format!("{id}: already set up"),
        })?;
        if self.mcp && !plan.has_mcp() {
            self.say("  muxhive has no MCP setup for it, so it has only the hooks")?;
        } else if self.mcp && changed {
            self.say("  Restart a running session to give it the MCP tools")?;
        }
        if !self.remove {
            for diagnostic in plan.diagnostics() {
                self.say(&format!("  {}: {}", diagnostic.problem, diagnostic.fix))?;
            }
        }
        Ok(())
    }

    /// Fails with one line for each file that could not be changed, which ends in the command to repeat.
    fn ensure_no_errors(&self, plans: &[Plan]) -> Result<()> {
        let flags = [(self.remove, " --remove"), (self.status_line, " --status-line"), (self.mcp, " --mcp")];
        let flags: String = flags.into_iter().filter_map(|(given, flag)| given.then_some(flag)).collect();
        let errors = plans.iter().flat_map(|plan| plan.errors.iter().map(|error| (&plan.id, error)));
        let lines = errors.map(|(id, (path, error))| {
            let path = display_path(path);
            format!("{path} was left alone: {error}. To try again, run `muxhive setup {id}{flags}`")
        });
        outcome(ErrorCode::Failed, &Vec::from_iter(lines))
    }

    /// Prints a line. With `--json` it goes to stderr, and only if the user may be asked a question.
    fn say(&self, line: &str) -> Result<()> {
        if !self.json {
            writeln!(stdout(), "{line}")?;
        } else if !self.yes && !self.dry_run {
            writeln!(stderr(), "{line}")?;
        }
        Ok(())
    }
}

/// Asks a yes-or-no question, and fails if nobody is there to answer.
fn ask_yes_or_no(question: &str) -> Result<bool> {
    let unanswered = "nobody answered, so nothing was changed; pass --yes to go ahead without being asked";
    Ok(confirm(question)?.ok_or(ErrorCode::Refused.error(unanswered))?)
}

fn to_json(plan: &Plan) -> Value {
    let changes = plan.pending().map(|change| {
        json!({"path": change.path.to_string_lossy(), "action": change.action(), "diff": change.diff()})
    });
    let errors = plan.errors.iter();
    let errors =
        errors.map(|(path, error)| json!({"path": path.to_string_lossy(), "error": error.to_string()}));
    let inspection = inspect(&plan.id);
    let findings =
        inspection.findings.iter().map(|found| json!({"problem": found.problem, "mend": found.fix}));
    json!({
        "harness": plan.id,
        "installed": inspection.installed,
        "changes": Vec::from_iter(changes),
        "errors": Vec::from_iter(errors),
        "findings": Vec::from_iter(findings),
    })
}
