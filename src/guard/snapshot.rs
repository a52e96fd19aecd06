//! All state as bytes: a header line with a version and a checksum, and then JSON.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::state::{Families, Family, Node, Shared, lock};
use crate::audit::Log;
use crate::error::Error;
use crate::ledger::Nonces;
use crate::stored;
use crate::timestamp::Timestamp;
use crate::token::chain::BlockId;
use crate::token::revocation::Revocations;

const MAGIC: &str = "capguard snapshot ";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Snapshot {
    pub(super) ledger: String,
    pub(super) clock: Timestamp,
    forgotten: Timestamp,
    families: Vec<StoredFamily>,
    pub(super) revocations: Revocations,
    pub(super) log: Log,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredFamily {
    root: BlockId,
    calls: u64,
    nonces: Nonces,
    nodes: Vec<Node>,
}

impl Snapshot {
    pub(super) fn empty() -> Self {
        Self {
            ledger: String::new(),
            clock: Timestamp::MIN,
            forgotten: Timestamp::MIN,
            families: Vec::new(),
            revocations: Revocations::default(),
            log: Log::default(),
        }
    }

    pub(super) fn write(shared: &Shared) -> Vec<u8> {
        let mut all = lock(&shared.families);
        all.sweep(shared.now());
        let families = all.by_root.iter().map(|(root, family)| {
            let family = lock(family);
            let nodes = family.stored_nodes();
            StoredFamily { root: *root, calls: family.calls, nonces: family.nonces.clone(), nodes }
        });
        let (families, forgotten) = (families.collect(), all.forgotten);
        drop(all);
        let revocations = lock(&shared.revocations).clone();
        let log = lock(&shared.log).clone();
        let state = Self {
            ledger: shared.ledger.clone(),
            clock: shared.now(),
            forgotten,
            families,
            revocations,
            log,
        };
        let body = stored::write(&state);
        format!("{MAGIC}1 {}\n{body}", blake3::hash(body.as_bytes())).into_bytes()
    }

    pub(super) fn read(bytes: &[u8]) -> Result<Self, Error> {
        let fail = |cause: &str| Error::unreadable("snapshot", cause);
        let text =
            std::str::from_utf8(bytes).ok().and_then(|text| stored::trim(text).strip_prefix(MAGIC));
        let (header, body) = text
            .and_then(|text| text.split_once('\n'))
            .ok_or_else(|| fail("it is damaged or not a snapshot"))?;
        match header.trim_end().split_once(' ') {
            Some(("1", checksum))
                if checksum == blake3::hash(body.as_bytes()).to_hex().as_str() =>
            {
                stored::read("snapshot", body, usize::MAX)
            }
            Some(("1", _)) | None => Err(fail("it is damaged: it does not match its checksum")),
            Some((version, _)) => {
                Err(fail(&format!("it is in format {version:.16}; this release reads format 1")))
            }
        }
    }

    pub(super) fn take_families(&mut self) -> Families {
        let restore = |StoredFamily { root, calls, nonces, nodes }| {
            (root, Arc::new(Mutex::new(Family::restored(nodes, nonces, calls))))
        };
        Families {
            by_root: self.families.drain(..).map(restore).collect(),
            forgotten: self.forgotten,
            until_sweep: 0,
        }
    }
}
