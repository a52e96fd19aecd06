//! Reads the files that commands are given.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use capguard::Policy;

/// A file's text, or standard input's for `-`. Windows PowerShell's `>` writes UTF-16.
pub fn text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map_err(|error| about(path, error))?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> =
            bytes.chunks(2).map(|pair| pair.try_into().map_or(0xd800, unit)).collect();
        String::from_utf16(&units).map_err(|_| about(path, "it is not valid UTF-16"))
    };
    match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|error| {
            let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = before.split(|byte| *byte == b'\n').count();
            about(path, format!("line {line} is not UTF-8; save the file as UTF-8"))
        }),
    }
}

pub fn parsed<T: FromStr<Err: Display>>(path: &Path) -> Result<T, String> {
    text(path)?.parse().map_err(|error| about(path, error))
}

pub fn policy(path: &Path) -> Result<Policy, String> {
    Policy::from_toml(&text(path)?).map_err(|error| about(path, error))
}

/// A message about a file. A secret pasted where a file's name is due is not repeated.
pub fn about(path: &Path, problem: impl Display) -> String {
    let name = path.display().to_string();
    match capguard::screen::find_credential(&name) {
        Some(kind) => format!("expected a file's name or `-`, found {kind}"),
        None => format!("{name}: {problem}"),
    }
}

/// Reads `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
