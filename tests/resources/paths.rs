//! Paths compare by component, as each platform would.

use capguard::{Platform, Session};

use crate::support::*;

const RULES: &str = "allow.read = ['$workspace']\ndeny.read = ['**/.env', '$workspace/caf\u{e9}']";

fn on(platform: Platform, workspace: &str) -> Session {
    start_in(builder(policy("", RULES)).platform(platform), workspace)
}

#[test]
fn components_are_compared_not_strings() {
    let rows = [
        ("/w", ALLOW),
        ("/w/", ALLOW),
        ("src/main.rs", ALLOW),
        ("./src//a/../main.rs", ALLOW),
        ("../w/a", ALLOW),
        ("/w/..hidden/a..b/...", ALLOW),
        ("/w/my notes (1) [old].md", ALLOW),
        (r"/w/..\..\etc", ALLOW),
        ("/w/%2e%2e/a", ALLOW),
        ("/w-old/a", NO_RULE),
        ("/W/a", NO_RULE),
        ("/w/..", NO_RULE),
        ("src/../../etc/passwd", NO_RULE),
        ("/../../etc/passwd", NO_RULE),
        ("/etc/w/a", NO_RULE),
        ("", MALFORMED),
        ("/w/a\0.md", MALFORMED),
        ("/w/.. ", MALFORMED),
    ];
    expect(&session(RULES), "read", &rows);
}

#[test]
fn a_deny_rule_matches_generously() {
    let rows = [
        (".env.example", ALLOW),
        ("a.env", ALLOW),
        ("cafe", ALLOW),
        (".env", DENIED),
        ("a/b/.ENV", DENIED),
        (".env/", DENIED),
        (".env/inner", DENIED),
        (".env ", DENIED),
        ("cafe\u{301}/menu", DENIED),
        ("CAF\u{c9}", DENIED),
    ];
    expect(&session(RULES), "read", &rows);
}

#[test]
fn file_uris_are_decoded() {
    let session = session(RULES);
    let rows = [
        ("file:///w/a", ALLOW),
        ("FILE://localhost/w/a", ALLOW),
        ("file:///w/%2e%2e/etc", NO_RULE),
        ("file:///w/%2Eenv", DENIED),
        ("file://server/w/a", MALFORMED),
        ("file:///w/a%00", MALFORMED),
        ("file:///w/.env#x", MALFORMED),
    ];
    expect(&session, "read", &rows);
    assert_eq!(canonical(&session, "read", "file:///w/my%20notes"), "/w/my notes");
}

#[test]
fn a_tilde_needs_a_known_home() {
    expect(&session(RULES), "read", &[("./~", ALLOW), ("a~", ALLOW), ("~/a", MALFORMED)]);
    let rules = "allow.read = ['~']\ndeny.read = ['~/.ssh']";
    let at_home = start_in(builder(policy("", rules)).home("/home/ann"), "/w");
    let rows = [
        ("~/notes", ALLOW),
        ("/home/ann/.ssh/id", DENIED),
        ("~/../bob", NO_RULE),
        ("~bob/notes", MALFORMED),
    ];
    expect(&at_home, "read", &rows);
    assert_eq!(canonical(&at_home, "read", "~/notes"), "/home/ann/notes");
}

#[test]
fn a_relative_path_needs_a_working_folder() {
    let guard = builder(policy("", "allow.read = ['/']")).build().unwrap();
    let session = guard.start("agent").at(now()).unwrap();
    expect(&session, "read", &[("/a", ALLOW), ("a", MALFORMED)]);
}

#[test]
fn only_stars_are_special_in_a_pattern() {
    let session = session("allow.read = ['/w/*.md', '/w/**/gen', '/w/[id]', '/w/a?', '/w/{x,y}']");
    let rows = [
        ("README.md", ALLOW),
        ("gen/a", ALLOW),
        ("a/b/gen", ALLOW),
        ("[id]/page.tsx", ALLOW),
        ("docs/a.md", NO_RULE),
        ("a.mdx", NO_RULE),
        ("regen", NO_RULE),
        ("i", NO_RULE),
        ("ab", NO_RULE),
        ("x", NO_RULE),
    ];
    expect(&session, "read", &rows);
}

#[test]
fn a_variable_or_a_called_path_is_never_a_pattern() {
    let starred = on(Platform::Linux, "/w/*");
    expect(&starred, "read", &[("/w/*/a", ALLOW), ("/w/other/a", NO_RULE)]);
    expect(&session(RULES), "read", &[("/w/.e*", ALLOW), ("/*/a", NO_RULE)]);
}

#[test]
fn a_recursive_effect_meets_rules_beneath_it() {
    let session = session("allow.read = ['/w']\ndeny.read = ['/w/config/keys']");
    expect(&session, "read", &[("config", ALLOW)]);
    let rows = [("src", ALLOW), ("config/other", ALLOW), ("config", DENIED), (".", DENIED)];
    expect(&session, "search", &rows);
}

