//! The one normaliser for the paths of rules and of calls.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::Problem;
use super::glob::{WILD, is_beneath};
use super::platform::{Platform, UNC};

const MAX_PATH_BYTES: usize = 4096;
/// Linux gives up at the same count.
const MAX_LINKS: usize = 40;

/// Answers as `std::fs::read_link` does.
pub(crate) type Links = Arc<dyn Fn(&str) -> io::Result<PathBuf> + Send + Sync>;

/// Where a session's paths are read: what turns a written path into the file that it names.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub(crate) platform: Platform,
    pub(crate) cwd: Option<String>,
    pub(crate) home: Option<String>,
    pub(crate) links: Option<Links>,
}

/// An absolute path with no `.`, `..` or known link.
#[derive(Clone, Debug)]
pub(crate) struct Path<'a> {
    text: Cow<'a, str>,
    /// Absent when the text is its own key and has no other spelling.
    more: Option<Box<More>>,
    pub(crate) recursive: bool,
    glob: bool,
}

#[derive(Clone, Debug)]
struct More {
    key: String,
    aliases: Vec<String>,
    link: Option<Path<'static>>,
}

impl Path<'_> {
    /// As the platform writes it.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// What allow rules compare.
    #[inline]
    pub(crate) fn key(&self) -> &str {
        self.more.as_ref().map_or(&self.text, |more| &more.key)
    }

    /// The names that it was reached by. Ask and deny rules compare these too.
    pub(crate) fn aliases(&self) -> &[String] {
        self.more.as_ref().map_or(&[], |more| &more.aliases)
    }

    /// The link itself, if the last component was one. Deleting or replacing it acts there.
    pub(crate) fn link(&self) -> Option<&Path<'static>> {
        self.more.as_ref()?.link.as_ref()
    }

    pub(crate) fn is_glob(&self) -> bool {
        self.glob
    }
}

