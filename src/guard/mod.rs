//! The guard, its sessions, and the pipeline that judges a call.

mod answer;
mod budget;
pub(crate) mod builder;
pub(crate) mod call;
pub(crate) mod denial;
mod flow;
mod objection;
pub(crate) mod obligation;
pub(crate) mod permit;
mod pipeline;
mod plan;
pub(crate) mod reach;
pub(crate) mod reply;
mod report;
mod rules;
mod screening;
pub(crate) mod session;
mod snapshot;
pub(crate) mod start;
mod state;
mod watch;
mod workflow;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::builder::{Config, GuardBuilder, Validator};
use self::session::Session;
use self::snapshot::Snapshot;
use self::start::{Open, Start};
use self::state::{Shared, lock};
use crate::audit::{Event, Kind, Record};
use crate::error::Error;
use crate::policy::Policy;
use crate::policy::terms::RoleRef;
use crate::registry::Registry;
use crate::resource::glob::Glob;
use crate::resource::pattern::{Pattern, Vars};
use crate::timestamp::Timestamp;
use crate::token::Token;
use crate::token::chain::BlockId;
use crate::token::keys::{PublicKey, SecretKey, Seed};
use crate::token::revocation::RevocationList;

/// Starts and opens sessions, and keeps their state. Clones share that state.
///
/// ```
/// use std::time::SystemTime;
/// use capguard::{Guard, Platform, Policy, Seed, Verdict};
///
/// let policy = Policy::from_toml(r#"
///     version = 1
///     tools.read_file.read = "path"
///     [roles.reader]
///     ttl = "1h"
///     allow.tool = ["read_file"]
///     allow.read = ["$workspace"]
/// "#)?;
/// let guard = Guard::builder(policy, Seed::from_bytes([1; 32])).platform(Platform::Linux).build()?;
/// let now = SystemTime::now();
/// let session = guard.start("reader").var("workspace", "/srv/app").at(now)?;
/// let check = |args| session.check("read_file", args, now).verdict();
/// assert_eq!(check(r#"{"path": "/srv/app/README.md"}"#), Verdict::Allow);
/// assert_eq!(check(r#"{"path": "/srv/app/../../etc/passwd"}"#), Verdict::Deny);
/// # Ok::<(), capguard::Error>(())
/// ```
#[derive(Clone)]
pub struct Guard(Arc<Core>);

struct Core {
    policy: Policy,
    registry: Registry,
    /// The tools that any role of the policy waits for.
    awaited: BTreeSet<String>,
    config: Config,
    validators: Vec<(Vec<Glob>, Validator)>,
    shared: Arc<Shared>,
}

impl Guard {
    /// A guard for one process, with a policy file and default settings.
    ///
    /// # Errors
    /// If the policy has a mistake.
    pub fn from_toml(policy: &str, seed: Seed) -> Result<Self, Error> {
        Self::builder(Policy::from_toml(policy)?, seed).build()
    }

    /// A guard with keys, links, auditing or other settings.
    pub fn builder(policy: Policy, seed: Seed) -> GuardBuilder {
        GuardBuilder::new(policy, seed)
    }

    /// Begins a session with a new token for `role`.
    pub fn start<'g>(&'g self, role: impl Into<RoleRef<'g>>) -> Start<'g> {
        Start::new(self, None, role.into())
    }

    /// Begins a session with a token from elsewhere. It is verified and compiled once, here.
    pub fn open<'g>(&'g self, token: &'g Token) -> Open<'g> {
        Open::new(self, token)
    }

    /// The same session with a token that lasts at least `ttl` from now, in every block. Budgets,
    /// approvals, labels and ids carry over.
    ///
    /// # Errors
    /// If this guard has no issuer key or a stale revocation list; if the session has ended; or if
    /// its token has changed holders.
    pub fn renew(
        &self,
        session: &Session,
        ttl: Duration,
        now: impl Into<Timestamp>,
    ) -> Result<Session, Error> {
        start::renew(self, session, ttl, now.into())
    }

