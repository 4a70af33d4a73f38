//! What an agent's transcript tells of its turns: all of them where hooks do not, and otherwise what hooks leave out.

use muxhive_protocol::{Millis, Outcome};

use super::{Text, Turns};
use crate::report::{Entry, Record};

/// How long after the hook that ends a turn the harness may still write that turn's answer to its transcript.
const ANSWER_LAG_MS: Millis = 2000;

impl Turns {
    /// Applies a line of the agent's own transcript. `hooked` says that the agent's hooks arrive.
    pub fn transcript(&mut self, Entry { at, record }: &Entry, hooked: bool) {
        if let Record::Answer(text) = record
            && hooked
        {
            self.add_missing_answer(text, *at);
        }
        // A transcript is read from its start again after a restart, and Gemini CLI repeats its lines.
        let is_prompt = matches!(record, Record::Prompt(_));
        if *at < self.state.known_until || *at == self.state.known_until && is_prompt {
            return;
        }
        let lacks_hooks = !hooked || *at < self.restored_at;
        match record {
            Record::Prompt(text) if lacks_hooks => self.transcript_prompt(Text::new(text), *at),
            Record::Answer(text) => {
                if self.state.open.is_none() && lacks_hooks {
                    self.open_for_answer(*at);
                }
                let Some(open) = &mut self.state.open else { return };
                open.answer = Text::new(text);
                open.outcome = None;
            }
            Record::Failed { detail, .. } => {
                let Some(open) = &mut self.state.open else { return };
                open.answer = Text::new(detail);
                open.outcome = Some(Outcome::Error);
            }
            Record::Interrupted => {
                let Some(open) = &mut self.state.open else { return };
                open.outcome = Some(Outcome::Interrupted);
            }
            _ => return,
        }
        self.state.open.iter_mut().for_each(|open| open.heard_at = *at);
        self.state.known_until = *at;
        self.has_changed = true;
    }

    /// Gives the last turn this answer, if the hook that ended the turn had none and the answer is of that turn.
    fn add_missing_answer(&mut self, text: &str, at: Millis) {
        let (Some(last), Some(ended), None) = (&self.previous, self.ended_ms(), &self.state.open) else {
            return;
        };
        let lacks_answer = last.hooked && last.answer.is_none() && last.outcome == Some(Outcome::Done);
        if lacks_answer && (last.began_at..=ended).contains(&at) {
            self.reopen(ended);
            self.state.open.iter_mut().for_each(|open| open.answer = Text::new(text));
            self.finish(Outcome::Done, ended);
        }
    }

    fn transcript_prompt(&mut self, prompt: Option<Text>, at: Millis) {
        let is_in = |text: &Option<Text>| {
            text.as_ref().zip(prompt.as_ref()).is_some_and(|(text, prompt)| text.kept.contains(&prompt.kept))
        };
        let Some(open) = &mut self.state.open else { return self.open_for_prompt(prompt, at) };
        if open.answer.is_some() || open.outcome.is_some() {
            let (outcome, ended_at) = (open.outcome.unwrap_or(Outcome::Done), open.heard_at);
            self.finish(outcome, ended_at);
            self.begin(prompt, at);
        } else if is_in(&self.state.queued) {
            self.take_in_queued();
        } else if !open.hooked && !is_in(&open.prompt) {
            open.prompt = Text::join(open.prompt.take(), prompt);
        }
    }

    /// Opens the turn of a prompt. That is the last one, if it ended before the transcript told anything of it.
    fn open_for_prompt(&mut self, prompt: Option<Text>, at: Millis) {
        let is_untold =
            self.previous.as_ref().is_some_and(|last| last.prompt.is_none() && last.answer.is_none());
        if !is_untold || self.ended_ms().is_none_or(|ended| at > ended) {
            return self.begin(prompt, at);
        }
        self.reopen(at);
        if let Some(open) = &mut self.state.open {
            open.prompt = prompt;
        }
    }

    /// Opens the turn of an answer that follows no known prompt, unless it is the last turn's answer again.
    fn open_for_answer(&mut self, at: Millis) {
        let last = self.state.last.as_ref().filter(|last| at < last.ended_ms + ANSWER_LAG_MS);
        match last.map(|last| last.excerpt.is_some()) {
            None => self.begin(None, at),
            Some(false) if self.previous.is_some() => self.reopen(at),
            Some(_) => {}
        }
    }
}
