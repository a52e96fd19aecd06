//! Files as people save them, and secrets in the wrong place.

use crate::commands::{Desk, MINT};

const START: &str = r#"{"start": {"role": "coder"}}"#;

#[test]
fn a_damaged_trace_is_told_by_its_cause() {
    let desk = Desk::new();
    for (trace, cause) in [
        ("", "the trace is empty"),
        ("```json", "Markdown fence"),
        ("{}\r{}\r\n?", "line 3: column 1"),
        ("// a note", "no comments"),
        ("{“wait”: “1h”}", "straight double quotes"),
        ("{\"wait\":\u{a0}\"1h\"}", "no-break or zero-width space"),
        (r#"{"note": "C:\Users"}"#, "double each backslash"),
        (r#"{"note": "“é”",}"#, "trailing comma"),
        ("{}\n{\0}\0", "line 2 is UTF-16"),
    ] {
        desk.fails("replay policy.toml -", trace, cause);
    }
}

#[test]
fn a_file_of_another_kind_is_named_as_such() {
    let desk = Desk::new();
    desk.write("trace", START);
    desk.write("empty", "");
    desk.write("token", desk.ok(MINT, ""));
    desk.fails("replay trace policy.toml", "", "looks like JSON");
    desk.fails("replay - -", "version = 1", "only one input");
    desk.fails("inspect root.key", "", "it is a key");
    desk.fails("inspect token --root empty", "", "it is empty");
    desk.fails("audit policy.toml", "", "it holds no events");
    desk.fails("scaffold -", "```json\n[]", "Markdown fence");
}

#[test]
fn a_replay_overwrites_only_an_audit_log() {
    let desk = Desk::new();
    let key = desk.read("root.key");
    desk.fails("replay policy.toml - --audit root.key", START, "is not an audit log");
    assert_eq!(desk.read("root.key"), key);
    for _ in 0..2 {
        desk.ok("replay policy.toml - --audit log", START);
    }
    assert_eq!(desk.read("log").lines().count(), 1);
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    let desk = Desk::new();
    let (key, token) = (desk.read("root.key"), desk.ok(MINT, ""));
    let digits = key.trim().rsplit('/').next().unwrap();
    let wrapped: Vec<_> = token.as_bytes().chunks(76).map(String::from_utf8_lossy).collect();
    let mut runs = vec![
        (format!("inspect {}", wrapped.join("\n")), String::new()),
        (format!("inspect {digits}"), String::new()),
    ];
    for command in ["replay policy.toml -", "audit -", "suggest -", "baseline -", "review -"] {
        runs.extend(
            [&key, &token].map(|secret| (command.to_owned(), format!("{:?}", secret.trim()))),
        );
    }
    for (command, input) in runs {
        let (status, out, error) = desk.run(&command, &input);
        let said = out + &error;
        assert!(
            status == Some(2) && !said.contains(digits) && !said.contains(&*wrapped[1]),
            "{said}"
        );
    }
}

#[test]
fn flags_pasted_from_a_file_are_trimmed_or_refused() {
    let desk = Desk::new();
    desk.write("quoted.key", format!("{:?}", desk.read("root.key").trim()));
    let token =
        desk.ok(&format!("{} --tools read_file,\twrite_file", MINT.replace("root", "quoted")), "");
    assert!(desk.ok("inspect", &token).contains("allow tool `write_file`"));
    desk.fails(&format!("{MINT} --tools red_file"), "", "it has no tool `red_file`");
    desk.fails(&format!("{MINT} --var folder=/srv/app\r"), "", "a line break");
    desk.fails(
        &format!("{} --var folder=app", MINT.replace("coder", "writer")),
        "",
        "give the variable an absolute path",
    );
}
