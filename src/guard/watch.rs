//! Runs a token's behavioural monitors. Each keeps its count at the block that declared it, so an
//! agent cannot shed one by making children.

use serde_json::Value;

use super::objection::{Cause, Refusal};
use super::pipeline::{Case, Mode, Trial};
use super::session::{Seat, Session};
use super::state::{Family, lock};
use crate::audit::{Kind, Record};
use crate::code::Code;
use crate::digest::{Digest, canonical_json};
use crate::grant::labels::clip;
use crate::grant::settings::{Monitor, Response};
use crate::monitor::{Step, Track};
use crate::timestamp::Timestamp;

/// A monitor that tripped.
pub(super) struct Signal {
    pub(super) link: usize,
    monitor: usize,
    pub(super) seen: String,
    pub(super) is_news: bool,
    then: Response,
}

impl Trial<'_, '_> {
    #[inline(never)]
    pub(super) fn take_fingerprint(&mut self, sent: &Value) {
        if self.seat.plan.watches_loops {
            self.fingerprint = Digest::of(
                "capguard call 1",
                &[self.call.tool.as_bytes(), canonical_json(sent).as_bytes()],
            );
        }
    }

    #[inline(never)]
    pub(super) fn check_frozen(&self, family: &Family) -> Result<(), Refusal> {
        if !self.seat.plan.has_monitors {
            return Ok(());
        }
        let frozen = self
            .seat
            .nodes(family)
            .enumerate()
            .find_map(|(link, node)| Some((link, node.frozen.clone()?)));
        frozen.map_or(Ok(()), |(link, seen)| Cause::Frozen(seen).by(link).refuse())
    }

    #[inline(never)]
    pub(super) fn check_monitors(
        &mut self,
        family: &mut Family,
        case: &Case<'_>,
    ) -> Result<(), Refusal> {
        if !self.seat.plan.has_monitors {
            return Ok(());
        }
        let previous = self.seat.own(family).map(|node| node.last_tool.clone()).unwrap_or_default();
        let step = self.step(&previous, case);
        self.signals = self.raise(family, |monitor, track| track.trips(&monitor.watch, &step));
        let asking = self.signals.iter().filter(|signal| signal.then == Response::Ask);
        self.asks.extend(asking.map(|signal| {
            Cause::Monitor { place: signal.monitor, seen: signal.seen.clone() }.by(signal.link)
        }));
        self.check_frozen(family)
    }

    #[inline(never)]
    pub(super) fn update_monitors(&self, family: &mut Family, case: &Case<'_>) {
        if !self.seat.plan.has_monitors {
            return;
        }
        let step = self.step("", case);
        self.seat.each_track(family, |at, monitor, track, _| {
            let tripped = self.signals.iter().any(|signal| (signal.link, signal.monitor) == at);
            if tripped && monitor.then == Response::Ask {
                track.pardon(&monitor.watch);
            }
            track.allowed(&monitor.watch, &step, tripped);
        });
        self.seat
            .own_mut(family)
            .into_iter()
            .for_each(|node| self.call.tool.clone_into(&mut node.last_tool));
    }

    /// Only the agent's own doing counts: a thief with no proof must not freeze the holder.
    pub(super) fn count_denial(&mut self, family: &mut Family, code: Code) {
        use Code::{
            BadApproval, Expired, Frozen, LedgerUnavailable, Replayed, Revoked, StaleRevocations,
        };
        let is_outside = matches!(
            code,
            BadApproval
                | Expired
                | Frozen
                | LedgerUnavailable
                | Replayed
                | Revoked
                | StaleRevocations
        );
        if self.seat.plan.has_monitors && self.is_proven && !is_outside {
            let raised =
                self.raise(family, |monitor, track| track.denied(&monitor.watch, self.fingerprint));
            self.signals.extend(raised);
        }
    }

    /// Collects what `trips` finds, and freezes where a monitor says so.
    fn raise(
        &self,
        family: &mut Family,
        mut trips: impl FnMut(&Monitor, &mut Track) -> Option<String>,
    ) -> Vec<Signal> {
        let mut signals = Vec::new();
        self.seat.each_track(family, |(link, index), monitor, track, frozen| {
            let Some(seen) = trips(monitor, track) else { return };
            let freezes = monitor.then == Response::Freeze;
            if freezes {
                frozen.get_or_insert_with(|| clip(&seen));
            }
            // A prepared call that goes on is judged again, and signals then.
            let is_final = self.mode != Mode::Prepare || monitor.then != Response::Signal;
            let is_news = is_final && (track.raise(&monitor.watch) || freezes);
            signals.push(Signal {
                link,
                monitor: index,
                seen: clip(&seen),
                is_news,
                then: monitor.then,
            });
        });
        signals
    }

    fn step<'s>(&self, previous: &'s str, case: &Case<'s>) -> Step<'s> {
        Step {
            tool: &case.entry.name,
            previous,
            fingerprint: self.fingerprint,
            effects: case.effects,
            now: self.now,
        }
    }
}

impl Seat {
    /// Visits each monitor, with its link and place, its track and its block's frozen state.
    fn each_track(
        &self,
        family: &mut Family,
        mut visit: impl FnMut((usize, usize), &Monitor, &mut Track, &mut Option<String>),
    ) {
        for (link, (grant, slot)) in self.chain.grants().zip(&self.slots).enumerate() {
            let monitors = &grant.settings.controls.monitors;
            if monitors.is_empty() {
                continue;
            }
            let Some(node) = family.node_mut(*slot) else { continue };
            node.tracks.resize_with(monitors.len().max(node.tracks.len()), Track::default);
            for (index, (monitor, track)) in monitors.iter().zip(&mut node.tracks).enumerate() {
                visit((link, index), monitor, track, &mut node.frozen);
            }
        }
    }
}

impl Session {
    /// Lets a frozen session go on, on the word of the person `by`, who is named in the audit log.
    /// If an ancestor's monitor froze it, that ancestor and its other descendants go on too.
    pub fn release(&self, by: &str, now: impl Into<Timestamp>) {
        self.0.guard.0.shared.advance(now.into());
        self.0.each_track(&mut lock(&self.0.family), |_, monitor, track, frozen| {
            if monitor.then == Response::Freeze {
                track.pardon(&monitor.watch);
                *frozen = None;
            }
        });
        self.audit(|record| Record { kind: Kind::Release, by: vec![clip(by)], ..record });
    }
}
