//! Links in free text. A reader, or a preview, may follow one, so each is a destination.

const MAX_LINK_BYTES: usize = 16 * 1024 + 1;
/// At the end of a link, these belong to the sentence around it.
const PUNCTUATION: &str = ".,;:!?)]}*_'`’”»。，、；：！？）」";

/// Every link in `text`, those inside other links included.
pub(crate) fn links(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let has = move |at: usize, prefix: &str| {
        bytes
            .get(at..at + prefix.len())
            .is_some_and(|found| found.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    let starts =
        (0..bytes.len()).filter(move |&at| match bytes.get(at).map(u8::to_ascii_lowercase) {
            // A browser needs no slashes after the scheme.
            Some(b'h') => ["http:", "https:"].iter().any(|scheme| {
                let goes_on = |b: &u8| b.is_ascii_alphanumeric() || b"/\\[%".contains(b);
                has(at, scheme) && bytes.get(at + scheme.len()).is_some_and(goes_on)
            }),
            Some(b'w') if has(at, "www.") => {
                let in_word = at
                    .checked_sub(1)
                    .and_then(|i| bytes.get(i))
                    .is_some_and(u8::is_ascii_alphanumeric);
                let after = |scheme: &str| {
                    at.checked_sub(scheme.len()).is_some_and(|start| has(start, scheme))
                };
                !(in_word || after("http://") || after("https://"))
            }
            _ => false,
        });
    starts.filter_map(|at| {
        let rest = text.get(at..)?;
        let ends = |(i, c): &(usize, char)| {
            c.is_whitespace()
                || matches!(c, '<' | '>' | '"')
                || *i >= MAX_LINK_BYTES
                || *c == ']' && rest.get(*i..).is_some_and(|tail| tail.starts_with("]("))
        };
        let link = rest.get(..rest.char_indices().find(ends).map_or(rest.len(), |(i, _)| i))?;
        Some(link.trim_end_matches(|c| PUNCTUATION.contains(c)))
    })
}
