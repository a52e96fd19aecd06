//! What the commands that draft TOML share. Text from calls and catalogues must stay text.

use std::io::{self, Write};
use std::path::PathBuf;

use capguard::audit::Event;
use capguard::screen::one_line;

use crate::input;

const WIDTH: usize = 100;

/// A TOML string with no hidden character left in it.
pub fn string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c.to_string() {
        mark if matches!(c, '"' | '\\') => format!("\\{mark}"),
        visible if one_line(&visible) == visible => visible,
        _ => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn key(name: &str) -> String {
    let is_bare = name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-'));
    if is_bare && !name.is_empty() { name.to_owned() } else { string(name) }
}

pub fn comment(out: &mut impl Write, text: &str) -> io::Result<()> {
    writeln!(out, "# {}", one_line(text))
}

/// An array of TOML values, each with a remark that may be empty.
pub fn array(items: &[(String, String)]) -> String {
    let values: Vec<_> = items.iter().map(|(value, _)| value.as_str()).collect();
    let short = format!("[{}]", values.join(", "));
    if short.len() < WIDTH - 20 && items.iter().all(|(_, remark)| remark.is_empty()) {
        return short;
    }
    let lines = items.iter().map(|(value, remark)| match remark.as_str() {
        "" => format!("    {value},\n"),
        remark => format!("    {value}, # {}\n", one_line(remark)),
    });
    format!("[\n{}]", lines.collect::<String>())
}

/// The events of these audit logs, in order. Each line must match its own hash.
pub fn events(logs: &[PathBuf]) -> Result<Vec<Event>, String> {
    let mut events = Vec::new();
    for log in logs {
        let text = input::text(log)?;
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !input::is_blank(line)) {
            let blame = |error| input::about(log, format!("line {number}: {error}"));
            events.push(line.parse().map_err(blame)?);
        }
    }
    Ok(events)
}

/// Warns that a draft rests on a log with gaps.
pub fn note_lost(out: &mut impl Write, events: &[Event]) -> io::Result<()> {
    match events.iter().map(Event::lost).fold(0, u64::saturating_add) {
        0 => Ok(()),
        lost => comment(out, &format!("The log dropped {lost} events, so this is incomplete.")),
    }
}
