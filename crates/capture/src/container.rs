//! Which container and Kubernetes pod a process is in, by the names that runtimes give to cgroups and mounts.

use std::io::Read;
use std::path::Path;

use jlume_linux::Process;

const ID_DIGITS: usize = 64;
const POD_UID_LEN: usize = 36;
/// More than a host name or a resolver's settings take.
const MOST_FILE_BYTES: u64 = 4096;

/// A Kubernetes pod.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Pod {
    /// Its `metadata.uid`.
    pub uid: String,
    /// Its host name, which is its name unless it sets another or uses the node's network.
    pub name: Option<String>,
    /// Its namespace, if it uses the cluster's DNS.
    pub namespace: Option<String>,
}

/// The id of a process's container, and its pod.
pub fn identify(process: &Process) -> (Option<String>, Option<Pod>) {
    let text = |name| process.proc_text(name).unwrap_or_default();
    let (id, pod) = ids(&text("cgroup"), &text("mountinfo"));
    let pod = pod.map(|uid| {
        let name = small_file(process, "/etc/hostname").and_then(|text| Some(text.lines().next()?.to_owned()));
        Pod { uid, name, namespace: small_file(process, "/etc/resolv.conf").and_then(|text| namespace(&text)) }
    });
    (id, pod)
}

/// A cgroup namespace hides the names, and then the files that the runtime has mounted still tell.
fn ids(cgroups: &str, mounts: &str) -> (Option<String>, Option<String>) {
    let source_of = |target: &str| {
        let sources = mounts.lines().map(|line| line.split(' ').skip(3));
        sources.filter_map(|mut fields| fields.next().filter(|_| fields.next() == Some(target))).next_back()
    };
    let pod = pod_uid(cgroups, "pod").or_else(|| pod_uid(source_of("/etc/hosts")?, "pods/"));
    // In a pod that file belongs to the sandbox, which has an id of its own.
    let id = container_id(cgroups).or_else(|| container_id(source_of("/etc/hostname").filter(|_| pod.is_none())?));
    (id, pod)
}

/// The last, as containers may nest.
fn container_id(text: &str) -> Option<String> {
    text.rsplit(|c: char| !c.is_ascii_hexdigit()).find(|word| word.len() == ID_DIGITS).map(str::to_owned)
}

fn pod_uid(text: &str, prefix: &str) -> Option<String> {
    text.rmatch_indices(prefix).find_map(|(at, _)| {
        // systemd's names have underscores for dashes, and a static pod's id is a plain hash.
        let rest = &text[at + prefix.len()..];
        let uid = rest.split(|c: char| !c.is_ascii_hexdigit() && !matches!(c, '-' | '_')).next()?;
        matches!(uid.len(), 32 | POD_UID_LEN).then(|| uid.replace('_', "-"))
    })
}

/// The first domain that a pod searches is `NAMESPACE.svc.CLUSTER`.
fn namespace(resolver: &str) -> Option<String> {
    let first = resolver.lines().find_map(|line| line.strip_prefix("search")?.split_whitespace().next())?;
    first.split_once(".svc.").map(|(namespace, _)| namespace.to_owned())
}

fn small_file(process: &Process, path: &str) -> Option<String> {
    let file = process.open_file(Path::new(path)).ok()?;
    // The kernel's own files have no length, and reading some takes from them.
    let len = file.metadata().ok()?.len().min(MOST_FILE_BYTES);
    std::io::read_to_string(file.take(len)).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_ids_under_each_runtimes_names() {
        let (id, other, uid) = ("0a".repeat(32), "ff".repeat(32), "1b2c3d4e-0000-4111-8222-933344455566");
        let mount = |source: &str, target: &str| format!("25 20 8:1 {source} {target} rw - ext4 /dev/sda1 rw\n");
        let in_pod = mount(&format!("/var/lib/kubelet/pods/{uid}/etc-hosts"), "/etc/hosts")
            + &mount(&format!("/var/lib/containerd/sandboxes/{other}/hostname"), "/etc/hostname");
        let slice = format!("kubepods-burstable-pod{}.slice", uid.replace('-', "_"));
        for (cgroups, mounts, has_id, has_pod) in [
            (format!("0::/system.slice/docker-{id}.scope\n"), String::new(), true, false),
            (format!("0::/docker/{other}/docker/{id}\n"), String::new(), true, false),
            (format!("0::/machine.slice/libpod-{id}.scope/container\n"), String::new(), true, false),
            (format!("4:cpu,cpuacct:/kubepods/besteffort/pod{uid}/{id}\n0::/\n"), String::new(), true, true),
            (format!("0::/kubepods.slice/{slice}/crio-{id}.scope\n"), String::new(), true, true),
            (format!("0::/../cri-containerd-{id}.scope\n"), in_pod.clone(), true, true),
            ("0::/\n".to_owned(), in_pod, false, true),
            ("0::/\n".to_owned(), mount(&format!("/docker/containers/{id}/hostname"), "/etc/hostname"), true, false),
            ("0::/user.slice\n".to_owned(), mount("/", &format!("/docker/overlay2/{id}/merged")), false, false),
        ] {
            let expected = (has_id.then(|| id.clone()), has_pod.then(|| uid.to_owned()));
            assert_eq!(super::ids(&cgroups, &mounts), expected, "{cgroups}{mounts}");
        }
    }
}
