//! The names of classes, methods and threads. They are raw text from a file.

use std::borrow::Cow;

use crate::{Metadata, Object, Type, Value};

/// The types whose values read as a name, and not as their fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Class,
    ClassLoader,
    Frame,
    Method,
    OldObject,
    Stack,
    Thread,
    ThreadGroup,
    Other,
}

impl Shape {
    pub fn of(ty: &Type) -> Self {
        let name = &*ty.name;
        match name.strip_prefix("jdk.types.").or_else(|| name.strip_prefix("com.oracle.jfr.types.")) {
            None if name == "java.lang.Class" => Self::Class,
            None if name == "java.lang.Thread" => Self::Thread,
            Some("ClassLoader") => Self::ClassLoader,
            Some("StackFrame") => Self::Frame,
            Some("Method") => Self::Method,
            Some("OldObject") => Self::OldObject,
            Some("StackTrace") => Self::Stack,
            Some("ThreadGroup") => Self::ThreadGroup,
            _ => Self::Other,
        }
    }
}

/// The name of one of the JDK's own event types without its package, which JDK 9 and 10 call otherwise.
pub(crate) fn builtin(ty: &Type) -> Option<&str> {
    ty.name.strip_prefix("jdk.").or_else(|| ty.name.strip_prefix("com.oracle.jdk."))
}

/// The type that `ty` stands for: itself, or if it is simple that of its field.
pub(crate) fn underlying<'m>(metadata: &'m Metadata, ty: &'m Type) -> &'m Type {
    if ty.is_simple { &metadata[ty.fields[0].ty] } else { ty }
}

/// What follows the last dot.
pub(crate) fn simple(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// A string, or `null`.
pub(crate) fn text(value: Value<'_>) -> Cow<'_, str> {
    value.into_str().unwrap_or("null".into())
}

/// The name of a class as `Class.getName` has it.
pub(crate) fn binary_name(class: &Value) -> String {
    text(class.get("name")).replace('/', ".")
}

/// The name of a class as source code has it, with `length` in the first brackets if it is an array.
pub(crate) fn class_name(class: &Value, length: Option<i64>) -> String {
    let name = binary_name(class);
    let Some(array) = name.starts_with('[').then(|| types_in(&name).next()).flatten() else { return name };
    length.map_or_else(|| array.clone(), |length| array.replacen("[]", &format!("[{length}]"), 1))
}

/// The types that a run of descriptors, such as `I[Ljava.lang.String;`, stands for.
fn types_in(mut descriptors: &str) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let element = descriptors.trim_start_matches('[');
        let dimensions = descriptors.len() - element.len();
        let (code, rest) = element.split_at_checked(1)?;
        let name;
        (name, descriptors) = match code {
            "L" => rest.split_once(';').unwrap_or((rest, "")),
            _ => (jlume_model::names::array_element(code), rest),
        };
        Some(name.to_owned() + &"[]".repeat(dimensions))
    })
}

/// A method's class and name, and its parameters without their packages.
pub(crate) fn method(method: &Object) -> (String, String) {
    let descriptor = text(method.get("descriptor")).replace('/', ".");
    let parameters =
        descriptor.strip_prefix('(').and_then(|rest| rest.rsplit_once(')')).map_or("", |(inside, _)| inside);
    let parameters: Vec<_> = types_in(parameters).map(|ty| simple(&ty).to_owned()).collect();
    (format!("{}.{}", binary_name(&method.get("type")), text(method.get("name"))), parameters.join(", "))
}

/// The method of a frame, unless its writer says that it is not Java.
pub(crate) fn frame_method<'c>(frame: &Value<'c>) -> Option<Value<'c>> {
    (!matches!(frame.get("javaFrame"), Value::Boolean(false))).then(|| frame.get("method"))
}

/// A thread's id in Java, if it has one.
pub(crate) fn thread_id(thread: &Object) -> Option<i64> {
    thread.get("javaThreadId").as_i64().filter(|id| *id > 0)
}

/// A thread's name in Java, or if it is not a Java thread in the system.
pub(crate) fn thread_name<'c>(thread: &Object<'c>) -> Cow<'c, str> {
    text(thread.get(if thread_id(thread).is_some() { "javaName" } else { "osName" }))
}

/// Whether the writer of a type warns that it may change.
pub(crate) fn is_experimental(ty: &Type) -> bool {
    ty.annotations.get("jdk.jfr.Experimental").is_some()
}
