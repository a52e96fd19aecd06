//! What has been spent: counters and single-use nonces.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::timestamp::Timestamp;

/// Past this, a rate's newest entries merge, which only ever holds a charge for longer.
const MAX_ENTRIES: usize = 1024;
const MAX_NONCES: usize = 1 << 20;

/// A sum over a token's life, or over a sliding window.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
// Each call writes it, so it shares no cache line with another thread's session.
#[repr(align(64))]
pub(crate) struct Counter {
    pub(crate) meter: String,
    /// In milliseconds; 0 is for good.
    pub(crate) window: u64,
    used: u64,
    recent: VecDeque<(Timestamp, u64)>,
}

impl Counter {
    pub(crate) fn new(meter: String, window: u64) -> Self {
        Self { meter, window, used: 0, recent: VecDeque::new() }
    }

    #[inline]
    pub(crate) fn used(&mut self, now: Timestamp) -> u64 {
        while let Some(&(at, amount)) = self.recent.front()
            && now.unix_millis().saturating_sub(at.unix_millis()) >= self.window
        {
            self.used = self.used.saturating_sub(amount);
            self.recent.pop_front();
        }
        self.used
    }

    #[inline]
    pub(crate) fn add(&mut self, amount: u64, now: Timestamp) {
        self.used = self.used.saturating_add(amount);
        if self.window == 0 {
            return;
        }
        let is_full = self.recent.len() >= MAX_ENTRIES;
        match self.recent.back_mut() {
            Some((at, sum)) if *at >= now || is_full => {
                (*at, *sum) = (now.max(*at), sum.saturating_add(amount))
            }
            _ => self.recent.push_back((now, amount)),
        }
    }
}

/// The proofs and approvals that have been used, each until it would have expired anyway.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Nonces {
    used: BTreeMap<Digest, Timestamp>,
    #[serde(skip)]
    sweep_at: usize,
}

impl Nonces {
    /// A full table cannot record a use, so it accepts none.
    pub(crate) fn is_fresh(&mut self, nonce: Digest, now: Timestamp) -> bool {
        if self.used.len() >= self.sweep_at {
            self.sweep(now);
        }
        self.used.len() < MAX_NONCES && !self.used.contains_key(&nonce)
    }

    pub(crate) fn spend(&mut self, nonce: Digest, until: Timestamp) {
        self.used.insert(nonce, until);
    }

    pub(crate) fn sweep(&mut self, now: Timestamp) {
        self.used.retain(|_, until| *until > now);
        self.sweep_at = (2 * self.used.len()).clamp(64, MAX_NONCES);
    }
}

/// One entry for a shared store to apply: add `amount` to `key`, unless that passes `limit`.
///
/// A call's charges must be applied all together or not at all. A single-use nonce is a charge of
/// 1 against a limit of 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    pub(crate) key: String,
    pub(crate) amount: u64,
    pub(crate) limit: u64,
    pub(crate) window: u64,
    pub(crate) keep_until: Timestamp,
}

impl Charge {
    /// Names the counter. It is the same on every machine that shares the ledger, and no two
    /// charges of one call share it.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// What to add. Money counts in hundred-millionths, so this can pass 2^53: keep it out of floats.
    pub fn amount(&self) -> u64 {
        self.amount
    }

    /// The most that the counter may hold afterwards. It is below 2^63.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// For a rate, how long each addition counts. Otherwise it counts for good.
    pub fn window(&self) -> Option<Duration> {
        (self.window > 0).then(|| Duration::from_millis(self.window))
    }

    /// The store may drop the counter after the latest such time that it has been given.
    pub fn keep_until(&self) -> Timestamp {
        self.keep_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_of_nonces_accepts_none_until_one_expires() {
        let nonce = |number: usize| Digest((number as u128).to_be_bytes());
        let at = Timestamp::from_unix_secs;
        let used = (1..MAX_NONCES).map(|number| (nonce(number), at(9))).collect();
        let mut nonces = Nonces { used, sweep_at: MAX_NONCES };
        assert!(nonces.is_fresh(nonce(0), at(0)) && !nonces.is_fresh(nonce(1), at(0)));
        nonces.spend(nonce(0), at(5));
        assert!(!nonces.is_fresh(nonce(MAX_NONCES), at(4)));
        assert!(nonces.is_fresh(nonce(MAX_NONCES), at(5)));
    }
}
