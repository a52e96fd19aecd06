//! Characters that a model reads and a person does not see.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use super::{rewrite, terminal};

/// Turns invisible characters, direction changes and terminal escapes into visible escapes.
///
/// Ordinary text stays whole: line ends and tabs, emoji, and the joiners, marks and variation selectors that a script
/// needs, where it needs them.
///
/// ```
/// use capguard::screen::reveal;
///
/// assert_eq!(reveal("invoice\u{202E}fdp.exe"), r"invoice\u{202E}fdp.exe");
/// assert_eq!(reveal("👩\u{200D}💻 done\n"), "👩\u{200D}💻 done\n");
/// ```
#[must_use]
pub fn reveal(text: &str) -> Cow<'_, str> {
    rewrite(text, Hidden::new(text, Mode::Reveal), write_escapes)
}

/// Removes what [`reveal`] would show, and the whole of each terminal escape sequence.
///
/// Nothing hidden is left: stripping the result again changes nothing.
///
/// ```
/// assert_eq!(capguard::screen::strip("\u{1B}[31mfailed\u{1B}[0m\u{E0041}"), "failed");
/// ```
#[must_use]
pub fn strip(text: &str) -> Cow<'_, str> {
    rewrite(text, Hidden::new(text, Mode::Strip), |_, _| {})
}

/// Like [`reveal`], for a value shown in a prompt or a terminal: line ends, tabs and every direction mark show too.
///
/// ```
/// assert_eq!(capguard::screen::one_line("a.txt\nAllowed."), r"a.txt\nAllowed.");
/// ```
#[must_use]
pub fn one_line(text: &str) -> Cow<'_, str> {
    rewrite(text, Hidden::new(text, Mode::OneLine), write_escapes)
}

/// Whether a character has no glyph: controls, separators, annotation marks and Unicode's default-ignorable set.
pub(super) fn is_invisible(c: char) -> bool {
    matches!(c,
        '\0'..='\u{1F}' | '\u{7F}'..='\u{9F}' | '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}'
        | '\u{17B4}' | '\u{17B5}' | '\u{180B}'..='\u{180F}' | '\u{200B}'..='\u{200F}' | '\u{2028}'..='\u{202E}'
        | '\u{2060}'..='\u{206F}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{FFA0}'
        | '\u{FFF0}'..='\u{FFFB}' | '\u{1BCA0}'..='\u{1BCA3}' | '\u{1D173}'..='\u{1D17A}' | '\u{E0000}'..='\u{E0FFF}')
}

fn write_escapes(hidden: &str, rewritten: &mut String) {
    for c in hidden.chars() {
        match c {
            '\n' | '\r' | '\t' => rewritten.extend(c.escape_default()),
            // Writing to a string cannot fail.
            _ => _ = write!(rewritten, "\\u{{{:X}}}", u32::from(c)),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Reveal,
    Strip,
    OneLine,
}

/// The spans of a text that hide something.
///
/// An invisible character stays only on the strength of neighbours that stay too. Removing the spans therefore never
/// changes the verdict on what is left.
struct Hidden<'t> {
    rest: &'t str,
    len: usize,
    mode: Mode,
    /// The previous character; NUL after a hidden one, which supports nothing.
    previous: char,
    before_previous: char,
    line_has_right_to_left: bool,
}

impl<'t> Hidden<'t> {
    fn new(text: &'t str, mode: Mode) -> Self {
        let rest = match text.strip_prefix(BYTE_ORDER_MARK) {
            Some(rest) if mode != Mode::OneLine => rest,
            _ => text,
        };
        Self {
            rest,
            len: text.len(),
            mode,
            previous: '\n',
            before_previous: '\n',
            line_has_right_to_left: false,
        }
    }

    /// Whether the invisible `c` does an ordinary job before `after`.
    fn is_ordinary(&self, c: char, after: &str) -> bool {
        let previous = self.previous;
        let next = after.chars().next().unwrap_or('\n');
        let multiline = self.mode != Mode::OneLine;
        match c {
            '\n' | '\t' | '\u{2028}' | '\u{2029}' => multiline,
            // Alone, it lets the rest of a line overwrite the start.
            '\r' => multiline && next == '\n',
            '\u{200E}' | '\u{200F}' | '\u{61C}' => {
                multiline && self.direction_mark_is_ordinary(after)
            }
            ZERO_WIDTH_JOINER if self.follows_emoji() && is_emoji(next) => true,
            ZERO_WIDTH_JOINER | ZERO_WIDTH_NON_JOINER => {
                (!is_invisible(previous) && uses_joiners(previous))
                    || (self.starts_run() && is_joining_letter(next))
            }
            '\u{200B}' => !is_invisible(previous) && omits_spaces(previous),
            TEXT_STYLE | EMOJI_STYLE => {
                is_emoji(previous) || (matches!(previous, '0'..='9' | '#' | '*') && next == KEYCAP)
            }
            '\u{FE00}'..='\u{FE02}' => is_ideograph(previous) || has_standard_variants(previous),
            // Registered variants use the first 32 selectors; all 240 would carry a byte for each ideograph.
            '\u{E0100}'..='\u{E011F}' => is_ideograph(previous),
            '\u{180B}'..='\u{180F}' => matches!(previous, '\u{1820}'..='\u{18AA}'),
            // Keeps Hebrew vowel points in their written order.
            '\u{34F}' => matches!(previous, '\u{591}'..='\u{5F4}'),
            _ => false,
        }
    }

    fn follows_emoji(&self) -> bool {
        is_emoji(self.previous) || (self.previous == EMOJI_STYLE && is_emoji(self.before_previous))
    }

    fn direction_mark_is_ordinary(&self, after: &str) -> bool {
        // The look ahead ends at the next invisible character, so no text is read twice by it.
        let mut ahead = after.chars().take_while(|&c| !is_invisible(c));
        self.starts_run() && (self.line_has_right_to_left || ahead.any(is_right_to_left))
    }

    /// Whether an invisible character here would be the first of its run.
    fn starts_run(&self) -> bool {
        matches!(self.previous, '\n' | '\t') || !is_invisible(self.previous)
    }

    fn keep(&mut self, c: char, after: &'t str) {
        self.before_previous = self.previous;
        self.previous = c;
        self.line_has_right_to_left =
            c != '\n' && (self.line_has_right_to_left || is_right_to_left(c));
        self.rest = match c {
            BLACK_FLAG => {
                SUBDIVISION_FLAGS.iter().find_map(|tags| after.strip_prefix(tags)).unwrap_or(after)
            }
            _ => after,
        };
    }

    fn offset(&self) -> usize {
        self.len - self.rest.len()
    }
}

impl Iterator for Hidden<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        loop {
            let mut chars = self.rest.chars();
            let (c, after) = (chars.next()?, chars.as_str());
            if !is_invisible(c) || self.is_ordinary(c, after) {
                self.keep(c, after);
                continue;
            }
            let start = self.offset();
            let sequence = if self.mode == Mode::Strip {
                terminal::sequence_len(self.rest.as_bytes())
            } else {
                None
            };
            self.rest = sequence.and_then(|len| self.rest.get(len..)).unwrap_or(after);
            self.previous = '\0';
            return Some(start..self.offset());
        }
    }
}

