//! The path normaliser, against a stack of names and against the real file system.

use capguard::{Action, Decision, Platform, Session};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{POLICY, Tally, any_tool, builder, check, now, rolled};

#[test]
fn without_links_a_path_is_a_stack_of_names_on_every_platform() {
    for (platform, root, separators) in [
        (Platform::Linux, "/", ["/", "//"]),
        (Platform::MacOs, "/", ["/", "//"]),
        (Platform::Windows, "C:\\", ["\\", "/"]),
    ] {
        let separator = separators[0];
        let (cwd, home) = (format!("{root}w{separator}in"), format!("{root}w"));
        let guard = builder(&POLICY, 2).platform(platform).home(&home).build().unwrap();
        let role = any_tool().allow(Action::Read, home.as_str());
        let (session, tally) = (guard.start(&role).cwd(&cwd).at(now()).unwrap(), Tally::default());
        let cases = rolled(|dice| {
            let names =
                dice.several(1, 6, |d| d.pick(&["w", "W", "ww", "a", "..a", ".", "..", ".."]));
            let text = names.iter().flat_map(|name| [*name, dice.pick(&separators)]);
            let text: String = text.take(2 * names.len() - 1).collect();
            let starts = [(root, vec![]), ("", vec!["w", "in"]), ("~/", vec!["w"])];
            let (start, stack) = dice.pick(&starts);
            (format!("{start}{text}"), stack, names)
        });
        check(1000, cases, |(text, mut stack, names)| {
            for name in names {
                match name {
                    "." => {}
                    ".." => drop(stack.pop()),
                    _ => stack.push(name),
                }
            }
            let is_inside = stack
                .first()
                .is_some_and(|first| *first == "w" || *first == "W" && platform != Platform::Linux);
            let expected = is_inside.then(|| format!("{root}{}", stack.join(separator)));
            prop_assert_eq!(permitted(&session, "read_file", &text), expected);
            tally.add(is_inside);
            Ok(())
        });
        tally.assert_at_least(200, [true, false]);
    }
}

/// The path that the tool is given, if the call is allowed.
fn permitted(session: &Session, tool: &str, path: &str) -> Option<String> {
    match session.check(tool, json!({"it": path}), now()) {
        Decision::Allow(permit) => permit.args()["it"].as_str().map(str::to_owned),
        _ => None,
    }
}

#[cfg(target_os = "linux")]
mod on_disk {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::support::Dice;

    const FOLDERS: [&str; 6] = ["in", "in/a", "in/a/a", "out", "out/a", "out/a/a"];
    const TOO_MANY_LINKS: i32 = 40;

    #[test]
    fn with_links_the_permit_names_the_file_that_the_kernel_would_open() {
        let guard = builder(&POLICY, 2).links(|path| fs::read_link(path)).build().unwrap();
        let tally = Tally::default();
        let cases = rolled(|dice| {
            let links = FOLDERS.map(|_| [(); 2].map(|()| target(dice)));
            (links, dice.several(60, 60, |dice| relative(4, dice)))
        });
        check(40, cases, |(links, paths)| {
            let temporary = tempfile::tempdir().unwrap();
            let outer = temporary.path().canonicalize().unwrap();
            let top = outer.join("1/2/3/4/5/6");
            plant(&top, &links);
            // The workspace is itself named through a link.
            let (inside, workspace) = (top.join("in"), top.join("alias"));
            let workspace = workspace.to_str().unwrap();
            let role = any_tool().allow(Action::Write, "$workspace");
            let start = guard.start(&role).var("workspace", workspace).cwd(workspace);
            let session = start.at(now()).unwrap();

            for path in paths {
                let (written, permitted) =
                    (inside.join(&path), permitted(&session, "write_file", &path));
                match (written.canonicalize(), permitted) {
                    (Ok(real), permitted) => {
                        let expected = real.to_str().filter(|_| real.starts_with(&inside));
                        prop_assert_eq!(permitted.as_deref(), expected, "{}", path);
                        let place = if expected.is_some() { "inside" } else { "outside" };
                        tally.add(if path.contains(['x', 'y']) { place } else { "no link" });
                    }
                    (Err(error), permitted) if error.raw_os_error() == Some(TOO_MANY_LINKS) => {
                        prop_assert_eq!(permitted, None, "{}", path);
                        tally.add("loop");
                    }
                    (Err(_), Some(new)) => {
                        prop_assert!(Path::new(&new).starts_with(&inside), "{}", path);
                        if fs::File::create_new(&new).is_ok() {
                            // The written path may still lead nowhere, as `new/../new` does.
                            if let Ok(real) = written.canonicalize() {
                                prop_assert_eq!(real.to_str(), Some(new.as_str()), "{}", path);
                                tally.add("created");
                            }
                            fs::remove_file(&new).unwrap();
                        }
                    }
                    (Err(_), None) => tally.add("refused"),
                }
            }
            Ok(())
        });
        tally.assert_at_least(40, ["inside", "outside", "loop", "created"]);
    }

    /// Gives each folder the links `x` and `y`. A target with a leading `/` starts at `top`.
    fn plant(top: &Path, links: &[[String; 2]; 6]) {
        for (folder, targets) in FOLDERS.iter().zip(links) {
            fs::create_dir_all(top.join(folder)).unwrap();
            for (name, target) in ["x", "y"].iter().zip(targets) {
                let target = target.strip_prefix('/').map_or(target.into(), |rest| top.join(rest));
                std::os::unix::fs::symlink(target, top.join(folder).join(name)).unwrap();
            }
        }
        std::os::unix::fs::symlink("in", top.join("alias")).unwrap();
    }

    fn target(dice: &mut Dice) -> String {
        if dice.percent(45) { format!("/{}", dice.pick(&FOLDERS)) } else { relative(2, dice) }
    }

    fn relative(most: usize, dice: &mut Dice) -> String {
        dice.several(1, most, |dice| dice.pick(&["a", "a", "x", "x", "y", "..", ".", "new"]))
            .join("/")
    }
}
