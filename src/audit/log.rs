//! The buffer that holds events until the host drains them.

use serde::{Deserialize, Serialize};

use super::event::{Event, Hash, Kind, Record};
use crate::timestamp::Timestamp;
use crate::token::keys::SecretKey;

pub(super) const CHECKPOINT: &str = "capguard checkpoint 1";
/// The buffer is also full when its lines average this much.
const BYTES_PER_EVENT: usize = 4096;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Log {
    next: u64,
    head: Hash,
    #[serde(with = "lines")]
    waiting: Vec<Event>,
    bytes: usize,
    lost: u64,
}

impl Log {
    /// A full buffer drops the new event, so that a flood cannot push out what led to it.
    pub(crate) fn push(&mut self, record: Record, capacity: usize) {
        if self.waiting.len() >= capacity || self.bytes >= capacity.saturating_mul(BYTES_PER_EVENT)
        {
            self.lost = self.lost.saturating_add(1);
        } else {
            self.chain(record);
        }
    }

    pub(crate) fn drain(&mut self, now: Timestamp, signer: Option<&SecretKey>) -> Vec<Event> {
        if self.lost > 0 {
            let lost = std::mem::take(&mut self.lost);
            self.chain(Record { time: now, lost, ..Record::new(Kind::Lost) });
        }
        if let Some(key) = signer {
            let record = Record {
                time: now,
                seq: self.next,
                prev: self.head,
                ..Record::new(Kind::Checkpoint)
            };
            let signature = key.sign(CHECKPOINT, &[record.signed_text().as_bytes()]);
            self.chain(Record { signed: Some((key.public(), signature)), ..record });
        }
        self.bytes = 0;
        std::mem::take(&mut self.waiting)
    }

    /// Carries on after `last`, which the host has stored. Later events that are waiting follow it,
    /// and any that were drained but never stored count as lost.
    pub(crate) fn continue_after(&mut self, last: &Event) {
        let due = last.seq().saturating_add(1);
        let waiting = std::mem::take(&mut self.waiting);
        let lost = waiting.first().map_or(self.next, Event::seq).saturating_sub(due);
        if due > self.next {
            // The host has stored a later drain, which reported what had been dropped.
            self.lost = 0;
        }
        (self.next, self.head, self.bytes) = (due, last.hash, 0);
        if lost > 0 {
            self.chain(Record { time: last.time(), lost, ..Record::new(Kind::Lost) });
        }
        let unstored = waiting.into_iter().filter(|event| event.seq() >= due);
        unstored.for_each(|event| self.chain(event.record));
    }

    fn chain(&mut self, record: Record) {
        let event = Event::seal(Record { seq: self.next, prev: self.head, ..record });
        (self.next, self.head) = (self.next.saturating_add(1), event.hash);
        self.bytes = self.bytes.saturating_add(event.line.len());
        self.waiting.push(event);
    }
}

impl Record {
    /// What a checkpoint signs: itself, without the signature.
    pub(super) fn signed_text(&self) -> String {
        crate::stored::write(&Self { signed: None, ..self.clone() })
    }
}

/// A snapshot holds each event as its line, which its hash covers.
mod lines {
    use serde::de::Error as _;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Event;

    pub(super) fn serialize<S: Serializer>(events: &[Event], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(events.iter().map(|event| &event.line))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Event>, D::Error> {
        let lines = Vec::<String>::deserialize(from)?;
        lines.iter().map(|line| line.parse().map_err(D::Error::custom)).collect()
    }
}