/// The blocks that hold emoji, skin tones included.
fn is_emoji(c: char) -> bool {
    matches!(c,
        '\u{A9}' | '\u{AE}' | '\u{203C}' | '\u{2049}' | '\u{2122}' | '\u{2139}' | '\u{2194}'..='\u{21AA}'
        | '\u{231A}'..='\u{23FF}' | '\u{24C2}' | '\u{25AA}'..='\u{27BF}' | '\u{2934}' | '\u{2935}'
        | '\u{2B05}'..='\u{2B55}' | '\u{3030}' | '\u{303D}' | '\u{3297}' | '\u{3299}' | '\u{1F000}'..='\u{1FAFF}')
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4DBF}' | '\u{4E00}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}

/// Myanmar letters, mathematical operators and East Asian punctuation.
fn has_standard_variants(c: char) -> bool {
    matches!(c,
        '\u{1000}'..='\u{109F}' | '\u{2200}'..='\u{22FF}' | '\u{2A00}'..='\u{2AFF}' | '\u{3001}' | '\u{3002}'
        | '\u{FF01}'..='\u{FF1F}')
}

fn is_right_to_left(c: char) -> bool {
    !is_invisible(c)
        && matches!(c,
            '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' | '\u{10800}'..='\u{10FFF}'
            | '\u{1E800}'..='\u{1EFFF}')
}

/// Scripts whose spelling needs joiners: right-to-left, Indic, Tibetan, Myanmar, Khmer, Mongolian and Tifinagh.
fn uses_joiners(c: char) -> bool {
    is_right_to_left(c)
        || matches!(c, '\u{900}'..='\u{DFF}' | '\u{F00}'..='\u{109F}' | '\u{1780}'..='\u{18AF}' | '\u{2D30}'..='\u{2D7F}')
}

fn is_joining_letter(c: char) -> bool {
    !is_invisible(c) && uses_joiners(c) && c.is_alphabetic()
}

/// Thai, Lao, Tibetan, Myanmar and Khmer, which may end a word with a zero-width space.
fn omits_spaces(c: char) -> bool {
    matches!(c, '\u{E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}')
}

const ZERO_WIDTH_NON_JOINER: char = '\u{200C}';
const ZERO_WIDTH_JOINER: char = '\u{200D}';
const KEYCAP: char = '\u{20E3}';
const TEXT_STYLE: char = '\u{FE0E}';
const EMOJI_STYLE: char = '\u{FE0F}';
const BYTE_ORDER_MARK: char = '\u{FEFF}';
const BLACK_FLAG: char = '\u{1F3F4}';

/// England, Scotland and Wales: the only tag sequences that Unicode recommends. Any other could spell a message.
const SUBDIVISION_FLAGS: [&str; 3] = [
    "\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];
