//! An agent also listens on every address, so each runs in a network namespace of its own.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use jlume_testkit::{Jdk, Running, as_root, cached, jdks, newest_jdk, run};

use super::{count, drive, list, numbered, start};
use crate::failure;

const AGENT: &str = "jmx://127.0.0.1:9010";

/// Options are those of `com.sun.management.jmxremote`, or whole flags.
fn agent(jdk: &Jdk, options: &[&str]) -> Running {
    let options = [&["port=9010", "authenticate=false", "ssl=false", "-Djava.rmi.server.hostname=127.0.0.1"], options];
    let flag = |option: &&str| match option.starts_with('-') {
        true => option.to_string(),
        false => format!("-Dcom.sun.management.jmxremote.{option}"),
    };
    let flags: Vec<_> = options.concat().iter().map(flag).collect();
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    numbered(jdk, &["unshare", "-n", "sh", "-c", "ip link set lo up && exec \"$@\"", "-"], &flags)
}

fn by_jmx(jvm: &Running, arguments: &[&str]) -> impl Fn(&str) -> Command + use<> {
    let network = format!("--net=/proc/{}/ns/net", jvm.pid());
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.to_string()).collect();
    move |subcommand| {
        let mut command = Command::new("nsenter");
        command.args([&network, env!("CARGO_BIN_EXE_jlume"), "jfr", subcommand]).args(&arguments);
        command.env_remove("JLUME_JMX_PASSWORD");
        command
    }
}

#[test]
fn every_command_works_on_every_jdk() {
    for jdk in jdks().iter().filter(|_| as_root()) {
        let mut jvm = agent(jdk, &[]);
        let jfr = by_jmx(&jvm, &[AGENT]);
        drive(&mut jvm, &jfr);
        jvm.wait();
    }
}

#[test]
fn a_password_is_checked_and_taken_from_the_environment_or_a_file() {
    if !as_root() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path.display().to_string()
    };
    let passwords = format!("password.file={}", write("passwords", "ops sesame\nguest look\n"));
    let access = format!("access.file={}", write("access", "ops readwrite\nguest readonly\n"));
    let mut jvm = agent(newest_jdk(), &["authenticate=true", &passwords, &access]);
    let jfr = by_jmx(&jvm, &["jmx://ops@127.0.0.1:9010"]);
    let file = folder.path().join("out.jfr");
    run(jfr("start").env("JLUME_JMX_PASSWORD", "sesame").args(["-d", "200ms", "-o"]).arg(&file));
    assert_eq!(count(&file, "jdk.OSInformation"), 1);
    let url = "service:jmx:rmi:///jndi/rmi://127.0.0.1:9010/jmxrmi";
    assert!(
        list(&by_jmx(&jvm, &[url, "--user", "ops", "--password-file", &write("mine", "\u{feff}sesame\r\n")]))
            .is_empty()
    );

    let error = failure(jfr("list").env("JLUME_JMX_PASSWORD", "wrong-guess"), 1);
    assert!(error.contains("refused the login") && !error.contains("wrong-guess"), "{error}");
    assert!(failure(&mut jfr("list"), 2).contains("JLUME_JMX_PASSWORD"));
    assert!(failure(&mut by_jmx(&jvm, &[AGENT])("list"), 1).contains("jmx://USER@HOST:PORT"));
    let mut guest = by_jmx(&jvm, &["jmx://guest@127.0.0.1:9010"])("start");
    assert!(failure(guest.env("JLUME_JMX_PASSWORD", "look"), 1).contains("Access denied"));
    assert!(failure(jfr("list").arg("--tls").env("JLUME_JMX_PASSWORD", "sesame"), 1).contains("does not use TLS"));
    jvm.wait();
}

/// An authority, a certificate from it for `shop.test`, and another that has signed itself and names no host.
fn certificates(folder: &Path) {
    const SCRIPT: &str = "
        new() { name=$1; shift; openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -keyout $name.key -out $name.pem \"$@\"; }
        new ca -subj /CN=authority
        new own -subj /CN=own
        new shop -subj /CN=shop -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:shop.test -addext basicConstraints=CA:FALSE
        for name in own shop; do openssl pkcs12 -export -in $name.pem -inkey $name.key -out $name.p12 -passout pass:secret; done";
    run(Command::new("sh").args(["-ec", SCRIPT]).current_dir(folder));
}

#[test]
fn tls_is_used_and_the_certificate_verified() {
    if !as_root() {
        return;
    }
    let folder = cached("jmx-certificates", certificates);
    let path = |name: &str| folder.join(name).display().to_string();
    let (ca, own, key) = (path("ca.pem"), path("own.pem"), path("own.key"));
    let tls_agent = |jdk: &Jdk, name: &str, options: &[&str]| {
        let stores = ["keyStore", "trustStore"].map(|store| format!("-Djavax.net.ssl.{store}={}", path(name)));
        let passwords = ["-Djavax.net.ssl.keyStorePassword=secret", "-Djavax.net.ssl.trustStorePassword=secret"];
        agent(jdk, &[&["ssl=true", &stores[0], &stores[1]], &passwords[..], options].concat())
    };
    let refusal = |jvm: &Running, arguments: &[&str]| failure(&mut by_jmx(jvm, arguments)("list"), 1);

    let mut jvm = tls_agent(&jdks()[0], "shop.p12", &[]);
    let file = tempfile::NamedTempFile::with_suffix(".jfr").unwrap();
    let jfr = by_jmx(&jvm, &[AGENT, "--tls-ca", &ca, "--tls-name", "shop.test"]);
    run(jfr("start").args(["-d", "200ms", "-o"]).arg(file.path()));
    assert_eq!(count(file.path(), "jdk.OSInformation"), 1);
    assert!(refusal(&jvm, &[AGENT]).contains("--tls-ca"));
    assert!(refusal(&jvm, &[AGENT, "--tls-ca", &ca]).contains("not valid for name"));
    assert!(refusal(&jvm, &[AGENT, "--tls-ca", &own, "--tls-name", "shop.test"]).contains("not trusted"));
    jvm.wait();

    let mut jvm = tls_agent(newest_jdk(), "own.p12", &["registry.ssl=true", "ssl.need.client.auth=true"]);
    assert!(list(&by_jmx(&jvm, &[AGENT, "--tls-ca", &own, "--tls-cert", &own, "--tls-key", &key])).is_empty());
    let error = refusal(&jvm, &[AGENT, "--tls-ca", &own]);
    assert!(error.contains("--tls-cert"), "{error}");
    jvm.wait();
}

#[test]
fn a_port_forward_works_although_the_agent_advertises_another_address() {
    if !as_root() {
        return;
    }
    let mut jvm = agent(newest_jdk(), &["rmi.port=9010", "host=127.0.0.1", "-Djava.rmi.server.hostname=127.0.0.3"]);
    let mut forward = newest_jdk().workload("Forward", &[]);
    forward.args(["19010", "9010"]);
    let _forward = start(forward, &["nsenter", &format!("--net=/proc/{}/ns/net", jvm.pid())]);
    let jfr = by_jmx(&jvm, &["jmx://127.0.0.2:19010"]);
    run(&mut jfr("start"));
    assert_eq!(list(&jfr)[0]["state"], "running");
    assert!(
        failure(&mut by_jmx(&jvm, &["jmx://127.0.0.1:9011"])("list"), 1).contains("cannot connect to 127.0.0.1:9011")
    );
    jvm.wait();
}
