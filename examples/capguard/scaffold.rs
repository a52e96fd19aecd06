//! `scaffold`: drafts tool entries from an MCP catalogue. Names and hints are the server's word,
//! so nothing here grants anything until a person confirms it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use capguard::{Policy, Tool};
use clap::Args;
use serde_json::Value;

use crate::replay::trace::json_hint;
use crate::{Outcome, draft, input};

const MAX_DEPTH: usize = 8;
const MAX_DESCRIPTION_CHARS: usize = 160;

const PATHS: &str = "path paths file files filename filenames filepath dir directory folder cwd";
const FOLDERS: &str = "dir directory folder tree search repo repository";
const URLS: &str = "url urls uri uris href link endpoint webhook";
const RECIPIENTS: &str = "to cc bcc recipient recipients email emails channel phone";
const CODE: &str = "code function expression script sql javascript";
const READS: &str =
    "read get list search find show view stat status diff log upload query retrieve";
const DELETES: &str = "delete remove rm unlink move rename";
const CHANGES: &str = "create add update patch put post set edit write delete remove move rename \
                       send run execute click type submit";

#[derive(Args)]
pub struct Scaffold {
    /// The result of an MCP `tools/list` request, or `-` for standard input.
    catalogue: PathBuf,
    /// Goes before each tool's name.
    #[arg(long, default_value = "")]
    prefix: String,
}

/// One tool's draft.
struct Entry<'c> {
    /// The words of the tool's name.
    verbs: Vec<String>,
    definition: &'c Value,
    /// By action, each source as TOML, with the grounds for guessing it.
    effects: BTreeMap<&'static str, Vec<(String, String)>>,
    data: Vec<(String, String)>,
    unnameable: Vec<&'c str>,
}

impl Scaffold {
    pub fn run(self, out: &mut impl Write) -> Outcome {
        let blame = |error: &dyn std::fmt::Display| input::about(&self.catalogue, error);
        let text = input::text(&self.catalogue)?;
        let text = text.trim_start_matches('\u{feff}');
        let catalogue: Value = serde_json::from_str(text).map_err(|error| {
            let hint =
                json_hint(text, &error).unwrap_or("save the JSON result of `tools/list` alone");
            blame(&format!("{error}; {hint}"))
        })?;
        let policy = Policy::new().import_mcp(&self.prefix, &catalogue).map_err(|e| blame(&e))?;
        let result = catalogue.get("result").unwrap_or(&catalogue);
        draft::comment(out, "Drafts. Check each against what the tool really does, `data` and")?;
        draft::comment(out, "`returns` included, and then remove its `unconfirmed` line.")?;
        if result["nextCursor"].is_string() {
            draft::comment(out, "The catalogue has a further page, whose tools are not here.")?;
        }
        for definition in result.get("tools").unwrap_or(result).as_array().into_iter().flatten() {
            let served = definition["name"].as_str().unwrap_or_default();
            let name = format!("{}{served}", self.prefix);
            writeln!(out)?;
            if !definition["inputSchema"].is_object() {
                draft::comment(
                    out,
                    "This tool has no `inputSchema` object, so its arguments are unknown.",
                )?;
            }
            match Policy::new().tool(&name, Tool::new()) {
                Ok(_) => {
                    let digest = policy.tool_digest(&name).unwrap_or_default();
                    Entry::guess(served, definition).write(out, &name, &digest)?;
                }
                Err(error) => {
                    let problem = error.message();
                    draft::comment(out, &format!("`{name:.80}` is left out: {problem}."))?;
                }
            }
        }
        Ok(true)
    }
}

impl<'c> Entry<'c> {
    fn guess(name: &str, definition: &'c Value) -> Self {
        let (effects, data, unnameable) = Default::default();
        let mut entry = Self { verbs: words(name), definition, effects, data, unnameable };
        for (argument, schema, is_required) in properties(&definition["inputSchema"]) {
            if !is_nameable(argument) {
                entry.unnameable.push(argument);
            } else if !entry.visit(argument, argument, schema, is_required, 0) {
                entry.data.push((draft::string(argument), String::new()));
            }
        }
        let changes =
            has(&entry.verbs, CHANGES) || definition["annotations"]["readOnlyHint"] == false;
        if changes && entry.effects.is_empty() {
            let source = entry.fixed_source();
            entry.add("server.change", source, "it seems to change something");
        }
        entry
    }

