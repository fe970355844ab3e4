//! The symbols of C++ and Rust functions.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, Symbol};

/// Longer symbols stay as they are: back references let a short one stand for a vast name.
const LONGEST: usize = 16 << 10;

/// A native symbol as jlume shows it: demangled, without its parameters or hash.
///
/// ```
/// use jlume_model::names::native_symbol;
/// assert_eq!(native_symbol("_ZN10JavaThread3runEv"), "JavaThread::run");
/// assert_eq!(native_symbol("_ZN3std2rt10lang_start17h0123456789abcdefE"), "std::rt::lang_start");
/// assert_eq!(native_symbol("Node::is_dominator(Node*, void (*)(int)) const [clone .part.4]"), "Node::is_dominator");
/// assert_eq!(native_symbol("std::function<void (int)>::operator()"), "std::function<void (int)>::operator()");
/// assert_eq!(native_symbol("StubRoutines (2)"), "StubRoutines (2)");
/// ```
pub fn native_symbol(symbol: &str) -> Cow<'_, str> {
    demangled(&half_demangled_rust(symbol).map_or(Cow::Borrowed(symbol), Cow::Owned))
        .map_or_else(|| without_parameters(symbol).into(), Cow::Owned)
}

/// The mangled form of a Rust symbol that perf took for C++, which leaves its escapes and its hash.
fn half_demangled_rust(symbol: &str) -> Option<String> {
    let (_, hash) = symbol.rsplit_once("::h")?;
    let parts = symbol.split("::").map(|part| format!("{}{part}", part.len()));
    let is_hash = hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| format!("_ZN{}E", parts.collect::<String>()))
}

fn demangled(symbol: &str) -> Option<String> {
    use std::fmt::Write;
    let mut name = Bounded(String::new());
    // Rust's older form is valid C++ too, and ends in a hash.
    let is_rust =
        symbol.starts_with("_R") || symbol.rsplit_once("17h").is_some_and(|(_, hash)| hash.find('E') == Some(16));
    if let Some(rust) = is_rust.then(|| rustc_demangle::try_demangle(symbol).ok()).flatten() {
        write!(name, "{rust:#}").ok()?;
    } else if symbol.starts_with("_Z") && symbol.len() <= LONGEST {
        // What follows a dot names a piece or a copy that the compiler made of the function.
        let symbol = Symbol::new(symbol.split(['.', '@']).next()?).ok()?;
        symbol.structured_demangle(&mut name, &DemangleOptions::new().no_params().no_return_type()).ok()?;
    } else {
        return None;
    }
    Some(name.0)
}

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(std::fmt::Error) } else { Ok(()) }
    }
}

fn without_parameters(symbol: &str) -> &str {
    let call = symbol.split(" [clone ").next().unwrap_or(symbol);
    match split_parentheses(call.trim_end_matches(" const").as_bytes()).map(|(name, _)| &call[..name.len()]) {
        Some(name) if !name.is_empty() && !name.ends_with(' ') && !name.ends_with("::operator") => name,
        _ => symbol,
    }
}

/// What precedes the parentheses that end `text`, and what is inside them.
pub fn split_parentheses(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let inner = text.strip_suffix(b")")?;
    let mut depth = 0usize;
    for index in memchr::memrchr2_iter(b'(', b')', inner) {
        match (inner[index], depth) {
            (b'(', 0) => return Some((&inner[..index], &inner[index + 1..])),
            (b'(', _) => depth -= 1,
            _ => depth += 1,
        }
    }
    None
}
