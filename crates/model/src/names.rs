//! The spelling of names, so that every source and every run agrees.

mod graal;
mod native;

use std::borrow::Cow;

pub use graal::{graal_name, graal_symbol};
pub use native::{native_symbol, split_parentheses};

/// How the marker of an incomplete stack begins.
pub const INCOMPLETE_PREFIX: &str = "[incomplete: ";

/// What stands for the stack of a sample that has none.
pub const NO_STACK: &str = "[incomplete: no stack recorded]";

/// The reason on a block of native memory that may be no leak, because calls of the allocator were missed.
pub const FREE_LOST: &str = "its free may have been lost";

/// Generated classes whose names end in a serial number or hash, given by what precedes it.
const NUMBERED: [&str; 10] = [
    "$$Lambda",
    "$Proxy",
    "GeneratedMethodAccessor",
    "GeneratedConstructorAccessor",
    "GeneratedSerializationConstructorAccessor",
    "ByCGLIB",
    "BySpringCGLIB",
    "$HibernateProxy",
    "$MockitoMock",
    "$ByteBuddy",
];

/// A class name with dots, less the addresses and serial numbers that differ from run to run.
///
/// ```
/// use jlume_model::names::java_class;
/// assert_eq!(java_class("shop/Cart$$Lambda$17+0x00007f5c0c001234"), "shop.Cart$$Lambda");
/// assert_eq!(java_class("java.lang.invoke.LambdaForm$MH/0x0000000800c01000"), "java.lang.invoke.LambdaForm$MH");
/// assert_eq!(java_class("jdk/proxy2/$Proxy61"), "jdk.proxy.$Proxy");
/// assert_eq!(java_class("[[Ljava/lang/String;"), "java.lang.String[][]");
/// ```
pub fn java_class(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let dimensions = name.len() - element.len();
    let element = if dimensions == 0 { element } else { array_element(element) };
    let mut class = without_serial(without_hidden_suffix(element)).replace('/', ".");
    if let Some(rest) = class.strip_prefix("jdk.proxy") {
        class = format!("jdk.proxy{}", rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    }
    class + &"[]".repeat(dimensions)
}

/// The type that one descriptor, such as `I`, stands for.
pub fn array_element(descriptor: &str) -> &str {
    match descriptor {
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "Z" => "boolean",
        _ => descriptor.strip_prefix('L').and_then(|rest| rest.strip_suffix(';')).unwrap_or(descriptor),
    }
}

/// Hidden and VM-anonymous classes end in an address, an identity hash, or both. No Java identifier starts with a
/// digit, so no real name is cut.
pub(crate) fn without_hidden_suffix(mut name: &str) -> &str {
    while let Some((class, suffix)) = name.rsplit_once(['/', '+', '.']) {
        let is_number = match suffix.strip_prefix("0x") {
            Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
            None => !suffix.is_empty() && suffix.bytes().all(|byte| byte.is_ascii_digit()),
        };
        if !is_number {
            break;
        }
        name = class;
    }
    name
}

fn without_serial(name: &str) -> &str {
    let cut = NUMBERED.iter().find_map(|stem| {
        let end = name.rfind(stem)? + stem.len();
        let rest = &name[end..];
        let is_serial = match rest.trim_start_matches('$') {
            // Lambda's own dollar sign also precedes nested classes, so its serial must be a number or a hash.
            serial if *stem == "$$Lambda" || serial.len() == rest.len() => {
                serial.bytes().all(|byte| byte.is_ascii_hexdigit()) && serial.bytes().any(|byte| byte.is_ascii_digit())
            }
            serial => *stem != "$Proxy" && serial.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        };
        is_serial.then_some(end)
    });
    &name[..cut.unwrap_or(name.len())]
}

/// The pool that a thread belongs to: its name with `*` for the serial number at its end.
///
/// ```
/// assert_eq!(jlume_model::names::pool("http-nio-8080-exec-17"), "http-nio-8080-exec-*");
/// assert_eq!(jlume_model::names::pool("main"), "main");
/// ```
pub fn pool(thread: &str) -> Cow<'_, str> {
    let stem = thread.trim_end_matches(|c: char| c.is_ascii_digit());
    if stem.len() == thread.len() { thread.into() } else { format!("{stem}*").into() }
}

/// `text` with control characters escaped, so that a name cannot break a line or command a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}
