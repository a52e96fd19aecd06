use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use crate::screen::Secrets;

const VALUE: &str = "blue>>> otter?~41";

fn holding(value: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add("db", value).unwrap();
    secrets
}

fn percent(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn split(text: &str, separator: &str) -> String {
    text.chars().map(String::from).collect::<Vec<_>>().join(separator)
}

#[test]
fn a_short_secret_is_refused_without_being_shown() {
    let mut secrets = Secrets::default();
    for value in ["", "1234567", " 1234567\n"] {
        let error = secrets.add("pin", value).unwrap_err();
        assert!(error.contains("number 1") && !error.contains("1234567"), "{error}");
    }
    assert!(secrets.is_empty());
    assert_eq!(secrets.find("12345678"), None);
    secrets.add("pin", "12345678\n").unwrap();
    assert!(!secrets.is_empty());
    assert_eq!(secrets.find("12345678"), Some("pin"));
}

#[test]
fn debug_shows_names_only() {
    assert_eq!(format!("{:?}", holding(VALUE)), r#"Secrets { names: ["db"], .. }"#);
}

#[test]
fn each_spelling_is_found_and_redacted() {
    let secrets = holding(VALUE);
    for spelling in [
        VALUE.to_owned(),
        VALUE.to_uppercase(),
        hex::encode(VALUE),
        hex::encode_upper(VALUE),
        percent(VALUE),
        percent(VALUE).replace("%20", "+"),
        VALUE.bytes().map(|byte| format!("%{byte:02x}")).collect(),
        split(VALUE, "\u{200B}"),
        split(VALUE, "\u{E0041}\u{FE0F}"),
        split(VALUE, "\x1B[1m"),
        percent(&split(VALUE, "\u{200D}")),
        split(&hex::encode(VALUE), "\r\n"),
    ] {
        let text = format!("é 100% {spelling} é");
        assert_eq!(secrets.find(&text), Some("db"), "{text:?}");
        assert_eq!(secrets.redact(&text), "é 100% [redacted] é");
    }
}

#[test]
fn near_misses_pass() {
    let secrets = holding(VALUE);
    let near = VALUE.replace("41", "51");
    for text in [
        "",
        "blue",
        "An otter, 50% blue.\n%",
        &VALUE[1..],
        &near,
        &percent(&near),
        &STANDARD.encode(&near),
    ] {
        assert_eq!(secrets.find(text), None, "{text}");
        assert!(matches!(secrets.redact(text), Cow::Borrowed(_)));
    }
}

#[test]
fn a_stray_percent_sign_hides_nothing() {
    assert_eq!(holding("41c0ffee99").find("%41c0ffee99"), Some("db"));
}

#[test]
fn a_secret_may_hold_what_decoding_changes() {
    for value in ["rate%41limit", "first line\nsecond line", "a%41\nb c%42 d", "%A9trange%C3"] {
        for text in [value.to_owned(), percent(value), value.replacen('a', "a\u{200B}", 1)] {
            assert_eq!(holding(value).redact(&text), "[redacted]", "{text:?}");
        }
    }
    assert_eq!(holding("%A9trange%C3").redact("<étrangeé>"), "<[redacted]>");
}

#[test]
fn several_secrets_keep_their_names_and_overlaps_are_redacted_whole() {
    let mut secrets = holding("abcdefgh12");
    secrets.add("api", "abcdefgh34").unwrap();
    secrets.add("long", "gh12345678").unwrap();
    assert_eq!(secrets.find("abcdefgh34"), Some("api"));
    assert_eq!(secrets.redact("<abcdefgh12345678> abcdefgh34\n"), "<[redacted]> [redacted]\n");
}

/// A quadratic scan would not finish these.
#[test]
fn long_runs_of_near_misses_pass() {
    for unit in ["blue>>> otter", "\u{200B}", "\x1B[1", "%"] {
        assert_eq!(holding(VALUE).find(&unit.repeat(100_000)), None);
    }
}

proptest! {
    #![proptest_config(super::seeded(500))]

    #[test]
    fn a_secret_is_found_inside_any_encoded_text(before in ".{0,7}", value in "[!-~é鍵]{8,24}", after in ".{0,7}") {
        let secrets = holding(&value);
        let plain = format!("{before}{value}{after}");
        let base64 = STANDARD.encode(&plain);
        let wrapped = split(&base64, "\n");
        for text in [percent(&plain), hex::encode(&plain), URL_SAFE.encode(&plain), percent(&base64), wrapped, base64, plain] {
            prop_assert_eq!(secrets.find(&text), Some("db"), "{}", text);
            prop_assert_eq!(secrets.find(&secrets.redact(&text)), None);
        }
    }
}

#[test]
fn one_escape_or_one_break_alone_hides_no_secret() {
    let secrets = holding("otterotter");
    for text in ["otter%6Ftter", "otter\u{200B}otter"] {
        assert_eq!(secrets.find(text), Some("db"), "{text}");
    }
}
