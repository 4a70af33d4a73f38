//! The commands that list and answer what agents ask.

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches};
use muxhive_floor::{printable, request_title, reveal, short_duration};
use muxhive_protocol::{Approval, ApprovalKind, Approvals, Chosen, Error, Question, error, fail, request};

use super::out::Out;
use crate::client::call_once;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List every open permission request, question and plan, in full
    Approvals,
    /// Grant a permission request, approve a plan, or answer a question
    Approve {
        /// The request's id, or an agent that has one request open
        id: String,
        /// Also allow, from now on, what `approvals` says for this request
        #[arg(long)]
        always: bool,
        #[command(flatten)]
        answers: Answers,
    },
    /// Refuse a permission request, a plan or a question; the turn goes on
    Deny {
        /// The request's id, or an agent that has one request open
        id: String,
        /// Why; the model is told
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
}

/// Every `--choice` and `--text`, in the order of the command line, which clap's derive does not keep across flags.
pub struct Answers(Vec<Chosen>);

impl clap::Args for Answers {
    fn augment_args(command: clap::Command) -> clap::Command {
        let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        let choice = flag("choice").value_name("N").value_parser(parse_choice);
        let text = flag("text").value_name("TEXT").allow_hyphen_values(true);
        let own_words = |text: &str| Ok::<_, Error>(Chosen::Text(text.to_owned()));
        command
            .arg(choice.help(
                "The number of a choice, or several as 1,3; give one --choice or --text for each question",
            ))
            .arg(text.value_parser(own_words).help("An answer in your own words, in place of a --choice"))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Answers {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let with_places = |flag| {
            let values = matches.get_many::<Chosen>(flag).into_iter().flatten().cloned();
            matches.indices_of(flag).into_iter().flatten().zip(values)
        };
        let mut answers = Vec::from_iter(with_places("choice").chain(with_places("text")));
        answers.sort_by_key(|(place, _)| *place);
        Ok(Self(answers.into_iter().map(|(_, chosen)| chosen).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn parse_choice(text: &str) -> Result<Chosen, Error> {
    let numbers = text.split(',').map(|number| number.trim().parse()).collect::<Result<_, _>>();
    numbers
        .map(Chosen::Numbers)
        .map_err(|_| error!(Invalid, "give a number, or several as 1,3; --text takes words"))
}

pub fn run(command: Command, out: Out) -> Result<()> {
    match command {
        Command::Approvals => {
            out.print(&super::left_out::call_for_list(request::Approvals { target: None })?, list)
        }
        Command::Approve { id, always, answers: Answers(answers) } => {
            let approval = call_once(request::Approve { id: request_id(id)?, always, answers })?;
            out.print(&approval, |approval| {
                let done = if approval.kind == ApprovalKind::Question { "Answered" } else { "Approved" };
                let allowed = approval.always.iter().filter(|_| always);
                let allowed: String =
                    allowed.map(|what| format!("  From now on it allows {}\n", one_line(what))).collect();
                receipt(done, approval) + &allowed
            })
        }
        Command::Deny { id, reason } => {
            let approval = call_once(request::Deny { id: request_id(id)?, reason })?;
            out.print(&approval, |approval| receipt("Denied", approval))
        }
    }
}

/// Returns the id that a word is, or else that of the one open request of the agent that it names.
fn request_id(word: String) -> Result<i64> {
    if let Ok(id) = word.parse() {
        return Ok(id);
    }
    let mut open = Vec::new();
    for agent in call_once(request::Status { target: Some(word.clone()) })?.agents {
        open.extend(call_once(request::Approvals { target: Some(agent.name) })?.approvals);
    }
    only_id(&word, &open)
}

/// Returns the id of the only one among the open requests of the agent called `name`.
fn only_id(name: &str, open: &[Approval]) -> Result<i64> {
    match open {
        [only] => Ok(only.id),
        [] => fail!(NotFound, "{name} has no open request; `muxhive approvals` lists them"),
        several => {
            let line = |approval: &Approval| {
                let start: String = approval.summary.chars().take(60).collect();
                format!("{} ({})", approval.id, printable(&start))
            };
            let ids = Vec::from_iter(several.iter().map(line)).join(", ");
            fail!(Invalid, "{name} has {} open requests; give the id of one: {ids}", several.len())
        }
    }
}

fn list(Approvals { approvals }: &Approvals) -> String {
    let entry = |approval: &Approval| {
        let age = short_duration(approval.age_ms);
        let always =
            approval.always.as_deref().map(|what| format!("  --always also allows {}\n", one_line(what)));
        let always = always.unwrap_or_default();
        format!(
            "{}{}  asked {age} ago; {}\n{always}\n",
            heading(approval),
            body(approval),
            how_to_answer(approval)
        )
    };
    match approvals.as_slice() {
        [] => "No request is open.".to_owned(),
        approvals => approvals.iter().map(entry).collect(),
    }
}

fn heading(approval: &Approval) -> String {
    format!("{}: {}\n", approval.id, request_title(approval))
}

/// Says what has been done with a request. `done` is a word such as "Approved".
fn receipt(done: &str, approval: &Approval) -> String {
    let doubt = "  The answer was sent, but the agent has not confirmed it; look at its pane.\n";
    let doubt = if approval.unconfirmed { doubt } else { "" };
    let wait = |lane: &String| {
        format!("  It runs once lane {lane} has a place, and its dialog stays open until then.\n")
    };
    let wait = approval.lane.as_ref().map(wait).unwrap_or_default();
    format!("{done} {}{}{doubt}{wait}", heading(approval), quoted(&approval.summary))
}

/// Returns all that a request asks.
fn body(Approval { kind, summary, detail, diff, questions, .. }: &Approval) -> String {
    match (kind, detail) {
        (ApprovalKind::Question, None) if !questions.is_empty() => questions.iter().map(question).collect(),
        (ApprovalKind::Plan, Some(plan)) => quoted(plan),
        _ => quoted(summary) + &diff.as_deref().or(detail.as_deref()).map(quoted).unwrap_or_default(),
    }
}

fn question(Question { text, choices, multiple }: &Question) -> String {
    let mut lines = quoted(text);
    for (choice, number) in choices.iter().zip(1..) {
        // The number stands outside the quoted text, so that the agent's words cannot pass for another choice.
        lines += &format!("{number:>5} │ {}\n", one_line(&choice.label));
        let description =
            choice.description.iter().flat_map(|description| description.split_terminator('\n'));
        lines.extend(description.map(|line| format!("      │   {}\n", one_line(line))));
    }
    lines + if *multiple { "    You may choose several.\n" } else { "" }
}

fn how_to_answer(Approval { id, agent, questions, why_not, .. }: &Approval) -> String {
    if let Some(why) = why_not {
        return format!("answer it in the pane, as {}: muxhive jump {agent}", printable(why));
    }
    let flag = |question: &Question| match question {
        _ if question.choices.is_empty() => " --text TEXT",
        Question { multiple: true, .. } => " --choice N,N",
        _ => " --choice N",
    };
    format!("muxhive approve {id}{}, or deny {id}", questions.iter().map(flag).collect::<String>())
}

/// Returns an agent's text on one line, with its invisible characters spelt out.
fn one_line(text: &str) -> String {
    printable(&reveal(text))
}

/// Quotes an agent's text, so that no line of it can pass for muxhive's own, or reorder what is read.
fn quoted(text: &str) -> String {
    text.split_terminator('\n').map(|line| format!("  │ {}\n", one_line(line))).collect()
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    #[test]
    fn choices_and_own_words_keep_their_order() {
        let parse = |line: &str| {
            Answers::augment_args(clap::Command::new("approve")).try_get_matches_from(line.split(' '))
        };
        let matches = parse("approve --choice 2 --text 7 --choice 1,3").unwrap();
        let expected = [Chosen::Numbers(vec![2]), Chosen::Text("7".into()), Chosen::Numbers(vec![1, 3])];
        assert_eq!(Answers::from_arg_matches(&matches).unwrap().0, expected);
        assert!(parse("approve --choice red").unwrap_err().to_string().contains("--text takes words"));
    }

    #[test]
    fn a_name_with_several_open_requests_is_an_error_that_lists_them() {
        let request = |id, summary: &str| Approval { id, summary: summary.into(), ..Approval::default() };
        let open = [request(4, "make"), request(7, "rm\x1b x")];
        assert_eq!(only_id("api", &open[..1]).unwrap(), 4);
        let error = only_id("api", &open).unwrap_err().to_string();
        assert_eq!(error, "api has 2 open requests; give the id of one: 4 (make), 7 (rm␛ x)");
    }
}
