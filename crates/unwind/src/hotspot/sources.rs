//! Where methods come from, as the JDK's stack traces say it.

use hashbrown::HashMap;
use jlume_model::FunctionId;

use super::HotSpot;
use super::methods::SymbolLayout;
use crate::Memory;

/// Where a class comes from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The name of its source file.
    pub file: Option<String>,
    /// Its module and that module's version, as in `java.base@21.0.5`.
    pub module: Option<String>,
}

/// A class's name as `Class.getName` gives it.
pub fn external_name(internal: &str) -> String {
    internal.replace('/', ".").replace("+0x", "/0x")
}

impl HotSpot {
    /// Names methods from now on as the JDK does, with the serial numbers of generated classes.
    pub fn keep_exact_names(&mut self) {
        self.methods.has_exact_names = true;
    }

    /// The origin of each method that walks have met.
    pub fn origins(&mut self, memory: &dyn Memory) -> HashMap<FunctionId, Origin> {
        let mut of_classes = HashMap::new();
        let methods: Vec<_> = self.methods.classes().collect();
        let origin = |(function, class)| {
            let read = || Origin { file: self.source_file(class, memory), module: self.module(class, memory) };
            (function, of_classes.entry(class).or_insert_with(read).clone())
        };
        methods.into_iter().map(origin).collect()
    }

    fn source_file(&self, class: u64, memory: &dyn Memory) -> Option<String> {
        let pool = self.structs.find(&["InstanceKlass::_constants"])?.read(memory, class).ok()?;
        let index = match self.structs.find(&["ConstantPool::_source_file_name_index"]) {
            Some(field) => field.read(memory, pool),
            None => self.structs.find(&["InstanceKlass::_source_file_name_index"])?.read(memory, class),
        };
        SymbolLayout::new(&self.structs).ok()?.pool_text(memory, pool, index.ok().filter(|&index| index != 0)?)
    }

    fn module(&mut self, class: u64, memory: &dyn Memory) -> Option<String> {
        let mirror = self.heap.mirror(class, memory)?;
        let mut text = |path: &[&str]| {
            let string = self.heap.follow(&mirror, path, memory)?;
            self.heap.text(&string, memory)
        };
        let name = text(&["module", "name"])?;
        Some(
            text(&["module", "descriptor", "version", "version"])
                .map_or_else(|| name.clone(), |version| format!("{name}@{version}")),
        )
    }
}
