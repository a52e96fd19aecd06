use super::*;

fn extended(name: &str, entry: &str) -> Result<Programs, String> {
    let mut programs = PROGRAMS.clone();
    programs.insert(name, toml::from_str(entry).map_err(|error| error.to_string())?)?;
    Ok(programs)
}

#[test]
fn the_table_knows_more_than_a_hundred_programs() {
    assert!(PROGRAMS.len() > 100);
}

#[test]
fn a_policy_adds_and_replaces_programs() {
    let entry = r#"
        flags = "-q|--quiet"
        options.write = "-o|--out"
        operands = ["read..."]
        when = [{ given = ["-q"], operands = ["edit..."] }]
    "#;
    let programs = extended("render cat", entry).unwrap();
    let shown = |script| show_all(&read_script(script, &programs));
    assert_eq!(shown("render a --out b"), ["run render a --out b", "write ./b", "read ./a"]);
    assert_eq!(shown("cat --quiet a"), ["run cat --quiet a", "read ./a", "write ./a"]);
    assert_eq!(shown("cat -n")[0], "unread the `cat` option `-n`");
}

#[test]
fn a_bad_entry_names_its_fault() {
    for (name, entry, fault) in [
        ("./a", "", "without `/`"),
        ("a", "flag = '-a'", "unknown field `flag`"),
        ("a", "flags = 'b'", "`b` is not an option"),
        ("a", "flags = '-b'\noptions.read = '-b'", "`-b` is listed twice"),
        ("a", "options.raed = '-b'", "unknown variant `raed`"),
        ("a", "options.command = '-b'", "only an operand"),
        ("a", "operands = ['raed...']", "unknown variant `raed`"),
        ("a", "operands = ['read...', 'write']", "`write` follows a repeated"),
        ("a", "operands = ['copy...']", "needs a `target`"),
        ("a", "operands = ['read', 'target']", "`target` cannot"),
        ("a", "operands = ['chdir']", "`chdir` cannot"),
        ("a", "when = [{ given = ['-b'] }]", "no option `-b`"),
        ("a", "commands.b.like = ['c']", "subcommand `b`: `like` names no subcommand `c`"),
    ] {
        let error = extended(name, entry).unwrap_err();
        assert!(error.contains(fault), "{error}");
    }
}
