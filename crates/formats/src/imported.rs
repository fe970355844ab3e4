//! Other tools' names for frames, in jlume's spelling.

use jlume_model::{Frame, FrameId, FrameKind, Symbols};

const ANNOTATIONS: [(&str, FrameKind); 5] = [
    ("_[j]", FrameKind::Compiled),
    ("_[i]", FrameKind::Inlined),
    ("_[k]", FrameKind::Kernel),
    ("_[0]", FrameKind::Interpreted),
    ("_[1]", FrameKind::C1),
];

/// The frame that another tool called `text`. `kind` is what the source says of it; an annotation overrides that.
pub fn imported_frame(symbols: &mut Symbols, text: &str, kind: FrameKind) -> FrameId {
    let annotated = ANNOTATIONS.iter().find_map(|(suffix, kind)| Some((text.strip_suffix(suffix)?, *kind)));
    let (name, kind) = annotated.unwrap_or((text, kind));
    if let Some((class, method)) = java_method(name).filter(|_| kind == FrameKind::Unknown || kind.is_java()) {
        let function = symbols.java_method(class, method, None);
        let kind = if kind.is_java() { kind } else { FrameKind::Compiled };
        return symbols.frames.intern(Frame { function, line: None, kind });
    }
    symbols.frame(name, kind)
}

fn java_method(name: &str) -> Option<(&str, &str)> {
    let (class, method) = name.rsplit_once('.')?;
    let is_identifier = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_$<>/.".contains(c));
    let simple_name = class.rsplit(['/', '.']).next()?;
    (is_identifier(name) && simple_name.starts_with(char::is_uppercase)).then_some((class, method))
}
