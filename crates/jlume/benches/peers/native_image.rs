//! Native images: the time to read their tables, the names that those give, and the pause for each sample.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use jlume_linux::MappedFile;
use jlume_model::names::{graal_name, graal_symbol};
use jlume_testkit::{Image, cached, run};
use jlume_unwind::native_image::{ImageFile, MethodName, Tables};

pub fn suite() {
    load_times();
    names();
}

fn read_tables(path: &Path) -> Tables {
    let file = MappedFile::new(&File::open(path).unwrap()).unwrap();
    ImageFile::parse(file.as_ref()).unwrap().tables().unwrap()
}

fn load_times() {
    println!(
        "The time to map an image that is in the page cache, find its tables, check all of them and index them. \
         Median of 9 runs.\n"
    );
    println!("| GraalVM | Form | File | Methods | Call sites | Time |\n|---|---|--:|--:|--:|--:|");
    for image in [Image::CE_24_2, Image::CE_25_0, Image::CE_25_4, Image::ORACLE_25_0] {
        let path = image.file();
        let tables = read_tables(&path);
        let time = |_| {
            let start = Instant::now();
            read_tables(&path);
            start.elapsed()
        };
        let mut times: Vec<_> = (0..9).map(time).collect();
        times.sort();
        println!(
            "| {} | {} | {} MB | {} | {} | {} ms |",
            image.release,
            image.form,
            path.metadata().unwrap().len() / 1_000_000,
            tables.methods().len(),
            tables.return_addresses().len(),
            times[times.len() / 2].as_millis()
        );
    }
}

/// GraalVM 23.0's compiler, which kept a symbol for each method.
fn image_with_symbols() -> PathBuf {
    let folder = cached("graalpy-23.0.0-compiler", |folder| {
        let prefix = folder.join("graalpy");
        let options = ["create", "-q", "-y", "-c", "conda-forge", "--no-deps", "graalpy=23.0.0", "-p"];
        run(Command::new("micromamba").args(options).arg(&prefix));
        std::fs::copy(prefix.join("lib/jvm/lib/libjvmcicompiler.so"), folder.join("libjvmcicompiler.so")).unwrap();
        std::fs::remove_dir_all(prefix).unwrap();
    });
    folder.join("libjvmcicompiler.so")
}

/// Whether a symbol reads as this method does without its package.
fn agrees(symbol: &str, name: MethodName) -> bool {
    // A symbol does not say which underscore parts class from method, and an exported one doubles them.
    let plain = |name: String| name.replace("_0024", "$").replace(['_', '.'], "");
    let class = name.class.rsplit('.').next().unwrap_or_default();
    graal_symbol(symbol).map(plain) == Some(plain(graal_name(class, name.method)))
}

fn names() {
    let path = image_with_symbols();
    let listing = run(Command::new("nm").arg("--defined-only").arg(&path));
    let mut symbols: HashMap<u64, Vec<&str>> = HashMap::new();
    for line in listing.lines() {
        if let [address, _, symbol] = line.splitn(3, ' ').collect::<Vec<_>>()[..]
            && graal_symbol(symbol).is_some()
        {
            symbols.entry(u64::from_str_radix(address, 16).unwrap()).or_default().push(symbol);
        }
    }
    let tables = read_tables(&path);
    let (mut same, mut unnamed, mut different) = (0, 0, 0);
    for (address, aliases) in &symbols {
        match tables.method_at(*address).filter(|method| method.code.start == *address).and_then(|method| method.name) {
            Some(name) if aliases.iter().any(|symbol| agrees(symbol, name)) => same += 1,
            Some(_) => different += 1,
            None => unnamed += 1,
        }
    }
    println!(
        "\nThe names from the tables of graalpy 23.0's `libjvmcicompiler.so`, against its symbols as `nm` lists them. \
         Tables before GraalVM 23.1 do not name methods that make no calls.\n"
    );
    println!("| Methods with a symbol | Same name | No name | Another name |\n|--:|--:|--:|--:|");
    let share = f64::from(same) * 100.0 / symbols.len() as f64;
    println!("| {} | {same} ({share:.2}%) | {unnamed} | {different} |", symbols.len());
    assert!(share >= 99.0, "the tables disagree with the symbols");
}
