//! Words: quoting, and the expansions that start with `$` or a backtick.

use super::findings::excerpt;
use super::parse::{Parser, parse};
use super::syntax::{Atom, List, Redirect, Word, is_name_char};

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Word {
        let mut word = Word::default();
        while let Some(next) = self.peek() {
            match next {
                '<' | '>' if self.sees_process_substitution() => {
                    let start = self.rest;
                    self.skip();
                    self.eat("(");
                    word.scripts.push(self.substitution());
                    self.opaque(&mut word, "the process substitution", self.since(start));
                }
                ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>' => break,
                _ => self.unquoted(&mut word, next),
            }
        }
        word
    }

    /// Reads the inside of double quotes or, with no `closing`, the body of a heredoc.
    pub(super) fn expanding_text(&mut self, word: &mut Word, closing: Option<char>) {
        while let Some(next) = self.peek() {
            match next {
                '$' => self.dollar(word, true),
                '`' => self.backticks(word),
                _ if Some(next) == closing => return self.skip(),
                _ => {
                    self.skip();
                    let is_special = |c| matches!(c, '$' | '`' | '\\') || Some(c) == closing;
                    let escapes = next == '\\' && self.rest.starts_with(is_special);
                    let literal = if escapes { self.take() } else { Some(next) };
                    word.atoms.extend(literal.map(Atom::Quoted));
                }
            }
        }
        if closing.is_some() {
            self.findings.unread("an unclosed double quote");
        }
    }

    fn unquoted(&mut self, word: &mut Word, next: char) {
        match next {
            '$' => return self.dollar(word, false),
            '`' => return self.backticks(word),
            _ => self.skip(),
        }
        match next {
            '\\' => match self.take() {
                Some(escaped) => word.atoms.push(Atom::Quoted(escaped)),
                None => self.findings.unread("a backslash at the very end"),
            },
            '\'' => {
                let (text, rest) = self.rest.split_once('\'').unwrap_or_else(|| {
                    self.findings.unread("an unclosed single quote");
                    (self.rest, "")
                });
                self.rest = rest;
                word.atoms.push(Atom::Quote);
                word.atoms.extend(text.chars().map(Atom::Quoted));
            }
            '"' => {
                word.atoms.push(Atom::Quote);
                self.expanding_text(word, Some('"'));
            }
            _ => word.atoms.push(Atom::Bare(next)),
        }
    }

    fn dollar(&mut self, word: &mut Word, quoted: bool) {
        let start = self.rest;
        self.skip();
        let construct = match self.peek() {
            Some('?') => {
                self.skip();
                return word.atoms.push(Atom::Status);
            }
            Some('(') if self.sees("((") => {
                self.bracketed(word, '(', ')');
                "the arithmetic expansion"
            }
            Some('(') => {
                self.skip();
                let alone = self.pending.is_empty();
                let script = self.substitution();
                if quoted
                    && alone
                    && let Some(text) = heredoc_printed_by(&script)
                {
                    return word.atoms.extend_from_slice(text);
                }
                word.scripts.push(script);
                "the command substitution"
            }
            Some('[') => {
                self.bracketed(word, '[', ']');
                "the arithmetic expansion"
            }
            Some('{') => {
                self.bracketed(word, '{', '}');
                "the parameter expansion"
            }
            Some('\'') if !quoted => return self.ansi_quotes(word),
            Some('"') if !quoted => return self.findings.unread("bash's `$\"…\"` quoting"),
            Some('@' | '*' | '#' | '-' | '$' | '!') => {
                self.skip();
                "the parameter expansion"
            }
            Some(first) if is_name_char(first) => {
                self.rest = self.rest.trim_start_matches(is_name_char);
                "the parameter expansion"
            }
            // Which bytes are letters depends on the locale, and `$` can meet a name once braces
            // have been expanded.
            Some(next) if !next.is_ascii() || (!quoted && matches!(next, ',' | '}')) => {
                "the parameter expansion"
            }
            _ => return word.atoms.push(Atom::Quoted('$')),
        };
        self.opaque(word, construct, self.since(start));
    }

    /// Reads what follows `$(`. Heredocs opened outside it wait for a newline outside it.
    fn substitution(&mut self) -> List {
        let outer = std::mem::take(&mut self.pending);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let script = self.list(true);
        self.abandon_heredocs();
        self.pending = outer;
        self.in_substitution = was_inside;
        script
    }

    /// Skips a bracketed expansion, keeping the command substitutions within it.
    fn bracketed(&mut self, word: &mut Word, open: char, close: char) {
        if !self.findings.descend() {
            return;
        }
        let length = word.atoms.len();
        let mut unclosed = 0_usize;
        while let Some(next) = self.peek() {
            self.unquoted(word, next);
            unclosed =
                (unclosed + usize::from(next == open)).saturating_sub(usize::from(next == close));
            if unclosed == 0 {
                break;
            }
        }
        word.atoms.truncate(length);
        self.findings.ascend();
    }

    fn backticks(&mut self, word: &mut Word) {
        self.skip();
        let mut script = String::new();
        while let Some(next) = self.take().filter(|c| *c != '`') {
            let escapes = next == '\\' && self.rest.starts_with(['`', '\\', '$']);
            script.extend(if escapes { self.take() } else { Some(next) });
        }
        word.scripts.push(parse(&script, self.findings));
        self.opaque(word, "the command substitution in backticks", &script);
    }

    /// `$'…'` ends in different places in `bash` and `dash`. This follows `bash`, roughly.
    fn ansi_quotes(&mut self, word: &mut Word) {
        self.findings.unread("bash's `$'…'` quoting");
        self.skip();
        word.atoms.push(Atom::Quote);
        while let Some(next) = self.take().filter(|c| *c != '\'') {
            word.atoms.push(Atom::Quoted(next));
            if next == '\\' {
                word.atoms.extend(self.take().map(Atom::Quoted));
            }
        }
    }

    fn opaque(&mut self, word: &mut Word, construct: &str, source: &str) {
        self.findings.unread_text(construct, source);
        word.atoms.push(Atom::Quote);
        word.atoms.extend(excerpt(source).chars().map(Atom::Opaque));
    }
}

