use std::borrow::Cow;

use proptest::prelude::*;

use crate::screen::{one_line, reveal, strip};

fn tags(text: &str) -> String {
    text.chars().map(|c| char::from_u32(0xE0000 + u32::from(c)).unwrap()).collect()
}

#[test]
fn ordinary_text_is_borrowed_whole() {
    let scotland = format!("🏴{}", tags("gbsct\x7F"));
    for text in [
        "",
        "fn main() {\n\tlet x = a[0];\r\n}\n",
        "\u{FEFF}name,city",
        "naïve cafe\u{301}\u{A0}!",
        "👨\u{200D}👩\u{200D}👧 👩🏽\u{200D}💻 🏳\u{FE0F}\u{200D}⚧\u{FE0F} 🏴\u{200D}☠\u{FE0F} 🙂\u{200D}↔\u{FE0F}",
        "🇯🇵 ❤\u{FE0F} ☺\u{FE0E} ©\u{FE0F} 1\u{FE0F}\u{20E3} #\u{FE0F}\u{20E3}",
        &scotland,
        "مرحبا بالعالم \u{61C}-١٢",
        "می\u{200C}خواهم PDF\u{200C}ها ه\u{200D}.ش",
        "שָׁלוֹם C++\u{200E} עולם!\u{200F}",
        "\u{200F}3 ספרים",
        "יְרוּשָׁלַ\u{34F}ִם",
        "क्\u{200D}ष क्\u{200C}ष അവന്\u{200D} ශ්\u{200D}රී",
        "葛\u{E0100}城 漢\u{FE00} 한국어",
        "ภาษา\u{200B}ไทย",
        "ᠭ\u{180B}ᠠ ᠨ\u{180E}ᠠ",
        "∩\u{FE00}",
    ] {
        assert!(matches!(reveal(text), Cow::Borrowed(same) if same == text), "{text:?}");
        assert!(matches!(strip(text), Cow::Borrowed(same) if same == text), "{text:?}");
    }
}

#[test]
fn hidden_characters_are_revealed_or_stripped() {
    for (text, revealed, stripped) in [
        ("a\u{202E}b\u{202C}", r"a\u{202E}b\u{202C}", "ab"),
        ("א\u{2067}b\u{2069}", r"א\u{2067}b\u{2069}", "אb"),
        ("hi\u{E0068}\u{E0069}", r"hi\u{E0068}\u{E0069}", "hi"),
        ("pay\u{200B}pal\u{AD}\u{2060}\u{FEFF}", r"pay\u{200B}pal\u{AD}\u{2060}\u{FEFF}", "paypal"),
        ("a\u{200D}b\u{200C}c", r"a\u{200D}b\u{200C}c", "abc"),
        ("a\u{200F}1", r"a\u{200F}1", "a1"),
        ("א\na\u{200F}1", "א\na\\u{200F}1", "א\na1"),
        ("a\u{FE0F}1\u{FE0F}", r"a\u{FE0F}1\u{FE0F}", "a1"),
        ("😀\u{E0158}\u{E0159}", r"😀\u{E0158}\u{E0159}", "😀"),
        ("葛\u{E0158}", r"葛\u{E0158}", "葛"),
        ("😀\u{200D}a", r"😀\u{200D}a", "😀a"),
        ("x\u{3164}= 1", r"x\u{3164}= 1", "x= 1"),
        ("rm -r x\rls     ", r"rm -r x\rls     ", "rm -r xls     "),
        ("no\x08\x08ok\0\x7F", r"no\u{8}\u{8}ok\u{0}\u{7F}", "nook"),
        ("\x1B[8mx", r"\u{1B}[8mx", "x"),
    ] {
        assert_eq!(reveal(text), revealed);
        assert_eq!(strip(text), stripped);
    }
}

#[test]
fn only_the_first_of_a_run_can_be_ordinary() {
    for (text, stripped) in [
        ("❤\u{FE0F}\u{FE0F}\u{FE0E}", "❤\u{FE0F}"),
        ("葛\u{E0100}\u{E0101}", "葛\u{E0100}"),
        ("می\u{200C}\u{200D}\u{200C}خ", "می\u{200C}خ"),
        ("א\u{200F}\u{200E}\u{200F}", "א\u{200F}"),
        ("ก\u{200B}\u{200B}ข", "ก\u{200B}ข"),
        ("\u{FEFF}\u{FEFF}a", "\u{FEFF}a"),
    ] {
        assert_eq!(strip(text), stripped);
    }
}

