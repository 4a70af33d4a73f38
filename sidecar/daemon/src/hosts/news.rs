//! Which changes of a host's rows the person gets a notice for, once each, however often the link is cut.

use std::collections::BTreeMap;

use muxhive_core::light::SETTLE_MS;
use muxhive_protocol::{Agent, AgentId, Millis, State, first_line};

/// How far the start of one state may seem to move, since each report of it takes its own time to arrive.
const MAX_DRIFT_MS: Millis = 1000;

/// The state that an agent was last seen in, while that was known.
struct Seen {
    state: State,
    since: Millis,
    text: String,
    /// Whether the state is news of which the person has not been told.
    is_untold: bool,
}

/// The last known state of each agent of one host.
#[derive(Default)]
pub struct News(BTreeMap<AgentId, Seen>);

impl News {
    /// Takes in a host's rows. An agent's first state is only recorded, and an unknown one is passed over.
    pub fn update(&mut self, agents: &[Agent], now: Millis) {
        self.0.retain(|id, _| agents.iter().any(|agent| agent.id == *id));
        for agent in agents.iter().filter(|agent| agent.state != State::Unknown) {
            let (since, text) = (now.saturating_sub(agent.state_ms), describe(agent));
            let is_untold = self.0.get(&agent.id).is_some_and(|last| match (last.state, agent.state) {
                // The person has marked it as unread.
                (State::Idle, State::Done) if last.text == text && agent.unseen() > 0 => false,
                (old, new) if old != new => true,
                // The same state may have ended and begun again while the link was down.
                _ => last.is_untold || since > last.since + MAX_DRIFT_MS && last.text != text,
            });
            let is_untold = is_untold && matches!(agent.state, State::NeedsYou | State::Error | State::Done);
            self.0.insert(agent.id, Seen { state: agent.state, since, text, is_untold });
        }
    }

    /// Whether the state that an agent is in is news of which the person has not been told.
    pub fn is_untold(&self, agent: &Agent) -> bool {
        self.0.get(&agent.id).is_some_and(|seen| seen.is_untold && seen.state == agent.state)
    }

    /// Returns the text of an agent's notice if that is due, and then counts it as told.
    pub fn take(&mut self, agent: &Agent) -> Option<String> {
        // A waiting message will start the next turn without the person.
        let goes_on = agent.state == State::Done
            && agent.queued > 0
            && agent.hold.is_none_or(|hold| hold.fix().is_none());
        if !self.is_untold(agent) || agent.state_ms < SETTLE_MS || goes_on {
            return None;
        }
        let seen = self.0.get_mut(&agent.id)?;
        seen.is_untold = false;
        Some(format!("{} {}", agent.name, seen.text))
    }
}

/// Returns the words of a notice that follow the agent's name.
fn describe(agent: &Agent) -> String {
    let log = agent.log.as_deref();
    let (what, about) = match agent.state {
        State::NeedsYou => ("needs you", agent.tool.as_deref().or(log)),
        State::Error => ("hit an error", log.or(Some(&agent.evidence.detail))),
        _ => ("is done", agent.answer.as_deref().and_then(first_line).or(log).or(agent.topic.as_deref())),
    };
    about.map_or(what.to_owned(), |about| format!("{what}: {about}"))
}

#[cfg(test)]
mod tests {
    use muxhive_protocol::State::*;

    use super::*;

    /// Returns the notices for an agent that is seen in each state, with its tool and age, a minute after the last.
    fn notices(sightings: &[(State, &str, Millis)]) -> Vec<String> {
        let mut news = News::default();
        let notice = |(&(state, tool, state_ms), minute): (&(State, &str, Millis), Millis)| {
            let tool = Some(tool.to_owned()).filter(|tool| !tool.is_empty());
            let agent = Agent { name: "api@gpu".into(), state, tool, state_ms, ..Agent::default() };
            news.update(std::slice::from_ref(&agent), minute * 60_000);
            news.take(&agent)
        };
        sightings.iter().zip(10..).filter_map(notice).collect()
    }

    #[test]
    fn a_need_that_outlasts_a_cut_or_a_restart_there_is_told_once() {
        let cut = (Unknown, "", 0);
        let sightings = [
            (Working, "", 0),
            (NeedsYou, "rm", 500),
            cut,
            (NeedsYou, "rm", 120_900),
            cut,
            (NeedsYou, "rm", 500),
        ];
        assert_eq!(notices(&sightings), ["api@gpu needs you: rm"]);
    }

    #[test]
    fn what_has_happened_during_a_cut_is_told_after_it() {
        let cut = (Unknown, "", 0);
        let sightings = [(NeedsYou, "rm", 500), cut, (NeedsYou, "mv", 9000), cut, (Done, "", 9000)];
        assert_eq!(notices(&sightings), ["api@gpu needs you: mv", "api@gpu is done"]);
    }

    #[test]
    fn a_state_that_is_over_at_once_is_not_told() {
        assert_eq!(notices(&[(Working, "", 0), (NeedsYou, "rm", 10), (Working, "", 900)]), [""; 0]);
    }
}
