//! `keygen`, `mint`, `narrow` and `inspect`, run as a user runs them.

use std::fs;
use std::process::Stdio;
use std::time::SystemTime;

use capguard::{Guard, Platform, SecretKey, Seed, Token, TokenError, Verdict};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::capguard;
use crate::support::{POLICY, POLICY_TEXT, token_error};

pub const MINT: &str = "mint policy.toml coder --key root.key --platform linux";
const NARROW: &str = "narrow policy.toml writer --var folder=/srv/app/docs";

/// A folder with a policy, `root.key` and `root.pub`.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("policy.toml", POLICY_TEXT);
        desk.write("root.pub", desk.ok("keygen root.key", ""));
        desk
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn run(&self, line: &str, input: &str) -> (Option<i32>, String, String) {
        self.write("stdin", input);
        let input = Stdio::from(fs::File::open(self.0.path().join("stdin")).unwrap());
        let output = capguard().args(line.split(' ')).current_dir(&self.0).stdin(input).output();
        let (output, text) = (output.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        (output.status.code(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    pub fn ok(&self, line: &str, input: &str) -> String {
        let (code, out, error) = self.run(line, input);
        assert_eq!((code, error.as_str()), (Some(0), ""), "{line}");
        out
    }

    #[track_caller]
    pub fn fails(&self, line: &str, input: &str, expected: &str) -> String {
        let (code, out, error) = self.run(line, input);
        assert_eq!((code, out.as_str()), (Some(2), ""), "{line}");
        assert!(error.contains(expected), "{line}: {error}");
        error
    }

    fn inspect(&self, token: &str) -> Value {
        serde_json::from_str(&self.ok("inspect --root root.pub --json", token)).unwrap()
    }

    fn guard(&self) -> Guard {
        let builder = Guard::builder(POLICY.clone(), Seed::from_bytes([1; 32]));
        let builder = builder.trust(self.read("root.pub").parse().unwrap()).audience("editor");
        builder.platform(Platform::Linux).build().unwrap()
    }
}

#[test]
fn keygen_keeps_the_private_half_in_a_new_private_file() {
    let desk = Desk::new();
    let private = desk.read("root.key");
    assert_eq!(
        format!("{}\n", private.parse::<SecretKey>().unwrap().public()),
        desk.read("root.pub")
    );
    #[cfg(unix)]
    {
        let permissions = fs::metadata(desk.0.path().join("root.key")).unwrap().permissions();
        assert_eq!(std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o777, 0o600);
    }
    desk.fails("keygen root.key", "", "root.key");
    assert_eq!(desk.read("root.key"), private);
    assert_ne!(desk.ok("keygen other.key", ""), desk.read("root.pub"));
    desk.fails("keygen -", "", "name a file");
}

#[test]
fn a_guard_enforces_what_mint_and_narrow_wrote() {
    let desk = Desk::new();
    let minted = desk.ok(&format!("{MINT} --audience editor"), "");
    let narrowed = desk.ok(&format!("{NARROW} --tools write_file,mail --seal"), &minted);
    let (guard, now) = (desk.guard(), SystemTime::now());
    for (text, expected) in [(&minted, Verdict::Allow), (&narrowed, Verdict::Deny)] {
        let session = guard.open(&text.parse().unwrap()).at(now).unwrap();
        let write = |path| session.check("write_file", json!({"it": path}), now).verdict();
        assert_eq!([write("/srv/app/docs/a"), write("/srv/app/a")], [Verdict::Allow, expected]);
    }

    let inspection = desk.inspect(&narrowed);
    assert_eq!([&inspection["verified"], &inspection["sealed"]], [true, true]);
    assert_eq!(inspection["blocks"][1]["role"], "writer");
    let unverified = desk.ok("inspect", &narrowed);
    assert!(
        unverified.starts_with("signatures NOT verified") && unverified.contains("audience editor")
    );
    desk.fails(NARROW, &narrowed, "the token is sealed");

    let later: Token = desk.ok(&format!("{MINT} --starts-in 1d"), "").parse().unwrap();
    let error = token_error(guard.open(&later).at(now).unwrap_err());
    assert!(matches!(error, TokenError::NotYetValid(_)));
}

#[test]
fn keys_and_tokens_come_from_files_or_standard_input_as_shells_write_them() {
    let desk = Desk::new();
    let token = desk.ok(&MINT.replace("root.key", "-"), &desk.read("root.key"));
    let pasted = format!("\u{feff}biscuit:{}\r\n{}", &token[..70], &token[70..]);
    desk.write("token", pasted.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let (root, other) = (desk.read("root.pub"), desk.ok("keygen other.key", ""));
    let roots = format!("--root {} --root {}", other.trim(), root.trim());
    assert!(desk.ok(&format!("inspect token {roots}"), "").starts_with("signatures verified"));
    let narrowed = desk.ok(&format!("{NARROW} --token token"), "");
    assert_eq!(desk.inspect(&narrowed)["blocks"][0], desk.inspect(&token)["blocks"][0]);
    desk.fails(&format!("inspect token --root {}", other.trim()), "", "signature is not valid");
}

#[test]
fn only_the_holder_hands_a_token_over() {
    let desk = Desk::new();
    let next = desk.ok("keygen next.key", "");
    let bound = desk.ok(&format!("{MINT} --holder root.pub"), "");
    let hand_over = format!("{NARROW} --holder {}", next.trim());
    desk.fails(&hand_over, &bound, "present holder");
    desk.fails(&format!("{hand_over} --holder-key next.key"), &bound, "present holder");
    let handed = desk.ok(&format!("{hand_over} --holder-key root.key"), &bound);
    assert_eq!(desk.inspect(&handed)["holder"], next.trim());
}

#[test]
fn mistakes_are_named() {
    let desk = Desk::new();
    desk.fails(&MINT.replace("coder", "codr"), "", "did you mean `coder`?");
    desk.fails(&MINT.replace("coder", "writer"), "", "unknown variable `folder`");
    desk.fails(&MINT.replace("root.key", "root.pub"), "", "the other half");
    desk.fails(&MINT.replace("root.key", "absent.key"), "", "absent.key");
    desk.fails("inspect", "", "it is empty");
    desk.fails(NARROW, &desk.ok(MINT, "")[..100], "cut short");
}

#[test]
fn a_secret_given_as_an_argument_is_refused_and_not_repeated() {
    let desk = Desk::new();
    let (key, token) = (desk.read("root.key"), desk.ok(MINT, ""));
    let (key, token) = (key.trim(), token.trim());
    for line in [
        MINT.replace("root.key", key),
        format!("{MINT} --holder {key}"),
        format!("inspect {token}"),
        format!("inspect --root {key}"),
        format!("inspect --root {token}"),
        format!("{NARROW} --token {token}"),
        format!("{NARROW} {token}"),
    ] {
        let error = desk.fails(&line, token, "");
        assert!(!error.contains(&key[20..40]) && !error.contains(&token[20..60]), "{error}");
    }
}