#[test]
fn a_generous_ask_rule_opens_nothing() {
    let session = session("allow.write = ['/w']\nask.write = ['**/*.sql', '/etc/app']");
    let rows = [
        ("a.rs", ALLOW),
        ("a.SQL", ASK),
        ("/etc/app/a", ASK),
        ("/etc/a.sql", NO_RULE),
        ("/etc/APP/a", NO_RULE),
    ];
    expect(&session, "write", &rows);
}

#[test]
fn macos_ignores_case_and_unicode_form() {
    let session = on(Platform::MacOs, "/Users/Ren\u{e9}/Work");
    let rows = [
        ("/users/REN\u{c9}/work/a", ALLOW),
        ("/Users/Rene\u{301}/Work/a", ALLOW),
        ("/Users/Rene/Work/a", NO_RULE),
        ("/Users/Ren\u{e9}/Workshop", NO_RULE),
        (".Env", DENIED),
    ];
    expect(&session, "read", &rows);
    assert_eq!(canonical(&session, "read", "Src/Main.rs"), "/Users/Ren\u{e9}/Work/Src/Main.rs");
}

#[test]
fn windows_accepts_each_spelling_of_a_path() {
    let session = on(Platform::Windows, r"C:\Work");
    let rows = [
        (r"c:/WORK\src/a.rs", ALLOW),
        (r"\\?\C:\Work\a", ALLOW),
        ("file:///c%3A/Work/a", ALLOW),
        (r"src\..\a", ALLOW),
        (r"..\Windows", NO_RULE),
        (r"D:\Work\a", NO_RULE),
        (r"C:\Workshop", NO_RULE),
        (r"\\files\Work\a", NO_RULE),
        (r"src\.ENV", DENIED),
    ];
    expect(&session, "read", &rows);
    assert_eq!(canonical(&session, "read", "src/Main.rs"), r"C:\Work\src\Main.rs");

    let share = on(Platform::Windows, r"\\files\team");
    let rows =
        [(r"\\FILES\Team\a", ALLOW), (r"\\?\UNC\files\team\a", ALLOW), (r"\\files\hr\a", NO_RULE)];
    expect(&share, "read", &rows);
}

#[test]
fn windows_refuses_names_that_alias_another_file() {
    let session = on(Platform::Windows, r"C:\Work");
    let ordinary =
        ["console.log", "com10", "nullable.rs", "a~b.txt", "backup-notes~1.txt", "a.b.c"];
    expect(&session, "read", &ordinary.map(|path| (path, ALLOW)));
    let aliases = [
        ".env::$DATA",
        "a.txt:stream",
        "ENV~1",
        r"PROGRA~1\a",
        "NUL",
        r"src\con.txt",
        "COM1",
        "C:a",
        r"\Work\a",
        ".env.",
        ".env ",
        r"\\.\C:\Work\a",
        r"\\?\GLOBALROOT\Device",
    ];
    expect(&session, "read", &aliases.map(|path| (path, MALFORMED)));
}

#[test]
fn a_stray_space_after_a_deny_pattern_does_not_switch_it_off() {
    let session =
        session("allow.read = ['/w']\ndeny.read = ['**/.env ', '/w/keys\u{a0}', '/w/hr/ ']");
    expect(
        &session,
        "read",
        &[(".env", DENIED), ("keys/a", DENIED), (".env ", DENIED), ("hr/a", DENIED), ("a", ALLOW)],
    );
}

#[test]
fn a_deny_rule_sees_through_code_points_that_file_systems_ignore() {
    let session = session("allow.read = ['/w']\ndeny.read = ['/w/keys']");
    expect(&session, "read", &[("ke\u{200c}ys/a", DENIED), ("\u{feff}keys", DENIED)]);
}

#[test]
fn a_kelvin_sign_is_no_k_to_an_allow_rule_on_windows() {
    let session = on(Platform::Windows, r"C:\work");
    expect(&session, "read", &[(r"C:\WORK\é", ALLOW), ("C:\\wor\u{212a}\\a", NO_RULE)]);
    let odd = [r"1:\work\a", "a\u{1}b", "a|b", "a?b"];
    expect(&session, "read", &odd.map(|path| (path, MALFORMED)));
}

#[test]
fn a_path_is_too_long_before_or_after_it_is_made_plain() {
    let session = session("allow.read = ['/w']");
    let rows = [
        (format!("/w/{}", "a".repeat(4093)), ALLOW),
        ("a".repeat(4095), MALFORMED),
        ("./".repeat(2050) + "a", MALFORMED),
    ];
    expect(&session, "read", &rows);
}

#[test]
fn a_command_reads_the_folder_that_the_model_chose_for_it() {
    let session = session("allow.run = ['ship-it']");
    let rows = ["/w", "/etc"].map(|cwd| serde_json::json!({"it": "ship-it", "cwd": cwd}));
    expect_args(&session, "shell", &[(&rows[0], ALLOW), (&rows[1], NO_RULE)]);
}

#[test]
fn a_path_that_is_nearly_plain_is_still_made_plain() {
    let session = session("allow.read = ['/']\ndeny.read = ['/etc']");
    expect(&session, "read", &[("//etc", DENIED), ("/./etc", DENIED), ("/../etc", DENIED)]);
    assert_eq!(canonical(&session, "read", "/.."), "/");
}
