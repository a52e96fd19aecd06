//! Whether the user's own words name a value.

use unicode_normalization::char::is_combining_mark;

/// Between two word characters, these make one word, address or URL of them.
const JOINERS: [char; 15] =
    ['.', '_', '-', '@', '/', '\\', '+', '%', '=', '&', '?', '#', ':', '~', '\''];

/// Both are folded. The prompt must hold the value whole, and a bare number names nothing.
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
    !continues(rest.chars().next(), value.chars().next_back())
}

/// Chinese and Japanese put no space around a Latin word.
fn continues(neighbour: Option<char>, edge: Option<char>) -> bool {
    neighbour.is_some_and(|c| {
        let changes_script = c >= '\u{2e80}' && edge.is_some_and(|edge| edge.is_ascii());
        is_combining_mark(c) || c.is_alphanumeric() && !changes_script
    })
}
