//! The secret that every request must bear.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ring::hmac;

use crate::{Error, Log};

pub(crate) struct Token {
    text: String,
    key: hmac::Key,
    tag: hmac::Tag,
}

impl Token {
    /// Reads the token in a file, after making up one if there is no such file.
    pub fn load(path: &Path, log: Log) -> Result<Self, Error> {
        if !path.exists() {
            generate(path).map_err(Error::file(path))?;
        }
        let text = read_secret(path)?;
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::file(path)("a token is one word of ASCII; delete the file to have one made"));
        }
        log(&format!("The token is in {}", path.display()));
        if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o004 != 0) {
            log("Warning: every user may read the token; run chmod o-r on its file");
        }
        if text.len() < 16 {
            log("Warning: the token is short enough to guess; delete its file to have one made");
        }
        let key = hmac::Key::new(hmac::HMAC_SHA256, crate::random_hex::<32>().as_bytes());
        Ok(Self { tag: hmac::sign(&key, text.as_bytes()), text, key })
    }

    /// Whether an `Authorization` header bears it. The time taken tells nothing of the token, not even its length.
    pub fn is_in(&self, header: &str) -> bool {
        header.split_once(' ').is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && hmac::verify(&self.key, given.trim().as_bytes(), self.tag.as_ref()).is_ok()
        })
    }

    /// `text` without the token, which a client may have put where it does not belong.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&self.text, "[token]")
    }
}

/// The file appears whole and private, or not at all.
fn generate(path: &Path) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("")))?;
    writeln!(file, "{}", crate::random_hex::<32>())?;
    file.as_file().sync_all()?;
    Ok(file.persist_noclobber(path).map(drop)?)
}

/// The one line of a file, however an editor has saved it.
pub(crate) fn read_secret(path: &Path) -> Result<String, Error> {
    let text = std::fs::read_to_string(path).map_err(Error::file(path))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}
