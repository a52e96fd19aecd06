//! Recipients: mail addresses, and other names such as accounts and channels.

use std::borrow::Cow;

use super::{Problem, check_name};

const NOT_A_LIST: Problem = "holds `@` but is not wholly a list of addresses";

/// For each byte, in lower case only. One lookup is half the work of two range checks.
#[allow(clippy::indexing_slicing, reason = "it runs at compile time")]
static IS_LETTER_OR_DIGIT: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_lowercase() || byte.is_ascii_digit();
        byte += 1;
    }
    table
};

/// Hands each recipient in `text` to `found`, with addresses in lower case. Where the list has
/// display names or another spelling that a tool might split differently, returns it without.
#[inline]
pub(crate) fn parse<'a>(
    text: &'a str,
    mut found: impl FnMut(Cow<'a, str>),
) -> Result<Option<String>, Problem> {
    if is_plain_address(text) {
        found(text.into());
        return Ok(None);
    }
    parse_in_full(text, found)
}

fn parse_in_full<'a>(
    text: &'a str,
    mut found: impl FnMut(Cow<'a, str>),
) -> Result<Option<String>, Problem> {
    if text.contains(char::is_control) {
        return Err("holds a line break or another control character");
    }
    if !text.contains('@') {
        for name in text.split([',', ';']).map(str::trim) {
            check_name(name)?;
            found(name.into());
        }
        return Ok(None);
    }
    let mut bare = Vec::new();
    for mailbox in split_list(text)?.into_iter().map(str::trim).filter(|m| !m.is_empty()) {
        let address = address(strip_display_name(mailbox)?)?;
        found(address.to_lowercase().into());
        bare.push(address);
    }
    Ok(Some(bare.join(", ")).filter(|bare| bare != text))
}

/// The ASCII form of a mail domain, by the same rules as a URL's host.
pub(super) fn domain(text: &str) -> Option<String> {
    let text = text.strip_suffix('.').unwrap_or(text);
    let Ok(url::Host::Domain(name)) = url::Host::parse(text) else { return None };
    let label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    (!text.contains('%') && name.split('.').all(label)).then_some(name)
}

/// `ann+list@example.com` reaches `ann@example.com`, and a denied name is denied with its sigil.
pub(super) fn base_form(folded: &str) -> Option<String> {
    match folded.split_once('@') {
        Some((local, domain)) => Some(format!("{}@{domain}", local.split_once('+')?.0)),
        None => folded.strip_prefix('#').map(str::to_owned),
    }
}

/// One address that the full parser would leave as it is.
#[inline]
pub(crate) fn is_plain_address(text: &str) -> bool {
    let bytes = text.as_bytes();
    let (mut local_length, mut after_sign, mut top_level) = (0, 0, 0);
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            _ if IS_LETTER_OR_DIGIT.get(usize::from(*byte)) == Some(&true) => continue,
            // A sign may not lead, and two in a row could mark Punycode.
            _ if at == after_sign => return false,
            b'@' if local_length == 0 => (local_length, top_level) = (at, at + 1),
            b'.' => top_level = at + 1,
            b'_' | b'+' if local_length == 0 => {}
            b'-' => {}
            _ => return false,
        }
        after_sign = at + 1;
    }
    (1..=64).contains(&local_length)
        && bytes.len() <= 254
        && after_sign < bytes.len()
        && bytes.get(top_level).is_some_and(u8::is_ascii_lowercase)
}

/// Splits at commas and semicolons outside quotes.
fn split_list(text: &str) -> Result<Vec<&str>, Problem> {
    let mut quoted = false;
    let list = text.split(|c| {
        quoted ^= c == '"';
        !quoted && matches!(c, ',' | ';')
    });
    let list = list.collect();
    if quoted || text.contains('\\') { Err(NOT_A_LIST) } else { Ok(list) }
}

fn strip_display_name(mailbox: &str) -> Result<&str, Problem> {
    let Some((name, address)) = mailbox.strip_suffix('>').and_then(|m| m.rsplit_once('<')) else {
        return Ok(mailbox);
    };
    let mut unquoted = name.split('"').step_by(2);
    if name.matches('"').count() % 2 == 1
        || unquoted.any(|part| part.contains(['@', '<', '>', ':']))
    {
        return Err(NOT_A_LIST);
    }
    Ok(address.trim())
}

fn address(text: &str) -> Result<String, Problem> {
    let (local, host) = text.split_once('@').ok_or(NOT_A_LIST)?;
    // `%` and `!` ask a relay to forward elsewhere, and `=?` starts an encoded word.
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-+'=#&/~^$*".contains(c);
    if !(1..=64).contains(&local.len()) || local.starts_with('-') || !local.chars().all(allowed) {
        return Err(NOT_A_LIST);
    }
    let host = domain(host).filter(|host| host.len() <= 253).ok_or(NOT_A_LIST)?;
    Ok(format!("{local}@{host}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_full_parser_leaves_every_plain_address_as_it_is() {
        let pieces = ["", "a", "xn", "0", "0x", "A", "é", "@", ".", "-", "_", "+", ","];
        let mut plain = 0;
        for number in 0..pieces.len().pow(4) {
            let piece = |place| pieces[number / pieces.len().pow(place) % pieces.len()];
            let middle: String = (0..4).map(piece).collect();
            for text in [format!("{middle}@b.c"), format!("a@{middle}"), format!("a@{middle}.c")] {
                if is_plain_address(&text) {
                    let mut found = Vec::new();
                    assert_eq!(parse_in_full(&text, |one| found.push(one)), Ok(None), "{text}");
                    assert_eq!(found, [text.as_str()]);
                    plain += 1;
                }
            }
        }
        assert!(plain > 1000, "{plain}");
    }

    #[test]
    fn a_plain_address_keeps_the_limits_of_length() {
        let address = |local, domain| format!("{}@{}", "a".repeat(local), "b".repeat(domain));
        let lengths = [(64, 1), (65, 1), (1, 252), (1, 253)];
        assert_eq!(
            lengths.map(|(a, b)| is_plain_address(&address(a, b))),
            [true, false, true, false]
        );
    }
}
