//! Whether the user's own words name a value.

use unicode_normalization::char::is_combining_mark;

/// Between two word characters, these make one word, address or URL of them.
const JOINERS: [char; 15] =
    ['.', '_', '-', '@', '/', '\\', '+', '%', '=', '&', '?', '#', ':', '~', '\''];

/// Drops letter case and nothing else. A wider fold would let `Alıce` or `Mar\u{212a}`, which may be
/// other accounts, pass for `Alice` and `Mark`.
pub(super) fn lower(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().filter(|l| l.to_uppercase().eq([c])).unwrap_or(c);
    text.chars().map(lower).collect()
}

/// Both are in lower case. The prompt must hold the value whole, and a bare number names nothing.
pub(super) fn names(prompt: &str, value: &str) -> bool {
    value.contains(char::is_alphabetic)
        && prompt.match_indices(value).any(|(at, _)| {
            let (before, after) = (prompt.get(..at), prompt.get(at + value.len()..));
            before.is_some_and(|text| starts_here(text, value))
                && after.is_some_and(|text| ends_here(text, value))
        })
}

fn starts_here(before: &str, value: &str) -> bool {
    let rest = before.trim_end_matches(JOINERS);
    let joiners = before.get(rest.len()..).unwrap_or_default().trim_matches(['\'', ':']);
    // `#general` and `@ann` name a channel and a person; `@example.com` names no site.
    let is_sigil = matches!(joiners, "#" | "@") && !value.contains('.');
    (joiners.is_empty() || is_sigil) && !continues(rest.chars().next_back(), value.chars().next())
}

fn ends_here(after: &str, value: &str) -> bool {
    let possessive =
        after.strip_prefix("'s").filter(|rest| !rest.starts_with(char::is_alphanumeric));
    let rest = possessive.unwrap_or(after).trim_start_matches(JOINERS);
    // `example.com.中国` is one name, though its script changes.
    let is_joined = rest.len() < after.len() && after.starts_with(['.', '-', '/', '@']);
    !continues(rest.chars().next(), value.chars().next_back().filter(|_| !is_joined))
}

/// Chinese and Japanese put no space around a Latin word.
fn continues(neighbour: Option<char>, edge: Option<char>) -> bool {
    neighbour.is_some_and(|c| {
        let changes_script = c >= '\u{2e80}' && edge.is_some_and(|edge| edge.is_ascii());
        is_combining_mark(c) || c.is_alphanumeric() && !changes_script
    })
}
