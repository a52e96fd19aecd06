//! The state folder: private files that are replaced whole, and the audit log.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use capguard::audit::Event;
use fs4::fs_std::FileExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

const HEADER: &str = "mcp-gateway 1";
pub const SESSION: &str = "session";
pub const PINS: &str = "pins";
const AUDIT: &str = "audit.jsonl";
const LOCK: &str = "lock";
/// The files that hold the private key. A `.new` file is a draft.
pub const SECRET_FILES: [&str; 2] = [SESSION, "session.new"];
pub const OTHER_FILES: [&str; 4] = [PINS, "pins.new", AUDIT, LOCK];
/// Far longer than any one event.
const TAIL_BYTES: u64 = 8 << 20;

pub struct Store {
    folder: PathBuf,
    /// The system releases it however the process ends.
    _lock: File,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let made = builder.recursive(true).create(folder);
        let lock = made.and_then(|()| private().open(folder.join(LOCK)));
        let lock = lock.with_context(|| format!("cannot keep state in {}", folder.display()))?;
        // A client that restarts a server does not always wait for the old one to end.
        for _ in 0..30 {
            if lock.try_lock_exclusive()? {
                return Ok(Self { folder: folder.to_owned(), _lock: lock });
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        bail!("another gateway is using {}; give each its own --state", folder.display())
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.folder.join(name);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let parts = str::from_utf8(&bytes).ok().and_then(|text| text.split_once('\n'));
        let body = parts.filter(|(first, body)| *first == header(body));
        body.and_then(|(_, body)| serde_json::from_str(body).ok()).map(Some).with_context(|| {
            let remedy = "restore it, or delete it to start afresh";
            format!("{} is damaged or from another release; {remedy}", path.display())
        })
    }

    /// After a crash the file is the old one or the new one, never a mix.
    pub fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let (path, draft) = (self.folder.join(name), self.folder.join(format!("{name}.new")));
        let body = serde_json::to_string(value)?;
        let replace = || {
            let mut file = private().truncate(true).open(&draft)?;
            file.write_all(format!("{}\n{body}", header(&body)).as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            #[cfg(unix)]
            File::open(&self.folder)?.sync_all()?;
            io::Result::Ok(())
        };
        replace().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Adds all the events or none. The log is opened each time, so it can be moved away to rotate it.
    pub fn append(&self, events: &[Event]) -> Result<()> {
        let path = self.folder.join(AUDIT);
        let lines: String = events.iter().map(|event| event.to_json() + "\n").collect();
        let append = || {
            let mut log = private().open(&path)?;
            let end = log.seek(SeekFrom::End(0))?;
            let written = log.write_all(lines.as_bytes()).and_then(|()| log.sync_data());
            written.or_else(|error| log.set_len(end).and(Err(error)))
        };
        append().with_context(|| format!("cannot write {}", path.display()))
    }

    /// The log's last event. A line that a crash cut short is dropped: its call never ran.
    pub fn last_event(&self) -> Result<Option<Event>> {
        let path = self.folder.join(AUDIT);
        let read = || {
            let mut log = private().read(true).open(&path)?;
            let start = log.metadata()?.len().saturating_sub(TAIL_BYTES);
            let mut tail = Vec::new();
            log.seek(SeekFrom::Start(start))?;
            log.read_to_end(&mut tail)?;
            let whole = tail.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
            ensure!(whole > 0 || start == 0, "it does not end in an event");
            let last = String::from_utf8_lossy(&tail[..whole]).lines().last().map(str::parse);
            let last = last.transpose()?;
            log.set_len(start + whole as u64)?;
            Ok(last)
        };
        read().with_context(|| format!("cannot continue {}; mend or move it", path.display()))
    }
}

fn header(body: &str) -> String {
    format!("{HEADER} {}", blake3::hash(body.as_bytes()))
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false);
    options
}
