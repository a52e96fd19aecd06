//! The tree of a script.

use std::cell::OnceCell;
use std::rc::Rc;

pub(super) type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub(super) struct Chain {
    pub(super) pipelines: Vec<Pipeline>,
    pub(super) background: bool,
}

pub(super) struct Pipeline {
    /// Whether `||` comes before it.
    pub(super) after_failure: bool,
    pub(super) negated: bool,
    pub(super) commands: Vec<Command>,
}

#[derive(Default)]
pub(super) struct Command {
    pub(super) subshell: Option<List>,
    pub(super) words: Vec<Word>,
    pub(super) redirects: Vec<Redirect>,
    /// How many words come before `&>`, which `dash` reads as `&` and then `>`.
    pub(super) dash_split: Option<usize>,
}

pub(super) enum Redirect {
    Read(Word),
    Write(Word),
    ReadWrite(Word),
    /// A word that is expanded but names no file.
    Data(Word),
    /// The body is filled in when the parser reaches the end of the line.
    Heredoc(Rc<OnceCell<Word>>),
}

#[derive(Default)]
pub(super) struct Word {
    pub(super) atoms: Vec<Atom>,
    /// The scripts of its command substitutions.
    pub(super) scripts: Vec<List>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Atom {
    Bare(char),
    Quoted(char),
    /// An opening quote: no text, but it keeps an empty word and stops `~` and keywords.
    Quote,
    /// `$?`, which is always a number.
    Status,
    /// Source text of an expansion whose value is unknown. It has been reported as unread.
    Opaque(char),
}

impl Word {
    /// Whether it is exactly `text`, with no quoting.
    pub(super) fn is(&self, text: &str) -> bool {
        self.atoms.iter().copied().eq(text.chars().map(Atom::Bare))
    }
}

/// The text without its quotes.
pub(super) fn text_of(atoms: &[Atom]) -> String {
    let mut text = String::with_capacity(atoms.len());
    for atom in atoms {
        match atom {
            Atom::Bare(c) | Atom::Quoted(c) | Atom::Opaque(c) => text.push(*c),
            Atom::Status => text.push_str("$?"),
            Atom::Quote => {}
        }
    }
    text
}

/// The variable that a word of the form `NAME=value` sets.
pub(super) fn assigned_name(atoms: &[Atom]) -> Option<String> {
    let mut name = String::new();
    for atom in atoms {
        match atom {
            Atom::Bare('=') => return is_name(&name).then_some(name),
            Atom::Bare(c) => name.push(*c),
            _ => break,
        }
    }
    None
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The words that are syntax at the start of a command, in `bash` or `dash`.
pub(super) const KEYWORDS: &[&str] = &[
    "!", "[[", "]]", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "in", "select", "then", "until", "while", "{", "}",
];