    /// Ends a block's session and all its descendants, the open ones included.
    pub fn revoke(&self, id: BlockId, now: impl Into<Timestamp>) {
        let shared = &self.0.shared;
        shared.advance(now.into());
        shared.change_revocations(|revocations| revocations.named.insert(id));
        shared.audit(|| Record { chain: vec![id], ..Record::new(Kind::Revocation) });
    }

    /// Puts a signed revocation list in force.
    ///
    /// # Errors
    /// If it is forged, expired, or older than the one in force, which then stays.
    pub fn load_revocations(
        &self,
        list: &RevocationList,
        now: impl Into<Timestamp>,
    ) -> Result<(), Error> {
        let Core { config, shared, .. } = self.0.as_ref();
        let now = shared.advance(now.into());
        let signers = config.list_signers();
        if shared.change_revocations(|revocations| revocations.load(list, signers, now))? {
            let detail = format!("list {}, of {} blocks", list.sequence(), list.revoked().count());
            shared.audit(|| Record { detail: Some(detail), ..Record::new(Kind::Revocation) });
        }
        Ok(())
    }

    /// Takes the audit events so far. Write each as a line of the log, in order.
    #[must_use]
    pub fn drain_audit(&self) -> Vec<Event> {
        lock(&self.0.shared.log).drain(self.0.shared.now(), None)
    }

    /// As [`Guard::drain_audit`], ending with a checkpoint that signs the whole log so far.
    #[must_use]
    pub fn drain_audit_signed(&self, key: &SecretKey) -> Vec<Event> {
        lock(&self.0.shared.log).drain(self.0.shared.now(), Some(key))
    }

    /// All state, for [`GuardBuilder::restore`]. It holds prompts and vouched values, but no key
    /// or token. To survive a crash, store one after `check` and before the tool runs.
    #[must_use]
    pub fn snapshot(&self) -> Vec<u8> {
        Snapshot::write(&self.0.shared)
    }

    /// A guard with another policy, and the same settings and state. Open sessions keep the old
    /// tools until [`Guard::adopt`] moves them.
    ///
    /// # Errors
    /// If the policy has a mistake.
    pub fn reload(&self, policy: Policy) -> Result<Self, Error> {
        Core::new(policy, self.0.config.clone(), Arc::clone(&self.0.shared))
            .map(|core| Self(Arc::new(core)))
    }

    /// The same session, judged with this guard's tools.
    ///
    /// # Errors
    /// If the session has ended, or this guard is not a [reload](Guard::reload) of its own.
    pub fn adopt(&self, session: &Session, now: impl Into<Timestamp>) -> Result<Session, Error> {
        self.check_own(session)?;
        start::seat(
            self,
            session.0.chain.clone(),
            session.0.context.clone(),
            start::Labelling::Stored,
            now.into(),
        )
    }

    /// The policy that it was built with.
    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    /// The root that other guards must trust to open this one's tokens.
    pub fn issuer(&self) -> Option<PublicKey> {
        self.0.config.issuer.as_ref().map(SecretKey::public)
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.0.registry
    }

    fn check_own(&self, session: &Session) -> Result<(), Error> {
        let is_own = Arc::ptr_eq(&self.0.shared, &session.0.guard.0.shared);
        is_own
            .then_some(())
            .ok_or_else(|| Error::Usage("the session belongs to another guard".to_owned()))
    }
}

impl Core {
    fn new(policy: Policy, config: Config, shared: Arc<Shared>) -> Result<Self, Error> {
        policy.check_references()?;
        let registry = Registry::new(&policy.0.catalogue, &config.place)?;
        let mut validators = Vec::new();
        for (pattern, validate) in &config.validators {
            let pattern =
                Pattern::parse(crate::resource::Kind::Path, pattern, &Vars::new(), &config.place)?;
            validators.push((pattern.folded_paths().cloned().collect(), Arc::clone(validate)));
        }
        let awaited =
            policy.awaited_tools(crate::grant::Verdict::Deny).map(str::to_owned).collect();
        Ok(Self { policy, registry, awaited, config, validators, shared })
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").field("policy", self.policy()).finish_non_exhaustive()
    }
}
