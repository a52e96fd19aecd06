//! `audit`: verifies a log, prints its timeline, and says how much of it is proven.

use std::io::Write;
use std::path::PathBuf;

use capguard::audit::{Event, Tampering, Verifier};
use clap::Args;

use crate::tokens::public_key;
use crate::{Outcome, input};

#[derive(Args)]
pub struct Audit {
    /// The log, one event a line, or `-` for standard input.
    log: PathBuf,
    /// Trust checkpoints signed by this public key, or the one in this file. May be repeated.
    #[arg(long, value_name = "KEY")]
    signer: Vec<String>,
    /// The file is a later part of a rotated log, so it need not start at event 0.
    #[arg(long)]
    partial: bool,
    /// Also fail if any event was lost, or follows the last signed checkpoint.
    #[arg(long, requires = "signer")]
    strict: bool,
}

/// What the sound lines add up to.
#[derive(Default)]
struct Summary {
    events: u64,
    lost: u64,
    first: Option<u64>,
    /// The last checkpoint by a trusted key.
    checkpoint: Option<Event>,
}

impl Audit {
    pub fn run(self, out: &mut impl Write) -> Outcome {
        let keys = self.signer.iter().map(|key| public_key(key)).collect::<Result<Vec<_>, _>>()?;
        let text = input::text(&self.log)?;
        if !text.lines().any(|line| line.parse::<Event>().is_ok()) {
            let problem =
                "it holds no events: a log has one on each line, exactly as it was written";
            return Err(input::about(&self.log, problem).into());
        }
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !input::is_blank(line));
        let mut verifier =
            if self.partial { Verifier::partial(&keys) } else { Verifier::new(&keys) };
        let mut summary = Summary::default();
        while let Some((number, line)) = lines.next() {
            match verifier.push(line) {
                Ok(event) => {
                    writeln!(out, "{event}")?;
                    summary.add(event, verifier.unsigned() == 0);
                }
                Err(tampering) => {
                    let finding = diagnose(&tampering, line, lines, summary.first);
                    writeln!(out, "\nFAILED at line {number}: {finding}.")?;
                    return Ok(false);
                }
            }
        }
        summary.print(out, !keys.is_empty(), verifier.unsigned())?;
        // A forger can rebuild a whole chain and leave the checkpoints out.
        let failure = if !keys.is_empty() && summary.checkpoint.is_none() {
            "the log has no signed checkpoint"
        } else if self.strict && (summary.lost > 0 || verifier.unsigned() > 0) {
            "--strict allows no lost or unsigned event"
        } else {
            return Ok(true);
        };
        writeln!(out, "FAILED: {failure}.")?;
        Ok(false)
    }
}

impl Summary {
    fn add(&mut self, event: Event, is_signed: bool) {
        self.events += 1;
        self.lost = self.lost.saturating_add(event.lost());
        self.first.get_or_insert(event.seq());
        if is_signed {
            self.checkpoint = Some(event);
        }
    }

    fn print(&self, out: &mut impl Write, has_keys: bool, unsigned: u64) -> std::io::Result<()> {
        writeln!(out, "\nChain: unbroken over {}.", events(self.events))?;
        if let Some(first @ 1..) = self.first {
            writeln!(out, "Not checked: all before event {first}.")?;
        }
        writeln!(out, "Lost before they were written: {}.", events(self.lost))?;
        let Some(checkpoint) = &self.checkpoint else {
            let cause = if has_keys { "no checkpoint signs it" } else { "no --signer was given" };
            return writeln!(
                out,
                "Not covered: the whole log, as {cause}. It could have been rewritten or cut off."
            );
        };
        let (seq, time) = (checkpoint.seq(), checkpoint.time());
        writeln!(out, "Signed: up to event {seq}, at {time}.")?;
        if unsigned > 0 {
            let tail = events(unsigned);
            writeln!(out, "Not covered: the last {tail}, which anyone could have written.")?;
        }
        writeln!(out, "Not covered: a tail cut off after event {seq} would leave no trace.")
    }
}

/// The verifier sees one line at a time. The lines after it tell a move from a removal.
fn diagnose<'t>(
    tampering: &Tampering,
    line: &str,
    mut later: impl Iterator<Item = (usize, &'t str)>,
    first: Option<u64>,
) -> String {
    match *tampering {
        Tampering::OutOfPlace { expected, found, .. } if found < expected => {
            if first.is_some_and(|first| found < first) {
                format!("reordered: event {found} belongs before the first line")
            } else {
                format!("repeated: event {found} stands again where event {expected} is due")
            }
        }
        Tampering::OutOfPlace { expected, found, .. } => {
            let is_due = |line: &str| line.parse().is_ok_and(|e: Event| e.seq() == expected);
            if let Some((number, _)) = later.find(|(_, line)| is_due(line)) {
                return format!("reordered: event {expected} is due here, but is on line {number}");
            }
            let hint = if first.is_none() { "; for a rotated log, pass --partial" } else { "" };
            format!("dropped: {} missing before event {found}{hint}", events(found - expected))
        }
        Tampering::Unreadable(_) if is_cut_short(line) => {
            "cut off: the line ends in the middle of an event".to_owned()
        }
        Tampering::Unreadable(_) => format!("edited: {tampering}"),
        Tampering::Unlinked(_) => format!("replaced: {tampering}"),
        _ => format!("forged, or signed by another key: {tampering}"),
    }
}

fn is_cut_short(line: &str) -> bool {
    let line = line.trim_start_matches('\u{feff}').trim_end_matches('\0');
    serde_json::from_str::<serde_json::Value>(line).is_err_and(|error| error.is_eof())
}

fn events(count: u64) -> String {
    format!("{count} event{}", if count == 1 { "" } else { "s" })
}