/// The value of `$(cat <<'END' … END)`, the usual way to pass a long message.
fn heredoc_printed_by(script: &List) -> Option<&[Atom]> {
    let [chain] = script.as_slice() else { return None };
    let [pipeline] = chain.pipelines.as_slice() else { return None };
    let [command] = pipeline.commands.as_slice() else { return None };
    let ([program], [Redirect::Heredoc(body)]) = (&*command.words, &*command.redirects) else {
        return None;
    };
    let body = body.get().filter(|body| body.scripts.is_empty())?;
    let mut text = body.atoms.as_slice();
    while let [rest @ .., Atom::Quoted('\n')] = text {
        text = rest;
    }
    let is_plain = program.is("cat") && command.subshell.is_none() && !chain.background;
    (is_plain && !escapes_old_bash(text)).then_some(text)
}

/// Bash 3.2, which macOS ships, ends `$(` at the first unmatched `)` outside quotes, even within a
/// heredoc. What follows is then live if it can expand or close the double quotes.
fn escapes_old_bash(text: &[Atom]) -> bool {
    let mut chars = text.iter().filter_map(|atom| match atom {
        Atom::Quoted(c) => Some(*c),
        _ => None,
    });
    let mut unclosed = 0_usize;
    let mut in_comment = false;
    let mut previous = '\n';
    while let Some(next) = chars.next() {
        match next {
            '\\' => drop(chars.next()),
            '#' if previous.is_ascii_whitespace() => in_comment = true,
            '\n' => in_comment = false,
            '\'' | '"' | '`' if !in_comment => {
                while let Some(inner) = chars.next().filter(|c| *c != next) {
                    if inner == '\\' && next != '\'' {
                        chars.next();
                    }
                }
            }
            '(' if !in_comment => unclosed += 1,
            ')' if unclosed == 0 => return chars.any(|c| matches!(c, '$' | '`' | '"')),
            ')' => unclosed -= 1,
            _ => {}
        }
        previous = next;
    }
    false
}
