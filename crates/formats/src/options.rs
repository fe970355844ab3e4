//! What the writers are told besides the data.

use jlume_model::{Labels, Profile, SampleTable, Unit, Weight};

/// What to write of a profile.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The event for a format that holds one, or that the page shows first. By default, the profile's main one.
    pub event: Option<String>,
    /// How frames are named and weighed.
    pub labels: Labels,
    /// The application's packages, which the page highlights and blames. By default they are inferred.
    pub app: Vec<String>,
    /// Further attributes of an OTLP request's resource, such as `k8s.pod.name`.
    pub resource: Vec<(String, String)>,
}

impl WriteOptions {
    /// The table that these options choose, if the profile has it.
    pub fn table<'a>(&self, profile: &'a Profile) -> Option<&'a SampleTable> {
        self.event.as_deref().map_or_else(|| profile.main_table(), |name| profile.table(name))
    }

    /// The labels for `table`, and the unit of the numbers that they add up. Collapsed input keeps its own numbers.
    pub fn labels_for(&self, table: &SampleTable) -> (Labels, Unit) {
        match (table.event.unit, self.labels.weight) {
            (unit @ (Unit::Samples | Unit::Billionths), _) | (unit, Weight::Event) => {
                (Labels { weight: Weight::Event, ..self.labels }, unit)
            }
            (_, Weight::Samples) => (self.labels, Unit::Samples),
        }
    }
}

/// What a picture of a diff says about it.
#[derive(Clone, Debug, Default)]
pub struct Caption {
    /// Which runs are compared.
    pub title: String,
    /// Sentences on the runs and on how they are compared.
    pub summary: Vec<String>,
}
