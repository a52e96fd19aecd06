//! The directories that a script could be in.

use std::ops::BitOr;

use super::expand::Arg;
use super::findings::Findings;

/// A set of directories: one bit for each entry of [`Directories`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Bases(u64);

impl Bases {
    pub(super) const NONE: Self = Self(0);
    pub(super) const START: Self = Self(1);

    /// Each directory by itself.
    pub(super) fn each(self) -> impl Iterator<Item = Self> {
        (0..u64::BITS).map(move |bit| Self(self.0 & (1 << bit))).filter(|one| *one != Self::NONE)
    }
}

impl BitOr for Bases {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Every directory that the script has named so far.
pub(super) struct Directories(Vec<String>);

impl Directories {
    pub(super) fn new() -> Self {
        Self(vec![".".to_owned()])
    }

    /// The paths that `arg` names from each of `bases`.
    pub(super) fn resolve(&self, arg: &Arg, bases: Bases) -> Vec<String> {
        match arg.path() {
            path if arg.home => vec![join("~", path.strip_prefix('~').unwrap_or(path))],
            path if path.starts_with('/') => vec![join("/", path)],
            path => {
                // Code after `exit` has no directory. It is judged all the same.
                let bases = if bases == Bases::NONE { Bases::START } else { bases };
                let chosen = self.0.iter().enumerate().filter(|(bit, _)| bases.0 >> bit & 1 == 1);
                chosen.map(|(_, base)| join(base, path)).collect()
            }
        }
    }

    /// Where a program is after `chdir(arg)`.
    pub(super) fn enter(&mut self, arg: &Arg, from: Bases, findings: &mut Findings) -> Bases {
        let paths = self.resolve(arg, from);
        paths.into_iter().fold(Bases::NONE, |bases, path| bases | self.intern(path, findings))
    }

    /// Where the shell is after `cd arg`. It cancels `name/..` without following links, and `bash`
    /// falls back on following them if that fails.
    pub(super) fn cd(&mut self, arg: &Arg, from: Bases, findings: &mut Findings) -> Bases {
        self.resolve(arg, from).into_iter().fold(Bases::NONE, |bases, path| {
            bases | self.intern(cancel_parents(&path), findings) | self.intern(path, findings)
        })
    }

    fn intern(&mut self, path: String, findings: &mut Findings) -> Bases {
        findings.charge(path.len() + self.0.len());
        let bit = self.0.iter().position(|known| *known == path).unwrap_or(self.0.len());
        if path.len() > MAX_DIRECTORY_BYTES {
            findings.refuse(format!("a directory of more than {MAX_DIRECTORY_BYTES} bytes"));
            return Bases::NONE;
        }
        if bit == MAX_DIRECTORIES {
            findings
                .refuse(format!("a command with more than {MAX_DIRECTORIES} possible directories"));
            return Bases::NONE;
        }
        if bit == self.0.len() {
            self.0.push(path);
        }
        Bases(1 << bit)
    }
}

/// Appends components, dropping the empty ones and `.`.
pub(super) fn join(base: &str, relative: &str) -> String {
    let mut path = base.to_owned();
    for component in relative.split('/').filter(|component| !matches!(*component, "" | ".")) {
        if !path.ends_with('/') {
            path.push('/');
        }
        path.push_str(component);
    }
    path
}

fn cancel_parents(path: &str) -> String {
    let (root, rest) = path.split_once('/').unwrap_or((path, ""));
    let mut kept = Vec::new();
    for component in rest.split('/') {
        if component == ".." && kept.last().is_some_and(|last| *last != "..") {
            kept.pop();
        } else {
            kept.push(component);
        }
    }
    join(if root.is_empty() { "/" } else { root }, &kept.join("/"))
}

const MAX_DIRECTORIES: usize = u64::BITS as usize;
/// Linux's `PATH_MAX`.
const MAX_DIRECTORY_BYTES: usize = 4096;
