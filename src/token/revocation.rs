//! Revoked blocks: those that the host named, and those on a signed list.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::chain::BlockId;
use super::keys::{PublicKey, SecretKey, Signature};
use crate::error::Error;
use crate::stored::{Version, json_text};
use crate::timestamp::Timestamp;

const DOMAIN: &str = "capguard revocations 1";

/// A signed, numbered list of revoked blocks, for guards on other machines. Each list replaces
/// the one before it, and a guard whose list has expired denies every call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevocationList {
    v: Version,
    sequence: u64,
    expires: Timestamp,
    revoked: BTreeSet<BlockId>,
    signature: Signature,
}

json_text!(RevocationList, "revocation list", 16 << 20);

impl RevocationList {
    /// Signs a list. `sequence` must grow from one list to the next.
    pub fn sign(
        key: &SecretKey,
        sequence: u64,
        expires: impl Into<Timestamp>,
        revoked: impl IntoIterator<Item = BlockId>,
    ) -> Self {
        let (expires, revoked) = (expires.into(), revoked.into_iter().collect());
        let signature = key.sign(DOMAIN, &[&message(sequence, expires, &revoked)]);
        Self { v: Version, sequence, expires, revoked, signature }
    }

    /// Its number.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// The first instant at which it is stale.
    pub fn expires(&self) -> Timestamp {
        self.expires
    }

    /// The blocks on it.
    pub fn revoked(&self) -> impl Iterator<Item = BlockId> {
        self.revoked.iter().copied()
    }

    fn is_by(&self, signers: &[PublicKey]) -> bool {
        let message = message(self.sequence, self.expires, &self.revoked);
        signers.iter().any(|key| key.verifies(&self.signature, DOMAIN, &[&message]))
    }
}

fn message(sequence: u64, expires: Timestamp, revoked: &BTreeSet<BlockId>) -> Vec<u8> {
    let numbers = [sequence, expires.unix_millis()].into_iter().flat_map(u64::to_le_bytes);
    numbers.chain(revoked.iter().flat_map(|id| id.0.0)).collect()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Revocations {
    /// Kept for good: a renewal made elsewhere may outlive any expiry that this guard knows.
    pub(crate) named: BTreeSet<BlockId>,
    pub(crate) list: Option<RevocationList>,
}

impl Revocations {
    pub(crate) fn contains(&self, id: BlockId) -> bool {
        self.named.contains(&id)
            || self.list.as_ref().is_some_and(|list| list.revoked.contains(&id))
    }

    /// A restored list whose signer is no longer trusted still revokes, but neither counts as
    /// fresh nor outranks the new signer's lists.
    pub(crate) fn retire_list_unless_by(&mut self, signers: &[PublicKey]) {
        if let Some(list) = self.list.take_if(|list| !list.is_by(signers)) {
            self.named.extend(list.revoked);
        }
    }

    /// Returns whether the list is new. Loading the one in force again is no error.
    pub(crate) fn load(
        &mut self,
        list: &RevocationList,
        signers: &[PublicKey],
        now: Timestamp,
    ) -> Result<bool, Error> {
        let cause = match &self.list {
            _ if !list.is_by(signers) => "no trusted key signed it".to_owned(),
            _ if now >= list.expires => format!("it expired at {}", list.expires),
            Some(current) if current == list => return Ok(false),
            Some(current) if list.sequence <= current.sequence => {
                format!(
                    "it is number {}, and number {} is in force",
                    list.sequence, current.sequence
                )
            }
            _ => {
                self.list = Some(list.clone());
                return Ok(true);
            }
        };
        Err(Error::RevocationList(cause))
    }
}