impl Place {
    /// Reads a literal path. A relative one starts at `base`, or else at the working folder.
    #[inline]
    pub(crate) fn path<'a>(&self, text: &'a str, base: Option<&str>) -> Result<Path<'a>, Problem> {
        if let Some(path) = self.canonical(text) {
            return Ok(path);
        }
        if text.contains(WILD) {
            return Err("holds a NUL character");
        }
        self.glob(text, base)
    }

    /// The path, if it can be taken as it is written.
    #[inline]
    pub(crate) fn canonical<'a>(&self, text: &'a str) -> Option<Path<'a>> {
        let is_canonical = self.links.is_none() && self.is_plainly_canonical(text);
        is_canonical.then(|| Path { text: text.into(), more: None, recursive: false, glob: false })
    }

    /// As [`Self::path`], for a shell's operand, which may hold wildcards.
    pub(crate) fn glob(&self, text: &str, base: Option<&str>) -> Result<Path<'static>, Problem> {
        let (root, rest) = self.absolute(text, base)?;
        let Walked { inner, mut aliases, link } = self.walk(root, &rest)?;
        // Some tools trim their arguments, which must not uncover a denied name or a `..`.
        let trimmed = inner.trim_end_matches(is_trimmed);
        if inner.len() > MAX_PATH_BYTES {
            return Err("is longer than 4,096 bytes");
        } else if trimmed.ends_with("/..") {
            return Err("ends in `..` and white space or a quote");
        } else if trimmed != inner {
            aliases.push(trimmed.to_owned());
        }
        let link = link.map(|link| self.finish(&link, Vec::new(), None));
        Ok(self.finish(&inner, aliases, link))
    }

    /// The inner form of a path with `.` and `..` applied and no link followed.
    pub(crate) fn lexical(&self, text: &str, base: Option<&str>) -> Result<String, Problem> {
        let (root, rest) = self.absolute(text, base)?;
        Ok(join(root.clone(), root.len(), rest.split('/')))
    }

    #[inline]
    fn is_plainly_canonical(&self, text: &str) -> bool {
        let bytes = text.as_bytes();
        let (Some(b'/'), Some(last)) = (bytes.first(), bytes.last()) else { return false };
        let suspect = has_suspect_pair(bytes);
        let cased = || !text.is_ascii() || bytes.iter().any(u8::is_ascii_uppercase);
        text.len() <= MAX_PATH_BYTES
            && (last.is_ascii_alphanumeric() || !text.ends_with(|c| c == '/' || is_trimmed(c)))
            && (!suspect
                || !text.contains(WILD)
                    && text.split('/').skip(1).all(|part| !matches!(part, "" | "." | "..")))
            && (self.platform == Platform::Linux || self.platform == Platform::MacOs && !cased())
    }

    fn absolute(&self, text: &str, base: Option<&str>) -> Result<(String, String), Problem> {
        if text.is_empty() {
            return Err("is empty");
        } else if text.len() > MAX_PATH_BYTES {
            return Err("is longer than 4,096 bytes");
        }
        let (root, rest) = self.platform.split_root(&self.decode_file_uri(text)?)?;
        if let Some(root) = root {
            return Ok((root, rest));
        }
        let (start, rest) = match rest.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                (self.home.as_deref().ok_or("starts with `~`, and no home folder is known")?, rest)
            }
            Some(_) => return Err("starts with `~name`; write `./~name` for a file so called"),
            None => {
                let start = base.or(self.cwd.as_deref());
                (start.ok_or("is relative, and no working folder is known")?, rest.as_str())
            }
        };
        match self.platform.split_root(start)? {
            (Some(root), start) => Ok((root, format!("{start}/{rest}"))),
            (None, _) => Err("is relative to a folder that is not absolute"),
        }
    }

    fn decode_file_uri<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, Problem> {
        let uri =
            text.split_at_checked(5).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file:"));
        let Some((_, uri)) = uri.filter(|(_, uri)| uri.starts_with('/')) else {
            return Ok(text.into());
        };
        let encoded = match uri.strip_prefix("//") {
            Some(hosted) => hosted.strip_prefix("localhost").unwrap_or(hosted),
            None => uri,
        };
        if !encoded.starts_with('/') || encoded.contains(['?', '#']) {
            return Err("is a file URI with a host, a query or a fragment");
        }
        let encoded = match self.platform {
            Platform::Windows => encoded.trim_start_matches('/'),
            _ => encoded,
        };
        match percent_encoding::percent_decode_str(encoded).decode_utf8() {
            Ok(path) if !path.contains(WILD) && self.platform.split_root(&path)?.0.is_some() => {
                Ok(path)
            }
            _ => Err("is a file URI that does not decode to an absolute path"),
        }
    }

    /// Follows each link before the next `..` is applied, as the kernel does.
    fn walk(&self, mut inner: String, rest: &str) -> Result<Walked, Problem> {
        let mut floor = inner.len();
        let mut pending: Vec<Cow<'_, str>> = rest.rsplit('/').map(Cow::from).collect();
        let (mut aliases, mut link) = (Vec::new(), None);
        while let Some(part) = pending.pop() {
            inner = join(inner, floor, [part.as_ref()]);
            if matches!(part.as_ref(), "" | "." | "..") {
                continue;
            }
            let Some(target) = self.read_link(&inner, floor)? else { continue };
            if aliases.len() == MAX_LINKS || inner.len() + target.len() > 2 * MAX_PATH_BYTES {
                return Err("passes through too many links");
            }
            aliases.push(join(inner.clone(), floor, pending.iter().rev().map(AsRef::as_ref)));
            if pending.is_empty() {
                link.get_or_insert_with(|| inner.clone());
            }
            let (root, rest) = self.platform.split_root(&target)?;
            floor = root.as_ref().map_or(floor, String::len);
            inner = root.unwrap_or_else(|| join(inner, floor, [".."]));
            pending.extend(rest.rsplit('/').map(|part| Cow::from(part.to_owned())));
        }
        Ok(Walked { inner, aliases, link })
    }

    fn read_link(&self, inner: &str, floor: usize) -> Result<Option<String>, Problem> {
        const WINDOWS_NOT_A_LINK: i32 = 4390;
        let Some(links) = self.links.as_ref().filter(|_| !inner.contains(WILD)) else {
            return Ok(None);
        };
        // Asking about a share connects to its server, and the call has not been judged yet.
        if self.platform == Platform::Windows && is_beneath(inner, UNC) {
            let own = self.cwd.as_deref().and_then(|cwd| self.platform.split_root(cwd).ok()?.0);
            if own.zip(inner.get(..floor)).is_none_or(|(a, b)| !a.eq_ignore_ascii_case(b)) {
                return Ok(None);
            }
        }
        match links(&self.platform.native(inner)) {
            Ok(target) => match target.into_os_string().into_string() {
                Ok(target) if !target.contains(WILD) => Ok(Some(target)),
                _ => Err("passes through a link whose target is not text"),
            },
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound
                | io::ErrorKind::InvalidInput
                | io::ErrorKind::NotADirectory => Ok(None),
                _ if error.raw_os_error() == Some(WINDOWS_NOT_A_LINK) => Ok(None),
                _ => Err("could not be checked for links"),
            },
        }
    }

    fn finish(
        &self,
        inner: &str,
        aliases: Vec<String>,
        link: Option<Path<'static>>,
    ) -> Path<'static> {
        let more = More { key: self.platform.key(inner).into_owned(), aliases, link };
        Path {
            text: self.platform.native(inner).into(),
            more: Some(Box::new(more)),
            recursive: false,
            glob: inner.contains(WILD),
        }
    }
}

struct Walked {
    inner: String,
    aliases: Vec<String>,
    link: Option<String>,
}

/// Appends components. `..` stops at the root, which is `floor` bytes long.
fn join<'p>(mut inner: String, floor: usize, parts: impl IntoIterator<Item = &'p str>) -> String {
    for part in parts {
        match part {
            "" | "." => {}
            ".." => inner.truncate(inner.rfind('/').unwrap_or(0).max(floor)),
            _ => inner.extend(["/", part]),
        }
    }
    inner
}

/// Whether a byte after the first is NUL, or is `/` or `.` after a `/`.
#[inline]
fn has_suspect_pair(bytes: &[u8]) -> bool {
    #[inline(always)]
    fn scan(part: &[u8]) -> bool {
        let is_suspect =
            |(a, b): (&u8, &u8)| (*b == 0) | (*a == b'/') & ((*b == b'/') | (*b == b'.'));
        let pairs = part.iter().zip(part.get(1..).unwrap_or_default());
        pairs.fold(false, |any, pair| any | is_suspect(pair))
    }
    // A piece of a fixed size, with no early exit, compiles to a few vector instructions.
    #[inline(never)]
    fn scan_piece(piece: &[u8; 17]) -> bool {
        scan(piece)
    }
    let Some(last) = bytes.last_chunk() else { return scan(bytes) };
    let (mut found, mut rest) = (scan_piece(last), bytes);
    while let Some(piece) = rest.first_chunk() {
        found |= scan_piece(piece);
        rest = rest.get(16..).unwrap_or_default();
    }
    found
}

fn is_trimmed(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}')
}
