//! Why a file cannot be read, and what was lost from one that can.

/// Why nothing could be read from a file or a chunk. Offsets count from the start of the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("this is not a Flight Recorder file: it does not begin with \"FLR\"")]
    NotJfr,
    #[error("the file ends inside its first header, so it holds no events; copy or dump the recording again")]
    NoHeader,
    #[error("Flight Recorder format {major}.{minor} is unknown; jlume reads 0.9 to 2.x, so look for a newer jlume")]
    Version { major: u16, minor: u16 },
    #[error(
        "the chunk at byte {offset} ends before its metadata, without which events cannot be decoded; \
         dump the recording again, or stop the JVM in an orderly way"
    )]
    NoMetadata { offset: usize },
    #[error("the chunk at byte {offset} is damaged: {what}; copy or dump the recording again")]
    Malformed { offset: usize, what: &'static str },
    #[error("a newer jlume wrote this file, in version {0} of its stored format; upgrade jlume")]
    StoredVersion(u64),
    #[error("it has more than {0} types of event with stacks, which is the limit; drop some with `jlume jfr scrub`")]
    TooManyTypes(usize),
}

/// Something lost from a file whose rest was read. Each displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Damage {
    #[error(
        "The chunk at byte {offset} was never finished: events that its writer still held are lost, \
         and the last events may lack their stacks."
    )]
    Unfinished { offset: usize },
    #[error(
        "The chunk at byte {offset} is cut short by {missing} bytes: the events in them are lost, \
         and earlier events may lack their stacks."
    )]
    Cut { offset: usize, missing: u64 },
    #[error("{length} bytes at byte {offset} are not readable as events, and were skipped.")]
    Skipped { offset: usize, length: usize },
    #[error("Constants at byte {offset} are damaged: some events lack their stacks, threads or names.")]
    Constants { offset: usize },
    #[error("A chunk was skipped, because {0}.")]
    Chunk(Error),
}

impl Damage {
    /// A sentence for each of the first few, and one for the rest: a file can be damaged in as many places as it has bytes.
    pub fn sentences<'a>(all: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        const TOLD: usize = 10;
        let mut all = all.into_iter();
        let mut sentences: Vec<_> = all.by_ref().take(TOLD).map(Self::to_string).collect();
        let more = all.count();
        sentences.extend((more > 0).then(|| format!("The file is damaged in {more} more places.")));
        sentences
    }
}
