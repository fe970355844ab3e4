//! One `record -e all` of a service names the culprits of its planted faults, and raises no alarm while it is healthy.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use jlume_testkit::{Running, jdk, libraries, run, wait_until};
use serde_json::Value;

use crate::jlume;

/// A service under load from this process.
struct Service {
    jvm: Running,
    /// How many replies each client has had.
    replies: Vec<Arc<AtomicUsize>>,
}

impl Service {
    /// Starts `workloads/FRAMEWORK/CLASS.java` on JDK 21, with one client for each of the paths.
    fn start(framework: &str, main: &str, arguments: &[String], paths: &str) -> Option<Self> {
        let (jdk, libraries) = (jdk(21)?, libraries(framework).join("*"));
        let source = format!("{framework}/{}.java", main.rsplit('.').next().unwrap());
        let classes = jdk.compile_against(&[&source], Some(&libraries));
        let mut java = jdk.tool("java");
        java.args(["-Xms512m", "-Xmx512m", "-Xmn48m", "-XX:+UseG1GC", "-cp"]);
        java.arg(format!("{}:{}", classes.display(), libraries.display())).arg(main).args(arguments);
        let mut jvm = Running::start(&mut java);
        let port = jvm.expect("ready").parse().unwrap();
        let service = Self { jvm, replies: paths.split(' ').map(|path| client(port, path)).collect() };
        service.serve(40);
        Some(service)
    }

    /// Waits until each client has had so many more replies.
    fn serve(&self, count: usize) {
        for (replies, goal) in self.replies.iter().map(|it| (it, it.load(Relaxed) + count)).collect::<Vec<_>>() {
            wait_until("the service has replied", || replies.load(Relaxed) >= goal);
        }
    }

    /// Records into `file`, and returns what `record` said.
    fn record(&self, seconds: u32, file: &Path) -> String {
        let mut record = jlume();
        record.args(["record", &self.jvm.pid().to_string(), "-e", "all", "-d", &format!("{seconds}s"), "-o"]).arg(file);
        crate::failure(&mut record, 0)
    }

    /// Checks it healthy and then with its faults, each given as a kind and a culprit. Returns the faulty findings.
    fn check(&mut self, file: &Path, turn_faulty: impl FnOnce(&mut Running), faults: &[(&str, &str)]) -> Vec<Value> {
        let said = self.record(8, file);
        assert!(findings(&mut report(file)).iter().all(|finding| finding["alarm"] == false), "{said}");

        turn_faulty(&mut self.jvm);
        self.serve(3);
        let said = self.record(14, file);
        let found = findings(&mut report(file));
        let text = run(&mut report(file));
        for (kind, culprit) in faults {
            let has_kind = |it: &Value| it["kind"] == *kind || it["also"].as_array().unwrap().contains(&(*kind).into());
            let finding = found.iter().take(12).find(|it| it["culprit"] == *culprit && has_kind(it));
            let finding = finding.unwrap_or_else(|| panic!("no {kind} finding blames {culprit}:\n{text}"));
            assert_eq!(finding["evidence"]["frame"], *culprit);
            assert!(text.contains(finding["summary"].as_str().unwrap()), "{text}");
            assert!(said.contains(culprit), "{said}");
            let is_fault = !["hot_code", "kernel", "native", "allocation"].contains(kind);
            assert!(finding["alarm"] == true || !is_fault, "{kind} is no alarm:\n{text}");
        }
        found
    }
}

/// Asks for a path again and again, until the service has ended.
fn client(port: u16, path: &str) -> Arc<AtomicUsize> {
    let (replies, request) = (Arc::new(AtomicUsize::new(0)), format!("GET /{path} HTTP/1.0\r\n\r\n"));
    let ask = move || {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.write_all(request.as_bytes())?;
        io::read_to_string(stream)
    };
    let counted = Arc::downgrade(&replies);
    thread::spawn(move || {
        while let Some(replies) = counted.upgrade() {
            replies.fetch_add(ask().is_ok_and(|reply| reply.contains(" 200 ")).into(), Relaxed);
            drop(replies);
            thread::sleep(Duration::from_millis(25));
        }
    });
    replies
}

/// The port of a server that takes 80 ms to hang up.
fn slow_server() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || listener.incoming().for_each(|_open| thread::sleep(Duration::from_millis(80))));
    port
}

fn report(file: &Path) -> Command {
    let mut report = jlume();
    report.arg("report").arg(file);
    report
}

fn findings(report: &mut Command) -> Vec<Value> {
    let json: Value = serde_json::from_str(&run(report.arg("--json"))).unwrap();
    json["findings"].as_array().unwrap().clone()
}

#[test]
fn a_spring_boot_service_has_its_seven_faults_named() {
    let paths = "price receipt reserve reserve reserve reserve pay login browse browse browse coupon";
    let service = Service::start("spring", "com.example.shop.Shop", &[slow_server().to_string()], paths);
    let (Some(mut service), folder) = (service, tempfile::tempdir().unwrap()) else { return };
    let faults = [
        ("hot_code", "com.example.shop.Pricing.bestBundle"),
        ("allocation", "com.example.shop.Receipts.render"),
        ("lock", "com.example.shop.Inventory.audit"),
        ("blocking", "com.example.shop.Payments.authorise"),
        ("leak", "com.example.shop.Sessions.remember"),
        ("stall", "com.example.shop.Products.refresh"),
        ("exceptions", "com.example.shop.Coupons.parse"),
    ];
    let file = folder.path().join("shop.jfr");
    let found = service.check(&file, |jvm| jvm.send("faulty"), &faults);
    let stall = found.iter().find(|it| it["culprit"] == faults[5].1).unwrap();
    assert!(stall["summary"].as_str().unwrap().contains("Products.refresh, sleeps"), "{stall}");
    assert!(stall["evidence"]["ranges"].as_array().unwrap().len() >= 2, "{stall}");

    let of_tomcat = findings(report(&file).args(["--app", "org.apache"]));
    let culprits: Vec<_> = of_tomcat.iter().filter_map(|it| it["culprit"].as_str()).collect();
    assert!(!culprits.is_empty() && culprits.iter().all(|it| it.starts_with("org.apache.")), "{culprits:?}");
}

#[test]
fn a_jetty_service_has_its_six_faults_named() {
    let service = Service::start("jetty", "ledger.Ledger", &[], "token archive export export export export tax rate");
    let (Some(mut service), folder) = (service, tempfile::tempdir().unwrap()) else { return };
    let faults = [
        ("native", "ledger.Archive.compress"),
        ("pool_exhaustion", "ledger.Reports.export"),
        ("pinning", "ledger.Rates.lookUp"),
        ("stall", "ledger.Janitor.sweep"),
        ("gc_pressure", "ledger.Janitor.sweep"),
        ("jit_pressure", "ledger.Formulas.compile"),
        ("kernel", "ledger.Tokens.issue"),
    ];
    let turn_faulty = |jvm: &mut Running| {
        jvm.send("faulty");
        jvm.expect("faulty");
    };
    service.check(&folder.path().join("ledger.jfr"), turn_faulty, &faults);
}
