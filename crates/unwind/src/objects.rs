//! The Java objects that a walk or a look at HotSpot's heap has found.

use std::rc::Rc;

use hashbrown::HashMap;

/// A class, with the offsets of its instance fields, inherited ones too.
pub struct Class {
    /// Its name in the JVM's internal form.
    pub name: String,
    /// Its `Klass*`.
    pub(crate) address: u64,
    /// The symbol of its name when it was read.
    pub(crate) symbol: u64,
    pub(crate) fields: HashMap<String, u64>,
}

impl Class {
    /// Whether it is one of the JDK's that are never unloaded. Generated classes can be.
    pub(crate) fn is_permanent(&self) -> bool {
        let name = self.name.as_str();
        matches!(name, "[B" | "[C") || name.starts_with("java/") && !name.contains("/invoke/") && !name.contains("$$")
    }
}

/// An object, at the address that it had a moment ago.
#[derive(Clone)]
pub struct Object {
    /// Its address.
    pub address: u64,
    /// Its class.
    pub class: Rc<Class>,
}

/// A monitor that a frame has entered, or is trying to enter.
#[derive(Clone)]
pub struct Held {
    /// The frame's place in the stack, from the innermost.
    pub depth: usize,
    /// The monitor's object.
    pub object: Object,
    /// Whether the JIT has proved the locking needless and left it out.
    pub is_eliminated: bool,
}
