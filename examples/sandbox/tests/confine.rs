//! Real children, on scratch folders and on listeners of the tests' own.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use capguard::sandbox::Plan;
use capguard::{Guard, Platform, Policy, Seed};
use capguard_sandbox::{Error, Sandbox};
use tempfile::TempDir;

const EDITOR: &str = "allow.read = ['$workspace']\nallow.write = ['$workspace']";

/// Two folders side by side, `workspace` and `other`, each holding the file `old`.
struct Scratch {
    _folder: TempDir,
    workspace: PathBuf,
    other: PathBuf,
}

impl Scratch {
    /// `None`, with a notice, where the kernel lacks Landlock.
    fn new() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().canonicalize().unwrap();
        let [workspace, other] = ["workspace", "other"].map(|name| real.join(name));
        for path in [&workspace, &other] {
            fs::create_dir(path).unwrap();
            fs::write(path.join("old"), "old").unwrap();
        }
        let scratch = Self { _folder: folder, workspace, other };
        match Sandbox::new(&scratch.plan("")).spawn(&mut Command::new("/bin/true")) {
            Err(error @ Error::Unsupported(_)) => skip(&error.to_string()),
            started => started.unwrap().child.wait().map(|_| Some(scratch)).unwrap(),
        }
    }

    fn plan(&self, role: &str) -> Plan {
        let policy = Policy::from_toml(&format!("version = 1\n[roles.r]\nttl = '1h'\n{role}"));
        let builder = Guard::builder(policy.unwrap(), Seed::from_bytes([1; 32]));
        let guard = builder.platform(Platform::Linux).build().unwrap();
        let start = guard.start("r").var("workspace", self.workspace.to_str().unwrap());
        start.at(SystemTime::now()).unwrap().sandbox_plan()
    }

    /// Whether the script succeeded, and the caveats. It may fail only for want of permission.
    fn run(&self, sandbox: &Sandbox<'_>, script: &str) -> (bool, Vec<String>) {
        let mut command = Command::new("/bin/bash");
        command.args(["-c", script]).current_dir(&self.workspace).env_clear();
        command.env("PATH", "/usr/bin:/bin").stdout(Stdio::null()).stderr(Stdio::piped());
        let confined = sandbox.spawn(&mut command).unwrap();
        let output = confined.child.wait_with_output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() || complaint.contains("Permission denied"), "{complaint}");
        (output.status.success(), confined.caveats)
    }

    fn allows(&self, role: &str, script: &str) -> bool {
        self.run(&Sandbox::new(&self.plan(role)), script).0
    }
}

/// Writes past the test harness's capture, so that a skip is always seen.
fn skip<T>(why: &str) -> Option<T> {
    std::io::stderr().write_all(format!("skipped: {why}\n").as_bytes()).unwrap();
    None
}

fn text(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok()
}

#[test]
fn a_child_writes_in_the_workspace_and_nowhere_else() {
    let Some(scratch) = Scratch::new() else { return };
    assert!(scratch.allows(EDITOR, "mkdir src && printf new > src/new"));
    assert_eq!(text(&scratch.workspace.join("src/new")).unwrap(), "new");

    for script in [
        "printf new > ../other/new",
        "printf new > ../other/old",
        "sh -c 'touch ../other/new'",
        "ln -s ../other out && printf new > out/new",
    ] {
        assert!(!scratch.allows(EDITOR, script), "{script}");
    }
    assert_eq!(text(&scratch.other.join("new")), None);
    assert_eq!(text(&scratch.other.join("old")).unwrap(), "old");
    fs::write(scratch.other.join("new"), "the parent is not confined").unwrap();
}

#[test]
fn reading_writing_and_deleting_are_separate() {
    let Some(scratch) = Scratch::new() else { return };
    let scripts = [("read", "cat old"), ("write", "echo more >> old"), ("delete", "rm old")];
    for (granted, _) in scripts {
        for (action, script) in scripts {
            let role = format!("allow.{granted} = ['$workspace']");
            assert_eq!(scratch.allows(&role, script), granted == action, "{role}: {script}");
        }
    }
}

#[test]
fn a_root_may_be_one_file() {
    let Some(scratch) = Scratch::new() else { return };
    let role = "allow.write = ['$workspace/old']\nallow.delete = ['$workspace/old']";
    assert!(scratch.allows(role, "printf new > old"));
    assert!(!scratch.allows(role, "printf new > new"));
}

#[test]
fn the_host_can_add_what_a_program_needs() {
    let Some(scratch) = Scratch::new() else { return };
    let plan = scratch.plan(EDITOR);
    assert!(!scratch.run(&Sandbox::new(&plan), "cat ../other/old").0);
    assert!(scratch.run(&Sandbox::new(&plan).also_read(&scratch.other), "cat ../other/old").0);
}

#[test]
fn a_root_that_is_a_link_or_is_missing_is_left_out() {
    let Some(scratch) = Scratch::new() else { return };
    std::os::unix::fs::symlink(&scratch.other, scratch.workspace.join("target")).unwrap();
    let plan = scratch.plan("allow.write = ['$workspace/target', '$workspace/unmade']");
    let (wrote, caveats) = scratch.run(&Sandbox::new(&plan), "printf new > target/new");
    let says = |text| caveats.iter().any(|caveat| caveat.contains(text));
    assert!(!wrote && says("passes through a link") && says("unmade"), "{caveats:?}");
}

#[test]
fn a_child_connects_only_to_a_planned_port() {
    let Some(scratch) = Scratch::new() else { return };
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [planned, other] = listeners.each_ref().map(|l| l.local_addr().unwrap().port());
    let connect = |port| format!(": > /dev/tcp/127.0.0.1/{port}");
    let role = format!("allow.net = ['127.0.0.1:{planned}']");
    let (connected, caveats) = scratch.run(&Sandbox::new(&scratch.plan(&role)), &connect(planned));
    if caveats[0].contains("cannot filter TCP") {
        return skip(&caveats[0]).unwrap_or_default();
    }
    assert!(connected && caveats[0].contains("by port only"), "{caveats:?}");
    assert!(!scratch.allows(&role, &connect(other)));
    assert!(!scratch.allows(EDITOR, &connect(planned)));
}

#[test]
fn the_program_confines_a_command_and_prints_the_gaps() {
    let Some(scratch) = Scratch::new() else { return };
    fs::create_dir(scratch.workspace.join("target")).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_capguard-sandbox"))
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/policy.toml"), "builder"])
        .arg(&scratch.workspace)
        .args(["sh", "-c", "cp old target/copy && ! cp old copy && exit 7"])
        .output()
        .unwrap();
    let notes = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(7), "{notes}");
    assert!(notes.contains("wider than the token: read `**/.env`"), "{notes}");
}
