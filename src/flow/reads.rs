//! Which of its family's private reads a session has seen, so that a message can be told to hold a new one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::token::chain::BlockId;

const MAX_READERS: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PrivateReads {
    /// How many reads of each session.
    counts: BTreeMap<BlockId, u64>,
    /// There were too many readers to remember, so this is new to everyone.
    is_partial: bool,
}

impl PrivateReads {
    pub(crate) const NONE: Self = Self { counts: BTreeMap::new(), is_partial: false };

    pub(crate) fn is_empty(&self) -> bool {
        self.counts.is_empty() && !self.is_partial
    }

    pub(crate) fn add(&mut self, reader: BlockId) {
        self.raise(reader, self.count(reader).saturating_add(1));
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.is_partial |= other.is_partial;
        other.counts.iter().for_each(|(reader, count)| self.raise(*reader, *count));
    }

    pub(crate) fn includes(&self, other: &Self) -> bool {
        !other.is_partial
            && other.counts.iter().all(|(reader, count)| self.count(*reader) >= *count)
    }

    fn count(&self, reader: BlockId) -> u64 {
        self.counts.get(&reader).copied().unwrap_or_default()
    }

    fn raise(&mut self, reader: BlockId, count: u64) {
        if self.counts.len() < MAX_READERS || self.counts.contains_key(&reader) {
            self.counts.insert(reader, count.max(self.count(reader)));
        } else {
            self.is_partial = true;
        }
    }
}
