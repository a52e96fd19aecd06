//! What a behavioural monitor has seen so far.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::effect::{Action, CallEffect};
use crate::grant::settings::Watch;
use crate::timestamp::Timestamp;

/// One call, as monitors see it.
pub(crate) struct Step<'s> {
    pub(crate) tool: &'s str,
    /// The same session's last allowed tool, or `""`.
    pub(crate) previous: &'s str,
    /// Of the tool and its arguments.
    pub(crate) fingerprint: Digest,
    pub(crate) effects: &'s [CallEffect<'s>],
    pub(crate) now: Timestamp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Track {
    /// Denials or repeats in a row, or steps of a sequence.
    run: u32,
    last: Digest,
    calls: VecDeque<Timestamp>,
    resources: BTreeMap<Digest, Timestamp>,
    /// A signal has been raised, and the behaviour has not stopped since.
    raised: bool,
}

impl Track {
    /// What would be wrong with allowing this call.
    pub(crate) fn trips(&mut self, watch: &Watch, step: &Step<'_>) -> Option<String> {
        let span = |millis: &u64| Duration::from_millis(*millis);
        let is_recent = |at: &Timestamp, millis: &u64| *at + span(millis) > step.now;
        match watch {
            Watch::Denials { count } => (self.run >= *count).then(|| denials(self.run)),
            Watch::Loop { count } => {
                let run = self.run_with(step.fingerprint);
                (run >= *count).then(|| repeats(run))
            }
            Watch::Burst { count, within_ms } => {
                self.calls.drain(..self.calls.partition_point(|at| !is_recent(at, within_ms)));
                let is_burst = self.calls.len() + 1 >= *count as usize;
                is_burst.then(|| format!("{count} calls within {:?}", span(within_ms)))
            }
            Watch::Sweep { action, count, within_ms } => {
                self.resources.retain(|_, at| is_recent(at, within_ms));
                let new = resources(action, step)
                    .into_iter()
                    .filter(|r| !self.resources.contains_key(r))
                    .count();
                let is_sweep = new > 0 && self.resources.len() + new >= *count as usize;
                is_sweep.then(|| {
                    format!(
                        "`{action}` on {count} different resources within {:?}",
                        span(within_ms)
                    )
                })
            }
            Watch::Sequence(tools) => {
                let completes =
                    self.run as usize + 1 >= tools.len() && tools.last()?.matches(step.tool);
                let names = || tools.iter().map(ToString::to_string).collect::<Vec<_>>();
                completes.then(|| format!("the forbidden sequence `{}`", names().join("`, then `")))
            }
            Watch::Baseline(steps) => {
                let known = steps.binary_search_by(|(a, b)| {
                    (a.as_str(), b.as_str()).cmp(&(step.previous, step.tool))
                });
                known.is_err().then(|| match step.previous {
                    "" => format!("`{}` as a first call, which the baseline lacks", step.tool),
                    previous => {
                        format!("`{}` after `{previous}`, which the baseline lacks", step.tool)
                    }
                })
            }
        }
    }

    /// Whether a trip is news. A flood raises one signal, not one for each call.
    pub(crate) fn raise(&mut self, watch: &Watch) -> bool {
        !std::mem::replace(&mut self.raised, true)
            || matches!(watch, Watch::Sequence(_) | Watch::Baseline(_))
    }

    pub(crate) fn allowed(&mut self, watch: &Watch, step: &Step<'_>, tripped: bool) {
        self.raised &= tripped;
        match watch {
            Watch::Denials { .. } => (self.run, self.raised) = (0, false),
            Watch::Loop { .. } => {
                (self.run, self.last) = (self.run_with(step.fingerprint), step.fingerprint)
            }
            Watch::Burst { count, .. } => {
                self.calls.push_back(step.now);
                self.calls.drain(..self.calls.len().saturating_sub(*count as usize));
            }
            Watch::Sweep { action, count, .. } => {
                self.resources.extend(
                    resources(action, step).into_iter().map(|resource| (resource, step.now)),
                );
                if let Some(extra) = self.resources.len().checked_sub(*count as usize) {
                    let mut oldest: Vec<_> =
                        self.resources.iter().map(|(resource, at)| (*at, *resource)).collect();
                    oldest.sort_unstable();
                    for (_, resource) in oldest.iter().take(extra) {
                        self.resources.remove(resource);
                    }
                }
            }
            Watch::Sequence(tools) => {
                let advances =
                    tools.get(self.run as usize).is_some_and(|next| next.matches(step.tool));
                self.run += u32::from(advances && self.run as usize + 1 < tools.len());
            }
            Watch::Baseline(_) => {}
        }
    }

    /// A person has looked and let the work go on, so the count starts again. A sequence's start
    /// has still happened.
    pub(crate) fn pardon(&mut self, watch: &Watch) {
        if !matches!(watch, Watch::Sequence(_)) {
            *self = Self::default();
        }
    }

    /// Counts a denial, and says what is wrong if that trips the monitor.
    pub(crate) fn denied(&mut self, watch: &Watch, fingerprint: Digest) -> Option<String> {
        match watch {
            Watch::Denials { count } => {
                self.run = self.run.saturating_add(1);
                (self.run >= *count).then(|| denials(self.run))
            }
            Watch::Loop { count } => {
                (self.run, self.last) = (self.run_with(fingerprint), fingerprint);
                self.raised &= self.run > 1;
                (self.run >= *count).then(|| repeats(self.run))
            }
            _ => None,
        }
    }

    fn run_with(&self, fingerprint: Digest) -> u32 {
        if self.last == fingerprint { self.run.saturating_add(1) } else { 1 }
    }
}

fn denials(run: u32) -> String {
    format!("{run} denials in a row")
}

fn repeats(run: u32) -> String {
    format!("the same call {run} times in a row")
}

fn resources(action: &Action, step: &Step<'_>) -> BTreeSet<Digest> {
    let effects = step.effects.iter().filter(|effect| effect.action == action);
    effects
        .map(|effect| Digest::of("capguard resource 1", &[effect.resource.text().as_bytes()]))
        .collect()
}
