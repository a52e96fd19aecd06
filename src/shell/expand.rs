//! Braces, tildes and globs: from a word to the arguments that it stands for.

use super::findings::Findings;
use super::syntax::{Atom, assigned_name, text_of};

/// One argument or, if it is a glob, one or more.
#[derive(Clone, Default)]
pub(super) struct Arg {
    /// As written, without quotes.
    pub(super) text: String,
    /// For a glob: the text with each wildcard as [`WILDCARD`].
    pub(super) glob: Option<String>,
    /// Whether its leading `~` is the home directory.
    pub(super) home: bool,
}

impl Arg {
    pub(super) fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub(super) fn expand(atoms: &[Atom], findings: &mut Findings) -> Self {
        let text = text_of(atoms);
        let home = matches!(atoms, [Atom::Bare('~')] | [Atom::Bare('~'), Atom::Bare('/'), ..]);
        // Only bash expands the `~` of an argument that looks like an assignment.
        let has_other_tilde = (!home && atoms.first() == Some(&Atom::Bare('~')))
            || (atoms.windows(2).any(|w| matches!(w, [Atom::Bare('=' | ':'), Atom::Bare('~')]))
                && (assigned_name(atoms).is_some() || text.contains("+=")));
        if has_other_tilde {
            findings.unread_text("the tilde in", &text);
        }
        let glob = glob_of(atoms);
        if let Some(glob) = &glob {
            if atoms.windows(2).any(|pair| pair == [Atom::Bare('*'); 2]) {
                findings.unread_text("the recursive glob", &text);
            } else if may_climb(glob) {
                findings.unread_text("a glob that could reach `..`:", &text);
            }
        }
        Self { text, glob, home }
    }

    /// The file name or pattern that it stands for.
    pub(super) fn path(&self) -> &str {
        self.glob.as_deref().unwrap_or(&self.text)
    }

    /// Whether a file with a well-chosen name would turn it into an option.
    pub(super) fn may_become_option(&self) -> bool {
        self.glob.as_ref().is_some_and(|glob| glob.starts_with([WILDCARD, '-']))
    }
}

/// Whether `bash` might expand braces in it. `{}` and `HEAD@{1}` stay as they are.
pub(super) fn has_braces(atoms: &[Atom]) -> bool {
    let open = atoms.iter().position(|atom| *atom == Atom::Bare('{'));
    let close = atoms.iter().rposition(|atom| *atom == Atom::Bare('}'));
    let inside = open.zip(close).and_then(|(open, close)| atoms.get(open..close));
    inside.is_some_and(|inside| {
        inside.contains(&Atom::Bare(',')) || inside.windows(2).any(|w| w == [Atom::Bare('.'); 2])
    })
}

/// The words that `bash` makes of `a{b,c}`. None for ranges, nesting and too many words.
pub(super) fn expand_braces(atoms: &[Atom], findings: &mut Findings) -> Option<Vec<Vec<Atom>>> {
    let mut groups = atoms.split(|atom| *atom == Atom::Bare('{'));
    let mut words = vec![groups.next().filter(|head| !head.contains(&Atom::Bare('}')))?.to_vec()];
    for group in groups {
        let mut halves = group.split(|atom| *atom == Atom::Bare('}'));
        let (Some(inside), Some(tail), None) = (halves.next(), halves.next(), halves.next()) else {
            return None;
        };
        let choices: Vec<_> = inside.split(|atom| *atom == Atom::Bare(',')).collect();
        let count = words.len().saturating_mul(choices.len());
        if choices.len() < 2 || count > MAX_BRACE_WORDS || !findings.charge(count * atoms.len()) {
            return None;
        }
        words = words
            .iter()
            .flat_map(|word| choices.iter().map(move |choice| [word, *choice, tail].concat()))
            .collect();
    }
    words.retain(|word| !word.is_empty());
    Some(words)
}

pub(super) fn glob_of(atoms: &[Atom]) -> Option<String> {
    if !atoms.iter().any(|atom| matches!(atom, Atom::Bare('*' | '?' | '['))) {
        return None;
    }
    let components = atoms.split(|atom| matches!(atom, Atom::Bare('/') | Atom::Quoted('/')));
    let glob = components.map(widen).collect::<Vec<_>>().join("/");
    glob.contains(WILDCARD).then_some(glob)
}

/// Everything from the first `[` to the last `]` becomes one wildcard, which is right however a
/// shell pairs the brackets between.
fn widen(component: &[Atom]) -> String {
    let open = component.iter().position(|atom| *atom == Atom::Bare('['));
    let close = component.iter().rposition(|atom| *atom == Atom::Bare(']'));
    let brackets = open.zip(close).map(|(open, close)| open..=close);
    let mut widened = Vec::with_capacity(component.len());
    for (index, atom) in component.iter().enumerate() {
        let is_wild = matches!(atom, Atom::Bare('*' | '?'))
            || brackets.as_ref().is_some_and(|range| range.contains(&index));
        if !is_wild {
            widened.push(*atom);
        } else if widened.last() != Some(&Atom::Bare(WILDCARD)) {
            widened.push(Atom::Bare(WILDCARD));
        }
    }
    text_of(&widened)
}

/// Whether a wildcard could match `..`, or has `..` after it.
fn may_climb(glob: &str) -> bool {
    glob.split('/').skip_while(|component| !component.contains(WILDCARD)).any(|component| {
        let letters = component.replace(WILDCARD, "");
        component.starts_with('.') && component != "." && (letters == "." || letters == "..")
    })
}

pub(super) const WILDCARD: char = '\0';
const MAX_BRACE_WORDS: usize = 64;
