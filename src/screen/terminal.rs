//! The extent of terminal escape sequences (ECMA-48), in their 7-bit and 8-bit forms.
//!
//! Every scan stops at the next control character, so a text full of unfinished sequences still takes linear time.

use super::{run_len, skip};

/// The length of the whole, finished sequence that starts `bytes`.
pub(super) fn sequence_len(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [ESC, b'[', ..] | [C1, 0x9B, ..] => control_sequence_len(bytes),
        [ESC, b']' | b'P' | b'X' | b'^' | b'_', rest @ ..]
        | [C1, 0x9D | 0x90 | 0x98 | 0x9E | 0x9F, rest @ ..] => Some(2 + string_len(rest)?),
        [ESC, rest @ ..] => {
            let intermediates = run_len(rest, |byte| matches!(byte, 0x20..=0x2F));
            matches!(rest.get(intermediates)?, 0x30..=0x7E).then_some(intermediates + 2)
        }
        _ => None,
    }
}

/// The length of the colour or cursor sequence (CSI) that starts `bytes`.
pub(super) fn control_sequence_len(bytes: &[u8]) -> Option<usize> {
    let ([ESC, b'[', rest @ ..] | [C1, 0x9B, rest @ ..]) = bytes else { return None };
    let parameters = run_len(rest, |byte| matches!(byte, 0x20..=0x3F));
    matches!(rest.get(parameters)?, 0x40..=0x7E).then_some(parameters + 3)
}

/// The length of a title, link or other control string, with its terminator.
fn string_len(bytes: &[u8]) -> Option<usize> {
    for at in 0..bytes.len() {
        match skip(bytes, at) {
            [BELL, ..] => return Some(at + 1),
            [ESC, b'\\', ..] | [C1, 0x9C, ..] => return Some(at + 2),
            [0..=0x1F, ..] | [C1, 0x80..=0x9F, ..] => return None,
            _ => {}
        }
    }
    None
}

const BELL: u8 = 0x07;
const ESC: u8 = 0x1B;
/// The first byte of an 8-bit control character in UTF-8.
const C1: u8 = 0xC2;