    /// Guesses the effects of an argument and of those beneath it. True if it has one itself.
    fn visit(
        &mut self,
        name: &str,
        place: &str,
        schema: &Value,
        required: bool,
        depth: usize,
    ) -> bool {
        let is_list = schema["items"].is_object();
        let item = if is_list { &schema["items"] } else { schema };
        let guessed = |entry: &Self| entry.effects.values().map(Vec::len).sum::<usize>();
        let (before, whole) =
            (guessed(self), format!("{place}{}", if is_list { "[]" } else { "" }));
        for (field, inner, _) in properties(item).filter(|(field, ..)| is_nameable(field)) {
            if depth < MAX_DEPTH {
                self.visit(field, &format!("{whole}.{field}"), inner, false, depth + 1);
            }
        }
        // The fields beside a judged one need declaring too.
        if guessed(self) > before && (is_list || depth > 0) {
            self.data.push((draft::string(&whole), String::new()));
        }
        let argument = draft::string(&format!("{place}{}", if required { "" } else { "?" }));
        let with = |option: &str| format!("{{ arg = {argument}, {option} }}");
        let all = words(name);
        let last = &all[all.len().saturating_sub(1)..];
        let is_moved = has(last, "source destination") && has(&self.verbs, PATHS);
        if has(last, "amount price") && (may_be(item, "number") || may_be(item, "string")) {
            self.add("spend", with("unit = \"USD\""), "named like an amount; check the unit");
        } else if !may_be(item, "string") || item["enum"].is_array() {
            return false;
        } else if has(last, URLS) || item["format"] == "uri" {
            self.add("net", argument, "looks like a URL");
        } else if has(last, PATHS) || is_moved {
            let is_folder = has(&all, FOLDERS) || has(&self.verbs, FOLDERS) || is_moved;
            let source = if is_folder { with("recursive = true") } else { argument };
            for action in self.accesses(&all, required) {
                self.add(action, source.clone(), "named like a path");
            }
        } else if has(last, RECIPIENTS) || item["format"] == "email" {
            self.add("send", argument, "looks like a recipient");
        } else if has(last, "command cmd argv") {
            self.add("run", argument, "named like a command");
        } else {
            if has(last, CODE) {
                let source = self.fixed_source();
                self.add("server.execute", source, &format!("`{place}` is named like code"));
            }
            return false;
        }
        true
    }

    /// When in doubt, more: a needless effect only refuses, while a missing one lets a call by.
    fn accesses(&self, argument: &[String], required: bool) -> &'static [&'static str] {
        // A tool that reads something else often saves it to an optional file.
        let only_reads = has(&self.verbs, READS) && (required || has(&self.verbs, "upload"));
        if has(&self.verbs, DELETES) && !has(argument, "destination") {
            &["read", "delete"]
        } else if only_reads && !has(&self.verbs, CHANGES) && !has(argument, "output out save") {
            &["read"]
        } else {
            &["read", "write"]
        }
    }

    /// For an effect that no argument reveals: the tool's own name.
    fn fixed_source(&self) -> String {
        let name = self.definition["name"].as_str().unwrap_or_default();
        format!("{{ value = {} }}", draft::string(name))
    }

    fn add(&mut self, action: &'static str, source: String, grounds: &str) {
        self.effects.entry(action).or_default().push((source, format!("guess: {grounds}")));
    }

    fn write(&self, out: &mut impl Write, name: &str, digest: &str) -> io::Result<()> {
        let description = self.definition["description"].as_str().unwrap_or_default();
        if let Some(line) = description.lines().find(|line| !line.trim().is_empty()) {
            draft::comment(out, &format!("The server says: {line:.MAX_DESCRIPTION_CHARS$}"))?;
        }
        writeln!(out, "[tools.{}]\nunconfirmed = true\ndigest = \"{digest}\"", draft::key(name))?;
        for (action, sources) in &self.effects {
            writeln!(out, "{} = {}", draft::key(action), draft::array(sources))?;
        }
        if !self.data.is_empty() {
            writeln!(out, "data = {} # guess: no effect", draft::array(&self.data))?;
        }
        if self.definition["annotations"]["openWorldHint"] != false
            || self.effects.contains_key("net")
        {
            writeln!(out, "returns = [\"untrusted\"] # guess: an outsider may write its results")?;
        }
        self.unnameable.iter().try_for_each(|argument| {
            let note = format!("A policy cannot name `{argument}`, so a call with it is denied.");
            draft::comment(out, &note)
        })
    }
}

/// An object's fields, those of its alternatives included, and whether each is required.
fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value, bool)> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let objects = alternatives(schema).filter_map(|option| option["properties"].as_object());
    let fields: BTreeMap<_, _> = objects.flatten().collect();
    let is_required = |name: &str| required.iter().any(|listed| listed == name);
    fields.into_iter().map(move |(name, inner)| (name.as_str(), inner, is_required(name)))
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array());
    lists.flatten().chain([schema])
}

/// A schema that states no type allows any.
fn may_be(schema: &Value, kind: &str) -> bool {
    let stated = alternatives(schema).filter_map(|option| option.get("type"));
    let mut types =
        stated.flat_map(|t| t.as_array().map_or(std::slice::from_ref(t), Vec::as_slice)).peekable();
    types.peek().is_none() || types.any(|t| t == kind || t == "integer" && kind == "number")
}

/// The other characters mean something in a selector.
fn is_nameable(argument: &str) -> bool {
    !argument.is_empty() && !argument.contains(['.', '[', ']', '?'])
}

/// `outputDirPath` and `output_dir_path` alike, as lower-case words.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn has(words: &[String], vocabulary: &str) -> bool {
    vocabulary.split_whitespace().any(|known| words.iter().any(|word| word == known))
}
