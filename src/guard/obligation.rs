//! What only the host can check, because it takes I/O.

use std::fmt;

use smallvec::SmallVec;

use crate::effect::{Action, CallEffect};
use crate::grant::judge::Notes;
use crate::resource::Resource;
use crate::resource::platform::Platform;
use crate::resource::url::Url;

/// A kind of obligation. A host declares those that it carries out with
/// [`GuardBuilder::enforces`](crate::GuardBuilder::enforces).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Duty {
    /// Open paths so that no link, old or new, leads out of the obligation's folder, or out of
    /// another's on the same permit.
    OpenBeneath,
    /// An ask or deny rule, or `autorun`, could match something inside the obligation's folder.
    /// Skip each entry that [`rule_verdict`](crate::Session::rule_verdict) does not allow.
    CheckEntries,
    /// Follow a redirect only if [`rule_verdict`](crate::Session::rule_verdict) allows its URL.
    CheckRedirects,
    /// Do not connect if the obligation's host resolves to a loopback, private or link-local address.
    RefusePrivateAddress,
}

/// Something that the host should do as it runs the tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obligation {
    duty: Duty,
    subject: String,
    checked: bool,
}

impl Obligation {
    /// Its kind.
    pub fn duty(&self) -> Duty {
        self.duty
    }

    /// The folder or the host that it is about.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// Whether the host has not declared that it enforces this kind.
    pub fn is_unchecked(&self) -> bool {
        !self.checked
    }
}

impl fmt::Display for Duty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenBeneath => "open_beneath",
            Self::CheckEntries => "check_entries",
            Self::CheckRedirects => "check_redirects",
            Self::RefusePrivateAddress => "refuse_private_address",
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DutySet(u8);

impl DutySet {
    #[inline]
    pub(super) fn insert(&mut self, duty: Duty) {
        self.0 |= 1 << duty as u8;
    }

    fn contains(self, duty: Duty) -> bool {
        self.0 & 1 << duty as u8 != 0
    }

    pub(super) fn without(self, other: Self) -> impl Iterator<Item = Duty> {
        let all = [
            Duty::CheckEntries,
            Duty::OpenBeneath,
            Duty::CheckRedirects,
            Duty::RefusePrivateAddress,
        ];
        all.into_iter().filter(move |duty| self.contains(*duty) && !other.contains(*duty))
    }
}

/// A call's obligations, in a form that costs an ordinary call no allocation.
#[derive(Clone, Debug, Default)]
pub(super) struct Duties<'a> {
    pub(super) kinds: DutySet,
    root: Option<&'a str>,
    /// Further roots, folders and hosts, each followed by NUL, after a byte that says which it is.
    others: SmallVec<[u8; 48]>,
}

impl<'a> Duties<'a> {
    // A permit lists them in this order.
    const ROOT: u8 = 1;
    const FOLDER: u8 = 2;
    const PUBLIC_HOST: u8 = 3;
    const NAMED_HOST: u8 = 4;

    pub(super) fn can_bind(effect: &CallEffect<'_>) -> bool {
        matches!(effect.resource, Resource::Path(_) | Resource::Url(_))
    }

    #[inline(always)]
    pub(super) fn add(&mut self, effect: &CallEffect<'_>, notes: Notes<'a>) {
        match &effect.resource {
            Resource::Path(path) => {
                if let Some(root) = notes.root.filter(|root| !root.is_empty()) {
                    self.kinds.insert(Duty::OpenBeneath);
                    match self.root {
                        None => self.root = Some(root),
                        Some(first) if first != root => self.note(Self::ROOT, root, &[]),
                        Some(_) => {}
                    }
                }
                if notes.is_unsettled
                    || path.recursive && matches!(effect.action, Action::Write | Action::Delete)
                {
                    self.add_folder(&effect.resource);
                }
            }
            Resource::Url(url) => self.add_host(url),
            _ => {}
        }
    }

    #[inline(never)]
    fn add_folder(&mut self, folder: &Resource<'_>) {
        self.note(Self::FOLDER, &folder.text(), &[Duty::CheckEntries]);
    }

    #[inline(never)]
    fn add_host(&mut self, url: &Url<'_>) {
        if url.is_public() {
            let duties = [Duty::CheckRedirects, Duty::RefusePrivateAddress];
            self.note(Self::PUBLIC_HOST, url.host(), &duties);
        } else {
            self.note(Self::NAMED_HOST, url.host(), &[Duty::CheckRedirects]);
        }
    }

    pub(super) fn list(&self, platform: Platform, enforced: DutySet) -> Vec<Obligation> {
        let obligation =
            |duty, subject| Obligation { duty, subject, checked: enforced.contains(duty) };
        let first = self.root.map(|root| (&Self::ROOT, root.as_bytes()));
        let others = self.others.split(|byte| *byte == 0).filter_map(<[u8]>::split_first);
        let (mut list, mut others) = (Vec::new(), Vec::from_iter(others.chain(first)));
        others.sort_unstable();
        others.dedup();
        for (kind, subject) in others {
            let subject = String::from_utf8_lossy(subject);
            let subject =
                if *kind == Self::ROOT { platform.native(&subject) } else { subject.into_owned() };
            let duties = match *kind {
                Self::ROOT => &[Duty::OpenBeneath][..],
                Self::FOLDER => &[Duty::CheckEntries],
                Self::PUBLIC_HOST => &[Duty::CheckRedirects, Duty::RefusePrivateAddress],
                _ => &[Duty::CheckRedirects],
            };
            list.extend(duties.iter().map(|duty| obligation(*duty, subject.clone())));
        }
        list
    }

    pub(super) fn into_owned(self) -> Duties<'static> {
        let mut owned = Duties { kinds: self.kinds, root: None, others: self.others };
        self.root.into_iter().for_each(|root| owned.note(Self::ROOT, root, &[]));
        owned
    }

    #[inline(never)]
    fn note(&mut self, kind: u8, subject: &str, duties: &[Duty]) {
        duties.iter().for_each(|duty| self.kinds.insert(*duty));
        self.others.push(kind);
        self.others.extend_from_slice(subject.as_bytes());
        self.others.push(0);
    }
}