#[test]
fn a_flag_cannot_carry_a_message() {
    assert_eq!(strip(&format!("🏴{}", tags("obey\x7F"))), "🏴");
    let wales = format!("🏴{}", tags("gbwls\x7F"));
    assert_eq!(strip(&format!("{wales}{}", tags("gbwls\x7F"))), wales);
}

#[test]
fn whole_terminal_sequences_are_stripped() {
    for sequence in [
        "\x1B[1;38;5;196m",
        "\x1B[?25l",
        "\x1B[2 q",
        "\u{9B}2J",
        "\x1B]0;títle\x07",
        "\x1B]8;;https://example.com\x1B\\",
        "\u{9D}52;c;aGk=\u{9C}",
        "\x1BPq#0\x1B\\",
        "\x1B_note\x1B\\",
        "\x1B(B",
        "\x1Bc",
    ] {
        assert_eq!(strip(&format!("a{sequence}b")), "ab", "{sequence:?}");
    }
}

#[test]
fn an_unfinished_sequence_swallows_no_text() {
    assert_eq!(strip("a\x1B]0;title\nnext\x07"), "a]0;title\nnext");
    assert_eq!(strip("a\x1B[12"), "a[12");
    assert_eq!(strip("a\x1Bé\x1B"), "aé");
}

#[test]
fn stripping_assembles_nothing() {
    assert_eq!(strip(&strip("א\u{200D}\u{34F}😀")), "א\u{200D}😀");
    assert_eq!(strip("\x1B\x1B[0m[31mx"), "[31mx");
    assert_eq!(strip("\x1B\u{200B}[31mx"), "[31mx");
    assert_eq!(strip("א\u{200F}\u{2060}\u{200F}"), "א\u{200F}");
    assert_eq!(strip("\u{200F}\x1B]0;א\x07"), "");
}

#[test]
fn one_line_also_shows_layout_and_direction_marks() {
    assert_eq!(one_line("a\r\n\tb\u{2028}\u{85}"), r"a\r\n\tb\u{2028}\u{85}");
    assert_eq!(
        one_line("\u{FEFF}א\u{200F}ב\u{200E}ع\u{61C}"),
        r"\u{FEFF}א\u{200F}ב\u{200E}ع\u{61C}"
    );
    let ordinary = "C:\\src 👩\u{200D}💻 می\u{200C}خواهم";
    assert_eq!(one_line(ordinary), ordinary);
}

/// A quadratic scan would not finish these.
#[test]
fn long_unfinished_input_is_handled() {
    for (unit, left) in [("\x1B]a", "]a"), ("\u{9D}a", "a"), ("\x1B[1", "[1"), ("a\u{200F}", "a")] {
        assert!(strip(&unit.repeat(200_000)) == left.repeat(200_000), "{unit:?}");
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    let mut pieces: Vec<String> =
        "a1[]m\\ \n\r\t\x07\x1B\u{9B}\u{9C}\u{9D}אعक葛กᠠ😀🏴\u{20E3}\u{34F}\u{61C}\u{17B4}\u{180B}\
        \u{200B}\u{200C}\u{200D}\u{200F}\u{2028}\u{202E}\u{FE00}\u{FE0F}\u{FEFF}\u{E0100}"
            .chars()
            .map(String::from)
            .collect();
    pieces.extend([tags("gbeng\x7F"), "\x1B[0m".into(), "\x1B]".into()]);
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(super::seeded(5_000))]

    #[test]
    fn screened_text_hides_nothing(text in awkward_text()) {
        for screened in [strip(&text), reveal(&text)] {
            prop_assert_eq!(&strip(&screened), &screened);
            prop_assert_eq!(&reveal(&screened), &screened);
        }
        prop_assert_eq!(strip(&text) == text, reveal(&text) == text);
    }

    #[test]
    fn one_line_leaves_no_control_or_direction_mark(text in awkward_text()) {
        let unwanted = |c: char| c.is_control() || "\u{61C}\u{200F}\u{2028}\u{202E}".contains(c);
        prop_assert!(!one_line(&text).contains(unwanted));
    }
}

#[test]
fn a_joiner_or_a_selector_after_a_plain_letter_is_hidden() {
    for (text, stripped) in [("a\u{200D}💻", "a💻"), ("💻a\u{200D}💻", "💻a💻"), ("a\u{FE00}", "a")]
    {
        assert_eq!(strip(text), stripped);
    }
}
