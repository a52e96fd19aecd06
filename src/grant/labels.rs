//! What a session has read, and which call brought it in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::settings::is_default;
use crate::registry::tool::Label;

const MAX_ZONES: usize = 64;
const MAX_CAUSE_CHARS: usize = 200;
/// Stands for every zone once there are too many to remember.
const ANY_ZONE: &str = "*";

/// Each label holds a description of the call that caused it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Labels {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) untrusted: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) private: Option<String>,
    /// A private read that came after untrusted content, so an attacker may have chosen it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) exposed: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    zones: BTreeMap<String, String>,
}

impl Labels {
    pub(crate) const NONE: Self =
        Self { untrusted: None, private: None, exposed: None, zones: BTreeMap::new() };

    /// For a session whose state is gone: it could have read anything.
    pub(crate) fn unknown() -> Self {
        let cause = || "a session that has since expired".to_owned();
        let zones = [(ANY_ZONE.to_owned(), cause())].into();
        Self { untrusted: Some(cause()), private: Some(cause()), exposed: Some(cause()), zones }
    }

    /// Adds what `other` has. The earlier cause stays.
    pub(crate) fn merge(&mut self, other: &Self) {
        let own = [&mut self.untrusted, &mut self.private, &mut self.exposed];
        for (own, other) in own.into_iter().zip([&other.untrusted, &other.private, &other.exposed])
        {
            *own = own.take().or_else(|| other.as_deref().map(clip));
        }
        other.zones.iter().for_each(|(zone, cause)| self.add_zone(zone, || cause.clone()));
    }

    /// Takes in a message from a session labelled `sender`. Its private data is a private read here,
    /// unless this session has seen all the same reads, which only kin can.
    pub(crate) fn receive(&mut self, sender: &Self, has_seen_reads: bool) {
        let is_shared = has_seen_reads && self.private == sender.private;
        if self.untrusted.is_some() && self.exposed.is_none() && !is_shared {
            self.exposed.clone_from(&sender.private);
        }
        self.merge(sender);
    }

    pub(crate) fn add_zone(&mut self, zone: &str, cause: impl FnOnce() -> String) {
        if !self.zones.contains_key(zone) {
            let fits = self.zones.len() < MAX_ZONES && zone.len() <= MAX_CAUSE_CHARS;
            let zone = if fits { zone } else { ANY_ZONE };
            self.zones.entry(zone.to_owned()).or_insert_with(|| clip(&cause()));
        }
    }

    /// The call that read from `zone`.
    pub(crate) fn zone(&self, zone: &str) -> Option<&str> {
        self.zones.get(zone).or_else(|| self.zones.get(ANY_ZONE)).map(String::as_str)
    }

    pub(crate) fn clear(&mut self, label: &Label) {
        match label {
            Label::Untrusted => (self.untrusted, self.exposed) = (None, None),
            Label::Private => (self.private, self.exposed) = (None, None),
            Label::Zone(zone) => drop(self.zones.remove(zone)),
        }
    }

    pub(crate) fn list(&self) -> Vec<Label> {
        let untrusted = self.untrusted.as_ref().map(|_| Label::Untrusted);
        let private = self.private.as_ref().map(|_| Label::Private);
        untrusted
            .into_iter()
            .chain(private)
            .chain(self.zones.keys().cloned().map(Label::Zone))
            .collect()
    }
}

pub(crate) fn clip(cause: &str) -> String {
    cause.chars().take(MAX_CAUSE_CHARS).collect()
}
