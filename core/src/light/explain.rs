//! Why the light shows what it shows, source by source.

use muxhive_protocol::{Evidence, Millis, Source, SourceVerdict, State};

use super::{Claim, Kind, Life, Light};

impl Light {
    /// Returns what each source claims, and why that claim won or lost.
    pub fn explain(&self, now: Millis) -> Vec<SourceVerdict> {
        let mut sources: Vec<SourceVerdict> = self.claims().map(|claim| self.verdict(claim, now)).collect();

        // A life beyond `Detached` is that of a suspended, unreadable or dead process.
        if self.life > Life::Detached || self.shown.is_none() {
            let why = match self.life {
                Life::Foreground | Life::Detached => "no source has anything positive to say",
                Life::Suspended | Life::Unknown | Life::Dead => "the process beats every other source",
            };
            let Evidence { source, detail, age_ms } = self.evidence(now);
            let why = why.to_owned();
            sources.insert(0, SourceVerdict { source, state: self.state, detail, age_ms, won: true, why });
        }
        if let Some((claim, by)) = &self.retired {
            let why = format!("retired: the {by} showed that the agent had moved on");
            sources.push(SourceVerdict { won: false, why, ..self.verdict(claim, now) });
        }
        sources.sort_by_key(|verdict| (verdict.source == Source::Process && !verdict.won, verdict.source));
        sources
    }

    fn verdict(&self, claim: &Claim, now: Millis) -> SourceVerdict {
        let shown = self.shown.as_ref().filter(|_| self.life <= Life::Detached);
        let won = shown.is_some_and(|shown| (shown.source, &shown.detail) == (claim.source, &claim.detail));
        let is_highest = self.claims().next() == Some(claim);
        let why = match shown {
            None => "the process beats it".to_owned(),
            Some(_) if won && is_highest => "the highest rank with a claim".into(),
            Some(_) if won => {
                "it shows what the higher ranks cannot, or saw a change that they missed".into()
            }
            Some(shown) if shown.kind() == claim.kind() => format!("agrees with the {}", shown.source),
            Some(shown) if (shown.kind(), claim.kind()) == (Kind::Error, Kind::Rest) => {
                "rest does not contradict an error".to_owned()
            }
            // A greater source has a lower rank.
            Some(shown) if shown.source > claim.source => format!("overturned by the {}", shown.source),
            Some(shown) => format!("outranked by the {}", shown.source),
        };
        let state = match claim.shows.state() {
            State::Idle if self.state == State::Done => State::Done,
            state => state,
        };
        let age_ms = now.saturating_sub(claim.since);
        SourceVerdict { source: claim.source, state, detail: claim.detail.clone(), age_ms, won, why }
    }
}
